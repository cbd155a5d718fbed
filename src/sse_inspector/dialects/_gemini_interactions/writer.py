"""Writing an answer as Interactions' events."""

import json
from collections.abc import Iterator

from ..._errors.wording import Wording
from ..._framing.frames import encode_json
from ..._json import Payload
from .._writing import DONE, MODEL, Draft, Part, PartKind, Writer, input_request

_INTERACTION = {"id": "v1_1", "object": "interaction", "model": MODEL}


def event(kind: str, **fields: object) -> bytes:
    return encode_json({**fields, "event_type": kind}, kind)


def _stream(draft: Draft) -> Iterator[bytes]:
    yield event("interaction.created", interaction={**_INTERACTION, "status": "in_progress"})
    for index, part in enumerate(draft.parts):
        yield event("step.start", index=index, step=_step(part, index, ""))
        for piece in part.pieces:
            yield event("step.delta", index=index, delta=_delta(part, piece))
        yield event("step.stop", index=index)
    yield event("interaction.completed", interaction=_ended(draft))
    yield b"event: done\n" + DONE


def _whole(draft: Draft) -> Payload:
    steps = [_step(part, index, part.whole) for index, part in enumerate(draft.parts)]
    return {**_ended(draft), "steps": steps}


def _error(wording: Wording, last: Payload) -> bytes:
    error = {"message": wording.message, "type": wording.code, "code": wording.code}
    return event("error", error=error)


def _step(part: Part, index: int, text: str) -> Payload:
    """A step as it starts, with no text, or as it ends."""
    if part.kind is PartKind.CALL:
        call = {"id": f"call_{index}", "name": part.name, "arguments": json.loads(text or "{}")}
        return {"type": "function_call", **call}
    kind, field = (
        ("model_output", "content") if part.kind is PartKind.TEXT else ("thought", "summary")
    )
    return {"type": kind, field: [{"type": "text", "text": text}]} if text else {"type": kind}


def _delta(part: Part, piece: str) -> Payload:
    if part.kind is PartKind.CALL:
        return {"type": "arguments_delta", "arguments": piece}
    text = {"type": "text", "text": piece}
    return text if part.kind is PartKind.TEXT else {"type": "thought_summary", "content": text}


def _ended(draft: Draft) -> Payload:
    return {
        **_INTERACTION,
        "status": draft.finish_reason("completed", "requires_action", "incomplete"),
        "usage": draft.counts("total_input_tokens", "total_output_tokens", "total_tokens"),
    }


WRITER = Writer(
    stream=_stream, whole=_whole, error=_error, path="/v1beta/interactions", request=input_request
)
