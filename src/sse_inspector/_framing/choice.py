"""Choosing a stream's framing: by its content type, or else by its first bytes."""

from collections.abc import Callable, Sequence
from typing import Any

from .._json import NOT_JSON, load
from .aws import AWS_FRAMES, AwsFraming
from .frames import Chunk, Event, Frame, Framing, to_bytes
from .lines import NDJSON, LineFraming
from .sse import SSE, SseFraming

# Each takes the largest size of a frame.
FRAMINGS: dict[str, Callable[[int], Framing]] = {
    SSE: SseFraming,
    NDJSON: LineFraming,
    "application/ndjson": LineFraming,
    AWS_FRAMES: AwsFraming,
}

_OLLAMA_OPENING = b'{"model":'


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def framing_by_first_byte(chunk: bytes, limit: int) -> Framing | None:
    """None if the stream is SSE, or nothing that we know."""
    if chunk[:1] in (b"\0", b"\1", b"\2", b"\3"):  # The first byte of a length.
        return AwsFraming(limit)
    return _JsonOpening(limit) if chunk[:1] == b"{" else None


class _JsonOpening:
    """A body that begins with JSON is NDJSON, or else a lone object where SSE should have been.

    This waits until it can tell, and then stands in for the right framing.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._opening: bytearray | None = bytearray()
        self._first_line_end = 0
        self._framing: Framing = SseFraming(limit)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._framing, name)

    @property
    def byte_count(self) -> int:
        return self._framing.byte_count + len(self._opening or b"")

    @property
    def tail(self) -> bytes:
        return self._framing.tail if self._opening is None else bytes(self._opening)

    def sole_event(self, chunk: Chunk) -> Event | None:
        return self._framing.sole_event(chunk) if self._opening is None else None

    def split(self, chunk: Chunk, bare: bool = False) -> Sequence[Frame | Event]:
        opening = self._opening
        if opening is None:
            return self._framing.split(chunk, bare)
        searched = len(opening)
        opening += to_bytes(chunk)
        if not self._first_line_end:
            self._first_line_end = opening.find(b"\n", searched) + 1
            if not self._first_line_end:
                return self._choose(opening, is_lines=False) if len(opening) > self._limit else []
            first = load(opening[: self._first_line_end])
            if type(first) is not dict or "done" in first:
                return self._choose(opening, is_lines=type(first) is dict)
        if len(opening) == self._first_line_end:
            return []
        return self._choose(opening, is_lines=opening[self._first_line_end] == ord("{"))

    def flush(self) -> list[Frame]:
        opening = self._opening
        if opening is None:
            return self._framing.flush()
        only = load(opening)
        is_half = only is NOT_JSON and _OLLAMA_OPENING.startswith(opening[: len(_OLLAMA_OPENING)])
        frames = self._choose(opening, is_lines=is_half or (type(only) is dict and "done" in only))
        return [*frames, *self._framing.flush()]

    def _choose(self, opening: bytearray, *, is_lines: bool) -> list[Frame]:
        self._opening = None
        if is_lines:
            self._framing = LineFraming(self._limit)
        return [frame for frame in self._framing.split(bytes(opening)) if type(frame) is Frame]
