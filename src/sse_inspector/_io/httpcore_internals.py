"""The only code that touches private parts of httpcore and httpcore2.

Neither can stop a blocking wait early, reset an HTTP/2 stream, or take back the pool slot of a
cancelled request. Each function here mends one of these. If the names that it needs have moved,
it does nothing, and `tests/test_connections.py` fails.
"""

from __future__ import annotations

import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import suppress
from math import inf
from types import FrameType, SimpleNamespace
from typing import Any

from .. import _clock
from .interrupts import Interrupt, has_data_waiting, time_left, time_to_deadline

Connection = Any  # An HTTP11Connection or an HTTP2Connection, async or blocking.

_CANCEL = 0x8  # RFC 9113, section 7
_WRITE_STEP = 16 * 1024
_LEAST_SHARED_WRITE_TIMEOUT = 1.0
_LOOK_AGAIN = 0.02
_NO_TIMEOUTS = SimpleNamespace(extensions={})


def calling_connection() -> Connection | None:
    """The connection that is calling our trace hook. httpcore does not pass it."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        caller = _self_of(frame, ("http11", "http2"))
        if caller is not None:
            return getattr(caller, "_connection", caller)  # The caller may be its response body.
    return None


def has_events_for(connection: Connection, stream_id: int) -> bool:
    """Whether frames for this stream have been read, by whichever request was reading."""
    return bool(getattr(connection, "_events", {}).get(stream_id))


def is_writing(connection: Connection) -> bool:
    """Whether HTTP/2 frames are on their way out. Cancelled now, they would be lost for all."""
    return _is_held(connection, "_write_lock")


def is_setting_up(connection: Connection) -> bool:
    """Whether HTTP/2 is counting its free streams. Cancelled now, the count would stay wrong."""
    return _is_held(connection, "_init_lock")


async def reset_stream(connection: Connection, stream_id: int) -> None:
    """Tell the server that nobody reads this HTTP/2 stream, unless it has ended."""
    with suppress(Exception, Interrupt):
        state = connection._h2_state
        for event in connection._events.get(stream_id, ()):  # Or the connection's window shrinks.
            state.acknowledge_received_data(getattr(event, "flow_controlled_length", 0), stream_id)
        if not state.streams[stream_id].closed:
            state.reset_stream(stream_id, _CANCEL)
            await _finished(connection._write_outgoing_data(_NO_TIMEOUTS))


async def tidy_after(exc: BaseException) -> None:
    """Undo what a send that was cut off by `exc` has left behind."""
    frames = [
        frame for link in _contexts(exc) for frame, _ in traceback.walk_tb(link.__traceback__)
    ]
    for frame in frames:
        if (connection := _self_of(frame, ("http2",))) is not None:
            await reset_stream(connection, frame.f_locals.get("stream_id", 0))
    for frame in frames:
        if (pool := _self_of(frame, ("connection_pool",))) is not None:
            await _close_orphans(pool)


async def _close_orphans(pool: Any) -> None:
    """A connection that was made for a request that has gone is neither used nor freed."""
    with suppress(Exception):
        with pool._optional_thread_lock:
            in_use = {request.connection for request in pool._requests}
            orphans = [c for c in pool._connections if c not in in_use and not c.is_idle()]
            if not orphans:
                return
            pool._connections = [c for c in pool._connections if c not in orphans]
            orphans += pool._assign_requests_to_connections()
        await _finished(pool._close_connections(orphans))


def make_interruptible(connection: Connection) -> None:
    """Make a blocking connection's waits obey the timers of whichever thread is waiting."""
    with suppress(AttributeError):
        if type(connection._network_stream) is not _InterruptibleStream:
            is_shared = hasattr(connection, "_h2_state")
            connection._network_stream = _InterruptibleStream(connection._network_stream, is_shared)
        # Over HTTP/2 a request also waits for its turn to read, and for a free stream.
        if type(connection._read_lock._lock) is not _ReadLock:
            connection._read_lock._lock = _ReadLock(connection._read_lock._lock)
        slots = connection._max_streams_semaphore
        if type(slots._semaphore) is not _Slots:
            slots._semaphore = _Slots(slots._semaphore)


class _InterruptibleStream:
    def __init__(self, stream: Any, is_shared: bool) -> None:
        self._stream = stream
        self._is_shared = is_shared

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        own_end = inf if timeout is None else _clock.now() + timeout
        own_timeout = inf if timeout is None else timeout
        while True:
            try:
                return self._stream.read(max_bytes, _or_none(min(own_timeout, time_left())))  # type: ignore[no-any-return]
            except Exception as error:
                own_timeout = own_end - _clock.now()
                if type(error).__name__ != "ReadTimeout" or own_timeout <= 0:
                    raise

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if not buffer:
            return
        own_timeout = inf if timeout is None else timeout
        if self._is_shared:  # Half a frame would break every stream, so stop only between them.
            limit = max(time_to_deadline(), _LEAST_SHARED_WRITE_TIMEOUT)
            self._stream.write(buffer, _or_none(min(own_timeout, limit)))
            if time_to_deadline() <= 0:
                time_left()
        elif time_left() == inf:
            self._stream.write(buffer, timeout)
        else:  # httpcore starts a timeout anew whenever any byte goes out.
            for start in range(0, len(buffer), _WRITE_STEP):
                piece = buffer[start : start + _WRITE_STEP]
                self._stream.write(piece, min(own_timeout, time_left()))


class _Slots:
    """Around the semaphore that counts a connection's free streams."""

    def __init__(self, semaphore: threading.Semaphore) -> None:
        self._semaphore = semaphore
        self.release = semaphore.release

    def acquire(self, blocking: bool = True) -> bool:
        if not blocking:
            return self._semaphore.acquire(False)
        while not self._semaphore.acquire(timeout=_or_none(time_left())):
            pass
        return True


class _ReadLock:
    """Around the lock that one request holds while it reads for all.

    A request whose frames have been read by another only takes the lock to see that they have.
    It is let through, because the holder may go on waiting for its own frames for ever.
    """

    def __init__(self, lock: threading.Lock) -> None:
        self._lock = lock
        self._let_through: set[int] = set()

    def acquire(self) -> bool:
        while (left := time_left()) != inf:
            if self._lock.acquire(timeout=min(left, _LOOK_AGAIN)):
                return True
            if has_data_waiting():
                self._let_through.add(threading.get_ident())
                return True
        return self._lock.acquire()

    def release(self) -> None:
        if threading.get_ident() in self._let_through:
            self._let_through.remove(threading.get_ident())
        else:
            self._lock.release()


def _is_held(connection: Connection, lock_name: str) -> bool:
    with suppress(AttributeError):
        lock = getattr(connection, lock_name)
        inner = getattr(lock, "_anyio_lock", None) or lock._trio_lock
        return bool(inner.locked())
    return False


def _self_of(frame: FrameType, modules: tuple[str, ...]) -> Any:
    """The object whose method `frame` is, if that is in one of these modules of httpcore."""
    name = frame.f_globals.get("__name__", "")
    if name.startswith("httpcore") and name.rpartition(".")[2] in modules:
        return frame.f_locals.get("self")
    return None


def _contexts(exc: BaseException | None) -> Iterator[BaseException]:
    """httpx raises its own errors in place of httpcore's."""
    for _ in range(4):
        if exc is not None:
            yield exc
            exc = exc.__cause__


async def _finished(result: Any) -> None:
    """The async classes' methods have the same names as the blocking ones'."""
    if result is not None:
        await result


def _or_none(seconds: float) -> float | None:
    return None if seconds == inf else seconds
