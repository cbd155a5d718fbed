"""Server-sent events, by the WHATWG algorithm (HTML Standard, 9.2.6).

Nothing is decoded until a blank line completes a block. A character, a CRLF or a BOM that is
split between chunks therefore needs no state. A CR ends its line at once; if its LF comes
later, that reads as a spare blank line.
"""

import io
import re
from collections.abc import Iterable
from copy import copy

from .._json import is_json
from .frames import Chunk, Event, Frame, too_large

SSE = "text/event-stream"
BOM = b"\xef\xbb\xbf"

_CR = 13
_LF = 10
_LINE_ENDS = (b"\n", b"\r")
_FIELD_NAMES = (b"data", b"event", b"id", b"retry", BOM)
_MANY_LINES = 1024 * 1024
_LONG_LINE = 4096
_DIGITS = re.compile("[0-9]{1,640}")  # `int` may be capped at as few as 640.

_COMMENT_LINES = rb"(?::[^\r\n]*+[\r\n]|[\r\n])++"
_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf(?=:))?" + _COMMENT_LINES)
_BLOCK = re.compile(_COMMENT_LINES + rb"|(?:[^\r\n]++(?:\r\n?|\n|\Z))++(?:\r\n?|\n|\Z)")

# A plain event has one line of data, and perhaps a name and an id. Nearly all events are plain.
_ID_LINE = rb"(?:id: ?+([!-~]++)\r?\n)?+"
_NAME_LINE = rb"(?:event: ?+([!-~]++)\r?\n)?+"
_PLAIN_HEAD = re.compile(_ID_LINE + _NAME_LINE + _ID_LINE + b"data: ")
_PLAIN_EVENT = _ID_LINE + _NAME_LINE + _ID_LINE + rb"data: ?+(.*+)\n" + _ID_LINE + rb"\r?\n"
_PLAIN_COMMENTS_OR_REST = re.compile(b"(%b)|(%b|(?s:.+))" % (_PLAIN_EVENT, _COMMENT_LINES))


class SseFraming:
    __slots__ = ("_head", "_id", "_limit", "_name", "_retry", "_room", "_tail", "byte_count")

    content_type = SSE

    def __init__(self, limit: int) -> None:
        self.byte_count = 0
        self._limit = limit
        self._room = limit  # What the tail may still take; -1 once an event was too large.
        self._tail = bytearray()
        self._id = ""
        self._retry: int | None = None
        # The bytes that came before the data of a recent event, and the name in them.
        self._head = b"data: "
        self._name = "message"

    @property
    def heartbeat(self) -> bytes:
        # google-genai fails on a comment. After an id, openai takes a blank line for an event.
        return b":\n" if self._id else b"\n"

    @property
    def tail(self) -> bytes:
        return bytes(self._tail)

    @property
    def is_mid_frame(self) -> bool:
        opening = self._opening()
        return bool(opening) and not opening.startswith(b"retry:")

    @property
    def is_mid_line(self) -> bool:
        return bool(self._tail) and not self._tail.endswith(_LINE_ENDS)

    @property
    def stray_tail(self) -> str:
        opening = self._opening()
        return "" if _could_open_a_field(opening) else opening.decode("utf-8", "replace")

    @property
    def retry(self) -> int | None:
        """The last valid `retry:` value. It counts from the end of its line, not of its block."""
        if b"retry" not in self._tail:
            return self._retry
        ahead = copy(self)
        ahead._frames_in(self.tail[: _end_of_last_line(self._tail)], self._is_at_start())
        return ahead._retry

    def sole_event(self, chunk: Chunk) -> Event | None:
        if self._tail or type(chunk) is not bytes:
            return None
        size = len(chunk)
        if size > self._room:
            return None
        event_id = self._id
        rest = chunk.removeprefix(self._head)
        if len(rest) == size:
            head = _PLAIN_HEAD.match(chunk)
            if head is None:
                return None
            early_id, name, late_id = head.groups()
            rest = chunk[head.end() :]
            name = name.decode() if name else "message"
            if early_id or late_id:
                event_id = (late_id or early_id).decode()
            else:
                self._head = head[0]
                self._name = name
        else:
            name = self._name
        data, _, end = rest.partition(b"\n")
        if end != b"\n":
            if end != b"\r\n":
                return None
            data = data.removesuffix(b"\r")
        if _CR in data:
            return None
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return None
        self._id = event_id
        self.byte_count += size
        return Event(name, text, event_id)

    def split(self, chunk: bytes) -> list[Frame]:
        if len(chunk) > self._room:
            return self._split_in_slices(chunk)
        self.byte_count += len(chunk)
        tail = self._tail
        tail += chunk
        cut = _end_of_whole_blocks(tail, chunk) if _LF in chunk or _CR in chunk else 0
        self._room = self._limit - len(tail) + cut
        if not cut:
            return []
        is_at_start = self._is_at_start()
        self._tail = tail[cut:]
        del tail[cut:]
        return self._frames_in(bytes(tail), is_at_start)

    def flush(self) -> list[Frame]:
        if not self._tail:
            return []
        if self._tail.removeprefix(BOM).startswith(b":"):  # Half a comment is part of no event.
            frames = [Frame(self.tail)]
        else:
            frames = copy(self)._frames_in(self.tail + self._missing_end(), self._is_at_start())
            if not _is_whole(frames[-1], has_line_end=self._tail.endswith(_LINE_ENDS)):
                return []
        self._tail = bytearray()
        self._room = self._limit
        return frames

    def _split_in_slices(self, chunk: bytes) -> list[Frame]:
        """Fill the tail to the limit and no further, so that chunking cannot move the limit."""
        frames: list[Frame] = []
        start = 0
        while start < len(chunk) and self._room > 0:
            piece = chunk[start : start + self._room]
            start += len(piece)
            frames += self.split(piece)
        if start < len(chunk):
            self.byte_count += len(chunk) - start
            self._tail = bytearray()
            self._room = -1
            frames.append(Frame(b"", flaw=too_large(self._limit)))
        return frames

    def _frames_in(self, wire: bytes, is_at_start: bool) -> list[Frame]:
        """The frames of some whole blocks."""
        frames = []
        if is_at_start and wire.startswith(BOM):
            frames.append(Frame(BOM))
            wire = wire.removeprefix(BOM)
        for plain, id_1, name, id_2, data, id_3, other in _PLAIN_COMMENTS_OR_REST.findall(wire):
            data = data.removesuffix(b"\r")
            if other or _CR in data:
                frames += map(self._frame_of, _BLOCK.findall(other or plain))
                continue
            if id_1 or id_2 or id_3:
                self._id = (id_3 or id_2 or id_1).decode()
            text = data.decode("utf-8", "replace")
            frames.append(Frame(plain, Event(name.decode() if name else "message", text, self._id)))
        return frames

    def _frame_of(self, block: bytes) -> Frame:
        """The general case: any one block, line by line."""
        if block[0] in b":\r\n":
            return Frame(block)
        name = ""
        data = io.StringIO()
        stray = io.StringIO()
        for line in _lines_of(block):
            field, _, value = line.partition(":")
            value = value.removeprefix(" ")
            if field == "data":
                data.write(value + "\n")
            elif field == "event":
                name = value
            elif field == "id" and "\0" not in value:
                self._id = value
            elif field == "retry" and _DIGITS.fullmatch(value):
                self._retry = int(value)
            elif field not in ("", "id", "retry"):
                stray.write(line + "\n")
        text = data.getvalue()
        event = Event(name or "message", text[:-1], self._id) if text else None
        return Frame(block, event, stray.getvalue())

    def _is_at_start(self) -> bool:
        return len(self._tail) == self.byte_count

    def _opening(self) -> bytes:
        return bytes(self._tail[:_MANY_LINES]).removeprefix(BOM).strip()

    def _missing_end(self) -> bytes:
        """The line ends that would complete the tail, in the style of its own."""
        for line_end in (b"\r\n", b"\n", b"\r"):
            if self._tail.endswith(line_end):
                return line_end
        return b"\n\n"


