"""Cancellation for blocking code.

A thread cannot be woken from outside without harm to a socket that others may use. So whatever
blocks asks `time_left` how long it may, and that raises `Interrupt` once a timer has run out.
"""

import socket
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from math import inf
from typing import TypeVar

from .. import _clock
from .._session.timers import GRACE, Timers

T = TypeVar("T")


class Interrupt(BaseException):
    """Like a cancellation, it is no `Exception`: httpcore would fail a whole connection for one."""


class BlockingAlarm:
    def __init__(self, timers: Timers, has_data_waiting: Callable[[], bool]) -> None:
        self._timers = timers
        self.has_data_waiting = has_data_waiting
        self._grace_ends = inf
        self._has_rung = False

    def wait(self, function: Callable[[], T]) -> T:
        """What `function` returns. Raises `Expired` if it blocks past the timers."""
        self._grace_ends = inf
        self._has_rung = False
        token = _alarms.set((*_alarms.get(), self))
        try:
            return function()
        except Interrupt:
            if not self._has_rung:  # It is for a wait that surrounds this one.
                raise
        except StopIteration:
            raise
        except Exception as exc:
            if _clock.now() < self._timers.due:
                raise
            raise self._timers.expiry(_clock.now()) from exc  # It is a timeout that we lowered.
        finally:
            _alarms.reset(token)
        raise self._timers.expiry(_clock.now())

    def time_left(self, now: float) -> float:
        timers = self._timers
        if now < timers.due:
            self._grace_ends = inf
            return timers.due - now
        if self._grace_ends == inf:
            self._grace_ends = now + GRACE
        end = min(self._grace_ends, timers.deadline)
        if now >= end:
            self._has_rung = True
            raise Interrupt
        return end - now

    @property
    def deadline(self) -> float:
        return self._timers.deadline


_alarms: ContextVar[tuple[BlockingAlarm, ...]] = ContextVar("sse_inspector.alarms", default=())


def time_left() -> float:
    """How long this thread may block. Infinite unless it is inside `BlockingAlarm.wait`."""
    left = inf
    for alarm in _alarms.get():
        left = min(left, alarm.time_left(_clock.now()))
    return left


def has_data_waiting() -> bool:
    """Whether another thread has read what this one is waiting for."""
    return any(alarm.has_data_waiting() for alarm in _alarms.get())


def time_to_deadline() -> float:
    return min((alarm.deadline for alarm in _alarms.get()), default=inf) - _clock.now()


def sleep(seconds: float) -> None:
    end = _clock.now() + seconds
    while (rest := end - _clock.now()) > 0:
        _clock.sleep(min(rest, time_left()))


def interruptible_socket_reads(
    read: Callable[[], bytes], sock: socket.socket | None
) -> Iterator[bytes]:
    """The chunks of a response that has its socket to itself."""
    own_timeout = (sock and sock.gettimeout()) or inf
    while True:
        timeout = min(own_timeout, time_left())
        if sock is not None and sock.fileno() >= 0:
            sock.settimeout(None if timeout == inf else timeout)
        if not (chunk := read()):
            return
        yield chunk
