"""Telling that the request behind a relay asks for no stream, so that JSON is the right answer."""

from typing import Any

from .._errors.headers import get_header
from .._framing.choice import media_type
from .._framing.sse import SSE
from .._guard.request import RequestTraits
from .._inspect.inspector import Body
from .._io.httpx_shapes import find_library
from .._io.source import Source


def json_body_of(source: Source) -> Body | None:
    """How to read a JSON answer that was asked for. None for any other response."""
    kind = media_type(get_header(source.headers, "content-type") or "")
    if kind != "application/json" or not 200 <= source.status < 300:
        return None
    request = request_of(source)
    if request is None:
        return None
    traits = RequestTraits(request)
    is_bare = not traits.is_read_only and traits.is_in_memory and not request.content
    if traits.gets_stream or is_bare or SSE in request.headers.get("accept", ""):
        return None
    return Body.JSON_RESULT if traits.computes else Body.JSON_ANSWER


def surely_gets_no_stream(request: Any) -> bool:
    """Only at a known endpoint: another may stream without being asked to."""
    if request is None:
        return False
    traits = RequestTraits(request)
    is_known = traits.dialect is not None or traits.computes
    return is_known and traits.is_in_memory and bool(request.content) and not traits.gets_stream


def request_of(source: Source) -> Any:
    try:
        return source.response and source.response.request
    except RuntimeError:  # A response that was made by hand.
        return None


def request_under_way(opener: object) -> Any:
    """The httpx request that an awaitable or a context manager is sending, if it can be seen.

    httpx shows a request only with its response, and by then a heartbeat could have promised the
    client a stream. So this looks among the variables of the calls that are waiting.
    """
    call = getattr(opener, "gen", opener)  # What `contextlib.asynccontextmanager` wraps.
    while frame := getattr(call, "cr_frame", None) or getattr(call, "ag_frame", None):
        for value in frame.f_locals.values():
            library = find_library(value)
            if library is not None and isinstance(value, library.Request):
                return value
        call = getattr(call, "cr_await", None) or getattr(call, "ag_await", None)
    return None
