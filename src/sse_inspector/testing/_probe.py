"""Scoring a gateway by playing both its upstream and its client."""

import os
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, nullcontext
from typing import Any

import anyio
import httpx
import msgspec

from .._errors.redaction import is_secret_name, label
from .._options import check_headers, check_seconds
from .._watch import watch
from ._asgi import serve_asgi
from ._checks import CHECKS, WORDS, Check, Sight
from ._playbook import RecordedRequest
from ._script import Script
from ._server import ScriptedServer

_PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/{model}:streamGenerateContent?alt=sse",
    "gemini_interactions": "/v1beta/interactions",
    "cohere": "/v2/chat",
}
_MAX_BODY_BYTES = 1024 * 1024


class GatewayUnreachable(Exception):
    """No request came through the gateway to the probe's upstream."""


class CheckResult(msgspec.Struct, frozen=True):
    """`passed` is None if the gateway answered by itself, as an open circuit breaker does."""

    name: str
    passed: bool | None
    sent: str
    got: str
    why: str


class Scorecard(msgspec.Struct, frozen=True):
    checks: tuple[CheckResult, ...]

    @property
    def failed(self) -> tuple[CheckResult, ...]:
        return tuple(check for check in self.checks if check.passed is False)

    @property
    def passed(self) -> bool:
        return not self.failed

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "checks": msgspec.to_builtins(list(self.checks))}

    def __str__(self) -> str:
        lines = []
        for check in self.checks:
            lines.append(
                f"{ {True: 'pass', False: 'FAIL', None: 'skip'}[check.passed] }  {check.name}"
            )
            if not check.passed:
                lines += (f"      sent: {check.sent}", f"      got:  {check.got}")
            if check.passed is False:
                lines.append(f"      why:  {check.why}")
        held = sum(check.passed is True for check in self.checks)
        return "\n".join([*lines, f"{held} of {len(self.checks)} checks hold"])


async def probe(
    gateway: Any,
    *,
    upstream: ScriptedServer | int,
    dialect: str = "chat",
    model: str = "probe-model",
    headers: Mapping[str, str] | None = None,
    path: str | None = None,
    timeout: float = 4.0,
    on_result: Callable[[CheckResult], object] | None = None,
) -> Scorecard:
    """Send each fault through a gateway, and score what its client gets.

    `gateway` is the URL of its endpoint, or an ASGI app that serves the dialect's usual `path`.
    It must forward to `upstream`: a running `ScriptedServer`, or a free port on loopback.
    There are three rounds of checks, and each takes `timeout` seconds at most.
    """
    check_seconds("timeout", timeout)
    check_headers(headers)
    run = _Run(Script(dialect).text(*WORDS), model, timeout, on_result)
    if callable(gateway):
        url = "http://127.0.0.1" + (path or _PATHS[dialect].format(model=model))
    elif isinstance(gateway, str) and gateway.startswith(("http://", "https://")):
        url = gateway
        try:
            httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ValueError(f"gateway is not a valid URL: {error}") from None
    else:
        raise ValueError("gateway must be an http or https URL, or an ASGI app")

    async with AsyncExitStack() as stack:
        if not isinstance(upstream, ScriptedServer):
            upstream = stack.enter_context(ScriptedServer(port=upstream))
        upstream.play(run.choose)
        transport = await stack.enter_async_context(
            serve_asgi(gateway) if callable(gateway) else nullcontext()
        )
        client = httpx.AsyncClient(
            transport=transport, headers=headers, timeout=None, trust_env=False
        )
        await stack.enter_async_context(client)
        for number in sorted({check.round for check in CHECKS}):
            async with anyio.create_task_group() as tasks:
                for check in CHECKS:
                    if check.round == number:
                        tasks.start_soon(run.perform, check, client, url)
            if not run.reached_upstream:
                break
    if not run.reached_upstream:
        sight = run.sights[CHECKS[0].name]
        said = label(sight.body.decode("utf-8", "replace"), 200)
        raise GatewayUnreachable(
            f"no request reached the upstream at {upstream.url}. The gateway gave "
            f"{sight}{said and ': ' + said}. Check that it is running, that it forwards there, "
            "that it accepts the dialect, model and headers, and that an earlier run has not left "
            "a circuit breaker open."
        )
    return Scorecard(tuple(run.results[check.name] for check in CHECKS))


