"""What a guarded request leaves in its extensions, and finding that behind any wrapping."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._errors.headers import attribute
from .._io.attempts import Tally
from .._report import Report, StreamFailed

if TYPE_CHECKING:
    import httpx

TRAIL = "sse_inspector.trail"

Origin = tuple[str, str, int | None]

_MAX_OBJECTS = 64
# Where SDKs and frameworks keep what they wrap.
_WRAPPERS = (
    *("__cause__", "response", "http_response", "request"),
    "_response",  # openai's stream helpers
    "response_stream",  # google-genai
    "raw_response",  # Mistral
    *("original_exception", "completion_stream"),  # LiteLLM
)


@dataclass(slots=True, repr=False)
class Trail:
    """It holds no key and no prompt."""

    tally: Tally
    request_id: int
    """The `id` of the request object. A redirect's next hop is another, with the same trail."""
    origin: Origin
    was_redirected: bool = False
    credentials: dict[str, int] = field(default_factory=dict)
    """The headers that were meant for `origin` alone, each with a hash of its value."""
    stops_sdk_retries: bool = False
    repeat_failure: Callable[[], httpx.Response] | None = None
    """Gives the last error response again, or raises the last error again."""


def report_of(source: object) -> Report | None:
    """The report behind a guarded response, an SDK's stream, or an exception that either raised."""
    for holder in _wrapped_by(source):
        if isinstance(holder, StreamFailed):
            return holder.report
        if trail := _trail_in(holder):
            return trail.tally.report
    return None


def trail_of(source: object) -> Trail | None:
    return next(filter(None, map(_trail_in, _wrapped_by(source))), None)


def _trail_in(holder: object) -> Trail | None:
    extensions = attribute(holder, "extensions")
    return extensions.get(TRAIL) if isinstance(extensions, dict) else None


def _wrapped_by(source: object) -> Iterator[object]:
    """`source`, then what it wraps, nearest first."""
    found = [source]
    for holder in found:
        yield holder
        members = attribute(holder, "exceptions")
        inner = [attribute(holder, name) for name in _WRAPPERS]
        for each in [*inner, *members] if type(members) is tuple else inner:
            is_new = each is not None and not any(each is seen for seen in found)
            if is_new and len(found) < _MAX_OBJECTS:
                found.append(each)
