"""Whether, and how, one attempt takes over a stream of which the caller has a part."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._framing.sse import SSE
from .._inspect.inspector import Inspector
from .._report import AttemptKind, Report
from .._retry.policy import Policy
from .._session.session import Session
from ..continuation import ContinueWith
from .recovery import Recovery, recovery_for
from .request import RequestTraits

if TYPE_CHECKING:
    import httpx


class Takeover:
    """A request has one. It does nothing unless its stream can be resumed or continued."""

    __slots__ = ("_broken", "_recovery", "_request", "_traits")

    def __init__(self, request: httpx.Request, traits: RequestTraits) -> None:
        self._request = request
        self._traits = traits
        self._recovery: Recovery | None = None
        self._broken: Inspector | None = None

    @property
    def is_under_way(self) -> bool:
        """An earlier attempt broke off, and the present one goes on from there."""
        return self._broken is not None

    def begin(self, session: Session, request: httpx.Request) -> httpx.Request:
        """Start an attempt. Returns the request for it to send."""
        if self._broken is None or self._recovery is None:
            return request
        session.inspector.take_over(self._broken)
        return self._recovery.rewrite(request)

    def follow(self, session: Session, policy: Policy, continue_with: ContinueWith | None) -> None:
        """Keep track of what it would take to recover this attempt's stream."""
        if not self.is_under_way and session.inspector.framing.content_type == SSE:
            self._recovery = recovery_for(self._request, self._traits, policy, continue_with)
        if self._recovery is not None:
            self._recovery.follow(session)

    def kind_after(self, session: Session, report: Report) -> AttemptKind | None:
        """The kind of attempt that could take over from this one, if any could."""
        if self._recovery is not None and self._recovery.is_possible(session, report):
            return self._recovery.kind
        return None

    def prepare(self, session: Session, kind: AttemptKind) -> bool:
        """Get ready for an attempt of this kind. Returns False to give up."""
        if self._recovery is None or kind is AttemptKind.RETRY:
            self._recovery = None
            return True
        self._broken = session.inspector
        return self._recovery.prepare(session)
