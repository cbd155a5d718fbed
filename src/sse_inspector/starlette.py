"""A Starlette and FastAPI response that relays an upstream stream. Needs the extra `starlette`."""

from collections.abc import Mapping
from contextlib import aclosing, suppress
from math import ceil, inf
from typing import Unpack

import anyio
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from . import _clock
from ._errors.failure import Failure
from ._errors.headers import get_header
from ._errors.wording import wording_of
from ._framing.sse import SSE
from ._io.reporting import OnReport
from ._options import check_headers, check_seconds
from ._relay.client import Client, Head
from ._relay.relay import Relay
from ._report import Report, StreamFailed
from ._retry.policy import HoldUntil
from ._session.holdback import HoldBack
from ._session.options import StreamOptions

__all__ = ["RelayResponse"]

_LAST_WORDS = 1.0  # Seconds after the deadline in which the error frame may still go out.
_CHUNKS_A_TURN = 64  # Neither end need ever suspend, and other requests must not starve.
_UNBUFFERED = {"cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}


class RelayResponse(Response):
    """Relay `upstream` to the client, and never turn its failure into a success.

        return RelayResponse(client.send(request, stream=True))

    `upstream` is an open streaming response, any async iterable of chunks, or an awaitable or
    async context manager that gives one. Unawaited, as above, a failure to connect becomes an
    error status too, and a client that leaves during retries ends them.

    The status is sent when output begins, or with the first heartbeat, which goes out after
    `heartbeat` seconds of silence. The other options are those of `watch`.
    """

    media_type = SSE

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
        check_headers(headers)
        self.status_code = 200
        self.background = None
        self.init_headers({**_UNBUFFERED, **{k.lower(): v for k, v in (headers or {}).items()}})
        self._heartbeat = heartbeat
        self._relay = Relay(upstream, on_report, options)

    @property
    def report(self) -> Report:
        """The verdict on upstream so far."""
        return self._relay.session.report

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def cancel_when_the_client_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                await anyio.lowlevel.checkpoint()
            tasks.cancel_scope.cancel()

        async def keep_alive(interval: float) -> None:
            try:
                await client.keep_alive(interval, self._relay.heartbeat)
            except OSError:
                tasks.cancel_scope.cancel()

        relay = self._relay
        relay.expect(scope.get("path", ""), get_header(scope.get("headers"), "user-agent") or "")
        client = Client(send, self._head)
        must_drop = False
        async with anyio.create_task_group() as tasks:
            # The session meets the deadline itself, unless a client that does not read blocks it.
            if (left := relay.session.timers.deadline - _clock.now()) != inf:
                tasks.cancel_scope.deadline = anyio.current_time() + max(left, 0) + _LAST_WORDS
            tasks.start_soon(cancel_when_the_client_leaves)
            if self._heartbeat is not None:
                tasks.start_soon(keep_alive, self._heartbeat)
            with suppress(OSError):  # Under ASGI 2.4, that is `send` saying the client has left.
                try:
                    await self._pass_on(client)
                finally:
                    await relay.aclose()
                must_drop = await self._end(client, scope, receive, send)
            tasks.cancel_scope.cancel()
        if self.background is not None:
            await self.background()
        if must_drop:
            raise StreamFailed(self.report)  # That is how an ASGI app drops its connection.

    async def _pass_on(self, client: Client) -> None:
        relay = self._relay
        source = await relay.open()
        if source is None:
            return
        relay.start_reading(source)
        hold = relay.exchange.hold = HoldBack(HoldUntil.OUTPUT)
        count = 0
        async with aclosing(relay.frames()) as chunks:
            async for chunk in chunks:
                if hold.is_holding:
                    hold.add(chunk, relay.session.inspector.progress)
                    if hold.is_holding and not client.has_status:
                        continue
                    chunk = hold.release()
                await client.write(chunk)
                count += 1
                if count % _CHUNKS_A_TURN == 0:
                    await anyio.lowlevel.checkpoint()

    async def _end(self, client: Client, scope: Scope, receive: Receive, send: Send) -> bool:
        """Send the last bytes, or the error. Returns whether the connection must be dropped."""
        relay = self._relay
        failure = self.report.failure
        held = relay.exchange.hold.release()
        if failure is not None and not client.has_status:
            client.leave_to_another()
            await self._refusal(failure)(scope, receive, send)
            return False
        if held:
            await client.write(held)
        if failure is not None:
            await client.write(relay.error_frame(wording_of(failure), client.last_chunk))
            if not relay.dialect.raises_on_error_frame:
                return True
        await client.write(b"", is_last=True)
        return False

    def _head(self) -> Head:
        content_type = self._relay.framing.content_type
        if content_type != self.media_type and self.headers["content-type"].startswith(SSE):
            self.headers["content-type"] = content_type
        return self.status_code, self.raw_headers

    def _refusal(self, failure: Failure) -> Response:
        wording = wording_of(failure)
        headers = {name: value for name, value in self.headers.items() if name != "content-type"}
        if failure.retry_after is not None:
            headers["retry-after"] = str(ceil(failure.retry_after))
        if self._relay.stops_sdk_retries:
            headers["x-should-retry"] = "false"
        elif failure.retryable is not None:
            headers["x-should-retry"] = str(failure.retryable).lower()
        # Upstream's own error status, or else one that says the same.
        status = failure.status if failure.status and failure.status >= 400 else wording.status
        return JSONResponse(self._relay.dialect.error_body(wording), status, headers)
