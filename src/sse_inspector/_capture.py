"""Reading a capture as it arrives: a body, perhaps after the headers that `curl -i` prints."""

import codecs
import re
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import chain

_MAX_HEAD_BYTES = 256 * 1024
_STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)? +([1-5]\d\d)\b")
_HEAD_END = re.compile(rb"\r\n\r\n|\n\r?\n|\r\r")
_NOT_UTF8_TEXT = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "is UTF-32: save it as UTF-8"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "is UTF-16: save it as UTF-8, as curl -o does"),
    ((b"\x1f\x8b",), "is gzip data: unpack it, or capture with curl --compressed"),
)


class UnreadableCapture(ValueError):
    """Its text continues a sentence that begins with the file's name."""


def read_capture(file: BufferedIOBase) -> tuple[int, list[tuple[bytes, bytes]], Iterator[bytes]]:
    """The status, the headers and the body's chunks. Of several responses, the last counts."""
    chunks = iter(lambda: file.read1(65536), b"")
    status, headers, start = 200, [], b""
    while True:
        while len(_opening(start)) < 16 and len(start) < _MAX_HEAD_BYTES:
            if not b"HTTP/".startswith(_opening(start)[:5]) and len(start) >= 4:
                break
            if not (chunk := next(chunks, b"")):
                break
            start += chunk
        if not (line := _STATUS_LINE.match(_opening(start))):
            break
        start = _opening(start)
        while not (end := _HEAD_END.search(start)) and (chunk := next(chunks, b"")):
            if len(start) > _MAX_HEAD_BYTES:
                raise UnreadableCapture("has HTTP headers with no blank line after them")
            start += chunk
        head, start = (start[: end.start()], start[end.end() :]) if end else (start, b"")
        status = int(line[1])
        headers = [field.partition(b":")[::2] for field in head.splitlines()[1:]]
    _check_is_text(start)
    return status, headers, chain([start], chunks)


def _opening(start: bytes) -> bytes:
    return start.removeprefix(codecs.BOM_UTF8).lstrip()


def _check_is_text(start: bytes) -> None:
    for marks, problem in _NOT_UTF8_TEXT:
        if start.startswith(marks):
            raise UnreadableCapture(problem)
    if start[:1] == b"\0" and b":message-type" in start[:512]:  # Bedrock's frames.
        return
    if _opening(start).startswith((b"data:", b"event:", b"id:", b"retry:", b": ")):
        return
    sample = start[:512]
    if b"\0" in sample or sample.decode("utf-8", "replace").count("\ufffd") > 8 + len(sample) // 8:
        raise UnreadableCapture("is binary or UTF-16, not the UTF-8 text of an event stream")
