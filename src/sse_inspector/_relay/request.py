"""Finding the request behind a relay, and telling whether it asks for a stream."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._framing.sse import SSE
from .._guard.request import RequestTraits
from .._io.httpx_shapes import find_library
from .._io.source import Source

if TYPE_CHECKING:
    import httpx


def request_of(source: Source) -> httpx.Request | None:
    try:
        return None if source.response is None else source.response.request
    except RuntimeError:  # A response that was made by hand.
        return None


def request_under_way(opener: object) -> httpx.Request | None:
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


def surely_wants_json(request: httpx.Request, traits: RequestTraits) -> bool:
    """Whether no stream can come. An unknown endpoint may stream without being asked to."""
    is_known = traits.dialect is not None or traits.computes
    has_body = traits.is_in_memory and bool(request.content)
    return traits.declines_stream or (is_known and has_body and not traits.gets_stream)


def accepts_json(request: httpx.Request, traits: RequestTraits) -> bool:
    """Whether JSON, now that it has come, is a fair answer."""
    if surely_wants_json(request, traits):
        return True
    is_bare_post = not traits.is_read_only and traits.is_in_memory and not request.content
    return not (traits.gets_stream or is_bare_post or SSE in request.headers.get("accept", ""))
