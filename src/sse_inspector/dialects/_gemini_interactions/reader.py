"""Reading Interactions' events. Its beta named steps "content", and its end "complete"."""

from ..._json import Payload, as_object, as_objects, as_text
from ..._report import Usage
from .._listener import Call, Listener
from .._reading import Count, EventReader, EventShape, Shape, kind_of, leniently, plus

_ENDS = ("completed", "complete", "failed")
_NOT_OUTPUT = ("type", "signature", "annotations", "id")
_QUIET_STEPS = ("user_input", "system_input")


class _Counts(Shape, gc=False):
    total_input_tokens: Count | None = None
    total_output_tokens: Count | None = None
    total_cached_tokens: Count | None = None
    total_thought_tokens: Count | None = None
    total_tool_use_tokens: Count | None = None


class _Interaction(Shape, gc=False):
    id: str | None = None
    model: str | None = None
    status: str | None = None
    usage: _Counts | None = None
    error: object = None


class _Event(EventShape, gc=False):
    event_type: str | None = None  # type: ignore[assignment]
    index: Count = 0
    delta: Payload | None = None
    step: Payload | None = None
    content: Payload | None = None
    interaction: _Interaction | None = None
    interaction_id: str | None = None
    status: str | None = None


def claims(name: str, payload: Payload) -> bool:
    kind = kind_of(name, payload, "event_type")
    if kind.startswith("interaction."):
        return "interaction" in payload or "interaction_id" in payload
    return kind in ("step.start", "step.delta") and "index" in payload


def _read(name: str, event: _Event, listener: Listener) -> bool:
    subject, _, step = (event.event_type or name).partition(".")
    if subject == "interaction":
        interaction = event.interaction or _Interaction(event.interaction_id, status=event.status)
        _read_lifecycle(step, interaction, listener)
    elif subject not in ("step", "content"):
        return False
    elif step == "stop":
        listener.end_call(event.index)
    else:
        _read_step(event.delta or event.step or event.content or {}, event.index, listener)
    return True


def read_whole(payload: Payload, listener: Listener) -> bool:
    steps = as_objects(payload.get("steps") or payload.get("outputs"))
    if payload.get("object") != "interaction" and not (steps and "status" in payload):
        return False
    if payload.get("status") in ("in_progress", "queued"):  # A background job has been accepted.
        return False
    for index, step in enumerate(steps):
        _read_step(step, index, listener)
    _read_lifecycle("completed", leniently(payload, _Interaction), listener)
    return True


def _read_lifecycle(step: str, interaction: _Interaction, listener: Listener) -> None:
    listener.identify(interaction.id, interaction.model)
    if step not in _ENDS and interaction.status not in ("failed", "cancelled"):
        return
    status = interaction.status or step
    if status == "failed":
        listener.fail({"error": interaction.error})
    listener.finish(status, native="max_tokens" if status == "incomplete" else None)
    if interaction.usage is not None:
        listener.add_usage(_usage(interaction.usage))
    listener.end()


def _read_step(step: Payload, index: int, listener: Listener) -> None:
    """A step as it starts, a delta of one, or a piece of its content."""
    kind = as_text(step.get("type"))
    if kind == "text":
        listener.add_text(as_text(step.get("text")))
    elif kind == "arguments_delta":
        listener.add_arguments(index, as_text(step.get("arguments")))
    elif kind == "model_output":
        for part in as_objects(step.get("content")):
            if part.get("type") != kind:
                _read_step(part, index, listener)
    elif kind in ("thought", "thought_summary"):
        for part in [*as_objects(step.get("summary")), as_object(step.get("content"))]:
            listener.add_reasoning(as_text(part.get("text")))
    elif kind == "function_call":
        name = as_text(step.get("name"))
        listener.add_call(Call(index, as_text(step.get("id")), name, None, step.get("arguments")))
    elif kind.endswith(("_call", "_result")):
        listener.note_hosted_tool(index)
    elif kind not in _QUIET_STEPS and any(step[key] for key in step if key not in _NOT_OUTPUT):
        listener.note_output()


def _usage(counts: _Counts) -> Usage:
    return Usage(
        plus(counts.total_input_tokens, counts.total_tool_use_tokens),
        plus(counts.total_output_tokens, counts.total_thought_tokens),
        counts.total_cached_tokens or 0,
        0,
        counts.total_thought_tokens or 0,
    )


READER = EventReader(_Event, _read)
