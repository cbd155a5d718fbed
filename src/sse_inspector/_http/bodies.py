"""The monitors that stand between an HTTP response and its caller."""

from collections.abc import Sequence
from functools import cache
from math import inf
from time import monotonic
from typing import Any, Self

from .._errors.envelopes import MAX_BODY_BYTES
from .._errors.failure import Failure
from .._framing import Chunk
from .._inspector import OPEN
from .._report import Outcome, StreamFailed
from .._streams.gate import RELEASED, Gate
from .._streams.monitor import Expired, Monitor
from .._streams.readers import AsyncReader, BlockingReader
from .._streams.source import Source


class GuardGate(Gate):
    """A gate that lets transport errors through as they are, and is gentle with other protocols."""

    _reraises = True
    _is_feed = _tolerated = False
    _cause: BaseException | None = None

    def expect_feed(self) -> None:
        """A subscription or JSON-RPC: unless a dialect shows, its events are its own business."""
        self._foreign = self._is_feed = True

    def error(self) -> BaseException | None:
        cause, self._cause = self._cause, None
        if self.report.failure is None or (self._tolerated and cause is None):
            return None
        is_theirs = isinstance(cause, Exception) and not isinstance(cause, Expired)
        return cause if is_theirs else StreamFailed(self.report)

    def _close(self, exc: BaseException | None) -> None:
        if not self.over:
            super()._close(exc)
            self._cause = exc if self._fault_at is None else None

    def _conclude(self, failure: Failure | None) -> None:
        if self._tolerated and failure is None:
            self._framer.close_tail(b"")
        super()._conclude(failure)

    def _fail(
        self, failure: Failure, outcome: Outcome = Outcome.FAILED, *, forward: bool = False
    ) -> None:
        if self._outcome is not OPEN:
            self._tolerated &= failure.code != "event_too_large"  # That one does end the stream.
            return
        between_lines = self._framer.tail[-1:] in b"\r\n"
        may_end = outcome is Outcome.TRUNCATED and self._is_feed and between_lines
        self._tolerated = self._dialect is None and (self._foreign if forward else may_end)
        if not self._tolerated:
            super()._fail(failure, outcome, forward=forward)
            return
        self._settle(outcome, failure)
        if may_end:
            self._framer.close_tail(b"")


class Tee(Monitor):
    """Hands on a body exactly as it came, still compressed, and reports on it as it passes."""

    _held: list[bytes] | None = None
    _reraises = True
    _is_opaque = False
    _cause: BaseException | None = None

    def attach(self, source: Source, *, opaque: bool = False) -> Self:
        """An opaque body is no event stream: it is complete if it ends with no error."""
        self._sink, self._library = None, source.library
        self._is_opaque = opaque
        if opaque:
            self._stopped, source.encoding = True, ""
        self._tap = source.tap = [] if source.encoding else None
        self._patience = inf
        return self

    def hold(self, seconds: float, max_bytes: int = MAX_BODY_BYTES) -> None:
        """Hold an error body back until it can be judged."""
        self._held, self._max_body = [], max_bytes
        self._patience = seconds

    @property
    def holding(self) -> bool:
        return self._held is not None

    def take(self, chunk: Chunk) -> Sequence[Any]:
        Monitor.take(self, chunk)
        return self._pass([chunk] if self._tap is None else self._tap)

    def end(self, exc: BaseException | None = None) -> Sequence[Any]:
        super().end(exc)
        return self._pass(self._tap or [])

    def error(self) -> BaseException | None:
        cause, self._cause = self._cause, None
        if not isinstance(cause, Exception | None):
            cause = self._library.ReadError("The response was closed during a read.")
        if not isinstance(cause, Expired):
            return cause
        if monotonic() >= self._timers.deadline:
            return StreamFailed(self.report)
        return self._library.ReadTimeout("The rest of the error body did not come in time.")  # type: ignore[no-any-return]

    def _pass(self, chunks: list[Any]) -> Sequence[Any]:
        items = chunks.copy()
        chunks.clear()
        if self._held is None:
            return items
        self._held += items
        if not self.over and self._bytes < self._max_body:
            return ()
        self.finish()
        self._patience = inf
        items, self._held = self._held, None
        return (RELEASED, *items)

    def _on_stopped(self) -> None:
        pass

    def _close(self, exc: BaseException | None) -> None:
        if not self.over:
            self._cause = exc
            if self._is_opaque and exc is None:
                self._settle(Outcome.COMPLETED)
            super()._close(exc)


def beneath(response: Any) -> Source:
    """A response's body as a source whose closing leaves the response object itself open."""
    source = Source(response)
    source.owner = response.stream
    return source


def as_stream(kind: type, source: Source, monitor: Monitor) -> Any:
    """A reader that the source's library accepts as the `stream` of a response."""
    stream = _stream_class(kind, source.library)(source, monitor)
    stream.inner = source.owner
    return stream


@cache
def _stream_class(kind: Any, library: Any) -> type:
    base = {AsyncReader: library.AsyncByteStream, BlockingReader: library.SyncByteStream}[kind]
    elapsed = property(lambda self: getattr(self.inner, "elapsed", None))  # httpx2 looks for it.
    return type("GuardedStream", (kind, base), {"elapsed": elapsed})
