"""Async generators for pipelines. Each takes a response or any async iterable of chunks.

    async for piece in text(my_own_filter(checked(response))):
        ...

Each closes its source when it ends or is closed. `break` does not close a generator, so wrap one
that you may leave early in `contextlib.aclosing`.
"""

from collections.abc import AsyncGenerator, Callable
from typing import Unpack

from . import _clock
from ._framing.frames import Event
from ._inspect.options import InspectOptions, check_options
from ._io.attempts import Attempts, NextStep, Tally
from ._io.delivery import deliver
from ._io.exchange import Exchange
from ._io.readers import AsyncReader
from ._io.reporting import OnReport, check_callback
from ._io.source import open_source as open_any_source
from ._options import check_type
from ._relay.relay import Relay
from ._report import AttemptKind, Report, StreamFailed
from ._retry.policy import DEFAULT_POLICY, HoldUntil, Policy
from ._session import forwarding
from ._session.holdback import HoldBack
from ._session.options import StreamOptions
from ._watch import watch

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
    upstream = Relay(source, on_report, options)
    last_chunk = b""
    try:
        if (opened := await upstream.open()) is not None:
            reader = upstream.read_stream(opened)
            while not upstream.session.is_over:
                if chunk := b"".join(await reader.read()):
                    last_chunk = chunk
                    yield chunk
    finally:
        await upstream.aclose()
    if (problem := upstream.problem()) is not None:
        yield upstream.error_frame(problem.wording, last_chunk)


def retrying(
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
    if policy.resume:
        raise ValueError("resume needs to see the request, so it works only under guard")
    check_callback(on_report)
    check_options(options, "; replay and timers go in a Policy")

    def start() -> Attempts:
        tally = Tally(policy)
        return Attempts(_Reopener(open_source, tally), tally, AsyncReader, options, on_report)

    return deliver(start)


class _Reopener:
    """The sender of `retrying`."""

    def __init__(self, open_source: Callable[[], object], tally: Tally) -> None:
        self._open_source = open_source
        self._tally = tally

    async def send(self, exchange: Exchange) -> bool:
        session = exchange.session
        policy = self._tally.policy
        session.use(forwarding.RETRYING)
        session.timers.limit(policy.first_output_timeout, policy.idle_timeout, _clock.now())
        source = await exchange.connect(lambda: open_any_source(self._open_source()))
        if source is not None:
            session.read_head(source.status, source.headers)
            is_error = session.inspector.head.is_error
            exchange.hold = HoldBack(HoldUntil.OUTPUT if is_error else self._tally.hold_until)
            exchange.start_reading(source)
        return True

    def review(self, exchange: Exchange, report: Report) -> NextStep:
        return NextStep()

    def prepare(self, exchange: Exchange, kind: AttemptKind) -> bool:
        return True

    def error(self, exchange: Exchange, report: Report) -> Exception | None:
        exchange.drop_cause()
        return None if report.failure is None else StreamFailed(report)