def _end_of_whole_blocks(tail: bytearray, chunk: bytes) -> int:
    """Where the last blank line ends, now that `tail` has grown by `chunk`."""
    # A blank line is two line ends in a row. Only the new bytes can have completed one.
    start = max(len(tail) - len(chunk) - 1, 0)
    if _CR in chunk:
        stop = _end_of_last_line(tail, start)
        found = tail.rfind(b"\n\r", start, stop)
        for pair in (b"\n\n", b"\r\r"):
            found = max(found, tail.rfind(pair, max(start, found), stop))
    else:  # One byte is found far faster than two, so skip a long unfinished line first.
        stop = tail.rfind(_LF) + 1 if len(chunk) > _LONG_LINE else len(tail)
        found = tail.rfind(b"\n\n", start, stop)
    end = found + 2 if found >= 0 else 0
    # Comments between events go at once, so that keep-alives never fill the tail.
    comments = _COMMENTS.match(tail, end) if end < len(tail) else None
    return comments.end() if comments else end


def _end_of_last_line(tail: bytearray, start: int = 0) -> int:
    return max(tail.rfind(_LF, start), tail.rfind(_CR, start)) + 1


def _lines_of(block: bytes) -> Iterable[str]:
    if len(block) > _MANY_LINES:  # A list of them could take ten times the memory.
        reader = io.TextIOWrapper(io.BytesIO(block), "utf-8", "replace")
        return (line.removesuffix("\n") for line in reader)
    return [line.decode("utf-8", "replace") for line in block.splitlines()]


def _could_open_a_field(start: bytes) -> bool:
    field, colon, _ = start.partition(b":")
    if colon:
        return field in _FIELD_NAMES
    return any(name.startswith(field) for name in _FIELD_NAMES)


def _is_whole(frame: Frame, *, has_line_end: bool) -> bool:
    """Whether a last frame without its blank line has nevertheless arrived in full."""
    stray = frame.stray.strip()
    has_whole_stray = stray.startswith("error:") or (stray[:1] in "{[" and is_json(stray))
    if frame.event is None:
        return has_whole_stray
    # Bedrock puts `event` after `data`, so half a field's name may follow whole data.
    if not has_whole_stray and not _could_open_a_field(stray.encode()):
        return False
    data = frame.event.data.strip()
    if frame.event.event.lower() == "error" and data[:1] not in "{[":
        return has_line_end  # Plain text.
    if data[-1:].isdigit() and not has_line_end:
        return False  # Half a number is valid JSON too.
    return data.startswith("[DONE]") or is_json(data)
