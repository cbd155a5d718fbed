"""One run of the probe: its rounds, and which results count."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from itertools import chain

import anyio
import httpx

from ..._errors.redaction import label
from ..._options import check_choice, check_headers, check_seconds
from ...dialects._registry import WRITERS
from .._server import ScriptedServer
from . import sample
from .asgi import App, serve_asgi
from .checks import INTACT, TEXT_ARRIVES, Check, rounds_without
from .client import ProbeClient
from .observation import Observation
from .scorecard import CheckResult, Scorecard
from .upstream import ProbeUpstream


class GatewayUnreachable(Exception):
    """No request came through the gateway to the probe's upstream."""


async def probe(
    gateway: App | str,
    *,
    upstream: ScriptedServer | int,
    dialect: str = "chat",
    upstream_dialect: str | None = None,
    model: str = "probe-model",
    headers: Mapping[str, str] | None = None,
    path: str | None = None,
    skip: Iterable[str] = (),
    timeout: float = 4.0,
    on_result: Callable[[CheckResult], object] | None = None,
) -> Scorecard:
    """Send each fault through a gateway, and score what the official SDK would make of it.

    `gateway` is the URL of its endpoint, or an ASGI app that serves the dialect's usual `path`.
    It must forward to `upstream`: a running `ScriptedServer`, or a free port on loopback. That
    answers in the dialect whose path the gateway asks at, unless `upstream_dialect` names one.
    `skip` names checks to leave out. There are three rounds, of `timeout` seconds at most.
    """
    check_seconds("timeout", timeout)
    check_headers(headers)
    check_choice("dialect", dialect, WRITERS)
    if upstream_dialect is not None:
        check_choice("upstream_dialect", upstream_dialect, WRITERS)
    rounds = rounds_without(skip)
    url = _url_of(gateway, path or WRITERS[dialect].path.format(model=model))
    sent_headers = httpx.Headers(sample.HEADERS.get(dialect))
    sent_headers.update(headers)
    played = ProbeUpstream(
        chain.from_iterable(rounds),
        dialect=upstream_dialect,
        client_dialect=dialect,
        client_headers=sent_headers.values(),
    )

    async with AsyncExitStack() as stack:
        if not isinstance(upstream, ScriptedServer):
            upstream = stack.enter_context(ScriptedServer(port=upstream))
        upstream.play(played.script_for)
        transport = None
        if not isinstance(gateway, str):
            transport = await stack.enter_async_context(serve_asgi(gateway))
        http = httpx.AsyncClient(
            transport=transport, headers=sent_headers, timeout=None, trust_env=False
        )
        await stack.enter_async_context(http)
        client = ProbeClient(
            http=http, url=url, dialect=dialect, model=model, timeout=timeout, upstream=played
        )
        scorer = _Scorer(client, on_result)
        for checks in rounds:
            await scorer.play_round(checks)
            if not played.was_reached:
                break
    # Raised out here, since inside the app's task group it would become an exception group.
    if not played.was_reached:
        raise _unreachable(upstream, scorer.observations[INTACT.name])
    return Scorecard(tuple(scorer.results))


class _Scorer:
    def __init__(
        self, client: ProbeClient, on_result: Callable[[CheckResult], object] | None
    ) -> None:
        self.results: list[CheckResult] = []
        self.observations: dict[str, Observation] = {}
        self._client = client
        self._on_result = on_result
        self._has_intact_failed = False

    async def play_round(self, checks: Sequence[Check]) -> None:
        async with anyio.create_task_group() as tasks:
            for check in checks:
                if not self._is_pointless(check):
                    tasks.start_soon(self._observe, check, tasks.cancel_scope)
        for check in checks:
            result = self._result_of(check)
            if check is TEXT_ARRIVES and result.passed:
                continue
            self.results.append(result)
            if self._on_result is not None:
                self._on_result(result)

    async def _observe(self, check: Check, whole_round: anyio.CancelScope) -> None:
        seen = await self._client.observe(check)
        self.observations[check.name] = seen
        if check.name == INTACT.name and not self._result_of(check).passed:
            self._has_intact_failed = True
            if seen.requests:  # Otherwise the rest must show whether upstream can be reached.
                whole_round.cancel()

    def _is_pointless(self, check: Check) -> bool:
        return check.needs_intact and self._has_intact_failed

    def _result_of(self, check: Check) -> CheckResult:
        def result(passed: bool | None, got: str) -> CheckResult:
            return CheckResult(check.name, passed, check.sent, label(got, 400), check.why)

        if self._is_pointless(check):
            return result(None, "it depends on intact, which failed")
        seen = self.observations[check.name]
        if not seen.requests:  # A circuit breaker is open, or another upstream has taken over.
            passed = False if check.name == INTACT.name else None
            return result(passed, f"{seen}, without calling upstream")
        problem = check.problem(seen)
        return result(problem is None, problem or str(seen))


def _url_of(gateway: App | str, path: str) -> str:
    if callable(gateway):
        return "http://127.0.0.1" + path
    if not isinstance(gateway, str) or not gateway.startswith(("http://", "https://")):
        raise ValueError("gateway must be an http or https URL, or an ASGI app")
    try:
        httpx.URL(gateway)
    except httpx.InvalidURL as error:
        raise ValueError(f"gateway is not a valid URL: {error}") from None
    return gateway


def _unreachable(upstream: ScriptedServer, seen: Observation) -> GatewayUnreachable:
    said = label(seen.reply.body.decode("utf-8", "replace"), 200)
    response = f"{seen}: {said}" if said else str(seen)
    return GatewayUnreachable(
        f"no request reached the upstream at {upstream.url}. The gateway gave {response}. "
        "Check that it is running, that it forwards there, that it accepts the dialect, model "
        "and headers, and that an earlier run has not left a circuit breaker open."
    )
