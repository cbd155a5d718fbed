"""Newline-delimited JSON: one event a line."""

from .._json import is_json
from .frames import Chunk, Event, Frame, to_bytes, too_large

NDJSON = "application/x-ndjson"

_LF = 10


class LineFraming:
    __slots__ = ("_limit", "_tail", "byte_count")

    content_type = NDJSON
    heartbeat = b" "  # Ollama's client fails on a blank line, but JSON may begin with spaces.
    is_mid_line = False
    stray_tail = ""

    def __init__(self, limit: int) -> None:
        self.byte_count = 0
        self._limit = limit
        self._tail = bytearray()

    @staticmethod
    def encode(event: Event) -> bytes:
        return event.data.replace("\n", " ").encode("utf-8", "backslashreplace") + b"\n"

    @property
    def tail(self) -> bytes:
        return bytes(self._tail)

    @property
    def is_mid_frame(self) -> bool:
        return bool(self._tail) and not self._tail.isspace()

    def sole_event(self, chunk: Chunk) -> Event | None:
        if self._tail or type(chunk) is not bytes or not 1 < len(chunk) <= self._limit:
            return None
        event = _event_in(chunk) if chunk.find(_LF) == len(chunk) - 1 else None
        if event is not None:
            self.byte_count += len(chunk)
        return event

    def split(self, chunk: Chunk, bare: bool = False) -> list[Frame]:
        chunk = to_bytes(chunk)
        self.byte_count += len(chunk)
        frames = []
        start = 0
        while start < len(chunk):
            end = chunk.find(_LF, start) + 1
            if len(self._tail) + (end or len(chunk)) - start > self._limit:
                self._tail = bytearray()
                frames.append(Frame(b"", flaw=too_large(self._limit)))
                break
            if not end:
                self._tail += chunk[start:]
                break
            line = chunk[start:end]
            if self._tail:
                line = self.tail + line
                self._tail = bytearray()
            frames.append(Frame(line, _event_in(line)))
            start = end
        return frames

    def flush(self) -> list[Frame]:
        line = self.tail
        if not line.rstrip().endswith((b"}", b"]")) or not is_json(line):
            return []
        self._tail = bytearray()
        return [Frame(line, _event_in(line))]


def _event_in(line: bytes) -> Event | None:
    data = line.decode("utf-8", "replace").strip("\ufeff \t\r\n")
    return Event("message", data) if data else None
