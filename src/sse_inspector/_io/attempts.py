"""The one loop that retries, resumes and fails over. It lives as long as the caller's stream."""

import dataclasses
import os
from math import inf
from typing import Protocol

import msgspec
from msgspec.structs import replace

from .. import _clock
from .._inspect.inspector import Inspector
from .._inspect.options import InspectOptions
from .._report import Action, Attempt, AttemptKind, Decision, Reason, Report
from .._retry.decision import Circumstances, decide, failure_to_retry
from .._retry.policy import HoldUntil, Policy, Replay
from .._session.forwarding import GUARD
from .._session.session import Session
from .._session.timers import Timers
from .exchange import Exchange
from .readers import Reader
from .reporting import OnReport, notify


class Tally:
    """The attempts at one request so far. It holds nothing of the request, so it may outlive it."""

    def __init__(self, policy: Policy, feature: str | None = None) -> None:
        self.policy = policy
        self.feature = feature
        self.started = _clock.now()
        self.number = 1
        self.kind = AttemptKind.FIRST
        self.id = self.first_id = _new_id()
        self.latest: Session | Report | None = None

    @property
    def report(self) -> Report | None:
        return self.latest.report if isinstance(self.latest, Session) else self.latest

    @property
    def deadline(self) -> float:
        return self.started + (self.policy.deadline or inf)

    @property
    def may_retry(self) -> bool:
        """Whether some failure of the present attempt could still be retried."""
        policy = self.policy
        is_declared = policy.replay in (Replay.SAFE, Replay.STATUS)
        is_in_time = policy.max_elapsed is None or _clock.now() - self.started < policy.max_elapsed
        return is_declared and self.number < policy.max_attempts and is_in_time

    @property
    def hold_until(self) -> HoldUntil | None:
        """How long to hold back the present attempt's stream, if the request can be sent again."""
        until = HoldUntil(self.policy.hold_until)
        is_of_use = self.may_retry and self.policy.replay is Replay.SAFE
        return until if is_of_use or until is HoldUntil.END else None

    def count_another(self, kind: AttemptKind) -> None:
        self.number += 1
        self.kind = kind
        self.id = _new_id()


class NextStep(msgspec.Struct, frozen=True, kw_only=True):
    """What could follow an attempt that has ended."""

    kind: AttemptKind = AttemptKind.RETRY
    is_replayable: bool = True
    can_fail_over: bool = False
    pause: float = 0.0
    upstream: str | None = None
    """Where the attempt went."""


class Sender(Protocol):
    """What the guard and `filters.retrying` do differently."""

    async def send(self, exchange: Exchange) -> bool:
        """Open the response and start reading it. Returns False for a redirect: no attempt."""

    def review(self, exchange: Exchange, report: Report) -> NextStep: ...

    def prepare(self, exchange: Exchange, kind: AttemptKind) -> bool:
        """Get ready to follow `exchange` with an attempt of this kind. Returns False to give up."""

    def error(self, exchange: Exchange, report: Report) -> Exception | None:
        """What to raise after the last attempt's bytes."""


