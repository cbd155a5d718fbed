"""Upstream's stream as a gateway's client is to get it, whatever the web framework."""

from collections.abc import AsyncGenerator
from functools import partial

from .. import _clock
from .._errors.wording import Wording
from .._framing.aws import AWS_FRAMES
from .._framing.choice import FRAMINGS
from .._framing.frames import Framing
from .._framing.unframed import Unframed
from .._guard.trail import trail_of
from .._inspect.inspector import Inspector
from .._io.exchange import Exchange
from .._io.readers import AsyncReader, Reader
from .._io.reporting import OnReport, check_callback, notify
from .._io.source import Source, is_unopened, open_source, source_of
from .._json import as_object, load
from .._report import Reason, Report, StreamFailed
from .._session import forwarding
from .._session.options import StreamOptions, start_timers
from .._session.session import Session
from ..dialects._registry import GENERIC, native_to, served_at
from ..dialects._spec import DialectSpec

_RETRY_WAS_REFUSED = (Reason.REPLAY_UNSAFE, Reason.OUTSIDE_REPLAY_STATUS)


class Relay:
    def __init__(
        self, upstream: object, on_report: OnReport | None, options: StreamOptions
    ) -> None:
        check_callback(on_report)
        timers, inspect_options = start_timers(options, _clock.now())
        self.session = Session(Inspector(**inspect_options), timers, _clock.now, forwarding.RELAY)
        self.exchange = Exchange(self.session, AsyncReader)
        self.source: Source | None = None if is_unopened(upstream) else source_of(upstream)
        self.stops_sdk_retries = False
        """A guard has done the retrying, or forbids it, so the client must not do it again."""
        self._upstream = upstream
        self._on_report = on_report
        self._is_reported = False
        self._expected = GENERIC
        self._user_agent = ""

    def expect(self, path: str, user_agent: str) -> None:
        """Guess from the client's request what it speaks, until upstream has shown that."""
        self._user_agent = user_agent
        dialect = served_at(path)
        if dialect is not None and (not dialect.has_common_paths or dialect.name in user_agent):
            self._expected = dialect

    @property
    def framing(self) -> Framing:
        inspector = self.session.inspector
        framing = inspector.framing
        is_known = framing.byte_count or inspector.head.content_type in FRAMINGS
        if is_known and framing.content_type in FRAMINGS:
            return framing if type(framing) is not Unframed else FRAMINGS[framing.content_type](1)
        return FRAMINGS[(inspector.dialect or self._expected).content_type](1)

    @property
    def dialect(self) -> DialectSpec:
        """In which to tell the client of a failure."""
        dialect = native_to(
            self.framing.content_type, self.session.inspector.dialect or self._expected
        )
        others = dialect.other_clients
        return next((others[word] for word in others if word in self._user_agent), dialect)

    async def open(self) -> Source | None:
        """None if that failed, and then the report says why."""
        if self.source is None:
            self.source = await self.exchange.connect(partial(open_source, self._upstream))
        return self.source

    def start_reading(self, source: Source) -> Reader:
        self.session.read_head(source.status, source.headers)
        return self.exchange.start_reading(source)

    def heartbeat(self) -> bytes | None:
        return self.framing.heartbeat

    async def frames(self) -> AsyncGenerator[bytes, None]:
        """Whole frames, up to the end or the fault: one by one while they are being held."""
        reader = self.exchange.reader
        hold = self.exchange.hold
        while reader is not None and not self.session.is_over:
            frames = await reader.read()
            if hold.is_holding:
                for frame in frames:
                    yield frame
            elif chunk := b"".join(frames):
                yield chunk

    def error_frame(self, wording: Wording, last_sent: bytes) -> bytes:
        last = self.session.last_event
        frame = self.dialect.error_frame(
            wording, {} if last is None else as_object(load(last.data))
        )
        # Upstream may have stopped in a comment, or before the end of its last line.
        is_mid_line = self.framing.content_type != AWS_FRAMES and last_sent[-1:] not in b"\r\n"
        return b"\n" + frame if is_mid_line else frame

    async def aclose(self) -> Report:
        """Close upstream, and report on it once."""
        await self.exchange.aclose()
        report = self.session.report
        if not self._is_reported:
            self._is_reported = True
            if report.failure is not None:
                self.stops_sdk_retries = self._was_retried_upstream()
            self.exchange.drop_cause()
            await notify(self._on_report, report)
        return report

    def _was_retried_upstream(self) -> bool:
        cause = self.exchange.cause
        trail = trail_of(self.source and self.source.response) or trail_of(cause)
        if trail is not None:
            return trail.stops_sdk_retries
        attempt = cause.report.attempt if isinstance(cause, StreamFailed) else None  # `retrying`
        return attempt is not None and (
            attempt.number > 1 or attempt.decision.reason in _RETRY_WAS_REFUSED
        )
