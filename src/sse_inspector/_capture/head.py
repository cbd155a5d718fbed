"""The status line and the headers that `curl -i` prints before a body."""

import re

from .response import CAPTURE_AGAIN, Header, Response, UnreadableCapture
from .source import WINDOW, Source

STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)? +([1-5]\d\d)\b")

# Converting a saved head to CRLF gives CR CR LF, which is one line end.
_HEAD_END = re.compile(rb"\n[ \t\r]{0,8}\n|\r\r(?=[^\r\n])")
# The start of a line at which a response begins, with or without its head.
_RESPONSE_START = re.compile(rb"(?<![^\r\n\xbf])(?:(?:< )?HTTP/\d(?:\.\d)? +\d{3}|data:)")


def split_preamble(source: Source) -> tuple[bytes, bytes]:
    """Peek at what precedes a response, such as a pasted command, and at how that response begins.

    The second is empty if no response follows.
    """
    if not source.opens_with_other_text():
        return b"", b""
    text = source.peek_through(_RESPONSE_START)
    start = _RESPONSE_START.search(text)
    return (text[: start.start()], start[0]) if start else (text, b"")


def header_in(line: bytes) -> Header:
    name, _, value = line.partition(b":")
    return name.strip(), value.strip()


def read(source: Source) -> Response | None:
    """Of several heads in a row, as after a redirect or `100 Continue`, the last counts."""
    if not STATUS_LINE.match(source.first_line()):
        preamble, start = split_preamble(source)
        if not STATUS_LINE.match(start):
            return None
        source.take(len(preamble))
    status = 200
    headers = []
    while status_line := STATUS_LINE.match(source.first_line()):
        source.take(source.margin())
        text = source.peek_through(_HEAD_END)
        if len(text) == WINDOW:
            raise UnreadableCapture(f"has HTTP headers that never end: {CAPTURE_AGAIN}")
        _, *lines = source.take(len(text)).splitlines()
        if any(line.startswith((b"data:", b'{"')) for line in lines):
            raise UnreadableCapture(
                f"has HTTP headers with no blank line after them: {CAPTURE_AGAIN}"
            )
        status = int(status_line[1])
        headers = [header_in(line) for line in lines if line.strip()]
    return Response(status, headers, iter(source))
