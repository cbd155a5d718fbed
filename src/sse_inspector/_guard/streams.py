"""The guard's attempts, as the `stream` of an httpx or httpx2 response."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from functools import cache
from typing import Any

from .._io.attempts import Attempts
from .._io.coroutines import run_blocking
from .._io.delivery import deliver, deliver_blocking
from .._io.httpx_shapes import Library


class _Stream:
    def __init__(self, attempts: Attempts, inner: object) -> None:
        self._attempts = attempts
        self._inner = inner

    @property
    def elapsed(self) -> object:
        """httpx2 looks for it on the stream."""
        return getattr(self._inner, "elapsed", None)


class _AsyncStream(_Stream):
    def __aiter__(self) -> AsyncIterator[bytes]:
        return deliver(lambda: self._attempts)

    async def aclose(self) -> None:
        await self._attempts.aclose()


class _BlockingStream(_Stream):
    def __iter__(self) -> Iterator[bytes]:
        return deliver_blocking(self._attempts)

    def close(self) -> None:
        run_blocking(self._attempts.aclose())


def as_stream(attempts: Attempts, library: Library, inner: object, *, is_blocking: bool) -> Any:
    return _class_for(library, is_blocking)(attempts, inner)


@cache
def _class_for(library: Library, is_blocking: bool) -> type:
    """A library accepts only streams of its own classes."""
    if is_blocking:
        return type("GuardedStream", (_BlockingStream, library.SyncByteStream), {})
    return type("GuardedStream", (_AsyncStream, library.AsyncByteStream), {})
