"""Reading Interactions' events. Its beta named steps "content", and its end "complete"."""

from ..._json import Payload, as_count, as_object, as_objects, as_text
from ..._report import Usage
from .._meaning import NOTHING, OUTPUT, PROVIDER_TOOL, Call, Meaning
from .._reading import arguments_text, count, kind_of, plus

_ENDS = ("completed", "complete", "failed")
_NOT_OUTPUT = ("type", "signature", "annotations", "id")
QUIET_STEPS = ("user_input", "system_input")


def claims(name: str, payload: Payload) -> bool:
    kind = kind_of(name, payload, "event_type")
    if kind.startswith("interaction."):
        return "interaction" in payload or "interaction_id" in payload
    return kind in ("step.start", "step.delta") and "index" in payload


def read(name: str, payload: Payload) -> list[Meaning]:
    subject, _, step = kind_of(name, payload, "event_type").partition(".")
    if subject == "interaction":
        return [_read_lifecycle(step, payload)]
    if subject not in ("step", "content"):
        return []
    index = as_count(payload.get("index")) or 0
    if step == "stop":
        return [Meaning(call_end=index)]
    return _read_step(as_object(payload.get("delta") or payload.get(subject)), index)


def read_whole(payload: Payload) -> list[Meaning]:
    steps = as_objects(payload.get("steps") or payload.get("outputs"))
    if payload.get("object") != "interaction" and not (steps and "status" in payload):
        return []
    if payload.get("status") in ("in_progress", "queued"):  # A background job has been accepted.
        return []
    meanings = [meaning for step in steps for meaning in _read_step(step, None)]
    return [*meanings, _read_lifecycle("completed", {"interaction": payload})]


def _read_lifecycle(step: str, payload: Payload) -> Meaning:
    interaction = as_object(payload.get("interaction"))
    status = as_text(interaction.get("status") or payload.get("status"))
    is_final = step in _ENDS or status in ("failed", "cancelled")
    finish_reason = (status or step) if is_final else ""
    return Meaning(
        usage=_usage(interaction.get("usage") or payload.get("usage")),
        finish_reason=finish_reason,
        final=is_final,
        error=payload if finish_reason == "failed" else None,
        response_id=as_text(interaction.get("id") or payload.get("interaction_id")),
        model=as_text(interaction.get("model")),
    )


def _read_step(body: Payload, index: int | None) -> list[Meaning]:
    """A step as it starts, a delta of one, or a piece of its content."""
    kind = as_text(body.get("type"))
    if kind == "text":
        return [Meaning(as_text(body.get("text")))]
    if kind == "model_output":
        parts = [part for part in as_objects(body.get("content")) if part.get("type") != kind]
        return [meaning for part in parts for meaning in _read_step(part, index)] or [NOTHING]
    if kind in ("thought", "thought_summary"):
        parts = [*as_objects(body.get("summary")), as_object(body.get("content"))]
        return [Meaning(reasoning="".join(as_text(part.get("text")) for part in parts))]
    if kind == "function_call":
        arguments = arguments_text(body.get("arguments"))
        call = Call(index, as_text(body.get("id")), as_text(body.get("name")), "", arguments)
        return [Meaning(tool_call=True, call=call)]
    if kind == "arguments_delta":
        return [Meaning(tool_call=True, arguments=((index or 0, as_text(body.get("arguments"))),))]
    if kind.endswith(("_call", "_result")):
        return [PROVIDER_TOOL]
    is_filled = any(value for key, value in body.items() if key not in _NOT_OUTPUT)
    return [OUTPUT if is_filled and kind not in QUIET_STEPS else NOTHING]


def _usage(counts: object) -> Usage | None:
    if type(counts) is not dict:
        return None
    thoughts = count(counts, "total_thought_tokens")
    return Usage(
        plus(counts.get("total_input_tokens"), count(counts, "total_tool_use_tokens")),
        plus(counts.get("total_output_tokens"), thoughts),
        count(counts, "total_cached_tokens"),
        0,
        thoughts,
    )
