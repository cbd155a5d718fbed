"""Reading the events of OpenAI Responses."""

from collections.abc import Iterator, Sequence

import msgspec

from ..._json import Payload, as_count, as_object, as_objects, as_text
from ..._report import Usage
from .._meaning import NOTHING, OUTPUT, PROVIDER_TOOL, THINKING, TOOL_CALL, Call, CallKind, Meaning
from .._reading import arguments_text, count, kind_of
from .._skimming import Count, Listener, Routine

_MARKS = frozenset(("response", "sequence_number", "output_index", "delta", "item"))
_ENDS = ("completed", "incomplete", "failed", "cancelled", "done")
_QUIET_SUBJECTS = (
    "in_progress",
    "queued",
    "metadata",
    "rate_limits",
    "mcp_list_tools",
    "compaction",
)

# Items whose content we do not need. Any other with "_call" in its type is a hosted tool's.
ITEMS = {
    "mcp_list_tools": NOTHING,
    "additional_tools": NOTHING,
    "configuration_update": NOTHING,
    "current_time_reminder": NOTHING,
    "reasoning_deadline": NOTHING,
    "compaction": THINKING,
    # The application runs these.
    "computer_call": TOOL_CALL,
    "local_shell_call": TOOL_CALL,
    "apply_patch_call": TOOL_CALL,
    "mcp_approval_request": TOOL_CALL,
    # The provider runs these.
    "program": PROVIDER_TOOL,
    "program_output": PROVIDER_TOOL,
    "tool_search_output": PROVIDER_TOOL,
    "mcp_approval_response": PROVIDER_TOOL,
}
_CALL_ITEMS = {"function_call": CallKind.FUNCTION, "custom_tool_call": CallKind.FREE_FORM}
_CALL_SUBJECTS = {
    "function_call_arguments": CallKind.FUNCTION,
    "custom_tool_call_input": CallKind.FREE_FORM,
}
_INPUT_FIELDS = {CallKind.FUNCTION: "arguments", CallKind.FREE_FORM: "input"}


def claims(name: str, payload: Payload) -> bool:
    # An event of another API may well be named "response.something".
    return kind_of(name, payload).startswith("response.") and not _MARKS.isdisjoint(payload)


def read(name: str, payload: Payload) -> Sequence[Meaning]:
    family, _, kind = kind_of(name, payload).partition(".")
    if family == "codex":  # Its metadata and rate limits.
        return [NOTHING]
    if family != "response":
        return []
    if kind in _ENDS:
        return list(_read_end(kind, as_object(payload.get("response"))))
    if kind == "created":
        response = as_object(payload.get("response"))
        response_id = as_text(response.get("id"))
        return [Meaning(response_id=response_id, model=as_text(response.get("model")), starts=True)]
    subject, _, step = kind.partition(".")
    if subject in _QUIET_SUBJECTS or step.startswith("annotation"):
        return [NOTHING]
    index = as_count(payload.get("output_index")) or 0
    if subject == "output_item":
        return _read_item(as_object(payload.get("item")), index, is_done=step == "done")
    if "_call" in subject:
        return [_read_call_event(subject, step, payload, index)]
    place = (index, as_count(payload.get("content_index")) or 0)
    if subject.endswith("_part"):
        return [_read_part(as_object(payload.get("part")), place, is_done=step == "done")]
    if step == "delta":
        return [_read_delta(subject, payload.get("delta"))]
    if step == "done":
        return [_read_part({**payload, "type": subject}, place, is_done=True)]
    return [OUTPUT] if step.endswith((".delta", ".done")) else []  # An audio transcript.


def read_whole(payload: Payload) -> list[Meaning]:
    if payload.get("object") != "response" or payload.get("status") not in _ENDS:
        return []
    return list(_read_end(payload["status"], payload))


def _read_delta(subject: str, delta: object) -> Meaning:
    if subject == "output_text":
        return Meaning(as_text(delta))
    if subject == "refusal":
        return Meaning(refusal=as_text(delta))
    if subject.startswith("reasoning"):
        return Meaning(reasoning=as_text(delta))
    return OUTPUT if delta else NOTHING


def _read_part(part: Payload, place: tuple[int, int], *, is_done: bool) -> Meaning:
    """A part of an item, which repeats its deltas if there were any."""
    text = as_text(part.get("text"))
    if part.get("type") in ("output_text", "text") and is_done:
        return Meaning(recap=text, recap_part=place)
    if refusal := as_text(part.get("refusal")):
        return Meaning(refusal=refusal, repeats=True)
    if not (text or part.get("transcript")):
        return NOTHING
    return THINKING if as_text(part.get("type")).startswith(("reasoning", "summary")) else OUTPUT


