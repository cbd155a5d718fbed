"""The attempts at one request: their ids, their shared deadline, and the loop that retries."""

import inspect
import os
from collections.abc import Awaitable, Callable
from math import inf
from time import monotonic
from typing import TypeVar

from msgspec.structs import replace

from .._report import Action, Attempt, Decision, Reason, Report
from .._retry import Policy, Replay, decide_retry
from .monitor import Monitor, Timers, log
from .readers import Reader

R = TypeVar("R", bound=Reader)
OnReport = Callable[[Report], object]


def check_callback(on_report: OnReport | None) -> None:
    if on_report is not None and (
        not callable(on_report) or inspect.iscoroutinefunction(on_report)
    ):
        raise TypeError("on_report must be a plain function that takes a report")


def notify(on_report: OnReport | None, report: Report) -> Report:
    if on_report is not None:
        try:
            on_report(report)
        except Exception:
            log.exception("on_report raised; the stream goes on")
    return report


class Attempts:
    """It does no I/O of its own: `run` is given a way to make an attempt and a way to sleep."""

    def __init__(
        self, policy: Policy, on_report: OnReport | None, feature: str | None = None
    ) -> None:
        self.policy, self.feature, self._on_report = policy, feature, on_report
        self.number = 1
        self.id = self.first_id = os.urandom(16).hex()
        self.latest: Monitor | Report | None = None
        self._started = monotonic()
        self._delay: float | None = None

    async def run(
        self,
        attempt: Callable[[], Awaitable[R | None]],
        sleep: Callable[[float], Awaitable[None]],
    ) -> R:
        """Make attempts until one stands. One that gives no reader must have settled on a retry."""
        while True:
            reader = await attempt()
            delay, self._delay = self._delay, None
            if delay is None and reader is not None:
                return reader
            if reader is not None:
                await reader.aclose()
            await sleep(delay or 0)
            self.number += 1
            self.id = os.urandom(16).hex()

    def timers(self, *, for_stream: bool = True, started: float | None = None) -> Timers:
        policy = self.policy
        started = monotonic() if started is None else started
        deadline = self._started + (policy.deadline or inf)
        if not for_stream:
            return Timers(started, deadline)
        first_output, idle = policy.first_output_timeout or inf, policy.idle_timeout or inf
        return Timers(started, deadline, first_output, idle)

    @property
    def may_retry(self) -> bool:
        """Whether some failure of this attempt could still be retried."""
        policy = self.policy
        in_time = policy.max_elapsed is None or monotonic() - self._started < policy.max_elapsed
        declared = policy.replay in (Replay.SAFE, Replay.STATUS)
        return declared and self.number < policy.max_attempts and in_time

    @property
    def worth_holding_back(self) -> bool:
        """Whether a failure inside this attempt's stream could be."""
        return self.may_retry and self.policy.replay == Replay.SAFE

    @property
    def will_retry(self) -> bool:
        return self._delay is not None

    def settle(
        self,
        report: Report,
        *,
        replayable: bool,
        can_fail_over: bool = False,
        upstream: str | None = None,
    ) -> Report:
        """Decide what follows the attempt that `report` is about, and tell the callback."""
        elapsed = monotonic() - self._started
        decision = decide_retry(
            report, self.policy, attempt=self.number, elapsed=elapsed, can_fail_over=can_fail_over
        )
        if decision.action == Action.RETRY and replayable:
            self._delay = decision.delay
        elif decision.action == Action.RETRY:
            decision = Decision(Action.DO_NOT_RETRY, Reason.NOT_REPLAYABLE)
        attempt = Attempt(
            self.number, self.id, self.first_id, self.policy.id, self.feature, upstream, decision
        )
        self.latest = report = replace(report, attempt=attempt)
        return notify(self._on_report, report)
