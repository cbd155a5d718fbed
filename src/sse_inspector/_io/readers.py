"""Carrying chunks from a source to a session, within its timers: once async, and once blocking.

Both readers have the same coroutines. The blocking one's never suspend (see `run_blocking`).
"""

from collections.abc import Awaitable, Callable
from math import inf
from typing import Any

import anyio

from .. import _clock
from .._framing.frames import Chunk
from .._session.raw import ChunkSink
from .._session.session import Items
from .._session.timers import Timers
from . import interrupts
from .alarms import AsyncAlarm
from .httpcore_internals import tidy_after
from .interrupts import BlockingAlarm
from .link import Link
from .source import Source

_TIDY_TIMEOUT = 1.0

NextChunk = Callable[[], Awaitable[Chunk]]
TimedWait = Callable[[NextChunk, float], Awaitable[Chunk]]


class AsyncReader:
    is_blocking = False

    def __init__(self, source: Source, sink: ChunkSink, timers: Timers, link: Link | None) -> None:
        self.sink = sink
        self.cause: Exception | None = None
        """What the source raised."""
        self._source = source
        self._timers = timers
        self._link = link
        self._clock = _clock.now
        self._next: NextChunk = aiter(source).__anext__
        self._alarm: AsyncAlarm | None = None  # Most streams need none until their end.
        self._wait: TimedWait | None = None

    async def read(self) -> Items:
        """Wait for one chunk. Returns the items that it completes."""
        try:
            due = self._timers.begin_wait(self._clock())
            if due == inf:
                chunk = await self._next()
            else:
                wait = self._wait or self._set_alarm()
                chunk = await wait(self._next, due)
        except StopAsyncIteration:
            self._source.has_ended = True
            return self.sink.end()
        except Exception as exc:
            self.cause = exc
            return self.sink.end(exc)
        except BaseException as exc:
            self.sink.leave(exc)
            raise
        return self.sink.take(chunk)

    async def aclose(self) -> None:
        self.sink.leave(GeneratorExit())
        if self._alarm is not None:
            self._alarm.cancel()
        await self._source.aclose()

    def _set_alarm(self) -> TimedWait:
        alarm = AsyncAlarm(self._timers, self._link)
        self._alarm = alarm
        self._wait = alarm.wait_cheaply if alarm.can_wait_cheaply else alarm.wait
        return self._wait

    @staticmethod
    async def sleep(seconds: float) -> None:
        await anyio.sleep(seconds)

    @staticmethod
    async def connect(send: Callable[[], Any], timers: Timers, link: Link | None) -> Any:
        """What `send` opens, within the timers."""

        async def send_tidily() -> object:
            try:
                return await send()
            except BaseException as exc:
                with anyio.move_on_after(_TIDY_TIMEOUT, shield=True):
                    await tidy_after(exc)
                raise

        due = timers.begin_wait(_clock.now())
        if due == inf:
            return await send_tidily()
        alarm = AsyncAlarm(timers, link)
        try:
            return await alarm.wait(send_tidily, due)
        finally:
            alarm.cancel()


class BlockingReader:
    is_blocking = True

    def __init__(self, source: Source, sink: ChunkSink, timers: Timers, link: Link | None) -> None:
        self.sink = sink
        self.cause: Exception | None = None
        self._source = source
        self._timers = timers
        self._clock = _clock.now
        self._next = iter(source).__next__
        self._alarm = _blocking_alarm(timers, link)

    def read_now(self) -> Items:
        try:
            due = self._timers.begin_wait(self._clock())
            chunk = self._next() if due == inf else self._alarm.wait(self._next)
        except StopIteration:
            return self.sink.end()
        except Exception as exc:
            self.cause = exc
            return self.sink.end(exc)
        except BaseException as exc:
            self.sink.leave(exc)
            raise
        return self.sink.take(chunk)

    async def read(self) -> Items:
        return self.read_now()

    async def aclose(self) -> None:
        self.sink.leave(GeneratorExit())
        self._source.close()

    @staticmethod
    async def sleep(seconds: float) -> None:
        interrupts.sleep(seconds)

    @staticmethod
    async def connect(send: Callable[[], Any], timers: Timers, link: Link | None) -> Any:
        if timers.begin_wait(_clock.now()) == inf:
            return send()
        try:
            return _blocking_alarm(timers, link).wait(send)
        except Exception as exc:
            await tidy_after(exc)
            raise


def _blocking_alarm(timers: Timers, link: Link | None) -> BlockingAlarm:
    return BlockingAlarm(timers, link.has_data_waiting if link else lambda: False)


Reader = AsyncReader | BlockingReader
