"""Bedrock's Converse API, and Amazon's Nova models through invoke, which wrap the same events."""

import json
from collections.abc import Iterator

from .._errors.wording import Wording
from .._framing.aws import AWS_FRAMES, AwsFraming, encode_exception
from .._framing.frames import Event
from .._json import Payload, as_object, dump
from .._report import IncompleteReason, Usage
from ._listener import Call, Listener
from ._reading import Count, EventReader, EventShape, Shape, leniently, plus
from ._spec import DialectSpec, Ending
from ._writing import Draft, Part, PartKind, Writer

_KINDS = (
    "contentBlockDelta",
    "contentBlockStart",
    "contentBlockStop",
    "messageStart",
    "messageStop",
)
# Its other stop reasons are Anthropic's.
_ENDINGS: dict[str, Ending] = {
    "guardrail_intervened": IncompleteReason.CONTENT_FILTER,
    "content_filtered": IncompleteReason.CONTENT_FILTER,
    "malformed_tool_use": IncompleteReason.BROKEN_TOOL_CALL,
    "malformed_model_output": IncompleteReason.OTHER,
}
_EXCEPTIONS = {
    429: "throttlingException",
    500: "internalServerException",
    503: "serviceUnavailableException",
}

# Reading


class _ToolUse(Shape, rename="camel", gc=False):
    tool_use_id: str | None = None
    name: str | None = None
    input: object = None
    type: str | None = None


class _Text(Shape, gc=False):
    text: str | None = None


class _Reasoning(Shape, rename="camel", gc=False):
    text: str | None = None
    reasoning_text: _Text | None = None
    redacted_content: str | None = None


class _Block(Shape, rename="camel", gc=False):
    """A block's start, a delta of it, or all of it."""

    text: str | None = None
    reasoning_content: _Reasoning | None = None
    tool_use: _ToolUse | None = None
    tool_result: object = None
    image: Shape | None = None


