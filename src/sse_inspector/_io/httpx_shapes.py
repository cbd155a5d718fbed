"""What httpx and httpx2 have in common. Their classes are unrelated, but alike."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import httpx


class Library(Protocol):
    """The module httpx or httpx2. In annotations, httpx's classes stand for those of both."""

    __name__: str
    Client: type[httpx.Client]
    AsyncClient: type[httpx.AsyncClient]
    Request: type[httpx.Request]
    Response: type[httpx.Response]
    URL: type[httpx.URL]
    ByteStream: type[httpx.ByteStream]
    SyncByteStream: type[httpx.SyncByteStream]
    AsyncByteStream: type[httpx.AsyncByteStream]
    TransportError: type[httpx.TransportError]
    ReadError: type[httpx.ReadError]
    ReadTimeout: type[httpx.ReadTimeout]
    DecodingError: type[httpx.DecodingError]

    def __hash__(self) -> int: ...


def find_library(value: object) -> Library | None:
    """The library that `value` belongs to, if either."""
    kind: type = type(value)
    name = _library_name(kind)
    return None if name is None else sys.modules[name]


def library_of(value: httpx.Request | httpx.Response) -> Library:
    library = find_library(value)
    if library is None:
        raise TypeError(f"expected an object of httpx or httpx2, not {type(value).__name__}")
    return library


@lru_cache(maxsize=128)
def _library_name(kind: type) -> str | None:
    for base in kind.__mro__:
        name = base.__module__.partition(".")[0]
        if name in ("httpx", "httpx2"):
            return name
    return None