def _read_call_event(subject: str, step: str, payload: Payload, index: int) -> Meaning:
    kind = _CALL_SUBJECTS.get(subject)
    if kind is None:  # Whether a shell is hosted shows only in its item.
        return TOOL_CALL if subject == "shell_call_command" else PROVIDER_TOOL
    if step == "delta":
        return Meaning(tool_call=True, arguments=((index, as_text(payload.get("delta"))),))
    arguments = arguments_text(payload.get(_INPUT_FIELDS[kind]))
    return Meaning(tool_call=True, call=Call(index, whole_arguments=arguments, kind=kind))


def _read_item(item: Payload, index: int, *, is_done: bool) -> list[Meaning]:
    kind = as_text(item.get("type"))
    if kind == "message":
        parts = enumerate(as_objects(item.get("content")))
        meanings = [_read_part(part, (index, number), is_done=is_done) for number, part in parts]
        return meanings or [NOTHING]
    if kind == "reasoning":
        return [THINKING if _reasoning_of(item) else NOTHING]
    if kind in _CALL_ITEMS:
        call = Call(
            index=index,
            id=as_text(item.get("call_id")),
            name=as_text(item.get("name")),
            whole_arguments=arguments_text(item.get(_INPUT_FIELDS[_CALL_ITEMS[kind]])),
            kind=_CALL_ITEMS[kind],
        )
        end = index if is_done and item.get("status") != "incomplete" else None
        return [Meaning(tool_call=True, call=call, call_end=end, repeats=is_done)]
    if kind in ITEMS:
        return [ITEMS[kind]]
    if "_call" in kind:
        return [TOOL_CALL if _is_run_by_the_application(item) else PROVIDER_TOOL]
    return [OUTPUT]


def _is_run_by_the_application(item: Payload) -> bool:
    if item.get("type") == "shell_call":
        return as_object(item.get("environment")).get("type") in (None, "local")
    return item.get("execution") == "client"


def _reasoning_of(item: Payload) -> str:
    parts = as_objects(item.get("content")) or as_objects(item.get("summary"))
    return "".join(as_text(part.get("text")) for part in parts)


def _read_end(kind: str, response: Payload) -> Iterator[Meaning]:
    yield from _read_output(as_objects(response.get("output")))
    status = response["status"] if response.get("status") in _ENDS else kind
    reason = as_text(as_object(response.get("incomplete_details")).get("reason"))
    yield Meaning(
        usage=_usage(response.get("usage")),
        finish_reason=reason or status,
        final=True,
        cut=status in ("incomplete", "cancelled"),
        error={"error": response.get("error")} if status == "failed" else None,
        response_id=as_text(response.get("id")),
        model=as_text(response.get("model")),
    )


def _read_output(items: Sequence[Payload]) -> Iterator[Meaning]:
    """The final list of items. Gateways number it otherwise than the events, so go by length."""
    offset = 0
    reasoning = ""
    for index, item in enumerate(items):
        if item.get("type") == "reasoning":
            reasoning += _reasoning_of(item)
            continue
        for meaning in _read_item(item, index, is_done=True):
            yield Meaning(recap=meaning.recap, recap_offset=offset) if meaning.recap else meaning
            offset += len(meaning.recap)
    if reasoning:
        yield Meaning(reasoning=reasoning, repeats=True)


def _usage(counts: object) -> Usage | None:
    if type(counts) is not dict:
        return None
    details = counts.get("input_tokens_details")
    return Usage(
        as_count(counts.get("input_tokens")),
        as_count(counts.get("output_tokens")),
        count(details, "cached_tokens"),
        count(details, "cache_write_tokens"),
        count(counts.get("output_tokens_details"), "reasoning_tokens"),
    )


class _Delta(Routine, gc=False):
    type: str  # type: ignore[assignment]
    delta: str = ""
    output_index: Count = 0


_decode = msgspec.json.Decoder(_Delta).decode


def skim(data: str, listener: Listener) -> bool:
    event = _decode(data)
    if not event.delta:
        return False
    if event.type == "response.output_text.delta":
        listener.add_text(event.delta)
    elif event.type in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
        listener.add_reasoning(event.delta)
    elif event.type == "response.function_call_arguments.delta":
        listener.add_arguments(event.output_index, event.delta)
    else:
        return False
    return True
