"""The one retry decision."""

import random as _random
from collections.abc import Callable
from math import inf

import msgspec

from .._errors.failure import (
    NOT_A_STREAM,
    PERMANENT,
    Category,
    Failure,
    FailureSource,
    stream_failure,
)
from .._options import check_count, check_seconds, check_type
from .._report import Action, Decision, IncompleteReason, Reason, Report
from .policy import DEFAULT_POLICY, HoldUntil, Jitter, Policy, Replay

_REFUSED_UNPROCESSED = frozenset((429, 502, 503, 504, 529))
_OWN_REASONS = frozenset(
    (
        *(Category.QUOTA, Category.AUTHENTICATION, Category.PERMISSION),
        *(Category.NOT_FOUND, Category.ENDPOINT),
    )
)
_DAMAGE = ("malformed_json", "second_start")
_DUDS = (IncompleteReason.EMPTY, IncompleteReason.BROKEN_TOOL_CALL)
_DUD = stream_failure(Category.STREAM, "The answer is of no use.")
_NO_FAILURE = Decision(Action.DO_NOT_RETRY, Reason.NO_FAILURE)
_SPREAD = 0.2  # Of a wait that a provider names, so that its callers do not all return at once.


class Circumstances(msgspec.Struct, frozen=True, kw_only=True):
    """What a report does not say about a retry."""

    attempt: int = 1
    elapsed: float = 0.0
    output_was_seen: bool | None = None
    side_effect_started: bool = False
    can_fail_over: bool = False
    pause: float = 0.0
    """What is left of a pause that the next upstream asked for."""


def decide_retry(
    report_or_failure: Report | Failure | None,
    policy: Policy = DEFAULT_POLICY,
    *,
    attempt: int = 1,
    elapsed: float = 0,
    has_output: bool | None = None,
    output_discarded: bool = False,
    side_effect_started: bool = False,
    can_fail_over: bool = False,
    random: Callable[[], float] = _random.random,
) -> Decision:
    """Whether to send again after attempt number `attempt`, `elapsed` seconds after the first.

    >>> from sse_inspector import normalize
    >>> decide_retry(normalize("", status=503), Policy(replay="safe")).action
    <Action.RETRY: 'retry'>
    """
    check_type("policy", policy, Policy)
    check_count("attempt", attempt)
    check_seconds("elapsed", elapsed, zero=True)
    check_type("has_output", has_output, bool, optional=True)
    check_type("output_discarded", output_discarded, bool)
    if isinstance(report_or_failure, Report):
        has_output = has_output or report_or_failure.has_output
    elif not isinstance(report_or_failure, Failure | None):
        kind = type(report_or_failure).__name__
        raise TypeError(
            f"expected a Report or a Failure, not {kind}: use report_of() or normalize()"
        )
    circumstances = Circumstances(
        attempt=attempt,
        elapsed=elapsed,
        output_was_seen=False if output_discarded else has_output,
        side_effect_started=side_effect_started,
        can_fail_over=can_fail_over,
    )
    return decide(report_or_failure, policy, circumstances, random)


def decide(
    subject: Report | Failure | None,
    policy: Policy,
    circumstances: Circumstances,
    random: Callable[[], float] = _random.random,
) -> Decision:
    failure = failure_to_retry(subject, policy) if isinstance(subject, Report) else subject
    if failure is None:
        return _NO_FAILURE
    asked = circumstances.pause
    if not circumstances.can_fail_over:
        asked = max(asked, failure.retry_after or 0.0)
    time_left = _time_limit(policy) - circumstances.elapsed
    chance = random() if policy.jitter is Jitter.FULL else None
    backoff = _backoff(policy, circumstances.attempt, chance)

    category = failure.category
    is_http = failure.source == FailureSource.HTTP
    is_unprocessed = is_http and failure.status in _REFUSED_UNPROCESSED
    # One upstream's refusal says nothing of the next, and a provider's own "retry" is obeyed.
    tries_another = circumstances.can_fail_over and is_refusal(failure)
    may_pass = tries_another or failure.retryable is True
    # Whoever waits for a whole answer gains nothing from a damaged one.
    is_damaged = failure.code in _DAMAGE and policy.hold_until is HoldUntil.END
    no = Action.DO_NOT_RETRY
    ask = Action.MANUAL_DECISION
    table = (
        (category == Category.ABORTED, no, Reason.ABORTED),
        (circumstances.output_was_seen, no, Reason.PARTIAL_OUTPUT),
        (circumstances.side_effect_started, no, Reason.SIDE_EFFECT_STARTED),
        (failure.retryable is False and not tries_another, no, Reason.MARKED_NOT_RETRYABLE),
        (category in PERMANENT and not may_pass, no, Reason.PERMANENT_FAILURE),
        (policy.replay is Replay.UNSAFE, no, Reason.REPLAY_UNSAFE),
        (policy.replay is Replay.STATUS and not is_unprocessed, no, Reason.OUTSIDE_REPLAY_STATUS),
        (circumstances.attempt >= policy.max_attempts, no, Reason.ATTEMPTS_EXHAUSTED),
        (time_left <= 0, no, Reason.TIME_EXHAUSTED),
        (asked > min(policy.max_retry_after, time_left), no, Reason.RETRY_AFTER_EXCEEDS_BUDGET),
        (backoff >= time_left, no, Reason.TIME_EXHAUSTED),
        (
            category == Category.SCHEMA and not (tries_another or is_damaged),
            ask,
            Reason.MALFORMED_STREAM,
        ),
        (category == Category.UNKNOWN and not may_pass, ask, Reason.UNKNOWN_FAILURE),
        (circumstances.output_was_seen is None and not is_http, ask, Reason.OUTPUT_UNKNOWN),
        (policy.replay is Replay.UNKNOWN, ask, Reason.REPLAY_UNKNOWN),
    )
    for applies, action, reason in table:
        if applies:
            return Decision(action, reason)
    spread = (chance or 0.0) * min(asked * _SPREAD, (time_left - asked) / 2)
    reason = Reason.INCOMPLETE_ANSWER if failure is _DUD else Reason.TRANSIENT_FAILURE
    return Decision(Action.RETRY, reason, max(backoff, asked + spread))


def failure_to_retry(report: Report, policy: Policy) -> Failure | None:
    """Under `retry_incomplete`, an answer that is of no use counts as a transient failure."""
    if policy.retry_incomplete and report.incomplete_reason in _DUDS:
        return _DUD
    return report.failure


def is_refusal(failure: Failure) -> bool:
    """Whether an upstream refused for a reason of its own, which another may not have."""
    return failure.category in _OWN_REASONS or failure.code == NOT_A_STREAM


def _time_limit(policy: Policy) -> float:
    limits = (policy.max_elapsed, policy.deadline)
    return min((limit for limit in limits if limit is not None), default=inf)


def _backoff(policy: Policy, attempt: int, chance: float | None) -> float:
    longest = min(policy.base_delay * 2.0 ** min(attempt - 1, 8), policy.max_delay)
    return longest if chance is None else longest * chance
