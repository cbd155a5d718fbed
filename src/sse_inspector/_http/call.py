"""One request under the guard, from its first attempt to the response that the caller gets.

Written once for async and blocking clients: all I/O goes through `send` and the reader class.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from math import inf
from time import monotonic
from typing import Any

import msgspec

from .._errors.failure import TRANSIENT, Category
from .._errors.headers import PROVIDER_HINT
from .._errors.normalize import normalize
from .._inspector import InspectOptions
from .._options import check_type
from .._report import Report
from .._retry import Policy, Replay
from .._streams.attempts import Attempts, OnReport
from .._streams.monitor import ERROR_BODY_TIMEOUT, Timers
from .._streams.readers import BlockingReader, Reader, connect
from .._streams.source import Source, library_of
from .bodies import GuardGate, Tee, as_stream, beneath
from .request import Traits
from .upstream import Origin, RequestRefused, Route, Upstream, keep_portable, origin_of

POLICY, REPLAYABLE, TRAIL = (
    "sse_inspector.policy",
    "sse_inspector.replayable",
    "sse_inspector.trail",
)


class Settings(msgspec.Struct, frozen=True):
    policy: Policy
    upstreams: tuple[Upstream, ...]
    on_report: OnReport | None
    observe: bool
    feature: str | None
    options: InspectOptions


class Trail(msgspec.Struct):
    """What a request's extensions carry to the next hop of a redirect, and to `report_of`."""

    attempts: Attempts
    origin: Origin
    redirected: int | None = None  # The `id` of the request, if it was answered with a redirect.


