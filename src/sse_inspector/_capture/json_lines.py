"""One chunk a line, as people dump them from an SDK, put back into the provider's own framing.

An SDK never hands on `[DONE]`, and none is added: only a finish reason shows that a dump is whole.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from operator import itemgetter

import msgspec

from .._framing.aws import AwsFraming
from .._framing.frames import MAX_EVENT_BYTES, Event
from .._framing.lines import NDJSON
from .._json import DECODE_ERRORS, as_object, dump, load
from .response import Response, UnreadableCapture
from .sdk_dumps import Restore, identify, without_null_call_fields
from .source import Source

Write = Callable[[list[bytes]], bytes]
"""Puts lines of JSON into frames."""

_DONE = b"[DONE]"
# What anthropic's `stream()` helper adds to the provider's events.
_ANTHROPIC_HELPER_EVENTS = frozenset(("text", "input_json", "thinking", "signature", "citation"))


class _Kind(msgspec.Struct, gc=False):
    type: str | None = None
    event_type: str | None = None


_decode_kinds = msgspec.json.Decoder(_Kind).decode_lines


def _unnamed_events(lines: list[bytes]) -> bytes:
    return b"data: %s\n\n" % b"\n\ndata: ".join(lines) if lines else b""


def _chat_events(lines: list[bytes]) -> bytes:
    events = _unnamed_events(lines)
    if b'"arguments"' not in events:
        return events
    return _unnamed_events(list(_restored(lines, without_null_call_fields)))


def _named_events(lines: list[bytes], left_out: frozenset[str] = frozenset()) -> bytes:
    events = [
        _fields_before_data(name) + line + b"\n\n"
        for name, line in zip(_names_of(lines), lines, strict=True)
        if name not in left_out
    ]
    return b"".join(events)


def _names_of(lines: list[bytes]) -> list[str | None]:
    with suppress(*DECODE_ERRORS):
        kinds = _decode_kinds(b"\n".join(lines))
        if len(kinds) == len(lines):
            return [kind.type or kind.event_type for kind in kinds]
    return [None] if len(lines) == 1 else [_names_of([line])[0] for line in lines]


@lru_cache(maxsize=256)
def _fields_before_data(name: str | None) -> bytes:
    return b"event: %s\ndata: " % name.encode() if name and name.isprintable() else b"data: "


def _aws_frames(lines: list[bytes]) -> bytes:
    return b"".join(AwsFraming.encode(_boto3_event(line)) for line in lines)


def _boto3_event(line: bytes) -> Event:
    """boto3 gives each event as an object whose one field has the event's name."""
    for name, body in as_object(load(line)).items():
        if type(body) is dict and name.isidentifier() and len(name) < 256:
            return Event(name, dump(body))
    return Event(data=line.decode("utf-8", "replace"))


def _ndjson(lines: list[bytes]) -> bytes:
    return b"\n".join([*lines, b""])


# By dialect. The events of any other have no names.
_WRITERS: dict[str, Write] = {
    "chat": _chat_events,
    "anthropic": partial(_named_events, left_out=_ANTHROPIC_HELPER_EVENTS),
    "responses": _named_events,
    "gemini_interactions": _named_events,
    "cohere": _named_events,
    "bedrock_converse": _aws_frames,
    "ollama": _ndjson,
}


def read(body: Source) -> Response | None:
    """None unless it begins with a chunk, or with two lines of JSON."""
    if not body.first_line().startswith(b"{"):
        return None
    objects = 0
    for line in islice(body.lines(MAX_EVENT_BYTES), 2):  # The first may be a ping, or a title.
        chunk = load(line.decode("utf-8", "replace"))
        if type(chunk) is not dict:
            return None
        objects += 1
        if found := identify(chunk):
            dialect, restore = found
            body.take(body.margin())
            batches = _batches(body)
            if restore is not None:
                batches = (list(_restored(lines, restore)) for lines in batches)
            write = _WRITERS.get(dialect.name, _unnamed_events)
            return _response(dialect.content_type, _framed(batches, write))
    return _response(NDJSON, iter(body)) if objects == 2 else None


def _response(content_type: str, chunks: Iterator[bytes]) -> Response:
    return Response(200, [(b"content-type", content_type.encode())], chunks, is_dump=True)


def _restored(lines: list[bytes], restore: Restore) -> Iterator[bytes]:
    for line in lines:
        chunk = load(line.decode("utf-8", "replace"))
        if type(chunk) is not dict:
            yield line
        elif (payload := restore(chunk)) is not None:
            yield dump(payload).encode()


def _framed(batches: Iterator[list[bytes]], write: Write) -> Iterator[bytes]:
    """A last line that is not whole becomes a frame that is not whole."""
    broken: list[bytes] = []
    for batch in batches:
        lines = broken + batch
        broken = [lines.pop()] if lines and _is_cut(lines[-1]) else []
        yield write(lines)
    yield write(broken)[:-2]


def _is_cut(line: bytes) -> bool:
    if not line.endswith(b"}"):
        return line != _DONE
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except DECODE_ERRORS as problem:
        return "truncated" in str(problem)  # Otherwise it is all there, and is malformed.
    return False


def _batches(body: Source) -> Iterator[list[bytes]]:
    """The lines that each chunk completes."""
    unfinished = bytearray()
    for chunk in body:
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if end:
            yield _chunks_in(bytes(unfinished) + chunk[:end])
            unfinished.clear()
        unfinished += chunk[end:]
        if len(unfinished) > MAX_EVENT_BYTES:
            raise UnreadableCapture("is JSON lines, but one is over 64 MiB: take that line out")
    yield _chunks_in(bytes(unfinished))


def _chunks_in(text: bytes) -> list[bytes]:
    lines = list(filter(None, map(bytes.strip, text.splitlines())))
    first_bytes = set(map(itemgetter(0), lines))
    if first_bytes - {ord("{")} and any(line[:1] != b"{" and line != _DONE for line in lines):
        raise UnreadableCapture(
            "is JSON lines with other text among them: keep only the chunks, with grep '^{'"
        )
    return lines
