"""Calling an ASGI app in this process without buffering it, as `httpx.ASGITransport` does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx
from anyio.abc import TaskGroup

_LIFESPAN_TIMEOUT = 10.0
_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError)


@asynccontextmanager
async def serve_asgi(app: Any) -> AsyncIterator[httpx.AsyncBaseTransport]:
    """Run the app's lifespan, if it has one, around a transport that calls it."""
    state: dict[str, Any] = {}
    started, stopping, stopped = anyio.Event(), anyio.Event(), anyio.Event()

    async def receive() -> dict[str, str]:
        if not started.is_set():
            return {"type": "lifespan.startup"}
        await stopping.wait()
        return {"type": "lifespan.shutdown"}

    async def send(message: dict[str, Any]) -> None:
        started.set()

    async def lifespan() -> None:
        with suppress(Exception):  # By the ASGI specification, that means "no lifespan".
            await app(
                {"type": "lifespan", "asgi": {"version": "3.0"}, "state": state}, receive, send
            )
        started.set()
        stopped.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lifespan)
        with anyio.move_on_after(_LIFESPAN_TIMEOUT):
            await started.wait()
        yield _Transport(app, state, tasks)
        stopping.set()
        with anyio.move_on_after(1):
            await stopped.wait()
        tasks.cancel_scope.cancel()


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, app: Any, state: dict[str, Any], tasks: TaskGroup) -> None:
        self._app, self._state, self._tasks = app, state, tasks

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        scope = {
            "type": "http",
            "asgi": {"version": "3.0", "spec_version": "2.3"},
            "http_version": "1.1",
            "method": request.method,
            "scheme": "http",
            "path": request.url.path,
            "raw_path": request.url.raw_path.partition(b"?")[0],
            "query_string": request.url.query,
            "root_path": "",
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
            "server": ("127.0.0.1", 80),
            "client": ("127.0.0.1", 1),
            "state": dict(self._state),
        }
        exchange = _Exchange(await request.aread())
        self._tasks.start_soon(exchange.run, self._app, scope)
        try:
            start = await exchange.messages.receive()
        except anyio.EndOfStream:
            start = {"status": 500}  # What a server says for an app that raises before it answers.
            exchange.complete = True
        except BaseException:
            await exchange.aclose()
            raise
        return httpx.Response(start["status"], headers=start.get("headers"), stream=exchange)


class _Exchange(httpx.AsyncByteStream):
    def __init__(self, body: bytes) -> None:
        self._unread = [{"type": "http.request", "body": body}]
        self._sender, self.messages = anyio.create_memory_object_stream[dict[str, Any]](1)
        self._gone = anyio.Event()
        self.complete = False

    async def run(self, app: Any, scope: dict[str, Any]) -> None:
        with self._sender, suppress(Exception):  # A server would drop the connection.
            await app(scope, self._receive, self._send)

    async def _receive(self) -> dict[str, Any]:
        if self._unread:
            return self._unread.pop()
        await self._gone.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: dict[str, Any]) -> None:
        with suppress(*_CLOSED):
            await self._sender.send(message)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        if self.complete:
            raise StopAsyncIteration
        try:
            message = await self.messages.receive()
        except anyio.EndOfStream:
            raise httpx.RemoteProtocolError("The app stopped before its response's end.") from None
        self.complete = not message.get("more_body")
        return bytes(message.get("body", b""))

    async def aclose(self) -> None:
        self._gone.set()
        self.messages.close()