class _Run:
    """Checks run side by side, so each puts a marker in its prompt for upstream to find."""

    def __init__(
        self,
        healthy: Script,
        model: str,
        timeout: float,
        on_result: Callable[[CheckResult], object] | None,
    ) -> None:
        self._healthy, self._model, self._timeout = healthy, model, timeout
        self._on_result = on_result
        self._nonce = os.urandom(4).hex()  # Defeats a gateway's cache.
        self._own_headers = ""
        self.sights = {check.name: Sight() for check in CHECKS}
        self.results: dict[str, CheckResult] = {}

    @property
    def reached_upstream(self) -> bool:
        return any(sight.requests for sight in self.sights.values())

    def choose(self, request: RecordedRequest) -> Script:
        check = next((c for c in CHECKS if self._marker(c).encode() in request.body), None)
        if check is None:
            return Script.status(404)
        sight = self.sights[check.name]
        sight.requests.append(request)
        for name, value in request.headers.items():
            key = value.rpartition(" ")[2]
            if is_secret_name(name) and len(key) >= 8 and key not in self._own_headers:
                sight.secrets.append(key)
        is_faulty = check.persists or len(sight.requests) == 1
        return check.script(self._healthy, sight) if is_faulty else self._healthy

    async def perform(self, check: Check, client: httpx.AsyncClient, url: str) -> None:
        sight, self._own_headers = self.sights[check.name], " ".join(client.headers.values())
        end = anyio.current_time() + self._timeout
        with anyio.move_on_after(self._timeout * (0.6 if check.leaves else 1)) as wait:
            try:
                async with client.stream("POST", url, json=self._body(check)) as response:
                    await self._read(response, sight, leaves=check.leaves)
            except httpx.HTTPError:
                sight.aborted = True
        sight.timed_out = wait.cancelled_caught
        self._judge(sight)
        if check.name == "disconnect" and sight.requests:
            while not sight.requests[0].finished and anyio.current_time() < end:
                await anyio.sleep(0.01)
            sight.upstream_closed = sight.requests[0].hung_up

        fault = check.fault(sight)
        if sight.requests or check.round == 1 or not sight.is_told:
            passed, got = fault is None, fault or str(sight)
        else:
            passed, got = None, f"{sight}, without calling upstream"
        result = self.results[check.name] = CheckResult(
            check.name, passed, check.sent, label(got, 300), check.why
        )
        if self._on_result is not None:
            self._on_result(result)

    async def _read(self, response: httpx.Response, sight: Sight, *, leaves: bool) -> None:
        sight.status, sight.headers = response.status_code, dict(response.headers)
        async for chunk in response.aiter_bytes():
            sight.body += chunk
            if leaves:
                self._judge(sight)
            if (leaves and sight.text) or len(sight.body) > _MAX_BODY_BYTES:
                sight.left = True
                return

    def _judge(self, sight: Sight) -> None:
        with watch([sight.body], raise_on_failure=False) as stream:
            sight.text = "".join(stream.text())
        sight.report = stream.report

    def _marker(self, check: Check) -> str:
        return f"probe-{check.name}-{self._nonce}"

    def _body(self, check: Check) -> dict[str, Any]:
        dialect, prompt = self._healthy.dialect, self._marker(check)
        if dialect == "gemini":
            return {"contents": [{"role": "user", "parts": [{"text": prompt}]}]}
        body = {"model": self._model, "stream": True}
        if dialect in ("responses", "gemini_interactions"):
            return {**body, "input": prompt}
        return {**body, "max_tokens": 1024, "messages": [{"role": "user", "content": prompt}]}
