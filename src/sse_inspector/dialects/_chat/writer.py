"""Writing an answer as chat chunks."""

from collections.abc import Iterator
from functools import partial

from ..._errors.wording import Wording
from ..._framing.frames import encode_json
from ..._json import Payload, as_object
from .._writing import DONE, MODEL, Draft, PartKind, Variant, Writer, messages_request

_HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL}
_LEGACY_HEAD = {**_HEAD, "id": "cmpl-1", "object": "text_completion"}
_CHAT_PATHS = ("/chat/completions", "/agents/completions", "/fim/completions")  # Two are Mistral's.


def _stream(draft: Draft, *, always_has_choice: bool = False) -> Iterator[bytes]:
    for delta in _deltas(draft):
        yield encode_json({**_HEAD, "choices": [_choice(delta)]})
    yield encode_json({**_HEAD, "choices": [_choice({}, _finish_reason(draft))]})
    choices = [_choice({})] if always_has_choice else []
    yield encode_json({**_HEAD, "choices": choices, "usage": _usage(draft)})
    yield DONE


def _deltas(draft: Draft) -> Iterator[Payload]:
    yield {"role": "assistant", "content": ""}
    index = 0
    for part in draft.parts:
        if part.kind is PartKind.CALL:
            yield {"tool_calls": [{"index": index, **_call(index, part.name, "")}]}
            for piece in part.pieces:
                yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
            index += 1
        else:
            field = "content" if part.kind is PartKind.TEXT else "reasoning_content"
            for piece in part.pieces:
                yield {field: piece}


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


def _choice(delta: Payload, finish_reason: str | None = None) -> Payload:
    return {"index": 0, "delta": delta, "finish_reason": finish_reason}


def _call(index: int, name: str, arguments: str) -> Payload:
    function = {"name": name, "arguments": arguments}
    return {"id": f"call_{index}", "type": "function", "function": function}


def _finish_reason(draft: Draft) -> str:
    return draft.finish_reason("stop", "tool_calls", "length")


def _usage(draft: Draft) -> Payload:
    return draft.counts("prompt_tokens", "completion_tokens", "total_tokens")


def _legacy_stream(draft: Draft, *, always_has_choice: bool) -> Iterator[bytes]:
    """Legacy completions have only text, so a chunk of reasoning or of a call is empty."""
    for delta in _deltas(draft):
        yield encode_json({**_LEGACY_HEAD, "choices": [_legacy_choice(delta.get("content", ""))]})
    yield encode_json({**_LEGACY_HEAD, "choices": [_last_legacy_choice(draft, "")]})
    choices = [_legacy_choice("")] if always_has_choice else []
    yield encode_json({**_LEGACY_HEAD, "choices": choices, "usage": _usage(draft)})
    yield DONE


def _legacy_whole(draft: Draft) -> Payload:
    choice = _last_legacy_choice(draft, draft.joined(PartKind.TEXT))
    return {**_LEGACY_HEAD, "choices": [choice], "usage": _usage(draft)}


def _legacy_choice(text: str, finish_reason: str | None = None) -> Payload:
    return {"index": 0, "text": text, "logprobs": None, "finish_reason": finish_reason}


def _last_legacy_choice(draft: Draft, text: str) -> Payload:
    return _legacy_choice(text, draft.finish_reason("stop", "stop", "length"))


def _variant_for(path: str, body: Payload) -> Variant | None:
    # A client that did not ask for usage may read `choices[0]` of every chunk.
    # So its usage comes with an empty choice, as OpenRouter sends it.
    asks_for_usage = as_object(body.get("stream_options")).get("include_usage") is True
    if path.endswith("/completions") and not path.endswith(_CHAT_PATHS):
        stream = partial(_legacy_stream, always_has_choice=not asks_for_usage)
        return Variant(stream=stream, whole=_legacy_whole, is_opt_in=True)
    if asks_for_usage:
        return None
    return Variant(stream=partial(_stream, always_has_choice=True), whole=_whole, is_opt_in=True)


WRITER = Writer(
    stream=_stream,
    whole=_whole,
    error=_error,
    path="/v1/chat/completions",
    request=messages_request,
    variant_for=_variant_for,
)
