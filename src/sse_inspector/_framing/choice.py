"""Choosing a stream's framing, by its content type."""

from collections.abc import Callable

from .frames import Framing
from .sse import SSE, SseFraming

# Each takes the largest size of a frame.
FRAMINGS: dict[str, Callable[[int], Framing]] = {
    SSE: SseFraming,
}


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()
