"""Sending one attempt of a guarded request."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import TYPE_CHECKING

from msgspec.structs import replace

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
from .request import RequestTraits
from .route import Route
from .settings import REPLAYABLE, Settings
from .takeover import Takeover
from .trail import Trail

if TYPE_CHECKING:
    import httpx


class GuardSender:
    """The guard's side of `Attempts`: it sends each attempt, and says what could follow it."""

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
        self._takeover = Takeover(request, traits)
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

    # What `Attempts` asks, in its order

    async def send(self, exchange: Exchange) -> bool:
        self.plan = None
        request = self._next_request(exchange.session)
        link = self._link(request, exchange.session.timers)
        response = await exchange.connect(lambda: self._send(request), link)
        if response is None:
            return True
        self._start_reading(exchange, response, link)
        if response.has_redirect_location and not self._takeover.is_under_way:
            self._note_redirect(request)  # It is no attempt: the next hop is.
        return not self._trail.was_redirected

    def review(self, exchange: Exchange, report: Report) -> NextStep:
        next_step = NextStep() if self.route is None else self.route.review(report)
        if report.failure is None and report.incomplete_reason is None:
            return next_step
        self._trail.stops_sdk_retries = self.stops_sdk_retries
        if exchange.is_unseen and not self._takeover.is_under_way:
            return replace(next_step, is_replayable=self.is_replayable)
        kind = self._takeover.kind_after(exchange.session, report)
        if kind is None:
            return replace(next_step, is_replayable=False)
        return replace(next_step, kind=kind)

    def prepare(self, exchange: Exchange, kind: AttemptKind) -> bool:
        return self._takeover.prepare(exchange.session, kind)

    def error(self, exchange: Exchange, report: Report) -> Exception | None:
        is_untouched = self.plan is not None and not self.plan.is_framed
        error = error_of(exchange, report, library_of(self._request), is_untouched=is_untouched)
        if error is not None and not self._may_an_sdk_retry(report):
            sdk_retries.remember_error(self._request, self._trail, error)
        return error

    # The request

    def _next_request(self, session: Session) -> httpx.Request:
        request = self._takeover.begin(session, _copy_of(self._request))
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

    # The response

    def _start_reading(
        self, exchange: Exchange, response: httpx.Response, link: Link | None
    ) -> None:
        policy = self._tally.policy
        is_takeover = self._takeover.is_under_way
        response.extensions[LINK] = link
        self.plan = ResponsePlan(response, self._traits, self._settings.observe, is_takeover)
        if not is_takeover:
            exchange.hold = HoldBack(self._hold_until(self.plan))
        self.plan.start(exchange, policy, link)
        if self.plan.is_framed:
            continue_with = self._settings.continue_with if self.is_replayable else None
            self._takeover.follow(exchange.session, policy, continue_with)

    def _hold_until(self, plan: ResponsePlan) -> HoldUntil | None:
        """How long to hold back a response, so that it can still be replaced."""
        tally = self._tally
        if plan.response.status_code >= 400:
            is_repeated = self.stops_sdk_retries and sdk_retries.ignores_the_header(self._request)
            may_be_retried = tally.may_retry and self.is_replayable
            return HoldUntil.END if is_repeated or may_be_retried else None
        if not self.is_replayable or self._traits.is_read_only:
            return None
        if plan.is_framed:
            return tally.hold_until
        return HoldUntil.END if plan.is_json and tally.hold_until else None

    def _note_redirect(self, request: httpx.Request) -> None:
        trail = self._trail
        trail.was_redirected = True
        trail.credentials = trail.credentials or redirects.credentials_in(request.headers)
        if self.route is not None:
            self.route.review(Report(Outcome.COMPLETED))  # The upstream is there, at least.

    def _may_an_sdk_retry(self, report: Report) -> bool:
        """A body that failed after it was handed on is the SDK's to retry, if that is safe."""
        if not self.stops_sdk_retries:
            return True
        attempt = report.attempt
        was_handed_on = attempt is not None and attempt.decision.reason == Reason.NOT_REPLAYABLE
        return was_handed_on and self._tally.policy.replay is Replay.SAFE


def _copy_of(request: httpx.Request) -> httpx.Request:
    return library_of(request).Request(
        request.method,
        request.url,
        headers=request.headers,
        stream=request.stream,
        extensions=dict(request.extensions),
    )
