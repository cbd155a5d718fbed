"""Writing an answer as Anthropic's events."""

import json
from collections.abc import Callable, Iterator
from functools import partial

from ..._errors.wording import Wording
from ..._framing.aws import AWS_FRAMES, AwsFraming
from ..._framing.frames import Event
from ..._json import Payload, dump
from .._writing import MODEL, Draft, Part, PartKind, Variant, Writer, messages_request, typed_event

_MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL}
_DELTAS = {
    PartKind.TEXT: ("text_delta", "text"),
    PartKind.REASONING: ("thinking_delta", "thinking"),
    PartKind.CALL: ("input_json_delta", "partial_json"),
}
_BEDROCK_PATHS = ("/invoke", "/invoke-with-response-stream")
_BEDROCK_EVENT = "chunk"


def _stream(draft: Draft, frame: Callable[..., bytes] = typed_event) -> Iterator[bytes]:
    usage = {"input_tokens": draft.input_tokens, "output_tokens": 1}
    message: Payload = {**_MESSAGE, "content": [], "stop_reason": None, "usage": usage}
    yield frame("message_start", message=message)
    yield frame("ping")
    for index, part in enumerate(draft.parts):
        yield frame("content_block_start", index=index, content_block=_block(part, index, ""))
        kind, field = _DELTAS[part.kind]
        for piece in part.pieces:
            yield frame("content_block_delta", index=index, delta={"type": kind, field: piece})
        yield frame("content_block_stop", index=index)
    delta = {"stop_reason": _stop_reason(draft)}
    yield frame("message_delta", delta=delta, usage={"output_tokens": draft.output_tokens})
    yield frame("message_stop")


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


def _bedrock_frame(kind: str, **fields: object) -> bytes:
    return AwsFraming.encode(Event(_BEDROCK_EVENT, dump({"type": kind, **fields})))


def _variant_for(path: str, body: Payload) -> Variant | None:
    if not path.endswith(_BEDROCK_PATHS):
        return None
    stream = partial(_stream, frame=_bedrock_frame)
    return Variant(stream=stream, whole=_whole, content_type=AWS_FRAMES, event_name=_BEDROCK_EVENT)


WRITER = Writer(
    stream=_stream,
    whole=_whole,
    error=_error,
    path="/v1/messages",
    request=messages_request,
    variant_for=_variant_for,
)
