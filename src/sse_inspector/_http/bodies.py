"""The monitors that stand between an HTTP response and its caller."""

from collections.abc import Sequence
from functools import cache
from math import inf
from time import monotonic
from typing import Any

from .._errors.envelopes import MAX_BODY_BYTES
from .._errors.failure import Failure
from .._framing import Chunk
from .._report import Outcome, StreamFailed
from .._streams.gate import RELEASED, Gate
from .._streams.monitor import Expired, Monitor
from .._streams.readers import AsyncReader, BlockingReader
from .._streams.source import Source


class GuardGate(Gate):
    """A gate that lets transport errors through as they are, and is gentle with other protocols."""

    is_subscription = False  # Then a stream of no known dialect may end at any event, or none.
    _tolerated = False
    _cause: BaseException | None = None

    def expect_json_rpc(self) -> None:
        self._foreign = self.is_subscription = True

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

    def _fail(
        self, failure: Failure, outcome: Outcome = Outcome.FAILED, *, forward: bool = False
    ) -> None:
        ended_cleanly = outcome is Outcome.TRUNCATED and not self._framer.tail
        self._tolerated = self._dialect is None and (
            self._foreign if forward else ended_cleanly and self.is_subscription
        )
        if self._tolerated:
            self._settle(outcome, failure)
        else:
            super()._fail(failure, outcome, forward=forward)


class Tee(Monitor):
    """Hands on a body exactly as it came, still compressed, and reports on it as it passes."""

    _held: list[bytes] | None = None
    _is_opaque = False
    _cause: BaseException | None = None

    def attach(self, source: Source, *, opaque: bool = False) -> None:
        """An opaque body is no event stream: it is complete if it ends with no error."""
        self._sink, self._library = None, source.library
        self._is_opaque = opaque
        if opaque:
            self._stopped, source.encoding = True, ""
        self._tap = source.tap = [] if source.encoding else None
        self._patience = inf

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
        if not isinstance(cause, Expired):
            return cause if isinstance(cause, Exception | None) else StreamFailed(self.report)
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
