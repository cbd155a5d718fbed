"""Bytes to events, by the WHATWG algorithm (HTML Standard, 9.2.6).

Nothing is decoded until a blank line completes a block. A character, a CRLF or a BOM that is
split between chunks therefore needs no state, and the wire bytes of whole events come for free.
A CR ends its line at once; if its LF comes later, that reads as a spare blank line.
"""

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from ._json import NOT_JSON, load
from ._options import check_count

MAX_EVENT_BYTES = 64 * 1024 * 1024
STRAY = ""  # The name of a pseudo-event that holds lines which are no SSE field.

Chunk = bytes | bytearray | memoryview | str

BOM = b"\xef\xbb\xbf"
_COMMENT_LINES = re.compile(rb"(?:\xef\xbb\xbf(?=:))?(?::[^\r\n]*+[\r\n]|[\r\n])*+")
_LONG = 4096
_MANY_LINES = 1024 * 1024
_DIGITS = re.compile("[0-9]{1,640}").fullmatch  # `int` may be capped at as few as 640.
_EVENT_HEAD = re.compile(rb"(?:event: ([\w.-]{0,80})\r?\n)?data: ")
_EVENT_END = re.compile(rb"(?P<last>[^\r]?)\r?\n\r?\n")
_BLOCK = re.compile(rb"(?:[^\r\n]++(?:\r\n?|\n|\Z))*+(?:\r\n?|\n|\Z)")


class Event(msgspec.Struct, frozen=True, gc=False):
    """One server-sent event."""

    event: str = "message"
    data: str = ""
    id: str = ""

    def json(self) -> Any:
        """The decoded `data`. Raises `json.JSONDecodeError` if it is not JSON."""
        value = load(self.data)
        return json.loads(self.data) if value is NOT_JSON else value


class EventTooLarge(ValueError):
    """An event passed `max_event_bytes`. `events` holds those that the chunk completed first."""

    def __init__(self, message: str, events: list[Event] | None = None) -> None:
        super().__init__(message)
        self.events = events or []


def to_bytes(chunk: Chunk) -> bytes:
    if isinstance(chunk, str):
        return chunk.encode("utf-8", "surrogatepass")
    if isinstance(chunk, bytes):
        return chunk
    try:
        return memoryview(chunk).tobytes()
    except TypeError:
        raise TypeError(f"a chunk must be bytes or str, not {type(chunk).__name__}") from None


