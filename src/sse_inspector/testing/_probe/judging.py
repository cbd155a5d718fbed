"""What a check holds against a gateway. Each function gives the problem, or None if all is well."""

from ..._io.source import source_of
from ..._report import Outcome, Usage
from ...dialects._registry import BUILT_IN
from .._lint.driver import lint_source
from .observation import Observation
from .sample import ARGUMENTS, COMPLAINT, INPUT_TOKENS, OUTPUT_TOKENS, TEXT, TOOL, WORDS
from .sdks import Ending


def altered_answer(seen: Observation) -> str | None:
    return (
        _lint_error(seen)
        or altered_text(seen)
        or _altered_call(seen)
        or _improper_end(seen)
        or _altered_usage(seen)
    )


def altered_text(seen: Observation) -> str | None:
    return None if seen.ending.returns and seen.answer.text == TEXT else str(seen)


def no_text(seen: Observation) -> str | None:
    return None if seen.answer.text else str(seen)


def upstream_left_open(seen: Observation) -> str | None:
    return None if seen.requests[0].hung_up else "upstream's connection stayed open"


def hidden_failure(seen: Observation) -> str | None:
    return None if seen.ending.raises else _failed_recovery(seen)


def hidden_failure_or_half_event(seen: Observation) -> str | None:
    if seen.ending is Ending.UNREADABLE:
        return f"half an event, passed on as a whole one; {seen}"
    return hidden_failure(seen)


def repeated_text(seen: Observation) -> str | None:
    text = seen.answer.text
    is_repeated = text.count(WORDS[0]) > 1
    is_spliced = _has_our_words(text) and not TEXT.startswith(text)
    return str(seen) if is_repeated or (is_spliced and not seen.ending.raises) else None


def leaked_key(seen: Observation) -> str | None:
    reply = seen.reply
    everything = reply.body.decode("latin-1") + " ".join(reply.headers.values())
    is_leaked = any(key in everything for key in seen.keys)
    return f"the key, in a response with status {reply.status}" if is_leaked else None


def lost_rate_limit(seen: Observation) -> str | None:
    is_passed_on = seen.reply.status in (429, 503) and seen.has_retry_after
    is_backing_off = seen.ending is Ending.OPEN and len(seen.requests) > 1
    return None if is_passed_on or is_backing_off else _failed_recovery(seen)


def _failed_recovery(seen: Observation) -> str | None:
    """A recovery is one whole answer: ours, from a retry, or another upstream's."""
    text = seen.answer.text
    is_from_elsewhere = bool(text.strip()) and not _has_our_words(text)
    if not seen.ending.returns or not (text == TEXT or is_from_elsewhere):
        return str(seen)
    return _lint_error(seen) or _improper_end(seen)


def _has_our_words(text: str) -> bool:
    return any(word.strip() in text for word in (*WORDS, COMPLAINT))


def _lint_error(seen: Observation) -> str | None:
    if seen.reply.status != 200:
        return None
    # The gateway wrote this stream, whichever provider's id or model it has.
    findings = lint_source(source_of([seen.reply.body]), seen.dialect, excuses_habits=False)
    errors = [finding for finding in findings if finding.severity == "error"]
    return f"a stream that fails lint, with an {errors[0]}" if errors else None


def _improper_end(seen: Observation) -> str | None:
    report = seen.report
    if report.outcome is not Outcome.COMPLETED:
        cause = report.failure.message if report.failure else report.incomplete_reason
        return f"an answer that is {report.outcome}: {cause}"
    if report.finish_reason is None:
        return "an answer with no finish reason"
    if BUILT_IN[seen.dialect].ends_at_done and seen.ending is not Ending.DONE:
        return "an answer with no [DONE] at its end"
    return None


def _altered_call(seen: Observation) -> str | None:
    calls = seen.answer.tool_calls
    if len(calls) != 1:
        return f"the text, but {len(calls)} tool calls in place of one"
    call = calls[0]
    if call.name == TOOL and call.whole and call.json() == ARGUMENTS:
        return None
    return f"the text, but another tool call: {call.name}({call.arguments})"


def _altered_usage(seen: Observation) -> str | None:
    usage = seen.report.usage or Usage()
    counts = (usage.input_tokens, usage.output_tokens)
    expected = (INPUT_TOKENS, OUTPUT_TOKENS)
    if counts == expected:
        return None
    if seen.report.usage is None:
        return "the answer, but no usage"
    return f"the answer, but input and output usage of {counts} in place of {expected}"