class _Counts(Shape, rename="camel", gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    cache_read_input_token_count: Count = 0  # Nova
    cache_write_input_token_count: Count = 0


class _Body(EventShape, rename="camel", gc=False):
    content_block_index: Count = 0
    delta: _Block | None = None
    start: _Block | None = None
    stop_reason: str | None = None
    usage: _Counts | None = None


class _Event(_Body, rename="camel", gc=False):
    """Converse names an event in its frame's header. Nova wraps it in an object of one field."""

    content_block_delta: _Body | None = None
    content_block_start: _Body | None = None
    content_block_stop: _Body | None = None
    message_start: _Body | None = None
    message_stop: _Body | None = None
    metadata: _Body | None = None


def _claims(name: str, payload: Payload) -> bool:
    return name in _KINDS or any(type(payload.get(kind)) is dict for kind in _KINDS)


def _read(name: str, event: _Event, listener: Listener) -> bool:
    kind, body = (name, event) if name in _KINDS or name == "metadata" else _unwrapped(event)
    index = body.content_block_index
    if kind in ("contentBlockDelta", "contentBlockStart"):
        _read_block(body.delta or body.start or _Block(), index, listener)
    elif kind == "contentBlockStop":
        listener.end_call(index)
    elif kind == "messageStop":
        listener.finish(body.stop_reason)
        listener.end()
    elif kind == "metadata" and body.usage is not None:
        listener.add_usage(_usage(body.usage))
    return kind is not None


def _unwrapped(event: _Event) -> tuple[str | None, _Body]:
    wrapped = (
        *(event.content_block_delta, event.content_block_start, event.content_block_stop),
        *(event.message_start, event.message_stop, event.metadata),
    )
    for kind, body in zip((*_KINDS, "metadata"), wrapped, strict=True):
        if body is not None:
            return kind, body
    return None, event


def _read_whole(payload: Payload, listener: Listener) -> bool:
    message = as_object(as_object(payload.get("output")).get("message"))
    if not message or "stopReason" not in payload:
        return False
    blocks = message.get("content")
    for index, block in enumerate(leniently(blocks, list[_Block]) if type(blocks) is list else ()):
        _read_block(block, index, listener)
    ending: _Body = leniently(payload, _Body)
    listener.finish(ending.stop_reason)
    if ending.usage is not None:
        listener.add_usage(_usage(ending.usage))
    return True


def _read_block(block: _Block, index: int, listener: Listener) -> None:
    listener.add_text(block.text)
    if reasoning := block.reasoning_content:
        listener.add_reasoning((reasoning.reasoning_text or reasoning).text)
        if reasoning.redacted_content:
            listener.note_reasoning()
    if block.image is not None:
        listener.note_output()
    tool = block.tool_use
    if block.tool_result is not None or (tool and tool.type == "server_tool_use"):
        listener.note_hosted_tool(index)
    elif tool is not None and tool.name is None and type(tool.input) is str:
        listener.add_arguments(index, tool.input)
    elif tool is not None:
        listener.add_call(Call(index, tool.tool_use_id, tool.name, None, tool.input))


def _usage(counts: _Counts) -> Usage:
    cached = counts.cache_read_input_tokens or counts.cache_read_input_token_count
    written = counts.cache_write_input_tokens or counts.cache_write_input_token_count
    return Usage(plus(counts.input_tokens, cached + written), counts.output_tokens, cached, written)


# Writing


def _stream(draft: Draft) -> Iterator[bytes]:
    yield _frame("messageStart", role="assistant")
    for index, part in enumerate(draft.parts):
        if part.kind is PartKind.CALL:
            start = {"toolUse": {"toolUseId": f"tooluse_{index}", "name": part.name}}
            yield _frame("contentBlockStart", contentBlockIndex=index, start=start)
        for piece in part.pieces:
            yield _frame("contentBlockDelta", contentBlockIndex=index, delta=_delta(part, piece))
        yield _frame("contentBlockStop", contentBlockIndex=index)
    yield _frame("messageStop", stopReason=_stop_reason(draft))
    yield _frame("metadata", **_metadata(draft))


def _whole(draft: Draft) -> Payload:
    content = [_block(part, index) for index, part in enumerate(draft.parts)]
    message = {"role": "assistant", "content": content}
    return {"output": {"message": message}, "stopReason": _stop_reason(draft), **_metadata(draft)}


def _error_body(wording: Wording) -> Payload:
    return {"message": wording.message, "code": wording.code}


def _error(wording: Wording, last: Payload) -> bytes:
    """A stream has few kinds of exception, so the body's `code` says the rest."""
    other = "validationException" if wording.status < 500 else "modelStreamErrorException"
    return encode_exception(_EXCEPTIONS.get(wording.status, other), _error_body(wording))


def _request(model: str, prompt: str) -> Payload:
    return {"messages": [{"role": "user", "content": [{"text": prompt}]}]}


def _frame(kind: str, **fields: object) -> bytes:
    return AwsFraming.encode(Event(kind, dump(fields)))


def _delta(part: Part, piece: str) -> Payload:
    if part.kind is PartKind.CALL:
        return {"toolUse": {"input": piece}}
    return {"text": piece} if part.kind is PartKind.TEXT else {"reasoningContent": {"text": piece}}


def _block(part: Part, index: int) -> Payload:
    if part.kind is PartKind.CALL:
        call = {"toolUseId": f"tooluse_{index}", "name": part.name, "input": json.loads(part.whole)}
        return {"toolUse": call}
    text = {"text": part.whole}
    return text if part.kind is PartKind.TEXT else {"reasoningContent": {"reasoningText": text}}


def _stop_reason(draft: Draft) -> str:
    return draft.finish_reason("end_turn", "tool_use", "max_tokens")


def _metadata(draft: Draft) -> Payload:
    usage = draft.counts("inputTokens", "outputTokens", "totalTokens")
    return {"usage": usage, "metrics": {"latencyMs": 1}}


DIALECT = DialectSpec(
    name="bedrock_converse",
    reader=EventReader(_Event, _read),
    claims=_claims,
    read_whole=_read_whole,
    endings=_ENDINGS,
    content_type=AWS_FRAMES,
    linger=2.0,  # The usage comes after the end.
    endpoint=r"/model/.+/(?:converse|converse-stream|invoke|invoke-with-response-stream)",
    stream_endpoint="/converse-stream|/invoke-with-response-stream",
    error_body=_error_body,
    error_frame=_error,
    writer=Writer(
        stream=_stream,
        whole=_whole,
        error=_error,
        path="/model/{model}/converse-stream",
        request=_request,
    ),
)