class Attempts:
    def __init__(
        self,
        sender: Sender,
        tally: Tally,
        reader_type: type[Reader],
        options: InspectOptions,
        on_report: OnReport | None,
    ) -> None:
        self._sender = sender
        self._tally = tally
        self._reader_type = reader_type
        self._options = options
        self._on_report = on_report
        self._report: Report | None = None  # Of the current attempt, once it has been settled.
        self._is_an_attempt = True
        self._has_started = False
        self._is_closed = False
        self.current = self._new_exchange()
        """The attempt that the caller reads."""

    async def start(self) -> None:
        """Make attempts until one is fit to hand on, or is the last."""
        if self._has_started:
            return
        self._has_started = True
        try:
            await self._send()
            while self._has_failed_unseen() and await self._try_again():
                pass
        except BaseException:
            await self.aclose()
            raise

    async def recover(self) -> bool:
        """The current attempt's bytes have stopped. Returns whether another has taken over."""
        while await self._try_again():
            if self.current.reader is not None:
                return True
        return False

    def take_held(self) -> bytes:
        """What was held back of the current attempt."""
        hold = self.current.hold
        has_failed = self._report is not None and self._report.failure is not None
        if has_failed and hold.is_holding and hold.until is HoldUntil.END:
            hold.discard_output()  # The caller asked for nothing but a whole answer.
        return hold.release()

    def take_last_frame(self) -> bytes:
        """The provider's own error event, now that no attempt will make up for it."""
        session = self.current.session
        frame = session.last_frame
        if frame:
            session.last_frame = b""
        return frame or b""

    def raise_error(self) -> None:
        """Called outside any handler, so that the error has no `__context__` to hold a key."""
        error = self._sender.error(self.current, self._report or self.current.session.report)
        if error is not None:
            try:
                raise error
            finally:
                del error  # Its traceback holds this frame.

    async def aclose(self) -> None:
        self._is_closed = True
        await self.current.aclose()
        if self._report is None:
            await self._settle()
        self.current.pop_cause()

    def _new_exchange(self) -> Exchange:
        timers = Timers(_clock.now(), self._tally.deadline)
        session = Session(Inspector(**self._options), timers, _clock.now, GUARD)
        self._tally.latest = session
        self._report = None
        return Exchange(session, self._reader_type)

    async def _send(self) -> None:
        self._is_an_attempt = await self._sender.send(self.current)
        if not self._is_an_attempt:
            self._tally.latest = None
        await self.current.hold_back()

    def _has_failed_unseen(self) -> bool:
        exchange = self.current
        if exchange.reader is None:
            return True
        if not exchange.hold.is_holding:
            return False
        verdict = exchange.session.inspector.verdict
        if verdict.failure is None and verdict.incomplete_reason is None:
            return False
        return failure_to_retry(exchange.session.report, self._tally.policy) is not None

    async def _try_again(self) -> bool:
        """Settle the current attempt, and make the next if there is to be one."""
        if self.current.is_over:
            await self.current.aclose()
        if self._report is not None or (step := await self._settle()) is None:
            return False
        kind, delay = step
        self.current.pop_cause()
        await self.current.aclose()
        await self._reader_type.sleep(delay)
        if self._is_closed:  # By another task or thread.
            return False
        self._tally.count_another(kind)
        self.current = self._new_exchange()
        await self._send()
        return True

    async def _settle(self) -> tuple[AttemptKind, float] | None:
        """Decide what follows the current attempt, and report it."""
        tally = self._tally
        report = self._report = self.current.session.report
        if not self._is_an_attempt:
            return None
        next_step = self._sender.review(self.current, report)
        decision = self._decide(report, next_step)
        attempt = Attempt(
            tally.number,
            tally.id,
            tally.first_id,
            tally.policy.id,
            tally.feature,
            next_step.upstream,
            decision,
            tally.kind,
        )
        tally.latest = self._report = replace(report, attempt=attempt)
        await notify(self._on_report, self._report, is_blocking=self._reader_type.is_blocking)
        return (next_step.kind, decision.delay) if decision.action is Action.RETRY else None

    def _decide(self, report: Report, next_step: NextStep) -> Decision:
        exchange = self.current
        progress = exchange.session.inspector.progress
        exchange.hold.check(progress)
        is_retry = next_step.kind is AttemptKind.RETRY
        policy = self._tally.policy
        if next_step.kind is AttemptKind.RESUME:
            # Reading on is no replay, so it needs none declared.
            policy = dataclasses.replace(policy, replay=Replay.SAFE)
        circumstances = Circumstances(
            attempt=self._tally.number,
            elapsed=_clock.now() - self._tally.started,
            output_was_seen=is_retry and report.has_output and not exchange.hold.is_holding,
            can_fail_over=next_step.can_fail_over,
            pause=next_step.pause,
        )
        decision = decide(report, policy, circumstances)
        if decision.action is not Action.RETRY:
            return decision
        if self._is_closed or (is_retry and not (exchange.is_unseen and next_step.is_replayable)):
            return Decision(Action.DO_NOT_RETRY, Reason.NOT_REPLAYABLE)
        if not self._sender.prepare(exchange, next_step.kind):
            return Decision(Action.DO_NOT_RETRY, Reason.PARTIAL_OUTPUT)
        return decision


def _new_id() -> str:
    return os.urandom(16).hex()
