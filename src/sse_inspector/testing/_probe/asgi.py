"""Calling an ASGI app in this process without buffering it, as `httpx.ASGITransport` does."""

from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx
from anyio.abc import TaskGroup

Message = MutableMapping[str, Any]  # A scope has the same type.
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_STARTUP_TIMEOUT = 10.0
_SHUTDOWN_TIMEOUT = 1.0
_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError)


@asynccontextmanager
async def serve_asgi(app: App) -> AsyncIterator[httpx.AsyncBaseTransport]:
    """Run the app's lifespan, if it has one, around a transport that calls it."""
    state: dict[str, object] = {}
    started = anyio.Event()
    stopping = anyio.Event()
    stopped = anyio.Event()

    async def receive() -> Message:
        if not started.is_set():
            return {"type": "lifespan.startup"}
        await stopping.wait()
        return {"type": "lifespan.shutdown"}

    async def send(message: Message) -> None:
        started.set()

    async def lifespan() -> None:
        scope = {"type": "lifespan", "asgi": {"version": "3.0"}, "state": state}
        with suppress(Exception):  # By the ASGI specification, that means "no lifespan".
            await app(scope, receive, send)
        started.set()
        stopped.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lifespan)
        with anyio.move_on_after(_STARTUP_TIMEOUT):
            await started.wait()
        yield _Transport(app, state, tasks)
        stopping.set()
        with anyio.move_on_after(_SHUTDOWN_TIMEOUT):
            await stopped.wait()
        tasks.cancel_scope.cancel()


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, app: App, state: dict[str, object], tasks: TaskGroup) -> None:
        self._app = app
        self._state = state
        self._tasks = tasks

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
            exchange.is_complete = True
        except BaseException:
            await exchange.aclose()
            raise
        return httpx.Response(start["status"], headers=start.get("headers"), stream=exchange)


class _Exchange(httpx.AsyncByteStream):
    def __init__(self, body: bytes) -> None:
        self._unread: list[Message] = [{"type": "http.request", "body": body}]
        self._sender, self.messages = anyio.create_memory_object_stream[Message](1)
        self._gone = anyio.Event()
        self.is_complete = False

    async def run(self, app: App, scope: Message) -> None:
        with self._sender, suppress(Exception):  # A server would drop the connection.
            await app(scope, self._receive, self._send)

    async def _receive(self) -> Message:
        if self._unread:
            return self._unread.pop()
        await self._gone.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message: Message) -> None:
        with suppress(*_CLOSED):
            await self._sender.send(message)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        if self.is_complete:
            raise StopAsyncIteration
        try:
            message = await self.messages.receive()
        except anyio.EndOfStream:
            raise httpx.RemoteProtocolError("The app stopped before its response's end.") from None
        self.is_complete = not message.get("more_body")
        return bytes(message.get("body", b""))

    async def aclose(self) -> None:
        self._gone.set()
        self.messages.close()
