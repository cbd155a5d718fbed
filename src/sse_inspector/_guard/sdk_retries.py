"""Keeping an SDK's own retries from multiplying the guard's.

They are turned off only where the guard retries in their place, or under `replay="unsafe"`.
An error response gets `x-should-retry: false`. After any other failure the SDK sends again
regardless, and is given the same failure without a request going out.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, NoReturn

from .._errors.headers import PROVIDER_HINT
from .._io.httpx_shapes import find_library, library_of
from .trail import TRAIL, Trail

if TYPE_CHECKING:
    import httpx

# An SDK retries in the thread or task that made the first try.
_last_failure: ContextVar[tuple[int, Trail] | None] = ContextVar(
    "sse_inspector.failure", default=None
)


def is_sdk_retry(request: httpx.Request) -> bool:
    """The openai and anthropic SDKs, and others from the same generator, number their tries."""
    return request.headers.get("x-stainless-retry-count", "0") not in ("", "0")


def ignores_the_header(request: httpx.Request) -> bool:
    """google-genai's Interactions client does. It retries with the very same request object."""
    return "google-genai-sdk" in request.headers.get("x-goog-api-client", "")


def failure_to_repeat(request: httpx.Request) -> Trail | None:
    """If this is an SDK's retry of a request that the guard has given up on, that one's trail."""
    trail: Trail | None = request.extensions.get(TRAIL)
    if trail is not None and trail.request_id == id(request) and ignores_the_header(request):
        return trail if trail.repeat_failure else None
    last = _last_failure.get()
    if last is None:
        return None
    target, trail = last
    if target == _target_of(request) and is_sdk_retry(request):
        return trail
    _last_failure.set(None)
    return None


def remember_error(request: httpx.Request, trail: Trail, error: Exception) -> None:
    if find_library(error) is None:  # No SDK retries it, or it would recur by itself.
        return
    kind = type(error)
    arguments = error.args

    def raise_again() -> NoReturn:
        raise kind(*arguments)

    trail.repeat_failure = raise_again
    _last_failure.set((_target_of(request), trail))


def response_again(response: httpx.Response, body: bytes) -> Callable[[], httpx.Response]:
    library = library_of(response)
    status = response.status_code
    headers = response.headers.copy()
    return lambda: library.Response(status, headers=headers, stream=library.ByteStream(body))


def forbid_retry(headers: httpx.Headers) -> None:
    headers.setdefault(PROVIDER_HINT, headers.get("x-should-retry", "none"))
    headers["x-should-retry"] = "false"


def _target_of(request: httpx.Request) -> int:
    return hash((request.method, str(request.url)))  # The URL may hold a key.