class Framer:
    """Split a byte stream into events, however it is chunked.

    >>> Framer().feed(b"data: hello\\n\\ndata: wor")
    [Event(event='message', data='hello', id='')]
    """

    __slots__ = ("_head", "_id", "_limit", "_name", "_retry", "_room", "_tail", "_wire")
    _keeps_strays = False

    def __init__(self, *, max_event_bytes: int = MAX_EVENT_BYTES) -> None:
        if max_event_bytes is not MAX_EVENT_BYTES:
            check_count("max_event_bytes", max_event_bytes)
        self._limit = self._room = max_event_bytes  # `_room` is what the tail may still take.
        self._tail = bytearray()
        self._wire: list[bytes] | None = None
        self._id = ""
        self._retry: int | None = None
        # A recent event's name, and the bytes that came before its data.
        self._name = "message"
        self._head = b""  # Empty until something is parsed: a BOM may still come.

    @property
    def retry(self) -> int | None:
        """The last valid `retry:` value, in milliseconds."""
        if b"retry" not in self._tail:
            return self._retry
        ahead = Framer()  # The field counts from the end of its line, not of its block.
        ahead._head, ahead._retry = self._head, self._retry
        ahead._parse(bytes(self._tail[: max(self._tail.rfind(10), self._tail.rfind(13)) + 1]))
        return ahead._retry

    def feed(self, chunk: Chunk) -> list[Event]:
        """The events that this chunk completes."""
        if type(chunk) is not bytes:
            chunk = to_bytes(chunk)
        tail = self._tail
        if not tail and (data := self._sole_data(chunk)) is not None:
            if self._wire is not None:
                self._wire.append(chunk)
            try:
                return [Event(self._name, data.decode(), self._id)]  # Quicker with no arguments.
            except UnicodeDecodeError:
                return [Event(self._name, data.decode("utf-8", "replace"), self._id)]
        size = len(chunk)
        if size > self._room:
            return self._feed_in_slices(chunk)
        tail += chunk
        has_cr = 13 in chunk
        if not has_cr and 10 not in chunk:
            self._room -= size
            return []
        # A blank line is two line ends in a row. Only the new bytes can have completed one.
        start = len(tail) - size - 1 if len(tail) > size else 0
        if has_cr:
            stop = max(tail.rfind(10, start), tail.rfind(13, start)) + 1
            end_at = tail.rfind(b"\n\r", start, stop)
            for pair in (b"\n\n", b"\r\r"):
                end_at = max(end_at, tail.rfind(pair, max(start, end_at), stop))
        else:  # One byte is found far faster than two, so skip the unfinished line first.
            end_at = tail.rfind(b"\n\n", start, tail.rfind(10) + 1 if size > _LONG else None)
        cut = end_at + 2 if end_at >= 0 else 0
        if cut < len(tail) and tail[cut] in b":\r\n\xef":
            # Comments between events go at once, so that keep-alives never fill the buffer.
            cut = _COMMENT_LINES.match(tail, cut).end()  # type: ignore[union-attr]
        return self._release(cut)

    def _sole_data(self, chunk: bytes) -> bytes | None:
        """Shortcut: with no tail, the data of a chunk that is exactly one event, named `_name`."""
        if len(chunk) > self._room:
            return None
        if (rest := chunk.removeprefix(self._head)) == chunk:
            if not (head := _EVENT_HEAD.match(chunk)):
                return None
            self._head, self._name = head[0], (head[1] or b"message").decode()
            rest = chunk[head.end() :]
        data, _, end = rest.partition(b"\n")
        if end != b"\n":
            if end != b"\r\n":
                return None
            data = data.removesuffix(b"\r")
        return None if 13 in data else data

    def _release(self, cut: int) -> list[Event]:
        """Parse the first `cut` bytes of the tail, and keep the rest."""
        whole = self._tail
        self._room = self._limit - len(whole) + cut
        if not cut:
            return []
        self._tail = whole[cut:]
        del whole[cut:]
        if self._wire is not None:
            self._wire.append(bytes(whole))
        if cut > _LONG and (head := _EVENT_HEAD.match(whole)):
            # Shortcut: decode one long line of data where it lies, with no scan or copy in Python.
            start, stop = head.end(), whole.find(10, head.end())
            if stop > _LONG and (end := _EVENT_END.match(whole, stop - 1)):
                stop = end.end("last")
                if whole.find(13, start, stop) < 0:
                    first, *rest = self._parse(bytes(whole[:start] + whole[stop:]))
                    data = str(memoryview(whole)[start:stop], "utf-8", "replace")
                    return [Event(first.event, data, first.id), *rest]
        return self._parse(bytes(whole))

    def _feed_in_slices(self, chunk: bytes) -> list[Event]:
        """Fill the buffer to the limit and no further, so that chunking cannot move the limit."""
        events: list[Event] = []
        start = 0
        while start < len(chunk):
            if not self._room:
                self._tail = bytearray()
                raise EventTooLarge(
                    f"An event is larger than max_event_bytes ({self._limit:,}).", events
                )
            piece = chunk[start : start + self._room]
            start += len(piece)
            events += self.feed(piece)
        return events

    def _parse(self, wire: bytes) -> list[Event]:
        if not self._head:
            wire, self._head = wire.removeprefix(BOM), b"data: "
        lines: Iterable[str]
        if len(wire) > _MANY_LINES:  # A list of them could take ten times the memory.
            reader = io.TextIOWrapper(io.BytesIO(wire), "utf-8", "replace")
            lines = (line.removesuffix("\n") for line in reader)
        elif 13 in wire:  # Only bytes split at just LF, CR and CRLF.
            lines = [line.decode("utf-8", "replace") for line in wire.splitlines()]
        else:
            lines = wire.decode("utf-8", "replace").split("\n")

        events: list[Event] = []
        name = "message"
        data: str | None = None
        more: io.StringIO | None = None  # All the data, once there is a second line of it.
        strays: io.StringIO | None = None
        strays_first = False
        for line in lines:
            if not line:
                if data is not None:
                    if more is not None:
                        data, more = more.getvalue(), None
                    events.append(Event(name, data, self._id))
                if strays is not None:
                    place = len(events) - (strays_first and data is not None)
                    events.insert(place, Event(STRAY, strays.getvalue()))
                    strays = None
                name, data = "message", None
                continue
            field, _, value = line.partition(" ")
            if field == "data:" and data is None:
                data = value
                continue
            if field == "event:":
                name = value or "message"
                continue
            field, _, value = line.partition(":")
            value = value.removeprefix(" ")
            if field == "data" and data is None:
                data = value
            elif field == "data":
                if more is None:
                    more = io.StringIO()
                    more.write(data or "")
                more.write("\n" + value)
            elif field == "event":
                name = value or "message"
            elif field == "id" and "\0" not in value:
                self._id = value
            elif field == "retry" and _DIGITS(value):
                self._retry = int(value)
            elif field not in ("", "id", "retry") and self._keeps_strays:
                if strays is None:
                    strays, strays_first = io.StringIO(), data is None
                strays.write(line + "\n")
        return events


class WireFramer(Framer):
    """A framer that also keeps what a strict parser throws away, for the layers above."""

    __slots__ = ()
    _keeps_strays = True

    @property
    def tail(self) -> bytearray:
        """The bytes of the unfinished block."""
        return self._tail

    def record(self) -> list[bytes]:
        """A list that receives the wire bytes of whole blocks from now on. The caller drains it."""
        self._wire = []
        return self._wire

    def missing_end(self) -> bytes:
        """The line ends that would complete the unfinished block."""
        if self._tail.endswith(b"\r\n"):
            return b"\r\n"
        return bytes(self._tail[-1:]) if self._tail.endswith((b"\n", b"\r")) else b"\n\n"

    def preview(self) -> list[Event]:
        """What the unfinished block would give if it were complete."""
        ahead = WireFramer()
        ahead._id, ahead._head = self._id, self._head
        return ahead._parse(bytes(self._tail) + self.missing_end())

    def close_tail(self, ending: bytes | None) -> None:
        """Record the unfinished block with `ending` added, or with None drop it."""
        if ending is not None and self._wire is not None:
            self._wire.append(bytes(self._tail) + ending)
        self._tail = bytearray()
        self._room = self._room and self._limit


def blocks(wire: bytes) -> Iterator[tuple[bytes, list[Event]]]:
    """Recorded bytes, block by block with their events. Only a stream with a fault needs this."""
    framer = WireFramer()
    for match in _BLOCK.finditer(wire):
        if block := match[0]:
            yield block, framer._parse(block)
