"""One try at a request: its session, its reader once there is a response, and what is held."""

from collections.abc import Callable
from typing import Any

from .._errors.failure import Category
from .._session.holdback import HoldBack
from .._session.raw import ChunkSink
from .._session.session import Session
from .link import Link
from .readers import Reader
from .reporting import log_frames
from .source import Source


class Exchange:
    def __init__(self, session: Session, reader_type: type[Reader]) -> None:
        self.session = session
        self.hold = HoldBack()
        self.reader: Reader | None = None
        self.was_left = False
        """It was closed before its bytes had stopped."""
        self._reader_type = reader_type
        self._cause: Exception | None = None

    @property
    def is_over(self) -> bool:
        return self.session.is_over if self.reader is None else self.reader.sink.is_over

    @property
    def is_unseen(self) -> bool:
        """The caller has had nothing of it."""
        return self.reader is None or self.hold.is_holding

    async def connect(self, send: Callable[[], Any], link: Link | None = None) -> Any:
        """What `send` opens. If that fails, the session is over and this returns None."""
        session = self.session
        try:
            opened = await self._reader_type.connect(send, session.timers, link)
        except Exception as exc:
            self._cause = exc
            session.end(exc)
            return None
        except BaseException as exc:
            session.leave(exc)
            raise
        session.timers.note_nothing(session.clock())
        return opened

    def start_reading(
        self, source: Source, sink: ChunkSink | None = None, link: Link | None = None
    ) -> Reader:
        link = link or Link.of(source.response, is_blocking=self._reader_type.is_blocking)
        self.reader = self._reader_type(source, sink or self.session, self.session.timers, link)
        return self.reader

    async def hold_back(self) -> None:
        """Read until the hold ends or the verdict is known."""
        hold = self.hold
        progress = self.session.inspector.progress
        while self.reader is not None and hold.is_holding and not self._can_be_judged():
            for wire in await self.reader.read():
                hold.add(wire, progress)

    @property
    def cause(self) -> Exception | None:
        """What stopped the bytes."""
        return self._cause if self.reader is None else self.reader.cause

    def pop_cause(self) -> Exception | None:
        """If it were kept, its traceback would make a reference cycle."""
        cause = self.cause
        self._cause = None
        if self.reader is not None:
            self.reader.cause = None
        return cause

    def drop_cause(self) -> None:
        """For drivers that do not raise it. An unfamiliar one is likely a bug in the source."""
        cause = self.pop_cause()
        failure = cause and self.session.report.failure
        if cause and failure and failure.category is Category.UNKNOWN:
            log_frames("The source raised", cause)

    def _can_be_judged(self) -> bool:
        """An incomplete answer may be reported at once, so its usage must have come."""
        session = self.session
        is_incomplete = session.inspector.verdict.incomplete_reason is not None
        return session.is_over if is_incomplete else session.is_decided

    async def aclose(self) -> None:
        self.was_left = self.was_left or not self.is_over
        if self.reader is None:
            self.session.leave(GeneratorExit())
        else:
            await self.reader.aclose()
