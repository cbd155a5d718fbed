"""How the official SDKs split a body into events. Unlike our framings, these keep their quirks.

Each takes the bytes so far, and whether a clean EOF has followed them. Each raises `ValueError`
where the SDK's own parser would raise. An event that has no `event:` line has an empty name.
"""

import re
from collections.abc import Iterator

from ..._framing.aws import AwsFraming
from ..._framing.frames import MAX_EVENT_BYTES, Event

_AWS_EXCEPTION = re.compile(rb":message-type\x07\x00.(?:exception|error)", re.DOTALL)


def strict_sse(body: bytes, is_at_eof: bool) -> Iterator[Event]:
    """openai and anthropic. A block is an event even with no data, and needs its blank line."""
    fields: dict[str, str] = {}
    data: list[str] = []
    last_id = ""
    for line in _lines(body, is_at_eof):
        name, _, value = line.decode().partition(":")
        value = value.removeprefix(" ")
        if name == "data":
            data.append(value)
        elif name == "id":
            last_id = value
        elif name in ("event", "retry"):
            fields[name] = value
        elif not line and (data or last_id or any(fields.values())):
            yield Event(fields.get("event", ""), "\n".join(data))
            fields = {}
            data = []


def sse_of_any_bytes(body: bytes, is_at_eof: bool) -> Iterator[Event]:
    """cohere. It replaces bytes that are no UTF-8."""
    return strict_sse(body.decode(errors="replace").encode(), is_at_eof)


def sse_to_the_last_byte(body: bytes, is_at_eof: bool) -> Iterator[Event]:
    """Interactions. It also takes a last event that lacks its blank line."""
    return strict_sse(body + b"\n\n" if is_at_eof else body, is_at_eof)


def data_or_bare_json(body: bytes, is_at_eof: bool) -> Iterator[Event]:
    """google-genai. A line that does not begin with `data: ` is JSON to it, even a comment."""
    data: list[str] = []
    bare = ""
    for raw_line in _lines(body, is_at_eof):
        line = raw_line.decode(errors="replace")
        if line.startswith("data: "):
            data.append(line.removeprefix("data: "))
        elif line:
            bare += line
        elif data:
            yield Event("", "\n".join(data))
            data = []
        if bare and bare.count("{") == bare.count("}"):
            yield Event("", bare)
            bare = ""
    if is_at_eof:
        yield from (Event("", rest) for rest in (bare, "\n".join(data)) if rest)


def json_lines(body: bytes, is_at_eof: bool) -> Iterator[Event]:
    """ollama. Every line is JSON to it, even a blank one."""
    return (Event("", line.decode(errors="replace")) for line in _lines(body, is_at_eof))


def aws_frames(body: bytes, is_at_eof: bool) -> Iterator[Event]:
    """botocore. It ignores half a frame, and an ordinary event that is merely named `error`."""
    for frame in AwsFraming(MAX_EVENT_BYTES).split(body):
        if frame.event is None:
            raise ValueError("a frame's checksum or lengths are wrong")
        if frame.event.event != "error" or _AWS_EXCEPTION.search(frame.wire):
            yield frame.event


def _lines(body: bytes, is_at_eof: bool) -> list[bytes]:
    lines = body.splitlines()
    is_last_line_whole = is_at_eof or body.endswith((b"\n", b"\r"))
    return lines if is_last_line_whole else lines[:-1]
