"""OpenAI Responses."""

from collections.abc import Iterator

import msgspec

from .._json import as_object, as_objects, as_text
from ._base import NOTHING, TOOL_CALL, Dialect, Meaning, Payload, Routine, kind_of, usage_in

_ENDS = ("completed", "incomplete", "failed", "cancelled", "done")
_LIFECYCLE = ("created", "in_progress", "queued", "metadata", "rate_limits", "mcp_list_tools")
_QUIET_ITEMS = ("message", "reasoning", "mcp_list_tools")  # Output only once they hold text.
_TEXT_FIELDS = ("text", "refusal", "delta", "transcript")


def _claims(name: str, payload: Payload) -> bool:
    # An event of another API may well be named "response.something".
    kind = kind_of(name, payload)
    return kind.startswith("response.") and any(
        key in payload for key in ("response", "sequence_number", "output_index", "delta", "item")
    )


def _read(name: str, payload: Payload) -> Iterator[Meaning]:
    family, _, kind = kind_of(name, payload).partition(".")
    subject, _, step = kind.partition(".")
    if family != "response":
        return
    if kind == "output_text.delta":
        yield Meaning(text=as_text(payload.get("delta")))
    elif kind == "output_text.done":
        yield Meaning(recap=as_text(payload.get("text")))
    elif kind in _ENDS:
        yield from _read_end(kind, as_object(payload.get("response")))
    elif subject in _LIFECYCLE or step.startswith("annotation"):
        yield NOTHING
    elif subject == "output_item":
        yield _read_item(as_object(payload.get("item")))
    elif "_call" in subject:
        yield TOOL_CALL
    elif subject.endswith("_part"):
        yield Meaning(output=_has_text(as_object(payload.get("part"))))
    elif step in ("delta", "done"):
        yield Meaning(output=_has_text(payload))


def _read_end(kind: str, response: Payload) -> Iterator[Meaning]:
    yield from map(_read_item, as_objects(response.get("output")))
    status = response["status"] if response.get("status") in _ENDS else kind
    reason = as_text(as_object(response.get("incomplete_details")).get("reason"))
    yield Meaning(
        usage=usage_in(response.get("usage"), "input_tokens", "output_tokens"),
        finish_reason=reason or status,
        final=True,
        cut=status in ("incomplete", "cancelled"),
        error={"error": response.get("error")} if status == "failed" else None,
    )


def _read_item(item: Payload) -> Meaning:
    kind = as_text(item.get("type"))
    if kind in _QUIET_ITEMS:
        parts = as_objects(item.get("content")) + as_objects(item.get("summary"))
        return Meaning(output=any(map(_has_text, parts)))
    return Meaning(output=True, tool_call="_call" in kind or kind == "mcp_approval_request")


def _has_text(holder: Payload) -> bool:
    return any(map(holder.get, _TEXT_FIELDS))


class _Item(msgspec.Struct, gc=False):
    type: str


class _Event(Routine, gc=False):
    type: str  # type: ignore[assignment]
    delta: str = ""
    item: _Item | None = None


_decode = msgspec.json.Decoder(_Event).decode


def _skim(data: str | bytes) -> Meaning | str | None:
    event = _decode(data)
    if event.type == "response.output_text.delta":
        return event.delta
    if event.item is None:
        return _ROUTINE.get(event.type)
    if event.type in ("response.output_item.added", "response.output_item.done"):
        return "" if event.item.type in _QUIET_ITEMS else _read_item({"type": event.item.type})
    return None


# Once output has begun, these mean the same whatever they hold.
_ROUTINE: dict[str, Meaning | str] = {
    f"response.{subject}.{step}": TOOL_CALL if "_call" in subject else ""
    for step in ("added", "delta", "done", "in_progress", "completed", "annotation.added")
    for subject in (
        *("output_text", "content_part", "refusal", "reasoning_text", "reasoning_summary_text"),
        *("reasoning_summary_part", "function_call_arguments", "custom_tool_call_input"),
        *("code_interpreter_call_code", "mcp_call_arguments", "web_search_call"),
    )
    if not step.startswith("annotation") or subject == "output_text"
}


DIALECT = Dialect(name="responses", read=_read, claims=_claims, skim=_skim)
