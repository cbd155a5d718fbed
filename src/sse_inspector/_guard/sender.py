"""Sending one attempt of a guarded request."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING

from msgspec.structs import replace

from .._framing.sse import SSE
from .._inspect.inspector import Inspector
from .._io.attempts import NextStep
from .._io.exchange import Exchange
from .._io.httpx_shapes import library_of
from .._io.link import LINK, Link, PhaseTimeouts
from .._options import check_type
from .._report import AttemptKind, Outcome, Reason, Report
from .._retry.policy import HoldUntil, Replay
from .._session.holdback import HoldBack
from .._session.session import Session
from .._session.timers import Timers
from . import redirects, sdk_retries
from .errors import error_of
from .reading import ResponsePlan, start_stream_timers
from .recovery import Recovery, recovery_for
from .request import RequestTraits
from .route import Route
from .settings import REPLAYABLE, Settings
from .trail import Trail

if TYPE_CHECKING:
    import httpx


class GuardSender:
    def __init__(
        self,
        settings: Settings,
        request: httpx.Request,
        traits: RequestTraits,
        trail: Trail,
        send: Callable[[httpx.Request], object],
        is_blocking: bool,
    ) -> None:
        self.plan: ResponsePlan | None = None
        """The latest attempt's response, if it got one."""
        self.route = None
        if settings.upstreams:
            self.route = Route(settings.upstreams, settings.health, request, traits, trail.tally)
        self._settings = settings
        self._request = request
        self._traits = traits
        self._trail = trail
        self._tally = trail.tally
        self._send = send
        self._is_blocking = is_blocking
        self._recovery: Recovery | None = None
        self._broken: Inspector | None = None  # Of a stream that the caller has part of.
        self._override = request.extensions.get(REPLAYABLE)
        check_type(REPLAYABLE, self._override, bool, optional=True)

    @property
    def is_replayable(self) -> bool:
        if not self._traits.is_in_memory:
            return False
        if self._override is not None:
            return bool(self._override)
        is_listed = self.route is not None and self.route.is_listed
        got_stream = self.plan is not None and self.plan.is_framed
        return self._traits.is_replayable(got_stream=got_stream, is_listed=is_listed)

    @property
    def stops_sdk_retries(self) -> bool:
        replay = self._tally.policy.replay
        return replay is Replay.UNSAFE or (replay is not Replay.UNKNOWN and self.is_replayable)

    async def send(self, exchange: Exchange) -> bool:
        session = exchange.session
        self.plan = None
        if self._broken is not None:
            session.inspector.take_over(self._broken)
        request = self._outgoing()
        link = self._link(request, session.timers)
        response = await exchange.connect(lambda: self._send(request), link)
        if response is None:
            return True
        response.extensions[LINK] = link
        is_recovery = self._broken is not None
        self.plan = ResponsePlan(response, self._traits, self._settings.observe, is_recovery)
        if not is_recovery:
            exchange.hold = self._hold_for(self.plan, response)
        self.plan.start(exchange, self._tally.policy, link)
        if self.plan.is_framed:
            self._follow(session)
        elif response.has_redirect_location:  # It is no attempt: the next hop is.
            self._note_redirect(request)
        return not self._trail.was_redirected

    def review(self, exchange: Exchange, report: Report) -> NextStep:
        next_step = NextStep() if self.route is None else self.route.review(report)
        if report.failure is None and report.incomplete_reason is None:
            return next_step
        self._trail.stops_sdk_retries = self.stops_sdk_retries
        recovery = self._recovery
        is_handed_on = self._broken is not None or not exchange.is_unseen
        if recovery and is_handed_on and recovery.is_possible(exchange.session, report):
            return replace(next_step, kind=recovery.kind)
        return replace(next_step, is_replayable=self.is_replayable and not is_handed_on)

    def prepare(self, exchange: Exchange, kind: AttemptKind) -> bool:
        if self._recovery is None or kind is AttemptKind.RETRY:
            self._recovery = None
            return True
        self._broken = exchange.session.inspector
        return self._recovery.prepare(exchange.session)

    def error(self, exchange: Exchange, report: Report) -> Exception | None:
        is_untouched = self.plan is not None and not self.plan.is_framed
        error = error_of(exchange, report, library_of(self._request), is_untouched=is_untouched)
        # A body that failed after it was handed on is the SDK's to retry, if that is safe.
        was_ours = report.attempt is None or report.attempt.decision.reason != Reason.NOT_REPLAYABLE
        is_safe = self._tally.policy.replay is Replay.SAFE
        if error is not None and self.stops_sdk_retries and (was_ours or not is_safe):
            sdk_retries.remember_error(self._request, self._trail, error)
        return error

    def _outgoing(self) -> httpx.Request:
        original = self._request
        request = library_of(original).Request(
            original.method,
            original.url,
            headers=original.headers,
            stream=original.stream,
            extensions=dict(original.extensions),
        )
        if self._broken is not None and self._recovery is not None:
            request = self._recovery.rewrite(request)
        if self.route is not None:
            request = self.route.next_request(request)
        elif self._trail.credentials and not self._settings.observe:
            redirects.drop_credentials(request, self._trail.credentials, self._trail.origin)
        if self._traits.is_in_memory:
            request.read()  # Mock transports expect that.
        return request

    def _link(self, request: httpx.Request, timers: Timers) -> Link | None:
        """Start the attempt's timers, and tie them to whichever connection the request gets."""
        if self._settings.observe:
            return None
        if self._traits.gets_stream:
            start_stream_timers(timers, self._tally.policy, self._traits)
        link = Link(request.extensions, is_blocking=self._is_blocking)
        if timers.due != inf:
            link.timers_to_restart = timers
            own = request.extensions.get("timeout") or {}
            request.extensions["timeout"] = PhaseTimeouts(own, timers, self._is_blocking)
        return link

    def _follow(self, session: Session) -> None:
        """Keep track of what it would take to recover this stream."""
        if self._broken is None and session.inspector.framing.content_type == SSE:
            continue_with = self._settings.continue_with if self.is_replayable else None
            self._recovery = recovery_for(
                self._request, self._traits, self._tally.policy, continue_with
            )
        if self._recovery is not None:
            self._recovery.follow(session)

    def _note_redirect(self, request: httpx.Request) -> None:
        trail = self._trail
        trail.was_redirected = True
        trail.credentials = trail.credentials or redirects.credentials_in(request.headers)
        if self.route is not None:
            self.route.review(Report(Outcome.COMPLETED))  # The upstream is there, at least.

    def _hold_for(self, plan: ResponsePlan, response: httpx.Response) -> HoldBack:
        """What to hold back of a response, so that it can still be replaced."""
        tally = self._tally
        if response.status_code >= 400:
            is_repeated = self.stops_sdk_retries and sdk_retries.ignores_the_header(self._request)
            is_needed = is_repeated or (tally.may_retry and self.is_replayable)
            return HoldBack(HoldUntil.END if is_needed else None)
        if not self.is_replayable or self._traits.is_read_only:
            return HoldBack()
        if plan.is_framed:
            return HoldBack(tally.hold_until)
        return HoldBack(HoldUntil.END if plan.is_json and tally.hold_until else None)
