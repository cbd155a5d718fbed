"""Keeping credentials from following a redirect to another origin. httpx drops only one header."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._errors.redaction import is_secret_name, keys_in
from .trail import Origin

if TYPE_CHECKING:
    import httpx

PORTS = {"http": 80, "https": 443}

# Named like secrets, but none; and httpx chooses the cookies for each origin itself.
_NO_CREDENTIALS = ("idempotency-key", "x-idempotency-key", "sec-websocket-key", "cookie")


def origin_of(url: httpx.URL) -> Origin:
    return url.scheme, url.raw_host.decode(), url.port or PORTS.get(url.scheme)


def credentials_in(headers: httpx.Headers) -> dict[str, int]:
    """The headers that are named like a credential or repeat one, each with a hash of its value."""
    named = {name for name in headers if is_secret_name(name) and name not in _NO_CREDENTIALS}
    keys = keys_in(headers[name] for name in named)
    return {
        name: hash(value)
        for name, value in headers.items()
        if name in named or (name != "cookie" and any(key in value for key in keys))
    }


def drop_credentials(request: httpx.Request, credentials: dict[str, int], home: Origin) -> None:
    scheme, host, port = home
    upgraded = ("https", host, 443) if (scheme, port) == ("http", 80) else home
    if origin_of(request.url) in (home, upgraded):
        return
    for name, fingerprint in credentials.items():
        if hash(request.headers.get(name)) == fingerprint:  # Another value is the new origin's own.
            del request.headers[name]
