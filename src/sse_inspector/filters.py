"""Async generators for pipelines. Each takes a response or any async iterable of chunks.

    async for piece in text(my_own_filter(checked(response))):
        ...

Each closes its source when it ends or is closed. `break` does not close a generator, so wrap one
that you may leave early in `contextlib.aclosing`.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Unpack

from ._framing import Event
from ._inspector import InspectOptions, check_options
from ._options import check_type
from ._report import StreamFailed
from ._retry import DEFAULT_POLICY, Policy
from ._streams.attempts import Attempts, OnReport, check_callback, notify
from ._streams.gate import Gate
from ._streams.monitor import StreamOptions, Timers
from ._streams.readers import AsyncReader, connect
from ._streams.relay import RelayGate
from ._streams.source import Source
from ._streams.watch import watch

__all__ = ["checked", "events", "relay", "retrying", "text"]


async def events(source: object, **options: Unpack[StreamOptions]) -> AsyncGenerator[Event, None]:
    """The payload events. Raises `StreamFailed` after the last one if the stream broke."""
    async with watch(source, **options) as stream:
        async for event in stream:
            yield event


async def text(source: object, **options: Unpack[StreamOptions]) -> AsyncGenerator[str, None]:
    """The answer's text. Raises `StreamFailed` after the last piece if the stream broke."""
    async with watch(source, **options) as stream:
        async for piece in stream.text():
            yield piece


async def checked(source: object, **options: Unpack[StreamOptions]) -> AsyncGenerator[bytes, None]:
    """The bytes, unchanged. Raises `StreamFailed` after the last ones if the stream broke."""
    async with watch(source, **options) as stream:
        async for chunk in stream.bytes():
            yield chunk


async def relay(
    source: object, *, on_report: OnReport | None = None, **options: Unpack[StreamOptions]
) -> AsyncGenerator[bytes, None]:
    """Whole events, then the proper end or one error frame that the client's SDK raises on."""
    check_callback(on_report)
    timers, rest = Timers.start(options)
    opened = Source(source)
    gate = RelayGate(timers, opened.status, opened.headers, rest, partial(notify, on_report))
    async with aclosing(AsyncReader(opened, gate, raises=False)) as reader:
        async for chunk in reader:
            yield chunk


async def retrying(
    open_source: Callable[[], object],
    policy: Policy = DEFAULT_POLICY,
    *,
    on_report: OnReport | None = None,
    **options: Unpack[InspectOptions],
) -> AsyncGenerator[bytes, None]:
    """The bytes of exactly one attempt, opening the source again while `policy` allows it.

    `open_source()` returns a source, an awaitable of one, or an async context manager for one
    that opens no task group or cancel scope.
    """
    if not callable(open_source):
        raise TypeError("open_source must be a function that opens the source anew")
    check_type("policy", policy, Policy)
    check_callback(on_report)
    check_options(options)
    attempts = Attempts(policy, on_report)

    async def attempt() -> AsyncReader | None:
        gate: Gate = Gate(
            attempts.timers(),
            options=options,
            on_end=lambda report: attempts.settle(report, replayable=gate.holding),
        )
        gate.hold()
        source = await connect(AsyncReader, gate, lambda: Source.open(open_source()))
        if source is None:
            if attempts.will_retry:
                return None
            raise StreamFailed(gate.report)
        gate.receive(source.status, source.headers)
        reader = AsyncReader(source, gate)
        if attempts.worth_holding_back or not 200 <= source.status < 300:
            await reader.prime()
        else:
            gate.hold(False)
        return reader

    async with aclosing(await attempts.run(attempt, AsyncReader.sleep)) as reader:
        async for chunk in reader:
            yield chunk