class Call:
    def __init__(
        self, settings: Settings, request: Any, send: Callable[[Any], Any], kind: type[Reader]
    ) -> None:
        self._settings, self._request, self._send, self._kind = settings, request, send, kind
        self._library = library_of(request)
        self._traits = Traits(request)
        self._override = request.extensions.get(REPLAYABLE)
        check_type(REPLAYABLE, self._override, bool, optional=True)
        self._route = Route(settings.upstreams, request.url) if settings.upstreams else None
        self._got_stream = False
        last = request.extensions.get(TRAIL)
        if last is not None and last.redirected not in (None, id(request)):
            if settings.upstreams:
                raise RequestRefused("redirects are not followed while upstreams are pinned")
            self._trail = Trail(last.attempts, last.origin)
        else:
            attempts = Attempts(self._policy(), settings.on_report, settings.feature)
            self._trail = Trail(attempts, origin_of(request.url))
        self._attempts = self._trail.attempts
        request.extensions = {**request.extensions, TRAIL: self._trail}
        self._response: Any = None
        self._monitor: GuardGate | Tee | None = None

    async def run(self) -> Any:
        reader = await self._attempts.run(self._attempt, self._kind.sleep)
        response, self._response = self._response, None
        headers = response.headers.copy()
        was_decoded = reader.source.chunks is not response.stream
        if was_decoded or isinstance(reader.monitor, GuardGate):
            headers.pop("content-encoding", None)
            headers.pop("content-length", None)
        if response.status_code >= 400 and self._attempts.policy.replay != Replay.UNKNOWN:
            headers.setdefault(PROVIDER_HINT, headers.get("x-should-retry", "none"))
            headers["x-should-retry"] = "false"  # Or an SDK would multiply our attempts by its own.
        if self._route is not None and self._route.is_abroad:
            headers.pop("set-cookie", None)  # The client would file it under the first origin.
        extensions = {**response.extensions, TRAIL: self._trail}
        return self._library.Response(
            response.status_code, headers=headers, stream=reader, extensions=extensions
        )

    def _policy(self) -> Policy:
        policy = self._request.extensions.get(POLICY, self._settings.policy)
        check_type(POLICY, policy, Policy)
        if self._settings.observe:
            return Policy(id=policy.id)
        if self._request.headers.get("x-stainless-retry-count", "0") in ("", "0"):
            return policy  # type: ignore[no-any-return]
        if policy.replay == Replay.UNSAFE or (
            policy.replay != Replay.UNKNOWN and not self._replayable()
        ):
            raise self._library.TransportError(
                "The SDK tried to send a request again, which the guard's policy forbids. "
                "Give the SDK max_retries=0 to see the first error."
            )
        return dataclasses.replace(policy, max_attempts=1)  # type: ignore[no-any-return]

    async def _attempt(self) -> Reader | None:
        attempts, options = self._attempts, self._settings.options
        timers = attempts.timers(for_stream=self._traits.asks_for_stream)
        request, self._got_stream = self._outgoing(), False
        timeouts = self._request.extensions.get("timeout") or {}
        if lowers := self._kind is BlockingReader and timers.due != inf:
            request.extensions["timeout"] = _lowered(timeouts, timers.due - monotonic())

        sending = attempts.latest = self._monitor = GuardGate(
            timers, 200, None, options, self._settle
        )
        sending.hold()
        self._response = response = await connect(self._kind, sending, lambda: self._send(request))
        if response is None:
            if attempts.will_retry:
                return None
            raise sending.error()  # type: ignore[misc]

        self._got_stream = response.is_success and self._traits.is_stream(response)
        timers = attempts.timers(for_stream=self._got_stream, started=timers.started)
        if lowers:  # One read timeout serves the whole body, so it must suit the longer timer.
            limit = min(timers.deadline - monotonic(), max(timers.first_output, timers.idle))
            request.extensions["timeout"].update(_lowered(timeouts, limit))
        source = beneath(response)
        monitor = self._monitor = self._monitor_for(response, source, timers)
        attempts.latest = None if self._trail.redirected else monitor
        reader: Reader = as_stream(self._kind, source, monitor)
        if monitor.holding:
            await reader.prime()
        return reader

    def _outgoing(self) -> Any:
        original, attempts = self._request, self._attempts
        if self._route is not None:
            labels = {
                "x-attempt-id": attempts.id,
                "x-first-attempt-id": attempts.first_id,
                "x-policy-id": attempts.policy.id,
                "x-feature-tag": attempts.feature,
            }
            given = {name: value for name, value in labels.items() if value}
            request = self._route.rewrite(original, self._traits.body, given)
        else:
            request = self._library.Request(
                original.method,
                original.url,
                headers=original.headers,
                stream=original.stream,
                extensions=dict(original.extensions),
            )
            if not self._settings.observe and _is_elsewhere(self._trail.origin, original.url):
                # httpx drops only `authorization`, and chooses cookies for the new origin itself.
                keep_portable(request.headers, also="cookie")
        if self._traits.in_memory:
            request.read()
        return request

    def _monitor_for(self, response: Any, source: Source, timers: Timers) -> GuardGate | Tee:
        traits, attempts, status = self._traits, self._attempts, source.status
        make = partial(Tee, timers, headers=source.headers, options=self._settings.options)
        if self._got_stream and not self._settings.observe:
            gate = GuardGate(timers, status, source.headers, self._settings.options, self._settle)
            if traits.is_read_only or traits.is_json_rpc:
                gate.expect_feed()
            gate.hold(
                attempts.worth_holding_back and self._replayable() and not traits.is_read_only
            )
            return gate
        if response.has_redirect_location:  # No attempt, and no report: the next hop is.
            self._trail.redirected = id(self._request)
            return make().attach(source, opaque=True)
        if status < 400:
            return make(on_end=self._settle).attach(source, opaque=not self._got_stream)
        tee = make(status=status, on_end=self._settle).attach(source)
        if attempts.may_retry and self._replayable():
            # A read that times out loses the body, so only one that we would discard is hurried.
            discardable = normalize(None, status=status).category in TRANSIENT
            tee.hold(ERROR_BODY_TIMEOUT if discardable else inf)
        return tee

    def _replayable(self) -> bool:
        traits, route = self._traits, self._route
        if not traits.in_memory or self._override is not None:
            return traits.in_memory and self._override
        declared = route is not None and route.is_declared
        return traits.is_replayable(got_stream=self._got_stream, declared=declared)

    def _settle(self, report: Report) -> Report:
        route, monitor, self._monitor = self._route, self._monitor, None
        report = self._attempts.settle(
            report,
            replayable=monitor is not None and monitor.holding and self._replayable(),
            can_fail_over=route is not None and route.can_fail_over,
            upstream=None if route is None else route.upstream.base_url,
        )
        if route is not None and report.failure is not None and self._attempts.will_retry:
            # An upstream that is out of credit, or asked for a pause, is not tried again.
            refused = report.failure.category == Category.QUOTA or report.failure.retry_after
            route.advance(may_return=not refused)
        return report


def _lowered(timeouts: dict[str, float | None], limit: float) -> dict[str, float | None]:
    """Blocking code cannot be cancelled, so no phase may outlast our own timers."""
    lowered = {
        phase: min(timeouts.get(phase) or inf, max(limit, 0.001))
        for phase in ("connect", "read", "write", "pool")
    }
    return {phase: None if seconds == inf else seconds for phase, seconds in lowered.items()}


def _is_elsewhere(home: Origin, url: Any) -> bool:
    upgraded = ("https", home[1], 443) if home == ("http", home[1], 80) else home
    return origin_of(url) not in (home, upgraded)
