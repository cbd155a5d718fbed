"""A result of `check`, in words."""

from collections.abc import Iterable, Iterator

from .._errors.failure import NOT_A_STREAM, Failure, evidence_of
from .._errors.redaction import printable
from .._report import Action, IncompleteReason, Outcome, Reason, Report
from .._retry.decision import decide_retry
from .._retry.policy import Policy

_IF_HARMLESS = Policy(replay="safe", jitter="none")
# Every reason for not retrying that a first attempt can have under that policy.
_ADVICE = {
    Reason.ABORTED: "no; it was stopped on this side",
    Reason.PARTIAL_OUTPUT: "no; output has begun, and a retry would repeat it",
    Reason.MARKED_NOT_RETRYABLE: "no; the provider says not to",
    Reason.PERMANENT_FAILURE: "no; the same request would fail again",
    Reason.RETRY_AFTER_EXCEEDS_BUDGET: "not now; the provider asks for a long wait",
    Reason.MALFORMED_STREAM: "your call; check the URL, and any proxy on the way",
    Reason.UNKNOWN_FAILURE: "your call; nothing says that the error will pass",
}
_WHY_INCOMPLETE = {
    IncompleteReason.TOKEN_LIMIT: "the answer was cut at the token limit",
    IncompleteReason.CONTENT_FILTER: "a content filter stopped the answer",
    IncompleteReason.REFUSAL: "the model refused to answer",
    IncompleteReason.PAUSED: "the provider paused the turn; send it back to go on",
    IncompleteReason.BROKEN_TOOL_CALL: "a tool call is missing, or its arguments are not valid",
    IncompleteReason.EMPTY: "the answer is empty: it has no text and no tool call",
    IncompleteReason.OTHER: "the provider says that the answer is not whole",
}
_UNVERIFIED = "The events are whole, but of no known dialect: nothing proves the end."


def result_lines(
    name: str, report: Report, findings: Iterable[object], *, was_streamed: bool = True
) -> Iterator[str]:
    events = f"{report.event_count:,} event{'s' * (report.event_count != 1)}"
    facts = [report.dialect, events if was_streamed else "not streamed"]
    facts.append(
        "a tool call" if report.has_tool_call else "output" if report.has_output else "no output"
    )
    facts.append(report.finish_reason and f"finish reason {report.finish_reason}")
    yield f"{printable(name)}: {report.outcome} ({', '.join(filter(None, facts))})"
    if reason := report.incomplete_reason:
        yield f"  note:  The stream ended properly, but {_WHY_INCOMPLETE[reason]}. ({reason})"
    if report.outcome == Outcome.UNVERIFIED:
        yield f"  note:  {_UNVERIFIED}"
    if report.failure is not None:
        yield from _failure_lines(report, report.failure)
    for finding in findings:
        yield f"  lint:  {printable(str(finding))}"


def _failure_lines(report: Report, failure: Failure) -> Iterator[str]:
    yield f"  cause: {failure.message} ({evidence_of(failure)})"
    if failure.provider_message:
        yield f"  said:  {failure.provider_message}"
    if report.request_id:
        yield f"  id:    {report.request_id}"
    decision = decide_retry(report, _IF_HARMLESS)
    if decision.action == Action.RETRY:
        yield f"  retry: yes, after {decision.delay:g} s, if sending the request twice does no harm"
    elif failure.code == NOT_A_STREAM:
        yield "  retry: your call; check that the request asks for a stream, at the right URL"
    else:
        yield f"  retry: {_ADVICE[decision.reason]}"
