"""What every form of capture is read into."""

from collections.abc import Iterator

import msgspec

from .._errors.headers import get_header
from .._framing.choice import media_type

Header = tuple[bytes, bytes]

CAPTURE_AGAIN = "capture again with curl -siN URL > FILE"


class UnreadableCapture(ValueError):
    """Its text continues a sentence that begins with the file's name, and quotes none of it."""


class Response(msgspec.Struct, frozen=True):
    status: int
    headers: list[Header]
    chunks: Iterator[bytes]
    entry: int | None = None
    """Its number in a HAR, from 1."""
    is_stream: bool = True
    """False if the capture shows that the request asked for one JSON answer."""
    is_dump: bool = False
    """It was rebuilt from JSON lines, which do not show all that was on the wire."""
    asked_for_events: bool = False
    """The capture shows that the request did, so JSON in their place is a failure."""


def content_type_in(headers: list[Header]) -> str:
    return media_type(get_header(headers, "content-type") or "")
