"""OpenAI Responses."""

from collections.abc import Iterator
from typing import Literal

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


class _Delta(Routine, gc=False):
    type: Literal[  # type: ignore[assignment]
        "response.output_text.delta",
        "response.reasoning_text.delta",
        "response.reasoning_summary_text.delta",
        "response.function_call_arguments.delta",
    ]
    delta: str


_decode = msgspec.json.Decoder(_Delta).decode


def _skim(data: str) -> Meaning | str:
    event = _decode(data)
    if event.type == "response.output_text.delta":
        return event.delta
    return TOOL_CALL if event.type == "response.function_call_arguments.delta" else ""


DIALECT = Dialect(name="responses", read=_read, claims=_claims, skim=_skim)
