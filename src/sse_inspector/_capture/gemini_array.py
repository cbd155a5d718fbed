"""Gemini's stream without `alt=sse`: one JSON array, which is turned into the same events."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from .._framing.choice import FRAMINGS
from .._framing.sse import SSE
from .response import Response, content_type_in
from .source import Source

_OPENING = re.compile(
    rb'\[\s*\{\s*"(?:candidates|promptFeedback|usageMetadata|modelVersion|responseId|createTime)"'
)
_END_OF_FIRST_NAME = re.compile(rb":")
_PIECE = re.compile(rb'[\\"{}]|[^\\"{}]+')


def with_array_as_events(response: Response) -> Response:
    """Any other response stays as it is, and so does an array where events were due."""
    were_events_due = response.asked_for_events or content_type_in(response.headers) in FRAMINGS
    if were_events_due or response.status >= 300 or not response.is_stream:
        return response
    body = Source(response.chunks)
    if not _is_array(body):
        return replace(response, chunks=iter(body))
    headers = [header for header in response.headers if header[0].lower() != b"content-type"]
    headers.append((b"content-type", SSE.encode()))
    return replace(response, headers=headers, chunks=_as_events(body))


def _is_array(body: Source) -> bool:
    if not body.first_line().startswith(b"["):
        return False
    return _OPENING.match(body.peek_through(_END_OF_FIRST_NAME, body.margin())) is not None


def _as_events(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """An event for each object. Nothing is held back, so half an object is half an event."""
    depth = 0
    is_in_string = False
    is_escaped = False
    for chunk in chunks:
        events = bytearray()
        for piece in _PIECE.findall(chunk.translate(None, delete=b"\r\n")):
            if is_escaped:
                is_escaped = False
            elif is_in_string:
                is_escaped = piece == b"\\"
                is_in_string = piece != b'"'
            elif piece == b'"':
                is_in_string = True
            elif piece == b"{":
                if depth == 0:
                    events += b"data: "
                depth += 1
            elif piece == b"}" and depth > 0:
                depth -= 1
                if depth == 0:
                    events += b"}\n\n"
            if depth > 0:
                events += piece
        yield bytes(events)
