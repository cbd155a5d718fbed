"""Where chunks come from: an httpx, httpx2 or aiohttp response, or any iterable."""

import sys
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import AsyncExitStack, suppress
from typing import Any

import anyio

_CLOSE_TIMEOUT = 5.0


def library_of(value: object) -> Any:
    """The module, httpx or httpx2, that `value` belongs to. Their classes are unrelated."""
    for base in type(value).__mro__:
        if (name := base.__module__.partition(".")[0]) in ("httpx", "httpx2"):
            return sys.modules[name]
    return None


class Source:
    """Decompressed chunks, with the status and headers that came before them."""

    def __init__(self, source: Any) -> None:
        self.status = 200
        self.headers: Any = None
        self.library: Any = library_of(source) if hasattr(source, "status_code") else None
        self.owner = self.chunks = source  # What to close, and what to read.
        self.encoding = ""
        self.socket: Any = None
        self.tap: list[bytes] | None = None  # If set, it receives the still compressed chunks.
        self._iterators: list[Any] = []
        self._context: Any = None
        if self.library is not None:
            self._adopt(source)
        elif hasattr(getattr(source, "content", None), "iter_any"):  # aiohttp
            self.status, self.headers = source.status, source.headers
            self.chunks = source.content.iter_any()
        elif isinstance(source, str | bytes | bytearray | memoryview):
            raise TypeError("source must give chunks: put the whole body in a list")
        elif not (hasattr(source, "__aiter__") or hasattr(source, "__iter__")):
            kind = type(source).__name__
            raise TypeError(f"source must be a response or an iterable of chunks, not {kind}")

    @staticmethod
    def is_unopened(source: object) -> bool:
        is_context = hasattr(source, "__aenter__") and not hasattr(source, "__aiter__")
        return isinstance(source, Awaitable) or (is_context and not hasattr(source, "status"))

    @classmethod
    async def open(cls, source: Any) -> "Source":
        """Also takes an awaitable of a source, or an async context manager that gives one."""
        if isinstance(source, Awaitable):
            return cls(await source)
        if not cls.is_unopened(source):
            return cls(source)
        async with AsyncExitStack() as stack:
            opened = cls(await stack.enter_async_context(source))
            opened._context = stack.pop_all()
        return opened

    def _adopt(self, response: Any) -> None:
        # Beneath the response's own iterators: they add work to each chunk, and unpack any bomb.
        self.status, self.headers = response.status_code, response.headers
        self.chunks = response.stream
        self.encoding = response.headers.get("content-encoding", "").lower().strip()
        if self.encoding == "identity":
            self.encoding = ""
        if isinstance(response.stream, self.library.ByteStream):
            return
        if response.is_stream_consumed or response.is_closed:
            if not hasattr(response, "_content"):
                raise ValueError("the response has already been streamed or closed")
            self.chunks, self.encoding = self.library.ByteStream(response.content), ""
        elif response.http_version.startswith("HTTP/1"):  # HTTP/2 shares its socket.
            connection = response.extensions.get("network_stream")
            self.socket = connection and connection.get_extra_info("socket")

    def __aiter__(self) -> AsyncIterator[Any]:
        chunks = self._keep(aiter(self.chunks))
        if not self.encoding:
            return chunks  # type: ignore[no-any-return]

        async def pieces() -> AsyncIterator[bytes]:
            async for chunk in chunks:
                for piece in self._slice(chunk):
                    yield piece

        return self._keep(self._decoder(self._keep(pieces())).aiter_bytes())  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Any]:
        chunks = self._keep(iter(self.chunks))
        if self.encoding:
            pieces = (piece for chunk in chunks for piece in self._slice(chunk))
            chunks = self._keep(self._decoder(pieces).iter_bytes())
        return chunks  # type: ignore[no-any-return]

    def _keep(self, iterator: Any) -> Any:
        self._iterators.insert(0, iterator)
        return iterator

    def _decoder(self, pieces: object) -> Any:
        headers = {"content-encoding": self.encoding}
        return self.library.Response(200, headers=headers, content=pieces)

    def _slice(self, chunk: bytes) -> Iterator[bytes]:
        """httpx inflates all that it is given at once, so a bomb is given to it in small pieces."""
        if self.tap is not None:
            self.tap.append(chunk)
        step = 1024 if self.encoding in ("gzip", "deflate") else 16  # Others expand far more.
        return (chunk[start : start + step] for start in range(0, len(chunk), step))

    async def aclose(self) -> None:
        if self.owner is None:
            return
        with anyio.move_on_after(_CLOSE_TIMEOUT, shield=True):
            for part in self._parts():
                with suppress(Exception):  # A failure to close must not hide the verdict.
                    close = getattr(part, "aclose", None) or getattr(part, "close", None)
                    if close and isinstance(closing := close(), Awaitable):
                        await closing
            context, self._context = self._context, None
            if context is not None:
                await context.aclose()

    def close(self) -> None:
        for part in self._parts():
            with suppress(Exception):
                part.close()

    def _parts(self) -> list[Any]:
        """Everything that needs closing, once."""
        parts = [part for part in self._iterators if part is not self.owner]
        parts += [] if self.owner is None else [self.owner]
        self._iterators, self.owner = [], None
        return parts
