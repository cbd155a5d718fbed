"""What curl prints after a stream: the figures that `-w` asks for, or its own error."""

import re
from collections.abc import Iterable, Iterator

from .noise import CURL_ERROR
from .response import CAPTURE_AGAIN, UnreadableCapture
from .source import Source

# Such as "200 0.0009", "HTTP_STATUS:200" or "Total: 1.2 s".
_FIGURES = re.compile(rb"(?m)(?:\d{3}|\d\.\d+) ?[A-Za-z/]{0,7}\W*$|^curl: \(\d+\)")

_NO_PART_OF_A_STREAM = re.compile(rb'(?!data:|event:|id:|retry:|:|error|\[DONE)[^{}<"]+')
_ANY_ERROR = re.compile(CURL_ERROR)
_ERROR_BEFORE_MORE = re.compile(CURL_ERROR + rb'[^"]*"')
_MAX_TRAILER = 1024
_MAX_UNWRITTEN = 8192  # What curl may still hold of the body when it prints an error.


def remove(body: Source) -> Source:
    if body.peek(1) == b"\0":  # Any byte may belong to a binary frame.
        return Source(_without_inner_error(body, _ANY_ERROR))
    if body.opens_with_a_stream():
        return Source(_without_inner_error(_without_trailer(body), _ERROR_BEFORE_MORE))
    return body


def _without_inner_error(chunks: Iterable[bytes], error: re.Pattern[bytes]) -> Iterator[bytes]:
    recent = b""
    for chunk in chunks:
        recent = (recent + chunk[-_MAX_UNWRITTEN:])[-_MAX_UNWRITTEN:]
        yield chunk
    if error.search(recent):
        raise UnreadableCapture(f"has an error from curl among its events: {CAPTURE_AGAIN}")


def _without_trailer(body: Source) -> Iterator[bytes]:
    held = b""
    last_passed = b""
    for chunk in body:
        text = held + chunk
        cut = len(text) - _trailer_size((last_passed + text[-_MAX_TRAILER:])[-_MAX_TRAILER:])
        held = text[cut:]
        if cut:
            last_passed = text[cut - 1 : cut]
            yield text[:cut]
    if not _FIGURES.search(held):
        yield held


def _trailer_size(end: bytes) -> int:
    """The size of the last lines that are no part of a stream. The first may be half a line."""
    size = 0
    trailer_size = 0
    for line in reversed(end.splitlines(keepends=True)[1:]):
        if not _NO_PART_OF_A_STREAM.fullmatch(line):
            break
        size += len(line)
        if not line.isspace():
            trailer_size = size
    return trailer_size
