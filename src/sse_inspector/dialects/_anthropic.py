"""Anthropic Messages."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from .._json import as_object, as_objects, as_text
from ._base import NOTHING, Dialect, Meaning, Payload, Routine, kind_of, usage_in

# The field that shows each kind of event to be Anthropic's, and not a namesake.
_MARKS = {
    "message_start": "message",
    "content_block_start": "content_block",
    "content_block_delta": "delta",
    "message_delta": "delta",
    "message_stop": "type",
}


def _claims(name: str, payload: Payload) -> bool:
    return _MARKS.get(kind_of(name, payload)) in payload


def _read(name: str, payload: Payload) -> Iterator[Meaning]:
    kind = kind_of(name, payload)
    delta = as_object(payload.get("delta"))
    if kind == "content_block_delta":
        quiet = delta.get("type") in ("signature_delta", "citations_delta")
        filled = any(value for key, value in delta.items() if key != "type")
        yield Meaning(text=as_text(delta.get("text")), output=filled and not quiet)
    elif kind == "content_block_start":
        yield _read_block(as_object(payload.get("content_block")))
    elif kind == "content_block_stop":
        yield NOTHING
    elif kind == "message_start":
        message = as_object(payload.get("message"))
        yield Meaning(usage=usage_in(message.get("usage"), "input_tokens", "output_tokens"))
        yield from map(_read_block, as_objects(message.get("content")))
    elif kind == "message_delta":
        yield Meaning(
            usage=usage_in(payload.get("usage"), "input_tokens", "output_tokens"),
            finish_reason=as_text(delta.get("stop_reason")),
        )
    elif kind == "message_stop":
        yield Meaning(final=True)


def _read_block(block: Payload) -> Meaning:
    kind = as_text(block.get("type"))
    if kind == "text":
        return Meaning(text=as_text(block.get("text")))
    if kind == "thinking":
        return Meaning(output=bool(block.get("thinking")))
    return Meaning(output=True, tool_call=kind.endswith(("tool_use", "tool_result")))


class _Piece(msgspec.Struct, gc=False):
    text: str = ""


class _Block(_Piece, gc=False):
    type: str = ""


class _BlockEvent(Routine, gc=False):
    type: Literal["content_block_delta", "content_block_start", "content_block_stop"]  # type: ignore[assignment]
    delta: _Piece | None = None
    content_block: _Block | None = None


_decode = msgspec.json.Decoder(_BlockEvent).decode


def _skim(data: str | bytes) -> Meaning | str | None:
    event = _decode(data)
    if event.type == "content_block_delta":
        return event.delta.text if event.delta else ""
    if event.type == "content_block_stop":
        return ""
    block = event.content_block
    if block is None or block.type == "text":
        return block.text if block else ""
    return _read_block({"type": block.type})


DIALECT = Dialect(name="anthropic", read=_read, claims=_claims, skim=_skim)
