"""Server-sent events, by the WHATWG algorithm (HTML Standard, 9.2.6).

Nothing is decoded until a blank line completes a block. A character, a CRLF or a BOM that is
split between chunks therefore needs no state. A CR ends its line at once; if its LF comes
later, that reads as a spare blank line.
"""

import io
import re
from collections.abc import Iterable, Sequence
from copy import copy

from .._json import is_json
from .frames import Chunk, Event, Frame, to_bytes, too_large

SSE = "text/event-stream"
BOM = b"\xef\xbb\xbf"

_CR = 13
_LF = 10
_LINE_ENDS = (b"\n", b"\r")
_OPENS_NO_EVENT = b":\r\n"  # As the first byte of a block.
_OPENS_COMMENTS = _OPENS_NO_EVENT + BOM[:1]
_FIELD_NAMES = (b"data", b"event", b"id", b"retry", BOM)
_MANY_LINES = 1024 * 1024
_LONG_LINE = 4096
_DIGITS = re.compile("[0-9]{1,640}")  # `int` may be capped at as few as 640.

_COMMENT_LINES = rb"(?::[^\r\n]*+[\r\n]|[\r\n])++"
_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf(?=:))?" + _COMMENT_LINES)
_BLOCK = re.compile(_COMMENT_LINES + rb"|(?:[^\r\n]++(?:\r\n?|\n|\Z))++(?:\r\n?|\n|\Z)")

# A plain event has one line of data, and perhaps a name and an id. Nearly all events are plain.
_DATA = b"data: "
_NAME_LINE = re.compile(rb"(?:event: ?+([!-~]{1,200}+)\r?\n)?+")
_OTHER_ENDING = {b"\n\n": b"\r\n\r\n", b"\r\n\r\n": b"\n\n"}
_MAX_PLAIN_FIELDS = 300
_MAX_NAMES = 512
_names: dict[bytes, str] = {}  # By the line that gives them. Streams use the same few.
_END_OF_LONG_LINE = re.compile(rb"(?P<last>[^\r]?)\r?\n\r?\n")


