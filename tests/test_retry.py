import pytest
from support import safe, verdict

from sse_inspector import Policy, decide_retry, normalize
from sse_inspector.testing import Script

ANSWER = Script().text("Hi")
BUSY, EARLY = normalize("", status=503), verdict(ANSWER.cut(at="before_output").body)
LATER = normalize("", status=429, retry_after=30)
NO_CREDIT = normalize({"code": "insufficient_quota"}, status=429, retry_after=9999)
NO, ASK = "do_not_retry", "manual_decision"

TABLE = [
    (verdict(ANSWER.body), safe(), {}, NO, "no_failure"),
    (normalize(KeyboardInterrupt()), safe(), {}, NO, "aborted"),
    (verdict(ANSWER.cut().body), safe(), {"has_output": False}, NO, "partial_output"),
    (EARLY, safe(), {"has_output": True}, NO, "partial_output"),
    (BUSY, safe(), {"side_effect_started": True}, NO, "side_effect_started"),
    (normalize("", status=503, retryable=False), safe(), {}, NO, "marked_not_retryable"),
    (normalize("", status=400, retryable=True), safe(), {}, "retry", "transient_failure"),
    (normalize("", status=400), safe(), {}, NO, "permanent_failure"),
    (NO_CREDIT, safe(), {}, NO, "permanent_failure"),
    (BUSY, Policy(replay="unsafe"), {}, NO, "replay_unsafe"),
    (EARLY, Policy(replay="status"), {}, NO, "outside_replay_status"),
    (normalize("", status=500), Policy(replay="status"), {}, NO, "outside_replay_status"),
    (normalize({"status": 503}), Policy(replay="status"), {}, NO, "outside_replay_status"),
    (BUSY, Policy(), {"attempt": 3}, NO, "attempts_exhausted"),
    (BUSY, safe(max_elapsed=5), {"elapsed": 5}, NO, "time_exhausted"),
    (BUSY, safe(deadline=5, base_delay=2, jitter="none"), {"elapsed": 4}, NO, "time_exhausted"),
    (LATER, safe(max_retry_after=29), {}, NO, "retry_after_exceeds_budget"),
    (LATER, safe(deadline=40), {"elapsed": 11}, NO, "retry_after_exceeds_budget"),
    (verdict(b"<html>"), safe(), {}, ASK, "malformed_stream"),
    (normalize("?"), safe(), {"has_output": False}, ASK, "unknown_failure"),
    (normalize(TimeoutError()), safe(), {}, ASK, "output_unknown"),
    (BUSY, Policy(), {}, ASK, "replay_unknown"),
    (BUSY, Policy(replay="status"), {}, "retry", "transient_failure"),
    (EARLY, safe(), {}, "retry", "transient_failure"),
    (normalize("?", retryable=True), safe(), {"has_output": False}, "retry", "transient_failure"),
    (NO_CREDIT, safe(), {"can_fail_over": True}, "retry", "transient_failure"),
]


@pytest.mark.parametrize(("subject", "policy", "context", "action", "reason"), TABLE)
def test_the_decision_table(subject, policy, context, action, reason):
    decision = decide_retry(subject, policy, **context)
    assert (decision.action, decision.reason) == (action, reason)


def test_the_delay_is_the_backoff_or_retry_after_whichever_is_longer():
    policy = Policy(replay="safe", max_attempts=5, base_delay=1, max_delay=6, jitter="none")
    assert [decide_retry(BUSY, policy, attempt=n).delay for n in (1, 2, 3, 4)] == [1, 2, 4, 6]
    assert decide_retry(LATER, policy).delay == 30
    assert decide_retry(LATER, policy, can_fail_over=True).delay == 1
    assert decide_retry(BUSY, safe(base_delay=2), random=lambda: 0.25).delay == 0.5


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("replay", "always"), ("jitter", "some"), ("max_attempts", 6), ("max_attempts", True)),
        *(("base_delay", -1), ("deadline", 0), ("idle_timeout", "5"), ("id", "a\r\nb: c")),
        ("max_delay", float("nan")),
    ],
)
def test_a_bad_policy_names_its_field(field, value):
    with pytest.raises((ValueError, TypeError), match=field):
        Policy(**{field: value})
