"""Writing an answer as chat chunks."""

from collections.abc import Iterator

from ..._errors.wording import Wording
from ..._framing.frames import encode_json
from ..._json import Payload
from .._writing import DONE, MODEL, Draft, PartKind, Writer, messages_request

_HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL}


def _stream(draft: Draft) -> Iterator[bytes]:
    yield _chunk({"role": "assistant", "content": ""})
    index = 0
    for part in draft.parts:
        if part.kind is PartKind.CALL:
            yield _chunk({"tool_calls": [{"index": index, **_call(index, part.name, "")}]})
            for piece in part.pieces:
                yield _chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
            index += 1
        else:
            field = "content" if part.kind is PartKind.TEXT else "reasoning_content"
            for piece in part.pieces:
                yield _chunk({field: piece})
    yield _chunk({}, _finish_reason(draft))
    yield encode_json({**_HEAD, "choices": [], "usage": _usage(draft)})
    yield DONE


def _whole(draft: Draft) -> Payload:
    message: Payload = {"role": "assistant", "content": draft.joined(PartKind.TEXT) or None}
    if reasoning := draft.joined(PartKind.REASONING):
        message["reasoning_content"] = reasoning
    if calls := [_call(index, part.name, part.whole) for index, part in enumerate(draft.calls)]:
        message["tool_calls"] = calls
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(draft)}
    return {**_HEAD, "object": "chat.completion", "choices": [choice], "usage": _usage(draft)}


def _error(wording: Wording, last: Payload) -> bytes:
    error = {"message": wording.message, "type": wording.code, "code": wording.code}
    return encode_json({"error": error})


def _chunk(delta: Payload, finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return encode_json({**_HEAD, "choices": [choice]})


def _call(index: int, name: str, arguments: str) -> Payload:
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{index}", "type": "function", "function": function}


def _finish_reason(draft: Draft) -> str:
    return draft.finish_reason("stop", "tool_calls", "length")


def _usage(draft: Draft) -> Payload:
    return draft.counts("prompt_tokens", "completion_tokens", "total_tokens")


WRITER = Writer(
    stream=_stream,
    whole=_whole,
    error=_error,
    path="/v1/chat/completions",
    request=messages_request,
)
