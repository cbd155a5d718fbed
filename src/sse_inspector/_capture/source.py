"""Looking ahead in a capture, without waiting for more of it than a question needs."""

import re
from collections.abc import Iterable, Iterator

WINDOW = 1024 * 1024  # A form must show within this many bytes.

_LONGEST_MATCH = 128
_NOT_BLANK = re.compile(rb"[^\s\xef\xbb\xbf]")  # A BOM counts as blank.
_LINE_END = re.compile(rb"[\r\n]")
_EVENT_FIELD = re.compile(rb"(?:data|event|id|retry)?:")
_JSON_LINE = re.compile(rb'\{ *"')
_JSON_OR_HTML = re.compile(rb"\{|\[\s*(?:[{\]]|$)|<(?! HTTP/)")


class Source:
    """Chunks of bytes. Iterating gives all that have not been taken."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._ahead = bytearray()

    def __iter__(self) -> Iterator[bytes]:
        ahead = self.take(len(self._ahead))
        if ahead:
            yield ahead
        yield from self._chunks

    def peek(self, size: int) -> bytes:
        while len(self._ahead) < size and self._read_more():
            pass
        return bytes(self._ahead[:size])

    def take(self, size: int) -> bytes:
        taken = self.peek(size)
        del self._ahead[:size]
        return taken

    def peek_through(self, end: re.Pattern[bytes], start: int = 0, limit: int = WINDOW) -> bytes:
        """The bytes from `start` through the first match, or else up to `limit` of them."""
        stop = start + limit
        position = start
        while not (match := end.search(self._ahead, position, stop)):
            position = max(start, len(self._ahead) - _LONGEST_MATCH)
            if len(self._ahead) >= stop or not self._read_more():
                break
        return bytes(self._ahead[start : match.end() if match else stop])

    def margin(self, start: int = 0) -> int:
        """Where the first byte from `start` on is that is not blank."""
        blank = self.peek_through(_NOT_BLANK, start)
        return start + len(blank) - bool(_NOT_BLANK.match(blank[-1:]))

    def lines(self, limit: int = WINDOW) -> Iterator[bytes]:
        """Peek at the lines that are not blank, each without its indent and with its end."""
        start = self.margin()
        while line := self.peek_through(_LINE_END, start, limit):
            yield line
            start = self.margin(start + len(line))

    def first_line(self) -> bytes:
        """Empty if the bytes are binary frames, which may never end a line."""
        return b"" if self.peek(1) == b"\0" else next(self.lines(), b"")

    def opens_with_events(self) -> bool:
        return _EVENT_FIELD.match(self.first_line()) is not None

    def opens_with_a_stream(self) -> bool:
        """Whether it begins as events or lines of JSON do."""
        return self.opens_with_events() or _JSON_LINE.match(self.first_line()) is not None

    def opens_with_other_text(self) -> bool:
        """Whether it begins as no stream, JSON or web page does."""
        line = self.first_line()
        return bool(line) and not (_EVENT_FIELD.match(line) or _JSON_OR_HTML.match(line))

    def _read_more(self) -> bool:
        for chunk in self._chunks:
            if chunk:
                self._ahead += chunk
                return True
        return False
