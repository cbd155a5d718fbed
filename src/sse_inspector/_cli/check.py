"""`sse-inspector check`."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from time import monotonic
from typing import Any

from .._capture import UnreadableCapture, read_capture
from .._errors.failure import evidence_of
from .._errors.redaction import printable
from .._framing.frames import Event
from .._inspect.inspector import Inspector
from .._report import Action, Outcome, Reason, Report
from .._retry.decision import decide_retry
from .._retry.policy import Policy
from .._timeline import describe
from .main import complain

_IF_HARMLESS = Policy(replay="safe", jitter="none")
_ADVICE = {
    Reason.ABORTED: "no; it was stopped on this side",
    Reason.PARTIAL_OUTPUT: "no; output has begun, and a retry would repeat it",
    Reason.MARKED_NOT_RETRYABLE: "no; the provider says not to",
    Reason.PERMANENT_FAILURE: "no; the same request would fail again",
    Reason.RETRY_AFTER_EXCEEDS_BUDGET: "not now; the provider asks for a long wait",
    Reason.MALFORMED_STREAM: "your call; check the URL, and any proxy on the way",
    Reason.UNKNOWN_FAILURE: "your call; nothing says that the error will pass",
}
_NOTES = {
    Outcome.INCOMPLETE: "The stream ended properly, but the provider cut the answer.",
    Outcome.UNVERIFIED: "The events are whole, but of no known dialect: nothing proves the end.",
}


def run(arguments: Namespace) -> int:
    if not arguments.files and sys.stdin.isatty():
        return complain("give a capture file, or pipe one in: curl -N ... | sse-inspector check")
    worst = 0
    for path in arguments.files or ["-"]:
        name = "standard input" if path == "-" else path
        try:
            with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
                report = _inspect(file, arguments)
        except UnreadableCapture as problem:
            worst = complain(f"{name} {problem}")
            continue
        except BrokenPipeError:
            raise
        except OSError as problem:
            worst = complain(f"cannot read {name}: {problem.strerror}")
            continue
        print(json.dumps(report.to_dict()) if arguments.json else "\n".join(_lines(name, report)))
        passes = report.outcome == Outcome.COMPLETED if arguments.strict else not report.failure
        worst = max(worst, int(not passes))
    return worst


def _inspect(file: Any, arguments: Namespace) -> Report:
    last = monotonic()
    status, headers, chunks = read_capture(file)
    inspector = Inspector(
        dialect=arguments.dialect,
        status=status,
        headers=headers,
        max_event_bytes=arguments.max_event_bytes,
        include_provider_message=arguments.include_provider_message,
    )

    def show(events: list[Event]) -> None:
        nonlocal last
        if arguments.timeline and events:
            gap, last = monotonic() - last, monotonic()
            for event in events:
                print(
                    f"+{gap:7.3f}s  {describe(event)}", file=sys.stderr if arguments.json else None
                )
                gap = 0.0

    try:
        for chunk in chunks:
            show(inspector.feed(chunk))
    except KeyboardInterrupt as interrupt:  # Whoever gives up on a stall wants the verdict.
        return inspector.finish(interrupt)
    show(inspector.flush())
    return inspector.finish()


def _lines(name: str, report: Report) -> Iterator[str]:
    facts = [report.dialect, f"{report.event_count:,} event{'s' * (report.event_count != 1)}"]
    facts.append(
        "a tool call" if report.has_tool_call else "output" if report.has_output else "no output"
    )
    facts.append(report.finish_reason and f"finish reason {report.finish_reason}")
    yield f"{printable(name)}: {report.outcome} ({', '.join(filter(None, facts))})"
    if (failure := report.failure) is None:
        if report.outcome in _NOTES:
            yield f"  note:  {_NOTES[report.outcome]}"
        return
    yield f"  cause: {failure.message} ({evidence_of(failure)})"
    if failure.provider_message:
        yield f"  said:  {failure.provider_message}"
    if report.request_id:
        yield f"  id:    {report.request_id}"
    decision = decide_retry(report, _IF_HARMLESS)
    if decision.action == Action.RETRY:
        yield f"  retry: yes, after {decision.delay:g} s, if sending the request twice does no harm"
    else:
        yield f"  retry: {_ADVICE[decision.reason]}"
