"""The two loops that carry chunks from a source to a monitor: one async, one blocking.

Both also have the coroutines `sleep`, `call`, `prime` and `aclose`. The blocking reader's never
suspend, so logic that is written once as a coroutine serves both (see `run_blocking`).
"""

import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Sequence
from math import inf
from typing import Any, TypeVar

import anyio

from .alarms import BlockingAlarm, async_alarm
from .monitor import Monitor
from .source import Source

T = TypeVar("T")


class AsyncReader:
    """Iterating twice goes on where the first loop stopped, as the openai SDK expects."""

    def __init__(self, source: Source, monitor: Monitor, *, raises: bool = True) -> None:
        self.source, self.monitor = source, monitor
        self._items = self._pump(source, monitor, raises)

    def __aiter__(self) -> AsyncGenerator[Any, None]:
        return self._items

    @staticmethod
    async def _pump(source: Source, monitor: Monitor, raises: bool) -> AsyncGenerator[Any, None]:
        alarm = async_alarm()
        items: Sequence[Any] = ()
        item = None
        try:
            read = aiter(source).__anext__
            while not monitor.over:
                for item in items:
                    yield item
                try:
                    due = monitor.begin_wait()
                    chunk = await (read() if due == inf else alarm.wait(read, due))
                except StopAsyncIteration:
                    items = monitor.end()
                except Exception as exc:
                    items = monitor.end(exc)
                else:
                    items = monitor.take(chunk)
        except BaseException as exc:
            monitor.leave(exc, early=bool(items) and item is not items[-1])
            raise
        finally:
            alarm.cancel()
            await source.aclose()
        for item in items:
            yield item
        # Raised outside any handler, so that it has no `__context__` to hold a request's key.
        if raises and (error := monitor.error()):
            raise error

    async def prime(self) -> None:
        """Read until a monitor that holds back releases."""
        await anext(self._items)

    async def aclose(self) -> None:
        items: Any = self._items
        if items.ag_running:  # Another task is reading.
            self.monitor.leave(GeneratorExit())
        # First, so that closing the generator never suspends: asyncio may be finalizing it too.
        await self.source.aclose()
        if not items.ag_running:
            await items.aclose()
        self.monitor.leave(GeneratorExit())  # A generator that never started runs no `finally`.

    @staticmethod
    async def sleep(seconds: float) -> None:
        await anyio.sleep(seconds)

    @staticmethod
    async def call(function: Callable[[], Any], due: float) -> Any:
        if due == inf:
            return await function()
        alarm = async_alarm()
        try:
            return await alarm.wait(function, due)
        finally:
            alarm.cancel()


class BlockingReader:
    def __init__(self, source: Source, monitor: Monitor, *, raises: bool = True) -> None:
        self.source, self.monitor = source, monitor
        self._items = self._pump(source, monitor, raises)

    def __iter__(self) -> Generator[Any, None, None]:
        return self._items

    @staticmethod
    def _pump(source: Source, monitor: Monitor, raises: bool) -> Generator[Any, None, None]:
        alarm = BlockingAlarm(source.socket)
        items: Sequence[Any] = ()
        item = None
        try:
            read = iter(source).__next__
            while not monitor.over:
                for item in items:
                    yield item
                try:
                    due = monitor.begin_wait()
                    chunk = read() if due == inf else alarm.wait(read, due)
                except StopIteration:
                    items = monitor.end()
                except Exception as exc:
                    items = monitor.end(exc)
                else:
                    items = monitor.take(chunk)
        except BaseException as exc:
            monitor.leave(exc, early=bool(items) and item is not items[-1])
            raise
        finally:
            alarm.cancel()
            source.close()
        yield from items
        if raises and (error := monitor.error()):
            raise error

    def close(self) -> None:
        if not self._items.gi_running:  # type: ignore[attr-defined]
            self._items.close()
        self.monitor.leave(GeneratorExit())
        self.source.close()

    async def prime(self) -> None:
        next(self._items)

    async def aclose(self) -> None:
        self.close()

    @staticmethod
    async def sleep(seconds: float) -> None:
        time.sleep(seconds)

    @staticmethod
    async def call(function: Callable[[], Any], due: float) -> Any:
        return BlockingAlarm(None).wait(function, due)


Reader = AsyncReader | BlockingReader


async def connect(kind: type[Reader], monitor: Monitor, function: Callable[[], Any]) -> Any:
    """What `function` opens, within the monitor's time. If that fails, it ends the monitor."""
    try:
        return await kind.call(function, monitor.begin_wait())
    except Exception as exc:
        monitor.end(exc)
        return None
    except BaseException as exc:
        monitor.leave(exc)
        raise


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that awaits nothing but a `BlockingReader`."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise RuntimeError("blocking code awaited something that needs an event loop")
