"""The records of a verdict and of the advice on it, and the exception that carries them."""

from enum import StrEnum
from typing import Any

import msgspec

from ._errors.failure import Failure, evidence_of
from ._json import Record


class Outcome(StrEnum):
    OPEN = "open"
    COMPLETED = "completed"
    INCOMPLETE = "incomplete"
    FAILED = "failed"
    TRUNCATED = "truncated"
    ABORTED = "aborted"
    UNVERIFIED = "unverified"


class Usage(msgspec.Struct, frozen=True, gc=False):
    """Token counts, as the provider states them."""

    input_tokens: int | None = None
    output_tokens: int | None = None


class Action(StrEnum):
    RETRY = "retry"
    DO_NOT_RETRY = "do_not_retry"
    MANUAL_DECISION = "manual_decision"


class Reason(StrEnum):
    NO_FAILURE = "no_failure"
    ABORTED = "aborted"
    PARTIAL_OUTPUT = "partial_output"
    SIDE_EFFECT_STARTED = "side_effect_started"
    MARKED_NOT_RETRYABLE = "marked_not_retryable"
    PERMANENT_FAILURE = "permanent_failure"
    REPLAY_UNSAFE = "replay_unsafe"
    OUTSIDE_REPLAY_STATUS = "outside_replay_status"
    ATTEMPTS_EXHAUSTED = "attempts_exhausted"
    TIME_EXHAUSTED = "time_exhausted"
    RETRY_AFTER_EXCEEDS_BUDGET = "retry_after_exceeds_budget"
    MALFORMED_STREAM = "malformed_stream"
    UNKNOWN_FAILURE = "unknown_failure"
    OUTPUT_UNKNOWN = "output_unknown"
    REPLAY_UNKNOWN = "replay_unknown"
    TRANSIENT_FAILURE = "transient_failure"
    NOT_REPLAYABLE = "not_replayable"  # From drivers: the request or response cannot be taken back.


class Decision(msgspec.Struct, frozen=True):
    """Whether to send again, why, and how many seconds to wait first (0 unless retrying)."""

    action: Action
    reason: Reason
    delay: float = 0.0


class Attempt(msgspec.Struct, frozen=True):
    """Which try at a request a report is about, and what was decided after it."""

    number: int
    id: str
    first_id: str
    policy_id: str | None
    feature: str | None
    upstream: str | None
    decision: Decision


class Report(Record, frozen=True):
    """Whether a stream finished, and what went wrong. It holds none of the answer."""

    outcome: Outcome
    dialect: str | None = None
    has_output: bool = False
    has_tool_call: bool = False
    finish_reason: str | None = None
    saw_done: bool = False
    failure: Failure | None = None
    usage: Usage | None = None
    request_id: str | None = None
    event_count: int = 0
    byte_count: int = 0
    time_to_first_output: float | None = None
    longest_gap: float | None = None
    duration: float | None = None
    attempt: Attempt | None = None

    def span_attributes(self) -> dict[str, Any]:
        """Attributes for an OpenTelemetry span: the GenAI ones, and ours under `sse_inspector.`."""
        usage = self.usage or Usage()
        attributes = {
            "gen_ai.response.finish_reasons": [self.finish_reason] if self.finish_reason else None,
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "error.type": str(self.failure.category) if self.failure else None,
            "sse_inspector.outcome": str(self.outcome),
            "sse_inspector.dialect": self.dialect,
            "sse_inspector.has_output": self.has_output,
            "sse_inspector.request_id": self.request_id,
            "sse_inspector.time_to_first_output": self.time_to_first_output,
        }
        return {name: value for name, value in attributes.items() if value is not None}


class StreamFailed(Exception):
    """A stream failed or was cut short. Everything before the fault has been delivered."""

    __module__ = "sse_inspector"

    def __init__(self, report: Report) -> None:
        if report.failure is None:
            raise ValueError(f"a report that is {report.outcome} has no failure to raise")
        super().__init__(report)
        self.report = report
        self.failure = report.failure

    def __str__(self) -> str:
        failure = self.failure
        when = "after" if self.report.has_output else "before any"
        facts = (evidence_of(failure), failure.request_id)
        text = f"Stream {self.report.outcome} {when} output: {failure.message}"
        text += f" ({', '.join(str(fact) for fact in facts if fact)})"
        return f"{text} {failure.provider_message}" if failure.provider_message else text
