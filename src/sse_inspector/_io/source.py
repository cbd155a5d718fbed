"""Where chunks come from: a response of httpx, httpx2, aiohttp or requests, or any iterable."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Generator, Iterator
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import anyio

from .._framing.frames import Chunk
from .decoding import Decoder, decoder_for
from .httpx_shapes import find_library, library_of
from .interrupts import interruptible_socket_reads

if TYPE_CHECKING:
    import httpx

_CLOSE_TIMEOUT = 5.0


class Source:
    """Chunks, with the status and headers that came before them, and what to close afterwards."""

    def __init__(
        self, chunks: Any, owner: object, status: int = 200, headers: object = None
    ) -> None:
        self.status = status
        self.headers = headers
        self.decoder: Decoder | None = None
        self.response: httpx.Response | None = None
        """The httpx or httpx2 response, if that is what this is."""
        self.was_read = False
        """The body had been read already, so the chunks are decompressed whatever `headers` say."""
        self.has_ended = False
        self._chunks = chunks
        self._has_context = False
        self._to_close = [owner]

    @property
    def is_async(self) -> bool:
        return hasattr(self._chunks, "__aiter__")

    @property
    def is_blocking(self) -> bool:
        return hasattr(self._chunks, "__iter__")

    def close_too(self, context: AsyncExitStack) -> None:
        self._to_close.insert(0, context)
        self._has_context = True

    def __aiter__(self) -> AsyncIterator[Chunk]:
        chunks: AsyncIterator[bytes] = aiter(self._chunks)
        self._close_first(chunks)
        if self.decoder is not None:
            chunks = _decode_async(chunks, self.decoder)
            self._close_first(chunks)
        return chunks

    def __iter__(self) -> Iterator[Chunk]:
        chunks: Iterator[bytes] = iter(self._chunks)
        self._close_first(chunks)
        if self.decoder is not None:
            chunks = _decode(chunks, self.decoder)
            self._close_first(chunks)
        return chunks

    async def aclose(self) -> None:
        if not self._to_close:
            return
        if self.has_ended and self.response is not None and not self._has_context:
            # It only returns a connection to its pool, which httpcore shields itself.
            await self._close_parts()
            return
        with anyio.move_on_after(_CLOSE_TIMEOUT, shield=True):
            await self._close_parts()

    def close(self) -> None:
        while self._to_close:
            close = getattr(self._to_close.pop(), "close", None)
            if close is not None:
                with suppress(Exception):
                    close()

    async def _close_parts(self) -> None:
        while self._to_close:
            part = self._to_close.pop()
            close = getattr(part, "aclose", None) or getattr(part, "close", None)
            try:
                if close is not None and (closing := close()) is not None:
                    await closing
            except Exception:  # A failure to close must not hide the verdict.
                continue

    def _close_first(self, iterator: object) -> None:
        if not self._to_close or iterator is not self._to_close[-1]:
            self._to_close.append(iterator)


def source_of(given: Any) -> Source:
    if hasattr(given, "status_code"):
        if find_library(given) is not None:
            return httpx_source(given, owner=given)
        if hasattr(given, "iter_content"):
            return Source(_requests_chunks(given), given, given.status_code, given.headers)
    if hasattr(getattr(given, "content", None), "iter_any"):  # aiohttp
        return Source(given.content.iter_any(), given, given.status, given.headers)
    if isinstance(given, str | bytes | bytearray | memoryview):
        raise TypeError("source must give chunks: put the whole body in a list")
    if not (hasattr(given, "__aiter__") or hasattr(given, "__iter__")):
        kind = type(given).__name__
        raise TypeError(f"source must be a response or an iterable of chunks, not {kind}")
    return Source(given, given)


def is_unopened(given: object) -> bool:
    """Whether this is an awaitable of a source, or an async context manager that gives one."""
    is_context = hasattr(given, "__aenter__") and not hasattr(given, "__aiter__")
    return isinstance(given, Awaitable) or (is_context and not hasattr(given, "status"))


async def open_source(given: Any) -> Source:
    if isinstance(given, Awaitable):
        return source_of(await given)
    if not is_unopened(given):
        return source_of(given)
    async with AsyncExitStack() as stack:
        source = source_of(await stack.enter_async_context(given))
        source.close_too(stack.pop_all())
    return source


def httpx_source(response: httpx.Response, owner: object) -> Source:
    """It reads beneath the response's own iterators, which add work to each chunk."""
    library = library_of(response)
    stream = response.stream
    encoding = response.headers.get("content-encoding", "")
    was_read = response.is_stream_consumed or response.is_closed
    if was_read and not isinstance(stream, library.ByteStream):
        if not hasattr(response, "_content"):
            raise ValueError("the response has already been streamed or closed")
        stream = library.ByteStream(response.content)
        encoding = ""
    source = Source(stream, owner, response.status_code, response.headers)
    source.decoder = decoder_for(encoding, library.DecodingError)
    source.response = response
    source.was_read = stream is not response.stream
    return source


def _requests_chunks(response: Any) -> Iterator[bytes]:
    raw = response.raw
    if getattr(raw, "closed", True) or not hasattr(raw, "read1"):  # It has been read, or is a fake.
        chunks: Iterator[bytes] = response.iter_content(65536)
        return chunks
    # `iter_content` would wait until it has as many bytes as we ask for.
    read = partial(raw.read1, 65536, decode_content=True)
    return interruptible_socket_reads(read, getattr(raw.connection, "sock", None))


def _decode(chunks: Iterator[bytes], decoder: Decoder) -> Generator[bytes, None, None]:
    for chunk in chunks:
        yield from decoder.decode(chunk)
    decoder.finish()


async def _decode_async(
    chunks: AsyncIterator[bytes], decoder: Decoder
) -> AsyncGenerator[bytes, None]:
    async for chunk in chunks:
        for piece in decoder.decode(chunk):
            yield piece
    decoder.finish()
