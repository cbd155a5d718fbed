"""Getting the rest of an answer once the caller has part of it: by resuming, or by continuing."""

from __future__ import annotations

import io
import re
from typing import TYPE_CHECKING, Protocol

from .._errors.failure import FailureSource
from .._framing.frames import Event
from .._inspect.inspector import Inspector
from .._io.httpx_shapes import library_of
from .._io.reporting import log_frames
from .._json import Payload, as_object, dump, load
from .._report import AttemptKind, Outcome, Report
from .._retry.policy import Policy, Replay
from .._session.session import Session
from .._session.splices import Bookmark, Graft
from ..continuation import ContinueWith
from ..dialects._recovery import Resumption, Splicer
from ..dialects._registry import served_at
from ..dialects._seam import Seam
from .request import RequestTraits
from .route import with_json

if TYPE_CHECKING:
    import httpx

_JOB_ID = re.compile(r"[\w-]+", re.ASCII)
_ABOUT_THE_BODY = ("content-type", "content-length", "content-encoding", "idempotency-key")


class Recovery(Protocol):
    kind: AttemptKind

    def follow(self, session: Session) -> None:
        """Attach to a session whose frames the caller may get, before its first chunk."""

    def is_possible(self, session: Session, report: Report) -> bool: ...

    def prepare(self, session: Session) -> bool:
        """Get ready to take over from `session`. Returns False to give up."""

    def rewrite(self, request: httpx.Request) -> httpx.Request:
        """A copy of the first request, made into the one that recovers."""


def recovery_for(
    request: httpx.Request,
    traits: RequestTraits,
    policy: Policy,
    continue_with: ContinueWith | None,
) -> Recovery | None:
    if traits.is_signed:
        return None
    if policy.resume and (resumer := _resumer_for(request, traits)):
        return resumer
    if continue_with is not None and policy.replay is Replay.SAFE and not traits.is_read_only:
        return Continuer(request, continue_with)
    return None


def _resumer_for(request: httpx.Request, traits: RequestTraits) -> Resumer | None:
    """For a background job that the request starts, or whose stream it asks for by id."""
    endpoint = request.url.path.rstrip("/")
    job = None
    if request.method == "GET":
        endpoint, _, job = endpoint.rpartition("/")
    elif not traits.is_background:
        return None
    dialect = served_at(endpoint)
    if dialect is None or dialect.resumption is None:
        return None
    return Resumer(dialect.resumption, endpoint, job)


class Resumer:
    """Reads the same generation on from its cursor."""

    kind = AttemptKind.RESUME

    def __init__(self, resumption: Resumption, endpoint: str, job: str | None) -> None:
        self._parameter = resumption.parameter
        self._bookmark = Bookmark(resumption)
        self._endpoint = endpoint
        self._job = job

    def follow(self, session: Session) -> None:
        session.splice = self._bookmark.keep_new

    def is_possible(self, session: Session, report: Report) -> bool:
        self._job = self._job or session.inspector.progress.response_id
        # An error inside the stream is the job's own, and would only come again.
        is_http = report.failure is not None and report.failure.source is FailureSource.HTTP
        has_place = self._bookmark.cursor is not None and _JOB_ID.fullmatch(self._job or "")
        return bool(has_place) and (report.outcome is Outcome.TRUNCATED or is_http)

    def prepare(self, session: Session) -> bool:
        self._bookmark.note_resumption()
        return True

    def rewrite(self, request: httpx.Request) -> httpx.Request:
        place = {"stream": "true", self._parameter: self._bookmark.cursor}
        url = request.url.copy_with(path=f"{self._endpoint}/{self._job}").copy_merge_params(place)
        for name in _ABOUT_THE_BODY:
            request.headers.pop(name, None)
        return library_of(request).Request(
            "GET", url, headers=request.headers, extensions=request.extensions
        )


class Continuer:
    """Asks for the rest of the text in a new generation."""

    kind = AttemptKind.CONTINUATION

    def __init__(self, request: httpx.Request, continue_with: ContinueWith) -> None:
        self._request = request
        self._continue_with = continue_with
        self._text = io.StringIO(newline="")
        self._last_event: Event | None = None
        self._body: Payload = {}
        self._splicer: Splicer | None = None

    def follow(self, session: Session) -> None:
        if self._splicer is not None:
            session.splice = Graft(self._splicer)
        session.inspector.progress.on_text = self._text.write

    def is_possible(self, session: Session, report: Report) -> bool:
        dialect = session.inspector.dialect
        if dialect is None or dialect.continuation is None or report.failure is None:
            return False
        return session.inspector.progress.is_unfinished_text and not _withholds_output(session)

    def prepare(self, session: Session) -> bool:
        dialect = session.inspector.dialect
        self._last_event = session.last_event or self._last_event
        body = as_object(load(self._request.content))
        how = dialect.continuation if dialect else None
        if dialect is None or how is None or self._last_event is None or not how.allows(body):
            return False
        text = self._text.getvalue()
        try:
            next_body = self._continue_with(dialect.name, body, text)
            if next_body is None:
                return False
            self._body = dict(next_body)
            seam = Seam(
                text,
                prefill_has_gap=dump(text)[1:] in dump(self._body),
                may_restate=how.ends_with_a_question(self._body),
            )
        except Exception as exc:
            log_frames("continue_with raised", exc)
            return False
        self._splicer = how.splicer(as_object(load(self._last_event.data)), seam)
        return self._splicer is not None

    def rewrite(self, request: httpx.Request) -> httpx.Request:
        request.headers.pop("idempotency-key", None)  # It is another request.
        return with_json(request, self._body)


def _withholds_output(session: Session) -> bool:
    """Whether the error event that the caller would never get has part of the answer in it."""
    inspector = Inspector(dialect=session.inspector.dialect)
    inspector.feed(session.last_frame or b"")
    return inspector.report.has_output
