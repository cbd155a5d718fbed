"""The client's side of an ASGI response: one status, then chunks and heartbeats in turn."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from contextlib import suppress
from typing import Any

import anyio

from .. import _clock

Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
Head = tuple[int, Iterable[tuple[bytes, bytes]]]


class Client:
    def __init__(self, send: Send, head: Callable[[], Head]) -> None:
        self.has_status = False
        self.last_chunk = b""
        self._send = send
        self._head = head  # Asked for the status and the headers just before the first bytes go.
        self._is_writing = False
        self._has_ended = False
        self._beat: anyio.Event | None = None  # While a heartbeat is on its way.
        self._last_sent = _clock.now()

    async def write(self, chunk: bytes, *, is_last: bool = False) -> None:
        if self._beat is not None:
            await self._beat.wait()
        self._is_writing = True
        self._has_ended = is_last
        self.last_chunk = chunk
        if not self.has_status:
            await self._send_status()
        await self._send({"type": "http.response.body", "body": chunk, "more_body": not is_last})
        self._is_writing = False
        self._last_sent = _clock.now()

    async def prepare_to_drop(self) -> None:
        """An app drops its connection by raising, but Starlette's `BaseHTTPMiddleware` would end
        the body properly first. A message that ASGI does not have makes it fail instead."""
        self._has_ended = True
        with suppress(Exception):  # A server refuses the message too.
            await self._send({"type": "http.response.abort", "body": b"", "more_body": True})

    def leave_to_another(self) -> None:
        """Another response will answer instead, so no heartbeat may start this one."""
        self._has_ended = True

    async def keep_alive(self, interval: float, heartbeat: Callable[[], bytes | None]) -> None:
        """Send what `heartbeat` gives after each `interval` of silence."""
        while not self._has_ended:
            wait = self._last_sent + interval - _clock.now()
            if wait > 0:
                await anyio.sleep(wait)
                continue
            beat = None if self._is_writing else heartbeat()
            if beat is not None:
                await self._send_beat(beat)
            self._last_sent = _clock.now()

    async def _send_beat(self, beat: bytes) -> None:
        self._beat = done = anyio.Event()
        try:
            if not self.has_status:
                await self._send_status()
            await self._send({"type": "http.response.body", "body": beat, "more_body": True})
        finally:
            self._beat = None
            done.set()

    async def _send_status(self) -> None:
        self.has_status = True
        status, headers = self._head()
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
