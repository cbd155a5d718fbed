"""Playing scripts over a real loopback socket, with h11 on anyio."""

import socket
import struct
import time
from contextlib import ExitStack, suppress
from http.client import responses
from itertools import count
from typing import Any, Self

import anyio
import h11
from anyio.from_thread import start_blocking_portal

from .._options import check_count
from ._playbook import Chooser, Playbook, RecordedRequest
from ._script import Script
from ._steps import LONGEST_WAIT

_BEFORE_RESET = 0.02  # A reset can destroy bytes that the client has not read yet.


class ScriptedServer(Playbook):
    """An HTTP/1.1 server on 127.0.0.1, in a thread of its own, for async and blocking tests.

        with ScriptedServer(script) as server:
            httpx.post(server.url + "/v1/chat/completions")

    Leaving the block stops it, and raises `UnscriptedRequest` if a request had no script.
    """

    def __init__(self, *scripts: Script | Chooser, port: int = 0) -> None:
        check_count("port", port, 0, 65535)
        super().__init__(*scripts)
        self.port = port
        self._running = ExitStack()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def wait_until_idle(self, timeout: float = 5.0) -> None:
        """Block until every response has ended or lost its client."""
        end = time.monotonic() + timeout
        while busy := [request for request in self.requests if not request.finished]:
            if time.monotonic() > end:
                raise AssertionError(f"still connected after {timeout:g} s: {busy[:5]}")
            time.sleep(0.002)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            try:
                listener = socket.create_server(("127.0.0.1", self.port), backlog=2048)
            except OSError as error:
                advice = f"cannot listen on 127.0.0.1:{self.port}; is the port in use?"
                raise OSError(error.errno, advice) from None
            stack.enter_context(listener).setblocking(False)
            self.port = listener.getsockname()[1]
            portal = stack.enter_context(start_blocking_portal())
            stack.callback(portal.start_task_soon(self._accept, listener).cancel)
            self._running = stack.pop_all()
        return self

    def __exit__(self, error_type: object = None, *exc_info: object) -> None:
        self._running.close()
        if error_type is None:
            self.verify()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exc_info: object) -> None:
        self.__exit__(*exc_info)

    async def _accept(self, listener: socket.socket) -> None:
        numbers = count(1)
        async with anyio.create_task_group() as tasks:
            while True:
                await anyio.wait_readable(listener)
                with suppress(BlockingIOError, ConnectionError):
                    while True:
                        tasks.start_soon(self._converse, listener.accept()[0], next(numbers))

    async def _converse(self, client: socket.socket, number: int) -> None:
        with client, suppress(OSError, h11.ProtocolError):
            connection = _Connection(client)
            while request := await connection.next_request(number):
                try:
                    script = self._script_for(request)
                except Exception as problem:
                    script = Script.status(400, {"error": {"message": str(problem)}})
                try:
                    if not await connection.respond(request, script):
                        return
                finally:
                    request.finished = True


class _Connection:
    def __init__(self, client: socket.socket) -> None:
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket, self._http = client, h11.Connection(h11.SERVER)

    async def next_request(self, number: int) -> RecordedRequest | None:
        head: Any = None
        body = bytearray()
        with anyio.fail_after(LONGEST_WAIT):
            while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
                if isinstance(event, h11.Request):
                    head = event
                elif isinstance(event, h11.Data):
                    body += event.data
                elif event is not h11.NEED_DATA:
                    return None
                elif self._http.they_are_waiting_for_100_continue:
                    await self._send(h11.InformationalResponse(status_code=100, headers=[]))
                else:
                    await self._receive()
        headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
        method, target = head.method.decode(), head.target.decode()
        return RecordedRequest(method, target, headers, bytes(body), number)

    async def respond(self, request: RecordedRequest, script: Script) -> bool:
        """Play the script. Returns whether the connection can take another request."""

        async def notice_a_hang_up() -> None:
            with suppress(OSError):
                while await self._receive():
                    pass
            tasks.cancel_scope.cancel()

        played = False
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(notice_a_hang_up)
            with suppress(OSError):
                await self._play(script, with_body=request.method != "HEAD")
                played = True
            tasks.cancel_scope.cancel()
        request.hung_up = not played
        if reusable := self._http.our_state is self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
        return reusable

    async def _play(self, script: Script, *, with_body: bool) -> None:
        status, headers = script.status_code, list(script.headers.items())
        reason = responses.get(status, "")
        await self._send(h11.Response(status_code=status, headers=headers, reason=reason))
        for number, step in enumerate(script._steps() if with_body else (), 1):
            if isinstance(step, bytes):
                await self._send(h11.Data(step))
            elif step is not None:
                await anyio.sleep(step)
            else:
                await anyio.sleep(_BEFORE_RESET)
                self._socket.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )
                return
            if number % 64 == 0:  # A fast client must not starve the others.
                await anyio.lowlevel.checkpoint()
        await self._send(h11.EndOfMessage())

    async def _receive(self) -> bytes:
        while True:
            await anyio.wait_readable(self._socket)
            with suppress(BlockingIOError):
                data = self._socket.recv(65536)
                self._http.receive_data(data)
                return data

    async def _send(self, event: h11.Event) -> None:
        data = memoryview(self._http.send(event) or b"")
        while data:
            try:
                data = data[self._socket.send(data) :]
            except BlockingIOError:
                with anyio.fail_after(LONGEST_WAIT):
                    await anyio.wait_writable(self._socket)
