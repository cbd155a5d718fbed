"""`watch`: read one stream, and learn how it ended."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from enum import StrEnum
from typing import Any, Generic, Self, TypeVar, Unpack

from . import _clock
from ._framing.frames import Event
from ._inspect.inspector import Inspector
from ._io.coroutines import run_blocking
from ._io.exchange import Exchange
from ._io.readers import AsyncReader, BlockingReader, Reader
from ._io.source import Source, source_of
from ._report import Outcome, Report, StreamFailed
from ._session import forwarding
from ._session.options import StreamOptions, start_timers
from ._session.raw import UpToTheFault
from ._session.session import Session

T = TypeVar("T")


class ViewKind(StrEnum):
    EVENTS = "events"
    TEXT = "text"
    BYTES = "bytes"


def watch(
    source: object, *, raise_on_failure: bool = True, **options: Unpack[StreamOptions]
) -> "Watch":
    """Read a response, or any iterable of chunks, and raise `StreamFailed` if it breaks.

        async with client.stream("POST", url, json=body) as response, watch(response) as stream:
            async for text in stream.text():
                print(text, end="")
        print(stream.report.outcome)

    The options are `deadline`, `first_output_timeout` and `idle_timeout` in seconds, and the
    inspector's `dialect`, `keep_answer`, `max_event_bytes` and `include_provider_message`.
    """
    return Watch(source_of(source), raise_on_failure, options)


class Watch:
    """A stream being read, in one of three views. Leaving its block closes the source."""

    def __init__(self, source: Source, raises: bool, options: StreamOptions) -> None:
        timers, inspect_options = start_timers(options, _clock.now())
        self._source = source
        self._raises = raises
        self._session = Session(Inspector(**inspect_options), timers, _clock.now, forwarding.EVENTS)
        if source.headers is not None:
            self._session.read_head(source.status, source.headers)
        self._view: ViewKind | None = None
        self._exchange: Exchange | None = None
        self._items: Any = None  # The one generator, async or blocking, that all loops share.

    @property
    def report(self) -> Report:
        """The verdict so far, and the final one once the block is left."""
        return self._session.report

    def text(self) -> "View[str]":
        """The answer's text, piece by piece: the first choice's, with no reasoning."""
        return View(self, ViewKind.TEXT)

    def bytes(self) -> "View[bytes]":
        """The bytes as they came, after decompression."""
        return View(self, ViewKind.BYTES)

    def __aiter__(self) -> AsyncIterator[Event]:
        return self.open(AsyncReader, ViewKind.EVENTS)  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Event]:
        return self.open(BlockingReader, ViewKind.EVENTS)  # type: ignore[no-any-return]

    async def __aenter__(self) -> Self:
        self._check(AsyncReader)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        # The source first, so that closing the generator never suspends: asyncio may be
        # finalizing it too.
        await self._close(AsyncReader)
        if isinstance(self._items, AsyncGenerator) and not self._items.ag_running:  # type: ignore[attr-defined]
            await self._items.aclose()

    def __enter__(self) -> Self:
        self._check(BlockingReader)
        return self

    def __exit__(self, *exc_info: object) -> None:
        run_blocking(self._close(BlockingReader))

    def open(self, reader_type: type[Reader], view: ViewKind) -> Any:
        """The items of a view. Iterating twice goes on where the first loop stopped."""
        session = self._session
        if self._exchange is None:
            self._check(reader_type)
            if session.is_over:
                raise RuntimeError("the stream is closed: read it inside its `with` block")
            self._start(reader_type, view)
        elif view is not self._view or type(self._exchange.reader) is not reader_type:
            raise RuntimeError(f"the stream is already being read as {self._view}")
        elif session.is_over and self._raises and self.report.outcome is Outcome.ABORTED:
            raise StreamFailed(self.report)  # A cancelled read must not pass for a clean end.
        return self._items

    def _start(self, reader_type: type[Reader], view: ViewKind) -> None:
        if self._source.response is not None:
            self._source.response.is_stream_consumed = True
        if view is ViewKind.TEXT:
            self._session.use(forwarding.TEXT)
        sink = UpToTheFault(self._session) if view is ViewKind.BYTES else None
        self._view = view
        exchange = self._exchange = Exchange(self._session, reader_type)
        reader = exchange.start_reading(self._source, sink)
        if isinstance(reader, AsyncReader):
            self._items = _items(exchange, reader, self._raises)
        else:
            self._items = _items_blocking(exchange, reader, self._raises)

    async def _close(self, reader_type: type[Reader]) -> None:
        exchange = self._exchange
        if exchange is None:
            exchange = Exchange(self._session, reader_type)
            exchange.start_reading(self._source)
        await exchange.aclose()

    def _check(self, reader_type: type[Reader]) -> None:
        if reader_type is AsyncReader and not self._source.is_async:
            raise TypeError("this source is not async: use `with` and `for`")
        if reader_type is BlockingReader and not self._source.is_blocking:
            raise TypeError("this source is async: use `async with` and `async for`")


class View(Generic[T]):
    """Text or bytes, for `async for` or `for`."""

    def __init__(self, stream: Watch, kind: ViewKind) -> None:
        self._stream = stream
        self._kind = kind

    def __aiter__(self) -> AsyncIterator[T]:
        return self._stream.open(AsyncReader, self._kind)  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[T]:
        return self._stream.open(BlockingReader, self._kind)  # type: ignore[no-any-return]

    async def __anext__(self) -> T:
        return await anext(aiter(self))

    def __next__(self) -> T:
        return next(iter(self))

    async def aclose(self) -> None:
        await self._stream.__aexit__()


async def _items(
    exchange: Exchange, reader: AsyncReader, raises: bool
) -> AsyncGenerator[Any, None]:
    try:
        while not reader.sink.is_over:
            for item in await reader.read():
                yield item
    finally:
        await reader.aclose()
    _conclude(exchange, raises)


def _items_blocking(
    exchange: Exchange, reader: BlockingReader, raises: bool
) -> Generator[Any, None, None]:
    try:
        while not reader.sink.is_over:
            yield from reader.read_now()
    finally:
        run_blocking(reader.aclose())
    _conclude(exchange, raises)


def _conclude(exchange: Exchange, raises: bool) -> None:
    """Called outside any handler, so that the error has no `__context__` to hold a key."""
    exchange.drop_cause()
    report = exchange.session.report
    if raises and report.failure is not None:
        raise StreamFailed(report)
