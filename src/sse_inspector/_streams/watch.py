"""`watch`: read one stream, and learn how it ended."""

from collections.abc import AsyncIterator, Iterator
from time import monotonic
from typing import Generic, Self, TypeVar, Unpack

from msgspec.structs import replace

from .._framing import Event
from .._report import Outcome, Report, StreamFailed
from .gate import Wire
from .monitor import Monitor, StreamOptions, Timers
from .readers import AsyncReader, BlockingReader, Reader, run_blocking
from .source import Source

T = TypeVar("T")
R = TypeVar("R", AsyncReader, BlockingReader)


def watch(
    source: object, *, raise_on_failure: bool = True, **options: Unpack[StreamOptions]
) -> "Watch":
    """Read a response, or any iterable of chunks, and raise `StreamFailed` if it breaks.

        async with client.stream("POST", url, json=body) as response, watch(response) as stream:
            async for text in stream.text():
                print(text, end="")
        print(stream.report.outcome)

    The options are `deadline`, `first_output_timeout` and `idle_timeout` in seconds, and the
    inspector's `dialect`, `max_event_bytes` and `include_provider_message`.
    """
    return Watch(Source(source), raise_on_failure, options)


class Watch:
    """A stream being read, in one of three views. Leaving its block closes the source."""

    def __init__(self, source: Source, raises: bool, options: StreamOptions) -> None:
        self._source, self._raises = source, raises
        self._timers, self._options = Timers.start(options)
        self._monitor = Monitor(self._timers, source.status, source.headers, self._options)
        self._reader: Reader | None = None
        self._view = "events"

    @property
    def report(self) -> Report:
        """The verdict so far, and the final one once the block is left."""
        return self._monitor.report

    def text(self) -> "View[str]":
        """The answer's text, piece by piece: the first choice's, with no reasoning."""
        return View(self, "text")

    def bytes(self) -> "View[bytes]":
        """The bytes as they came, after decompression."""
        return View(self, "bytes")

    def __aiter__(self) -> AsyncIterator[Event]:
        return aiter(self._open(AsyncReader, "events"))

    def __iter__(self) -> Iterator[Event]:
        return iter(self._open(BlockingReader, "events"))

    async def __aenter__(self) -> Self:
        self._check(AsyncReader)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await (self._reader or AsyncReader(self._source, self._monitor)).aclose()

    def __enter__(self) -> Self:
        self._check(BlockingReader)
        return self

    def __exit__(self, *exc_info: object) -> None:
        run_blocking((self._reader or BlockingReader(self._source, self._monitor)).aclose())

    def _check(self, kind: type[Reader]) -> None:
        if kind is AsyncReader and not hasattr(self._source.chunks, "__aiter__"):
            raise TypeError("this source is not async: use `with` and `for`")
        if kind is BlockingReader and not hasattr(self._source.chunks, "__iter__"):
            raise TypeError("this source is async: use `async with` and `async for`")

    def _open(self, kind: type[R], view: str) -> R:
        if self._reader is None:
            self._check(kind)
            source = self._source
            if self._monitor.over:
                raise RuntimeError("the stream is closed: read it inside its `with` block")
            if source.library is not None:
                source.owner.is_stream_consumed = True
            if view == "bytes":
                timers = replace(self._timers, started=monotonic())  # No wait has begun yet.
                self._monitor = Wire(timers, source.status, source.headers, self._options)
            elif view == "text":
                self._monitor.want_text()
            self._view, self._reader = view, kind(source, self._monitor, raises=self._raises)
        elif self._monitor.over and self._raises and self.report.outcome == Outcome.ABORTED:
            raise StreamFailed(self.report)  # A cancelled read must not pass for a clean end.
        if view != self._view or not isinstance(self._reader, kind):
            raise RuntimeError(f"the stream is already being read as {self._view}")
        return self._reader


class View(Generic[T]):
    """Text or bytes, for `async for` or `for`."""

    def __init__(self, stream: Watch, name: str) -> None:
        self._stream, self._name = stream, name

    def __aiter__(self) -> AsyncIterator[T]:
        return aiter(self._stream._open(AsyncReader, self._name))

    def __iter__(self) -> Iterator[T]:
        return iter(self._stream._open(BlockingReader, self._name))

    async def __anext__(self) -> T:
        return await anext(aiter(self))

    def __next__(self) -> T:
        return next(iter(self))

    async def aclose(self) -> None:
        await self._stream.__aexit__()
