"""The records of a verdict and of the advice on it, and the exception that carries them."""

from enum import StrEnum

import msgspec
from msgspec.structs import replace

from ._answer import Answer
from ._errors.failure import Failure, evidence_of
from ._json import Payload, Record


class Outcome(StrEnum):
    OPEN = "open"
    COMPLETED = "completed"
    INCOMPLETE = "incomplete"
    FAILED = "failed"
    TRUNCATED = "truncated"
    ABORTED = "aborted"
    UNVERIFIED = "unverified"


class IncompleteReason(StrEnum):
    """Why a stream that ended properly holds no whole answer."""

    TOKEN_LIMIT = "token_limit"
    CONTENT_FILTER = "content_filter"
    REFUSAL = "refusal"
    PAUSED = "paused"
    BROKEN_TOOL_CALL = "broken_tool_call"
    EMPTY = "empty"
    OTHER = "other"


class Usage(msgspec.Struct, frozen=True, gc=False):
    """Token counts. The two totals mean the same for every provider, as in OpenTelemetry."""

    input_tokens: int | None = None
    """With `cached_tokens` and `cache_write_tokens`."""
    output_tokens: int | None = None
    """With `reasoning_tokens`."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    final: bool = True
    """False if the stream stopped before the provider's last count."""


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
    INCOMPLETE_ANSWER = "incomplete_answer"
    NOT_REPLAYABLE = "not_replayable"  # From drivers: the request or response cannot be taken back.


class Decision(msgspec.Struct, frozen=True):
    """Whether to send again, why, and how many seconds to wait first (0 unless retrying)."""

    action: Action
    reason: Reason
    delay: float = 0.0


class AttemptKind(StrEnum):
    FIRST = "first"
    RETRY = "retry"
    RESUME = "resume"
    CONTINUATION = "continuation"


class Attempt(msgspec.Struct, frozen=True):
    """Which try at a request a report is about, and what was decided after it."""

    number: int
    id: str
    first_id: str
    policy_id: str | None
    feature: str | None
    upstream: str | None
    decision: Decision
    kind: AttemptKind = AttemptKind.FIRST


class Report(Record, frozen=True):
    """Whether a stream finished, and what went wrong. Only `answer` holds any of its content."""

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
    incomplete_reason: IncompleteReason | None = None
    response_id: str | None = None
    model: str | None = None
    answer: Answer | None = None

    def to_dict(self) -> Payload:
        """A JSON-ready copy that is safe to log, and so is without the answer."""
        fields = Record.to_dict(replace(self, answer=None))
        del fields["answer"]
        return fields

    def span_attributes(self) -> Payload:
        """Attributes for an OpenTelemetry span: the GenAI ones, and ours under `sse_inspector.`."""
        usage = self.usage or Usage()
        attributes = {
            "gen_ai.response.finish_reasons": [self.finish_reason] if self.finish_reason else None,
            "gen_ai.response.id": self.response_id,
            "gen_ai.response.model": self.model,
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens or None,
            "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens or None,
            "error.type": str(self.failure.category) if self.failure else None,
            "sse_inspector.outcome": str(self.outcome),
            "sse_inspector.incomplete_reason": self.incomplete_reason
            and str(self.incomplete_reason),
            "sse_inspector.dialect": self.dialect,
            "sse_inspector.has_output": self.has_output,
            "sse_inspector.request_id": self.request_id,
            "sse_inspector.time_to_first_output": self.time_to_first_output,
            "sse_inspector.attempt": self.attempt and self.attempt.number,
            "sse_inspector.attempt.kind": self.attempt and str(self.attempt.kind),
        }
        return {name: value for name, value in attributes.items() if value is not None}


class StreamFailed(Exception):
    """A stream failed or was cut short. Everything before the fault has been delivered."""

    __module__ = "sse_inspector"

    def __init__(self, report: Report) -> None:
        if report.failure is None:
            raise ValueError(f"a report that is {report.outcome} has no failure to raise")
        Exception.__init__(self, report)
        self.report = report
        self.failure = report.failure

    def __str__(self) -> str:
        failure = self.failure
        when = "after" if self.report.has_output else "before any"
        facts = (evidence_of(failure), failure.request_id)
        text = f"Stream {self.report.outcome} {when} output: {failure.message}"
        text += f" ({', '.join(str(fact) for fact in facts if fact)})"
        return f"{text} {failure.provider_message}" if failure.provider_message else text
