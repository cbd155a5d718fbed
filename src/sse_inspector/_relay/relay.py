"""Upstream's answer as a gateway's client is to get it, whatever the web framework."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from .. import _clock
from .._errors.headers import get_header
from .._errors.wording import Wording
from .._framing.aws import AWS_FRAMES
from .._framing.choice import FRAMINGS, media_type
from .._framing.frames import Framing
from .._framing.sse import SSE
from .._framing.unframed import Unframed
from .._guard.finding import trail_of
from .._guard.request import RequestTraits, is_in_memory
from .._guard.scopes import current_scope, within
from .._inspect.bodies import Body
from .._inspect.inspector import Inspector
from .._inspect.verdict import OPEN
from .._io.exchange import Exchange
from .._io.readers import AsyncReader, Reader
from .._io.reporting import OnReport, check_callback, notify
from .._io.source import Source, is_unopened, open_source, source_of
from .._json import as_object, load
from .._report import Reason, StreamFailed
from .._retry.policy import HoldUntil
from .._session import forwarding
from .._session.holdback import HoldBack
from .._session.options import StreamOptions, start_timers
from .._session.raw import Untouched
from .._session.session import Session
from ..dialects._registry import GENERIC, native_to, served_at
from ..dialects._spec import DialectSpec
from .problem import Problem, upstream_problem
from .request import accepts_json, request_of, request_under_way, surely_wants_json
from .transformed import Transform, Transformed

if TYPE_CHECKING:
    import httpx

_RETRY_WAS_REFUSED = (Reason.REPLAY_UNSAFE, Reason.OUTSIDE_REPLAY_STATUS)


class Relay:
    def __init__(
        self,
        upstream: object,
        on_report: OnReport | None,
        options: StreamOptions,
        wants_stream: bool | None = None,
    ) -> None:
        check_callback(on_report)
        timers, inspect_options = start_timers(options, _clock.now())
        self.session = Session(Inspector(**inspect_options), timers, _clock.now, forwarding.RELAY)
        self.exchange = Exchange(self.session, AsyncReader)
        self.source: Source | None = None if is_unopened(upstream) else source_of(upstream)
        self.transformed: Transformed | None = None
        self.is_json = False
        """Upstream's answer is no stream, and rightly so."""
        self._upstream = upstream
        self._on_report = on_report
        self._wants_stream = wants_stream  # As the gateway says, if it does.
        self._scope = current_scope.get()  # Upstream is opened after its block has ended.
        self._request: httpx.Request | None = None  # To upstream, once it has been seen.
        self._is_closed = False
        self._forbids_client_retry = False
        self._expected = GENERIC
        self._user_agent = ""
        if wants_stream is False:
            timers.keep_only_deadline(_clock.now())

    # What the client speaks

    def expect(self, path: str, user_agent: str, transform: Transform | None) -> None:
        """Guess from the client's request what it speaks, until its stream has shown that."""
        self._user_agent = user_agent
        dialect = served_at(path)
        if dialect is not None and (not dialect.has_common_paths or dialect.name in user_agent):
            self._expected = dialect
        if transform is not None:
            self.transformed = Transformed(transform, self.session, self._expected.content_type)

    @property
    def output(self) -> Inspector:
        """It has read what the client gets."""
        return self.session.inspector if self.transformed is None else self.transformed.output

    @property
    def framing(self) -> Framing:
        output = self.output
        framing = output.framing
        is_known = framing.byte_count or output.head.content_type in FRAMINGS
        if is_known and framing.content_type in FRAMINGS:
            return framing if type(framing) is not Unframed else FRAMINGS[framing.content_type](1)
        return FRAMINGS[(output.dialect or self._expected).content_type](1)

    @property
    def dialect(self) -> DialectSpec:
        """In which to tell the client of a failure."""
        dialect = self.output.dialect or self._expected
        if dialect is GENERIC:
            dialect = self.session.inspector.dialect or GENERIC
        dialect = native_to(self.framing.content_type, dialect)
        others = dialect.other_clients
        return next((others[word] for word in others if word in self._user_agent), dialect)

    def expects_json(self) -> bool:
        """Whether the client waits for JSON, and so can take no heartbeat or error frame."""
        if self.is_json or self.session.inspector.head.content_type in FRAMINGS:
            return self.is_json
        if self._wants_stream is not None:
            return not self._wants_stream
        request = self._find_request()
        return request is not None and surely_wants_json(request, RequestTraits(request))

    def heartbeat(self) -> bytes | None:
        if self.expects_json():
            return None
        if self._expected is GENERIC and self.transformed is None and self._request is not None:
            self._expected = RequestTraits(self._request).dialect or GENERIC
        framing = self.framing
        has_ended = self.output.verdict.phase is not OPEN
        # The space that keeps NDJSON alive would be a broken last line.
        return None if has_ended and framing.content_type != SSE else framing.heartbeat

    # Upstream

    async def open(self) -> Source | None:
        """None if that failed, and then the report says why."""
        if self.source is None:
            with within(self._scope):
                self.source = await self.exchange.connect(partial(open_source, self._upstream))
        return self.source

    def look_at_request(self) -> bool:
        """Call it while upstream is being opened. Returns whether the request's body is known to
        be at hand, and not still coming from the client."""
        if self.source is not None:
            return True
        request = self._find_request()
        timers = self.session.timers
        if timers.first_output != inf and self.expects_json():
            timers.keep_only_deadline(_clock.now())
        return request is not None and is_in_memory(request)

    def read_stream(self, source: Source) -> Reader:
        self.session.read_head(source.status, source.headers)
        return self.exchange.start_reading(source)

    def chunks(self, source: Source) -> AsyncGenerator[bytes, None]:
        """What to send, up to the end or the fault. `exchange.hold` says how long to keep it."""
        exchange = self.exchange
        if self._is_json_answer(source):
            self.is_json = True
            self.transformed = None
            self.session.timers.keep_only_deadline(_clock.now())
            self.session.read_head(source.status, source.headers, Body.JSON_ANSWER)
            exchange.hold = HoldBack(HoldUntil.END)
            return self._read(exchange.start_reading(source, Untouched(self.session, None)))
        exchange.hold = HoldBack(HoldUntil.OUTPUT)
        reader = self.read_stream(source)
        if self.transformed is None or self.session.inspector.head.is_error:
            return self._read(reader)
        self.session.use(forwarding.EVENTS)
        return self.transformed.frames(reader)

    async def aclose(self) -> None:
        """Close upstream, and report on it once."""
        await self.exchange.aclose()
        if self._is_closed:
            return
        self._is_closed = True
        report = self.session.report
        self._forbids_client_retry = report.failure is not None and self._is_retrying_done()
        self.exchange.drop_cause()
        await notify(self._on_report, report)

    # Telling the client of a failure

    def problem(self) -> Problem | None:
        """Upstream's failure, once it is closed."""
        failure = self.session.report.failure
        if failure is None or (self.transformed is not None and self.transformed.has_own_end):
            return None
        param = self.session.inspector.head.rejected_param
        return upstream_problem(failure, param, self._forbids_client_retry)

    def error_frame(self, wording: Wording, last_sent: bytes) -> bytes:
        last = (self.transformed or self.session).last_event
        payload = {} if last is None else as_object(load(last.data))
        payload["response_id"] = self.output.progress.response_id
        frame = self.dialect.error_frame(wording, payload)
        # Upstream may have stopped in a comment, or before the end of its last line.
        is_mid_line = self.framing.content_type != AWS_FRAMES and last_sent[-1:] not in b"\r\n"
        return b"\n" + frame if is_mid_line else frame

    def _find_request(self) -> httpx.Request | None:
        if self.source is not None:
            self._request = request_of(self.source)
        elif self._request is None:
            self._request = request_under_way(self._upstream)
        return self._request

    def _is_json_answer(self, source: Source) -> bool:
        kind = media_type(get_header(source.headers, "content-type") or "")
        if kind != "application/json" or not 200 <= source.status < 300:
            return False
        if self._wants_stream is not None:
            return not self._wants_stream
        request = self._find_request()
        return request is not None and accepts_json(request, RequestTraits(request))

    async def _read(self, reader: Reader) -> AsyncGenerator[bytes, None]:
        """Frame by frame while they are being held, so that the hold ends at the right one."""
        hold = self.exchange.hold
        while not reader.sink.is_over:
            frames = await reader.read()
            if hold.is_holding:
                for frame in frames:
                    yield frame
            elif chunk := b"".join(frames):
                yield chunk

    def _is_retrying_done(self) -> bool:
        """Whether a guard or `filters.retrying` has done the retrying, or forbids it."""
        cause = self.exchange.cause
        holders = (self.source and self.source.response, cause, self._request)
        if trail := next(filter(None, map(trail_of, holders)), None):
            return trail.stops_sdk_retries
        attempt = cause.report.attempt if isinstance(cause, StreamFailed) else None
        return attempt is not None and (
            attempt.number > 1 or attempt.decision.reason in _RETRY_WAS_REFUSED
        )
