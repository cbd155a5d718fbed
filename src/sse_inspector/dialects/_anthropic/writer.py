"""Writing an answer as Anthropic's events."""

import json
from collections.abc import Iterator

from ..._errors.wording import Wording
from ..._json import Payload
from .._writing import MODEL, Draft, Part, PartKind, Writer, messages_request, typed_event

_MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL}
_DELTAS = {
    PartKind.TEXT: ("text_delta", "text"),
    PartKind.REASONING: ("thinking_delta", "thinking"),
    PartKind.CALL: ("input_json_delta", "partial_json"),
}


def _stream(draft: Draft) -> Iterator[bytes]:
    usage = {"input_tokens": draft.input_tokens, "output_tokens": 1}
    message: Payload = {**_MESSAGE, "content": [], "stop_reason": None, "usage": usage}
    yield typed_event("message_start", message=message)
    yield typed_event("ping")
    for index, part in enumerate(draft.parts):
        yield typed_event("content_block_start", index=index, content_block=_block(part, index, ""))
        kind, field = _DELTAS[part.kind]
        for piece in part.pieces:
            yield typed_event(
                "content_block_delta", index=index, delta={"type": kind, field: piece}
            )
        yield typed_event("content_block_stop", index=index)
    delta = {"stop_reason": _stop_reason(draft)}
    yield typed_event("message_delta", delta=delta, usage={"output_tokens": draft.output_tokens})
    yield typed_event("message_stop")


def _whole(draft: Draft) -> Payload:
    return {
        **_MESSAGE,
        "content": [_block(part, index, part.whole) for index, part in enumerate(draft.parts)],
        "stop_reason": _stop_reason(draft),
        "usage": draft.counts("input_tokens", "output_tokens"),
    }


def _error(wording: Wording, last: Payload) -> bytes:
    return typed_event("error", error={"type": wording.type, "message": wording.message})


def _block(part: Part, index: int, content: str) -> Payload:
    if part.kind is PartKind.TEXT:
        return {"type": "text", "text": content}
    if part.kind is PartKind.REASONING:
        return {"type": "thinking", "thinking": content, "signature": ""}
    arguments = json.loads(content or "{}")
    return {"type": "tool_use", "id": f"toolu_{index}", "name": part.name, "input": arguments}


def _stop_reason(draft: Draft) -> str:
    return draft.finish_reason("end_turn", "tool_use", "max_tokens")


WRITER = Writer(
    stream=_stream, whole=_whole, error=_error, path="/v1/messages", request=messages_request
)
