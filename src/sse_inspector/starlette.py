"""A Starlette and FastAPI response that relays an upstream stream. Needs the extra `starlette`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from inspect import iscoroutinefunction
from math import inf
from typing import Unpack

import anyio
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from . import _clock
from ._errors.headers import pick
from ._framing.sse import SSE
from ._io.reporting import OnReport, log_frames
from ._json import dump
from ._options import check_headers, check_seconds, check_type
from ._relay.client import Client, Head
from ._relay.headers import checked_patterns, forwarded
from ._relay.passing import LAST_WORDS, pass_on
from ._relay.problem import Problem, own_problem
from ._relay.relay import Relay
from ._relay.transformed import Transform
from ._report import Outcome, Report, StreamFailed
from ._session.options import StreamOptions

__all__ = ["RelayResponse"]

_POLL = 0.05
_UNBUFFERED = {"cache-control": "no-cache, no-transform", "x-accel-buffering": "no"}


class RelayResponse(Response):
    """Relay `upstream` to the client, and never turn its failure into a success.

        return RelayResponse(client.send(request, stream=True))

    `upstream` is an open streaming response, any async iterable of chunks, or an awaitable or
    async context manager that gives one. Unawaited, as above, a failure to connect becomes an
    error status too, and a client that leaves during retries ends them.

    The status is sent when output begins, or with the first heartbeat, which goes out after
    `heartbeat` seconds of silence. `transform` is an async generator function from upstream's
    payload events to the client's. `forward_headers` names those of upstream's headers that the
    client gets, such as `["x-ratelimit-*"]`.

    A JSON answer to a request for no stream is passed on as it is, through no transform. `stream`
    says whether the client asked for a stream, where no httpx request shows that. The other
    options are those of `watch`.
    """

    media_type = SSE

    def __init__(
        self,
        upstream: object,
        *,
        headers: Mapping[str, str] | None = None,
        heartbeat: float | None = 15.0,
        transform: Transform | None = None,
        forward_headers: Iterable[str] = (),
        stream: bool | None = None,
        on_report: OnReport | None = None,
        **options: Unpack[StreamOptions],
    ) -> None:
        check_seconds("heartbeat", heartbeat, optional=True)
        check_headers(headers)
        check_type("stream", stream, bool, optional=True)
        if transform is not None and (not callable(transform) or iscoroutinefunction(transform)):
            raise TypeError("transform must be an async generator function, which yields events")
        self.status_code = 200
        self.background = None
        self.init_headers({**_UNBUFFERED, **{k.lower(): v for k, v in (headers or {}).items()}})
        self._heartbeat = heartbeat
        self._transform = transform
        self._forward_headers = checked_patterns(forward_headers)
        self._relay = Relay(upstream, on_report, options, stream)

    @property
    def report(self) -> Report:
        """The verdict on upstream so far."""
        return self._relay.session.report

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def cancel_when_the_client_leaves() -> None:
            # `receive` also gives the request's body, which upstream's request may be streaming.
            while not relay.look_at_request() and has_body:
                await anyio.sleep(_POLL)
            while (await receive())["type"] != "http.disconnect":
                await anyio.lowlevel.checkpoint()
            tasks.cancel_scope.cancel()

        async def keep_alive(interval: float) -> None:
            try:
                await client.keep_alive(interval, relay.heartbeat)
            except OSError:
                tasks.cancel_scope.cancel()

        relay = self._relay
        headers = pick(scope.get("headers"), ("user-agent", "content-length"))
        has_body = headers.get("content-length") != "0" and scope.get("method", "GET") != "GET"
        relay.expect(scope.get("path", ""), headers.get("user-agent", ""), self._transform)
        client = Client(send, self._head)
        must_drop = False
        async with anyio.create_task_group() as tasks:
            if (left := relay.session.timers.deadline - _clock.now()) != inf:
                tasks.cancel_scope.deadline = anyio.current_time() + max(left, 0) + LAST_WORDS
            tasks.start_soon(cancel_when_the_client_leaves)
            if self._heartbeat is not None:
                tasks.start_soon(keep_alive, self._heartbeat)
            with suppress(OSError):  # Under ASGI 2.4, that is `send` saying the client has left.
                await pass_on(relay, client)
                must_drop = await self._end(client, scope, receive, send)
                if must_drop:
                    await client.prepare_to_drop()
            tasks.cancel_scope.cancel()
        if self.background is not None:
            await self.background()
        if must_drop:
            raise StreamFailed(self.report)

    async def _end(self, client: Client, scope: Scope, receive: Receive, send: Send) -> bool:
        """Send the last bytes, or the error. Returns whether the connection must be dropped."""
        relay = self._relay
        problem = self._problem()
        held = relay.exchange.hold.release()
        if problem is None:
            await client.write(held, is_last=True)
            return False
        if not client.has_status:
            client.leave_to_another()
            await self._refusal(problem)(scope, receive, send)
            return False
        if relay.expects_json():
            return True
        if held:
            await client.write(held)
        await client.write(relay.error_frame(problem.wording, client.last_chunk))
        if not relay.dialect.raises_on_error_frame:
            return True
        await client.write(b"", is_last=True)
        return False

    def _problem(self) -> Problem | None:
        transformed = self._relay.transformed
        error = None if transformed is None else transformed.pop_error()
        if isinstance(error, HTTPException):
            detail: object = error.detail
            words = detail if isinstance(detail, str) else dump(detail)
            return own_problem(error.status_code, words, error.headers)
        if error is None or self.report.outcome in (Outcome.FAILED, Outcome.TRUNCATED):
            return self._relay.problem()
        log_frames("The transform raised", error)
        return own_problem(500, "The gateway failed to pass the answer on.")

    def _head(self) -> Head:
        relay = self._relay
        content_type = "application/json" if relay.is_json else relay.framing.content_type
        if content_type != self.media_type and self.headers["content-type"].startswith(SSE):
            self.headers["content-type"] = content_type
        if relay.is_json and relay.source is not None:
            self.status_code = relay.source.status
        self._add_upstreams_headers(self)
        return self.status_code, self.raw_headers

    def _refusal(self, problem: Problem) -> Response:
        headers = {name: value for name, value in self.headers.items() if name != "content-type"}
        body = self._relay.dialect.error_body(problem.wording)
        response = JSONResponse(body, problem.status, {**headers, **problem.headers})
        self._add_upstreams_headers(response)
        return response

    def _add_upstreams_headers(self, response: Response) -> None:
        source = self._relay.source
        if source is not None and self._forward_headers:
            own = set(response.headers.keys())
            for name, value in forwarded(source.headers, self._forward_headers):
                if name not in own:
                    response.headers.append(name, value)
