"""Ending an async wait when its timers run out, on asyncio and on trio."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from math import inf
from typing import TypeVar

import anyio

from .. import _clock
from .._session.timers import GRACE, Timers
from .link import Link

T = TypeVar("T")

# The grace is given in steps, since waiting data needs several turns of the loop to reach us.
_GRACE_STEPS = 10
_STEP = GRACE / _GRACE_STEPS
_MAX_STEPS_WHILE_BUSY = 200


class AsyncAlarm:
    """One timer for many waits. A due time that moves later costs nothing until the timer rings."""

    def __init__(self, timers: Timers, link: Link | None) -> None:
        self._timers = timers
        self._link = link
        self._is_asyncio = _is_asyncio()
        self._armed_for = inf
        self._disarm: Callable[[], object] | None = None
        self._interrupt: Callable[[], object] | None = None  # Set during a wait.
        self._steps = 0
        self._has_rung = False

    async def wait(self, start: Callable[[], Awaitable[T]], due: float) -> T:
        """What `start` gives. Raises `Expired` if that takes too long."""
        with anyio.CancelScope() as scope:
            self._begin(scope.cancel, due)
            try:
                return await start()
            finally:
                self._interrupt = None
                self._has_rung = False
        raise self._timers.expiry(_clock.now())

    async def wait_cheaply(self, start: Callable[[], Awaitable[T]], due: float) -> T:
        """The same for one of many reads, where a cancel scope would cost 30 times more.

        asyncio's own cancellation passes through httpcore's shields, which an HTTP/1 read can bear.
        """
        task = asyncio.current_task()
        assert task is not None
        cancels = task.cancelling()
        self._begin(task.cancel, due)
        try:
            return await start()
        except asyncio.CancelledError:
            if not self._has_rung or task.cancelling() != cancels + 1:  # Somebody else's, too.
                raise
        finally:
            self._interrupt = None
            if self._has_rung:
                self._has_rung = False
                task.uncancel()
        raise self._timers.expiry(_clock.now())

    @property
    def can_wait_cheaply(self) -> bool:
        return self._is_asyncio and not (self._link and self._link.shares_its_connection)

    def cancel(self) -> None:
        if self._disarm is not None:
            self._disarm()
            self._disarm = None
        self._armed_for = inf

    def _begin(self, interrupt: Callable[[], object], due: float) -> None:
        self._interrupt = interrupt
        self._steps = 0
        if due < self._armed_for:
            self._arm(due)

    def _arm(self, moment: float) -> None:
        self.cancel()
        self._armed_for = moment
        delay = max(moment - _clock.now(), 0)
        if self._is_asyncio:
            self._disarm = asyncio.get_running_loop().call_later(delay, self._ring).cancel
        else:
            self._disarm = _call_later_on_trio(delay, self._ring)

    def _ring(self) -> None:
        self._disarm = None
        self._armed_for = inf
        if self._interrupt is None:
            return
        now = _clock.now()
        timers = self._timers
        if now < timers.due:
            self._steps = 0
            # A request that is waiting for the pool may start its wait for output at any moment.
            moment = min(timers.due, now + timers.first_output)
            if moment != inf:
                self._arm(moment)
        elif self._should_hold_off(is_deadline=now >= timers.deadline):
            self._steps += 1
            self._arm(now + _STEP)
        else:
            self._has_rung = True
            self._interrupt()

    def _should_hold_off(self, *, is_deadline: bool) -> bool:
        link = self._link
        if link is not None and link.is_busy() and self._steps < _MAX_STEPS_WHILE_BUSY:
            return True
        if is_deadline:
            return False
        return self._steps < _GRACE_STEPS or (link is not None and link.has_data_waiting())


def _is_asyncio() -> bool:
    try:
        return asyncio.current_task() is not None
    except RuntimeError:
        return False


def _call_later_on_trio(delay: float, callback: Callable[[], None]) -> Callable[[], None]:
    trio = sys.modules["trio"]
    scope = trio.CancelScope()

    async def call_later() -> None:
        with scope:
            await trio.sleep(delay)
            callback()

    trio.lowlevel.spawn_system_task(call_later)
    return scope.cancel  # type: ignore[no-any-return]
