"""What a guarded request leaves in its extensions, and finding that behind any wrapping."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from traceback import walk_tb
from types import FrameType, TracebackType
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
# Packages that raise without the response, and what they call it at the place of raising.
_RESPONSE_VARIABLES = {"cohere": "_response", "openai": "response", "ollama": "r"}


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
        for inner in _inside(holder):
            is_new = inner is not None and not any(inner is seen for seen in found)
            if is_new and len(found) < _MAX_OBJECTS:
                found.append(inner)


def _inside(holder: object) -> Iterator[object]:
    for name in _WRAPPERS:
        yield attribute(holder, name)
    if isinstance(holder, BaseExceptionGroup):
        yield from holder.exceptions
    if isinstance(holder, BaseException) and holder.__traceback__ is not None:
        yield from _behind(holder, holder.__traceback__)


def _behind(error: BaseException, traceback: TracebackType) -> Iterator[object]:
    """Some SDKs keep nothing of the response in their errors, but the place of raising does."""
    *_, (raiser, _) = walk_tb(traceback)
    package = _package_of(raiser)
    # What a package was handling when it raised is what it wraps, as in LiteLLM and Ollama.
    context = error.__context__
    if context and context.__traceback__ and _package_of(context.__traceback__.tb_frame) == package:
        yield context
    if package in _RESPONSE_VARIABLES:
        yield raiser.f_locals.get(_RESPONSE_VARIABLES[package])


def _package_of(frame: FrameType) -> str:
    name: str = frame.f_globals.get("__name__", "")
    return name.partition(".")[0]
