"""Reading Anthropic's events."""

from typing import Literal

import msgspec

from ..._json import Payload, as_count, as_object, as_objects, as_text
from ..._report import Usage
from .._meaning import FINAL, NOTHING, OUTPUT, PROVIDER_TOOL, THINKING, Call, CallKind, Meaning
from .._reading import arguments_text, count, kind_of, plus
from .._skimming import Count, Listener, Routine

# The field that shows each kind of event to be Anthropic's, and not a namesake.
_MARKS = {
    "message_start": "message",
    "content_block_start": "content_block",
    "content_block_delta": "delta",
    "message_delta": "delta",
    "message_stop": "type",
}
# Blocks and deltas whose content we do not need.
BLOCKS = {
    "redacted_thinking": THINKING,
    "compaction": THINKING,
    "container_upload": OUTPUT,
    "fallback": THINKING,  # Another model takes over. A replay would repeat it; it is no answer.
    "mcp_tool_listing": NOTHING,
}
DELTAS = {"signature_delta": NOTHING, "citations_delta": NOTHING, "compaction_delta": THINKING}


def claims(name: str, payload: Payload) -> bool:
    return _MARKS.get(kind_of(name, payload)) in payload


def read(name: str, payload: Payload) -> list[Meaning]:
    kind = kind_of(name, payload)
    if kind == "message_start":
        return _read_message(as_object(payload.get("message")))
    if kind == "message_delta":
        finish_reason = as_text(as_object(payload.get("delta")).get("stop_reason"))
        return [Meaning(usage=_usage(payload.get("usage")), finish_reason=finish_reason)]
    if kind == "message_stop":
        return [FINAL]
    index = as_count(payload.get("index")) or 0
    if kind == "content_block_start":
        return [_read_block(as_object(payload.get("content_block")), index)]
    if kind == "content_block_delta":
        return [_read_delta(as_object(payload.get("delta")), index)]
    if kind == "content_block_stop":
        return [NOTHING if payload.get("incomplete") else Meaning(call_end=index)]
    return []


def read_whole(payload: Payload) -> list[Meaning]:
    if payload.get("type") != "message" or "content" not in payload:
        return []
    return [*_read_message(payload), Meaning(finish_reason=as_text(payload.get("stop_reason")))]


def _read_message(message: Payload) -> list[Meaning]:
    start = Meaning(
        usage=_usage(message.get("usage")),
        response_id=as_text(message.get("id")),
        model=as_text(message.get("model")),
        starts=True,
    )
    meanings = [start]
    for block in as_objects(message.get("content")):
        meanings.append(_read_block(block, None))
    return meanings


def _read_block(block: Payload, index: int | None) -> Meaning:
    kind = as_text(block.get("type"))
    if kind == "text":
        return Meaning(as_text(block.get("text")))
    if kind == "thinking":
        return Meaning(reasoning=as_text(block.get("thinking")))
    if kind == "tool_use":
        arguments = arguments_text(block.get("input"))
        call = Call(index, as_text(block.get("id")), as_text(block.get("name")), "", arguments)
        return Meaning(tool_call=True, call=call)
    if kind.endswith("tool_use"):
        return Meaning(tool_call=True, provider_tool=True, call=Call(index, kind=CallKind.HOSTED))
    if kind.endswith("tool_result"):
        return PROVIDER_TOOL
    return BLOCKS.get(kind, OUTPUT)


def _read_delta(delta: Payload, index: int) -> Meaning:
    if text := as_text(delta.get("text")):
        return Meaning(text)
    if reasoning := as_text(delta.get("thinking")):
        return Meaning(reasoning=reasoning)
    if piece := as_text(delta.get("partial_json")):
        return Meaning(tool_call=True, arguments=((index, piece),))
    is_filled = any(
        value for key, value in delta.items() if key not in ("type", "estimated_tokens")
    )
    return DELTAS.get(as_text(delta.get("type")), OUTPUT) if is_filled else NOTHING


def _usage(counts: object) -> Usage | None:
    if type(counts) is not dict:
        return None
    cached = count(counts, "cache_read_input_tokens")
    written = count(counts, "cache_creation_input_tokens")
    more_input = 0
    more_output = 0
    for iteration in as_objects(counts.get("iterations")):
        if iteration.get("type") == "compaction":  # Billed, but counted only here.
            cached += count(iteration, "cache_read_input_tokens")
            written += count(iteration, "cache_creation_input_tokens")
            more_input += count(iteration, "input_tokens")
            more_output += count(iteration, "output_tokens")
    return Usage(
        plus(counts.get("input_tokens"), cached + written + more_input),
        plus(counts.get("output_tokens"), more_output),
        cached,
        written,
        count(counts.get("output_tokens_details"), "thinking_tokens"),
    )


class _Delta(msgspec.Struct, gc=False):
    type: Literal["text_delta", "thinking_delta", "input_json_delta"]
    text: str = ""
    thinking: str = ""
    partial_json: str = ""


class _Event(Routine, gc=False):
    type: Literal["content_block_delta", "content_block_stop"]  # type: ignore[assignment]
    index: Count = 0
    delta: _Delta | None = None
    incomplete: None = None


_decode = msgspec.json.Decoder(_Event).decode


def skim(data: str, listener: Listener) -> bool:
    event = _decode(data)
    delta = event.delta
    if event.type == "content_block_stop":
        listener.end_call(event.index)
    elif delta is None:
        return False
    elif delta.text:
        listener.add_text(delta.text)
    elif delta.thinking:
        listener.add_reasoning(delta.thinking)
    elif delta.partial_json:
        listener.add_arguments(event.index, delta.partial_json)
    else:
        return False
    return True