class SseFraming:
    __slots__ = (
        *("_ending", "_head", "_id", "_limit", "_name", "_retry", "_room", "_tail"),
        "byte_count",
    )

    content_type = SSE
    encode = staticmethod(Event.encode)

    def __init__(self, limit: int) -> None:
        self.byte_count = 0
        self._limit = limit
        self._room = limit  # What the tail may still take; -1 once an event was too large.
        self._tail = bytearray()
        self._id = ""
        self._retry: int | None = None
        # What came before and after the data of a recent event, and its name.
        self._head = _DATA
        self._ending = b"\n\n"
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
        tail = self._tail_without_bom()
        ahead._frames_of(tail[: _end_of_last_line(tail)])
        return ahead._retry

    def sole_event(self, chunk: Chunk) -> Event | None:
        if self._tail or type(chunk) is not bytes or (size := len(chunk)) > self._room:
            return None
        block = chunk.removesuffix(self._ending)
        if block is chunk:
            self._ending = _OTHER_ENDING[self._ending]
            block = chunk.removesuffix(self._ending)
            if block is chunk:
                return None
        data = block.removeprefix(self._head)
        if data is not block and _LF not in data and _CR not in data:  # Just like the last one.
            try:
                text = data.decode()  # It is quicker with no arguments.
            except UnicodeDecodeError:
                return None
            self.byte_count += size
            return Event(self._name, text, self._id)
        event = self._plain_event(block)
        if event is not None:
            self.byte_count += size
        return event

    def split(self, chunk: Chunk, bare: bool = False) -> Sequence[Frame | Event]:
        if type(chunk) is not bytes:
            chunk = to_bytes(chunk)
        size = len(chunk)
        if size > self._room:
            return self._split_in_slices(chunk, bare)
        self.byte_count += size
        frames: list[Frame | Event] = []
        tail = self._tail
        # Shortcut: whole blocks need no buffer, unless they come first and so may have a BOM.
        if not tail and size < self.byte_count and chunk.endswith(self._ending):
            self._add_frames(chunk, frames, bare)
            return frames
        tail += chunk
        if not (_LF in chunk or _CR in chunk) or not (cut := _end_of_whole_blocks(tail, chunk)):
            self._room -= size
            return frames
        if len(tail) == self.byte_count and tail.startswith(BOM):
            frames.append(Frame(BOM))
            del tail[: len(BOM)]
            cut -= len(BOM)
        self._tail = tail[cut:]
        self._room = self._limit - len(self._tail)
        del tail[cut:]
        if cut - size > _LONG_LINE:
            frames += self._take_long_event(tail, bare)
        self._add_frames(bytes(tail), frames, bare)
        return frames

    def flush(self) -> list[Frame]:
        if not self._tail:
            return []
        if self._tail.removeprefix(BOM).startswith(b":"):  # Half a comment is part of no event.
            frames = [Frame(self.tail)]
        else:
            frames = copy(self)._frames_of(self._tail_without_bom() + self._missing_end())
            if not _is_whole(frames[-1], has_line_end=self._tail.endswith(_LINE_ENDS)):
                return []
        self._tail = bytearray()
        self._room = self._limit
        return frames

    def _split_in_slices(self, chunk: bytes, bare: bool) -> list[Frame | Event]:
        """Fill the tail to the limit and no further, so that chunking cannot move the limit."""
        frames: list[Frame | Event] = []
        start = 0
        while start < len(chunk) and self._room > 0:
            piece = chunk[start : start + self._room]
            start += len(piece)
            frames += self.split(piece, bare)
        if start < len(chunk):
            self.byte_count += len(chunk) - start
            self._tail = bytearray()
            self._room = -1
            frames.append(Frame(b"", flaw=too_large(self._limit)))
        return frames

    def _add_frames(self, wire: bytes, frames: list[Frame | Event], bare: bool) -> None:
        """Add the frames of some whole blocks."""
        if wire and wire[0] in _OPENS_NO_EVENT and (idle := _BLOCK.match(wire)):
            frames.append(Frame(idle[0]))  # Even a flood is one frame.
            wire = wire[idle.end() :]
        ending = b"\r\n\r\n" if _CR in wire else b"\n\n"
        *blocks, rest = wire.rsplit(ending)  # It searches faster than `split`.
        for block in blocks:
            data = block.removeprefix(self._head)
            if data is not block and _LF not in data and _CR not in data:
                event = Event(self._name, data.decode("utf-8", "replace"), self._id)
                frames.append(event if bare else Frame(block + ending, event))
            elif other := self._plain_event(block):
                frames.append(other if bare else Frame(block + ending, other))
            else:
                frames += self._frames_of(block + ending)
        if rest:
            frames += self._frames_of(rest)

    def _plain_event(self, block: bytes) -> Event | None:
        """The event, if these bytes are exactly one plain event, without its last line ends."""
        fields, has_data, rest = block.partition(b"data:")
        data = rest.removeprefix(b" ")
        if _LF in data:  # Some servers put fields after the data.
            data, _, later_fields = data.partition(b"\n")
            if not later_fields or later_fields[0] in _OPENS_NO_EVENT:
                return None
            if fields and fields[-1] != _LF:
                return None
            data = data.removesuffix(b"\r")
            fields += later_fields + b"\n"
        if not has_data or _CR in data:
            return None
        if name := _names.get(fields):
            self._head = fields + _DATA
            self._name = name
        else:
            name = self._take_fields(fields)
        return None if name is None else Event(name, data.decode("utf-8", "replace"), self._id)

    def _take_fields(self, fields: bytes) -> str | None:
        """Take in the lines around a plain event's data. Returns its name, or None if not plain."""
        before, has_id, rest = fields.partition(b"id:")
        value, has_line_end, after = rest.partition(b"\n")
        name_line = before + after
        name = _names.get(name_line) or _name_in(name_line)
        if name is None or not has_id:
            return name
        event_id = value.removeprefix(b" ").removesuffix(b"\r")
        if not has_line_end or (before and after) or _CR in event_id or 0 in event_id:
            return None
        self._id = event_id.decode("utf-8", "replace")
        return name

    def _take_long_event(self, blocks: bytearray, bare: bool) -> list[Frame | Event]:
        """Shortcut: remove a first event that is one long line, and decode that where it lies."""
        start = blocks.find(_DATA, 0, _MAX_PLAIN_FIELDS) + len(_DATA)
        line_end = blocks.find(_LF, start)
        end = _END_OF_LONG_LINE.match(blocks, line_end - 1) if line_end > _LONG_LINE else None
        if end is None or blocks.find(_CR, start, end.end("last")) >= 0:
            return []
        empty = self._plain_event(bytes(blocks[:start]))
        if empty is None:
            return []
        with memoryview(blocks) as view:
            event = Event(
                empty.event, str(view[start : end.end("last")], "utf-8", "replace"), empty.id
            )
            frame = event if bare else Frame(bytes(view[: end.end()]), event)
        del blocks[: end.end()]
        return [frame]

    def _frames_of(self, wire: bytes) -> list[Frame]:
        return [self._frame_of(block) for block in _BLOCK.findall(wire)]

    def _frame_of(self, block: bytes) -> Frame:
        """The general case: any one block, line by line."""
        if block[0] in _OPENS_NO_EVENT:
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

    def _tail_without_bom(self) -> bytes:
        is_at_start = len(self._tail) == self.byte_count
        return self.tail.removeprefix(BOM) if is_at_start else self.tail

    def _opening(self) -> bytes:
        return bytes(self._tail[:_MANY_LINES]).removeprefix(BOM).strip()

    def _missing_end(self) -> bytes:
        """The line ends that would complete the tail, in the style of its own."""
        for line_end in (b"\r\n", b"\n", b"\r"):
            if self._tail.endswith(line_end):
                return line_end
        return b"\n\n"


def _name_in(line: bytes) -> str | None:
    """The name that a plain `event:` line gives, or that none does."""
    match = _NAME_LINE.fullmatch(line)
    if match is None:
        return None
    if len(_names) >= _MAX_NAMES:
        _names.clear()
    name = _names[line] = (match[1] or b"message").decode()
    return name


def _end_of_whole_blocks(tail: bytearray, chunk: bytes) -> int:
    """Where the last blank line ends, now that `tail` has grown by `chunk`."""
    # A blank line is two line ends in a row. Only the new bytes can have completed one.
    start = len(tail) - len(chunk) - 1 if len(tail) > len(chunk) else 0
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
    may_be_comments = end < len(tail) and tail[end] in _OPENS_COMMENTS
    comments = _COMMENTS.match(tail, end) if may_be_comments else None
    return comments.end() if comments else end


def _end_of_last_line(tail: bytes | bytearray, start: int = 0) -> int:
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
