"""Monitors that hand on bytes, cut at a failing event."""

from collections.abc import Iterator, Sequence
from time import monotonic
from typing import Any

from .._errors.failure import Failure
from .._framing import STRAY, Chunk, Event, blocks, to_bytes
from .._inspector import OPEN
from .._json import DECODE_ERRORS
from .._report import Outcome
from .._signs import SPECIAL_NAMES
from .monitor import Monitor

MAX_HELD_BYTES = 4 * 1024 * 1024
RELEASED = b""  # The first item after holding back: whoever holds back waits for it.


class _WireMonitor(Monitor):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._sink = None
        self._wire = self._framer.record()
        self._passed = 0  # Events and strays that came before the bytes now in `_wire`.
        self._fault_at: int | None = None  # The count of them, up to the failing one.

    def _read(self, event: Event) -> str | None:
        text = super()._read(event)
        if self._stopped:
            self._fault_at = self._events + self._strays
        return text

    def _walk(self, wire: bytes) -> Iterator[tuple[bytes, list[Event], bool]]:
        """Each block with its events and whether it fails. The first that does is the last."""
        count = self._passed
        for block, events in blocks(wire):
            count += len(events)
            failing = self._fault_at is not None and count >= self._fault_at
            yield block, events, failing
            if failing:
                return


class Wire(_WireMonitor):
    """Hands on each chunk as it came, and nothing after a failing event."""

    _recorded = 0

    def take(self, chunk: Chunk) -> Sequence[bytes]:
        chunk, start, is_stream = to_bytes(chunk), self._bytes, not self._stopped
        super().take(chunk)
        if self._fault_at is not None:
            kept = sum(len(block) for block, _, _ in self._walk(b"".join(self._wire)))
            chunk = chunk[: max(0, self._recorded + kept - start)]
        self._recorded += sum(map(len, self._wire))
        self._passed = self._events + self._strays
        self._wire.clear()
        return (chunk,) if chunk and is_stream and self._bytes > start else ()


class Gate(_WireMonitor):
    """Hands on whole events and comment lines only, and can hold them back until output begins."""

    _held: bytearray | None = None
    _forward = False
    _screened_strays = 0

    def hold(self, on: bool = True) -> None:
        """Before the first chunk, choose whether to hold back."""
        self._held = bytearray() if on else None

    @property
    def holding(self) -> bool:
        return self._held is not None

    def take(self, chunk: Chunk) -> Sequence[bytes]:
        # Shortcut: a chunk that is exactly one routine event passes as it came.
        skim, framer = self._skim, self._framer
        if (
            skim
            and type(chunk) is bytes
            and not framer._tail
            and (data := framer._sole_data(chunk))
        ):
            try:
                said = None if framer._name in SPECIAL_NAMES else skim(data)
            except DECODE_ERRORS:
                said = None
            if said is not None and (now := monotonic()) < self._due:
                if type(said) is not str:
                    self._answer.add_details(said)
                self._bytes += len(chunk)
                self._events += 1
                self._progress(now)
                return (chunk,)
        self._passed = self._events + self._strays
        super().take(chunk)
        return self._pass()

    def end(self, exc: BaseException | None = None) -> Sequence[bytes]:
        self._passed = self._events + self._strays
        super().end(exc)
        return self._pass()

    def _pass(self) -> Sequence[bytes]:
        data = b"".join(self._wire)
        self._wire.clear()
        if self._fault_at is not None or self._strays != self._screened_strays:
            data = self._screen(data)
        if self._held is None:
            return (data,) if data else ()
        self._held += data
        waiting = not (self._answer.has_output or self.over) and self._outcome is OPEN
        if waiting and len(self._held) <= MAX_HELD_BYTES:
            return ()
        data, self._held = bytes(self._held), None
        return (RELEASED, data) if data else (RELEASED,)

    def _screen(self, data: bytes) -> bytes:
        """Take out blocks that are no part of a stream, and what follows a fault."""
        self._screened_strays = self._strays
        kept = []
        for block, events, failing in self._walk(data):
            is_noise = bool(events) and all(event.event == STRAY for event in events)
            if self._forward if failing else not is_noise:
                kept.append(block)
        return b"".join(kept)

    def _fail(
        self, failure: Failure, outcome: Outcome = Outcome.FAILED, *, forward: bool = False
    ) -> None:
        if not self._stopped:
            self._forward = forward
        super()._fail(failure, outcome)
