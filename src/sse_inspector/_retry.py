"""The one retry decision."""

import random as _random
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from ._errors.failure import PERMANENT, Category, Failure, FailureSource
from ._options import check_count, check_header_text, check_seconds, check_type, member
from ._report import Action, Decision, Reason, Report

_REFUSED_UNPROCESSED = frozenset((429, 502, 503, 504, 529))


class Replay(StrEnum):
    """What the caller declares about sending a request twice."""

    UNKNOWN = "unknown"
    UNSAFE = "unsafe"
    STATUS = "status"
    SAFE = "safe"


class Jitter(StrEnum):
    FULL = "full"
    NONE = "none"


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """When a request may be sent again, and how long it may take. Times are in seconds.

    >>> Policy(replay="safe", deadline=600, idle_timeout=60).max_attempts
    3
    """

    replay: Replay | str = Replay.UNKNOWN
    max_attempts: int = 3
    base_delay: float = 0.5
    max_delay: float = 10.0
    jitter: Jitter | str = Jitter.FULL
    max_retry_after: float = 60.0
    max_elapsed: float | None = None
    deadline: float | None = None
    first_output_timeout: float | None = None
    idle_timeout: float | None = None
    id: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "replay", member("replay", self.replay, Replay))
        object.__setattr__(self, "jitter", member("jitter", self.jitter, Jitter))
        check_count("max_attempts", self.max_attempts, 1, 5)
        for name in ("base_delay", "max_delay", "max_retry_after"):
            check_seconds(name, getattr(self, name), zero=True)
        check_seconds("max_elapsed", self.max_elapsed, optional=True, zero=True)
        for name in ("deadline", "first_output_timeout", "idle_timeout"):
            check_seconds(name, getattr(self, name), optional=True)
        check_header_text("id", self.id)


DEFAULT_POLICY = Policy()


def decide_retry(
    report_or_failure: Report | Failure | None,
    policy: Policy = DEFAULT_POLICY,
    *,
    attempt: int = 1,
    elapsed: float = 0,
    has_output: bool | None = None,
    side_effect_started: bool = False,
    can_fail_over: bool = False,
    random: Callable[[], float] = _random.random,
) -> Decision:
    """Whether to send again after attempt number `attempt`, `elapsed` seconds after the first."""
    check_type("policy", policy, Policy)
    check_count("attempt", attempt)
    check_seconds("elapsed", elapsed, zero=True)
    check_type("has_output", has_output, bool, optional=True)
    if isinstance(report_or_failure, Report):
        failure, has_output = report_or_failure.failure, has_output or report_or_failure.has_output
    elif report_or_failure is None or isinstance(report_or_failure, Failure):
        failure = report_or_failure
    else:
        kind = type(report_or_failure).__name__
        raise TypeError(
            f"expected a Report or a Failure, not {kind}: use report_of() or normalize()"
        )
    if failure is None:
        return Decision(Action.DO_NOT_RETRY, Reason.NO_FAILURE)

    category, replay = failure.category, policy.replay
    is_http = failure.source == FailureSource.HTTP
    permanent = category in PERMANENT and not (can_fail_over and category == Category.QUOTA)
    refused = is_http and failure.status in _REFUSED_UNPROCESSED
    limits = [limit for limit in (policy.max_elapsed, policy.deadline) if limit is not None]
    time_left = min(limits, default=float("inf")) - elapsed
    asked = 0.0 if can_fail_over else failure.retry_after or 0.0
    backoff = min(policy.base_delay * 2.0 ** min(attempt - 1, 8), policy.max_delay)
    if policy.jitter == Jitter.FULL:
        backoff *= random()

    no, ask = Action.DO_NOT_RETRY, Action.MANUAL_DECISION
    table = (
        (category == Category.ABORTED, no, Reason.ABORTED),
        (has_output, no, Reason.PARTIAL_OUTPUT),
        (side_effect_started, no, Reason.SIDE_EFFECT_STARTED),
        (failure.retryable is False, no, Reason.MARKED_NOT_RETRYABLE),
        (permanent, no, Reason.PERMANENT_FAILURE),
        (replay == Replay.UNSAFE, no, Reason.REPLAY_UNSAFE),
        (replay == Replay.STATUS and not refused, no, Reason.OUTSIDE_REPLAY_STATUS),
        (attempt >= policy.max_attempts, no, Reason.ATTEMPTS_EXHAUSTED),
        (time_left <= 0, no, Reason.TIME_EXHAUSTED),
        (asked > min(policy.max_retry_after, time_left), no, Reason.RETRY_AFTER_EXCEEDS_BUDGET),
        (backoff >= time_left, no, Reason.TIME_EXHAUSTED),
        (category == Category.SCHEMA, ask, Reason.MALFORMED_STREAM),
        (category == Category.UNKNOWN and not failure.retryable, ask, Reason.UNKNOWN_FAILURE),
        (has_output is None and not is_http, ask, Reason.OUTPUT_UNKNOWN),
        (replay == Replay.UNKNOWN, ask, Reason.REPLAY_UNKNOWN),
    )
    for applies, action, reason in table:
        if applies:
            return Decision(action, reason)
    return Decision(Action.RETRY, Reason.TRANSIENT_FAILURE, max(backoff, asked))
