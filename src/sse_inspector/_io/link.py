"""One request's hold on its connection, through httpcore's `trace` and `timeout` extensions."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping
from math import inf
from typing import TYPE_CHECKING, Any

import anyio

from .. import _clock
from .._session.timers import Timers
from . import httpcore_internals as internals
from .coroutines import run_blocking

if TYPE_CHECKING:
    import httpx

LINK = "sse_inspector.link"

_RESET_TIMEOUT = 1.0
_FIRST_STEPS = (
    "http11.send_request_headers.started",
    "http2.send_connection_init.started",
    "http2.send_request_headers.complete",
)
# httpcore has chosen a stream id here and not yet used it. Any delay lets a thread choose the same.
_NO_TIME_TO_LOSE = "http2.send_request_headers.started"


class Link:
    """It learns which connection a request is on, and resets its HTTP/2 stream on closing."""

    def __init__(self, extensions: MutableMapping[str, Any], *, is_blocking: bool) -> None:
        """`extensions` are the request's. A `trace` hook that is there goes on being called."""
        self.timers_to_restart: Timers | None = None
        """Timers whose wait for output begins anew once the whole request has gone out."""
        self._is_blocking = is_blocking
        self._their_hook = extensions.get("trace")
        self._connection: internals.Connection | None = None
        self._stream_id: int | None = None
        self._is_sending = False
        self._is_closing = False
        extensions["trace"] = self._trace if is_blocking else self._trace_async

    @classmethod
    def of(cls, response: httpx.Response | None, *, is_blocking: bool) -> Link | None:
        """The link of a response whose headers have come; None if it is on no connection."""
        if response is None or "network_stream" not in response.extensions:
            return None
        link: Link | None = response.extensions.get(LINK)
        if LINK not in response.extensions:  # The guard has not been here.
            try:
                link = cls(response.request.extensions, is_blocking=is_blocking)
            except RuntimeError:  # It came straight from a transport, and knows no request.
                return None
            link._stream_id = response.extensions.get("stream_id")
        return link

    @property
    def shares_its_connection(self) -> bool:
        return self._stream_id is not None

    def has_data_waiting(self) -> bool:
        if self._connection is None or self._stream_id is None or self._is_sending:
            return False
        return internals.has_events_for(self._connection, self._stream_id)

    def is_busy(self) -> bool:
        """Whether a cancellation at this moment would harm the pool or other requests."""
        if self._is_closing or internals.is_setting_up(self._connection):
            return True
        return self.shares_its_connection and internals.is_writing(self._connection)

    def _trace(self, name: str, info: Mapping[str, Any]) -> None:
        if self._their_hook is not None:
            self._their_hook(name, info)
        if name != _NO_TIME_TO_LOSE and self._follow(name, info):
            run_blocking(internals.reset_stream(self._connection, info["stream_id"]))

    async def _trace_async(self, name: str, info: Mapping[str, Any]) -> None:
        if self._their_hook is not None:
            await self._their_hook(name, info)
        if self._follow(name, info):
            with anyio.move_on_after(_RESET_TIMEOUT, shield=True):
                await internals.reset_stream(self._connection, info["stream_id"])

    def _follow(self, name: str, info: Mapping[str, Any]) -> bool:
        """Returns whether an HTTP/2 stream is about to close."""
        protocol, _, step = name.partition(".")
        if protocol not in ("http11", "http2"):
            return False
        self._stream_id = info.get("stream_id", self._stream_id)
        is_needed = self._is_blocking or protocol == "http2"
        if is_needed and (name in _FIRST_STEPS or self._connection is None):
            self._connection = internals.calling_connection()
            if self._is_blocking:
                internals.make_interruptible(self._connection)
        if step == "receive_response_headers.started" and self.timers_to_restart is not None:
            self.timers_to_restart.allow(self.timers_to_restart.first_output, _clock.now())
        if step.startswith(("send_request", "receive_response")):
            self._is_sending = step.startswith("send")
        self._is_closing = step == "response_closed.started"
        return self._is_closing and protocol == "http2"


class PhaseTimeouts(dict[str, float | None]):
    """A request's own timeouts. httpcore asks for each as its phase begins, and so tells us of it.

    The wait for the client's own pool says nothing about upstream, so only the deadline runs then.
    Blocking code cannot be cancelled, so there the answers are lowered to fit the timers.
    """

    def __init__(self, own: Mapping[str, float | None], timers: Timers, is_blocking: bool) -> None:
        super().__init__(own)
        self._timers = timers
        self._is_blocking = is_blocking
        self._phases: list[str] = []

    def get(self, phase: str, default: float | None = None) -> float | None:  # type: ignore[override]
        timers = self._timers
        own = super().get(phase, default)
        if len(self._phases) < 2:
            self._phases.append(phase)
            if self._phases[0] == "pool":
                timers.allow(inf if len(self._phases) == 1 else timers.first_output, _clock.now())
        if not self._is_blocking:
            return own
        if phase in ("pool", "connect"):
            end = timers.due
        else:  # httpcore's reads and writes can be interrupted. Another transport's cannot.
            end = inf if self._phases[0] == "pool" else timers.deadline
        limit = min(inf if own is None else own, max(end - _clock.now(), 0.001))
        return None if limit == inf else limit
