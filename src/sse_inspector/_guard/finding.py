"""Finding a guarded request's trail, and so its report, behind an SDK's objects and errors."""

from collections.abc import Iterator
from traceback import walk_tb
from types import FrameType, TracebackType

from .._errors.headers import attribute
from .._report import Report, StreamFailed
from .trail import TRAIL, Trail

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
