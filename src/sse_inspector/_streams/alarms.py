"""Ending a wait at its due time, on asyncio, on trio and in blocking code."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any, TypeVar

import anyio

from .monitor import Expired

T = TypeVar("T")


class _LazyAlarm:
    """One timer for many waits. A due time that moves later costs nothing until the timer rings."""

    def __init__(self) -> None:
        self._due = inf  # Of the wait in progress.
        self._armed_for = inf
        self._timer: Any = None

    def cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _arm(self, due: float) -> None:
        self.cancel()
        self._armed_for = due
        self._timer = self._call_later(due - monotonic())

    def _ring(self) -> None:
        self._armed_for = inf
        if monotonic() >= (due := self._due):
            self._interrupt()
        elif due != inf:
            self._arm(due)

    def _call_later(self, delay: float) -> object:
        raise NotImplementedError

    def _interrupt(self) -> None:
        raise NotImplementedError


class _AsyncioAlarm(_LazyAlarm):
    """Cancels the task only while it waits. A cancel scope for each read costs 30 times more."""

    _task: Any = None
    _rang = False

    async def wait(self, start: Callable[[], Awaitable[T]], due: float) -> T:
        if monotonic() >= due:
            raise Expired
        task: Any = asyncio.current_task()
        self._task, self._due, cancels = task, due, task.cancelling()
        if due < self._armed_for:
            self._arm(due)
        try:
            return await start()
        except asyncio.CancelledError:
            if self._rang and task.cancelling() == cancels + 1:  # Ours, and nobody else's.
                raise Expired from None
            raise
        finally:
            self._due = inf
            if self._rang:
                self._rang = False
                task.uncancel()

    def _call_later(self, delay: float) -> object:
        return asyncio.get_running_loop().call_later(delay, self._ring)

    def _interrupt(self) -> None:
        self._rang = self._task.cancel()


class _ScopeAlarm:
    async def wait(self, start: Callable[[], Awaitable[T]], due: float) -> T:
        if (left := due - monotonic()) > 0:
            with anyio.move_on_after(left):
                return await start()
        raise Expired

    def cancel(self) -> None:
        pass


def async_alarm() -> _AsyncioAlarm | _ScopeAlarm:
    with suppress(RuntimeError):
        if asyncio.current_task() is not None:
            return _AsyncioAlarm()
    return _ScopeAlarm()


class BlockingAlarm(_LazyAlarm):
    """Shuts the socket down under a blocked read. With no socket it only checks between reads.

    A read timeout cannot do this job: httpcore fixes it once for the whole body, and the wait
    for the first output and the wait between events have different limits.
    """

    def __init__(self, connection: socket.socket | None) -> None:
        super().__init__()
        self._socket = connection

    def wait(self, read: Callable[[], T], due: float) -> T:
        if monotonic() >= due:
            raise Expired
        self._due = due
        if due < self._armed_for and self._socket is not None:
            self._arm(due)
        try:
            return read()
        finally:
            self._due = inf

    def _call_later(self, delay: float) -> object:
        timer = threading.Timer(delay, self._ring)
        timer.daemon = True
        timer.start()
        return timer

    def _interrupt(self) -> None:
        with suppress(OSError, TypeError):  # Not the TLS method, which would race with the read.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # type: ignore[arg-type]
