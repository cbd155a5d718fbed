"""A Starlette and FastAPI response that relays an upstream stream. Needs the extra `starlette`."""

from collections.abc import Mapping
from contextlib import aclosing, suppress
from functools import partial
from math import ceil
from time import monotonic
from typing import Unpack

import anyio
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from ._errors.failure import Failure
from ._options import check_headers, check_seconds
from ._report import Report
from ._streams.attempts import OnReport, check_callback, notify
from ._streams.error_frames import envelope, status_for
from ._streams.monitor import StreamOptions, Timers
from ._streams.readers import AsyncReader, connect
from ._streams.relay import RelayGate
from ._streams.source import Source

__all__ = ["RelayResponse"]

_LAST_WORDS = 1.0  # Seconds after the deadline in which the error frame may still go out.
_UNBUFFERED = {"cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}


class RelayResponse(Response):
    """Relay `upstream` to the client, and never turn its failure into a success.

        return RelayResponse(client.send(request, stream=True))

    `upstream` is an open streaming response, any async iterable of chunks, or an awaitable or
    async context manager that gives one. Unawaited, as above, a failure to connect becomes an
    error status too, and a client that leaves during retries ends them.

    The status is sent once output begins. From then on, a bare newline goes out after each
    `heartbeat` seconds of silence. The other options are those of `watch`.
    """

    media_type = "text/event-stream"

    def __init__(
        self,
        upstream: object,
        *,
        headers: Mapping[str, str] | None = None,
        heartbeat: float | None = 15.0,
        on_report: OnReport | None = None,
        **options: Unpack[StreamOptions],
    ) -> None:
        check_seconds("heartbeat", heartbeat, optional=True)
        check_callback(on_report)
        check_headers(headers)
        self.status_code, self.background = 200, None
        self.init_headers({**_UNBUFFERED, **{k.lower(): v for k, v in (headers or {}).items()}})
        self._upstream, self._heartbeat = upstream, heartbeat
        self._source = None if Source.is_unopened(upstream) else Source(upstream)
        self._timers, rest = Timers.start(options)
        self._gate = RelayGate(self._timers, options=rest, on_end=partial(notify, on_report))

    @property
    def report(self) -> Report:
        """The verdict on upstream so far."""
        return self._gate.report

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def cancel_when_the_client_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                await anyio.lowlevel.checkpoint()
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            # The gate meets the deadline itself, unless a client that does not read blocks it.
            left = self._timers.deadline - monotonic()
            tasks.cancel_scope.deadline = anyio.current_time() + max(left, 0) + _LAST_WORDS
            tasks.start_soon(cancel_when_the_client_leaves)
            with suppress(OSError):  # Under ASGI 2.4, that is `send` saying the client has left.
                await self._relay(scope, receive, send)
            tasks.cancel_scope.cancel()
        if self.background is not None:
            await self.background()

    async def _relay(self, scope: Scope, receive: Receive, send: Send) -> None:
        gate, opening = self._gate, partial(Source.open, self._upstream)
        if source := self._source or await connect(AsyncReader, gate, opening):
            gate.receive(source.status, source.headers)
            gate.hold()
            async with aclosing(AsyncReader(source, gate, raises=False)) as reader:
                await reader.prime()
                if gate.report.failure is None or gate.released_output:
                    await self._stream(reader, send)
                    return
        if (failure := self.report.failure) is not None:
            await self._refusal(failure)(scope, receive, send)

    async def _stream(self, reader: AsyncReader, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        await send({"type": "http.response.start", **start})
        turn = anyio.Lock(fast_acquire=True)
        last_sent = monotonic()

        async def write(chunk: bytes) -> None:
            nonlocal last_sent
            async with turn:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            last_sent = monotonic()

        async def beat(interval: float) -> None:
            with suppress(OSError):
                while True:
                    await anyio.sleep(last_sent + interval - monotonic())
                    if monotonic() >= last_sent + interval:
                        await write(b"\n")  # The one heartbeat that every SDK accepts.
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            if self._heartbeat is not None:
                tasks.start_soon(beat, self._heartbeat)
            with suppress(OSError):
                count = 0
                async for chunk in reader:
                    await write(chunk)
                    if (count := count + 1) % 64 == 0:  # Neither end need ever suspend.
                        await anyio.lowlevel.checkpoint()
            tasks.cancel_scope.cancel()
        await send({"type": "http.response.body", "body": b"", "more_body": False})

    def _refusal(self, failure: Failure) -> Response:
        headers = {name: value for name, value in self.headers.items() if name != "content-type"}
        if failure.retry_after is not None:
            headers["retry-after"] = str(ceil(failure.retry_after))
        if failure.retryable is not None:
            headers["x-should-retry"] = str(failure.retryable).lower()
        return JSONResponse(envelope(failure, self.report.dialect), status_for(failure), headers)
