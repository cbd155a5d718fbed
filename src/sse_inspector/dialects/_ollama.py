"""Ollama's own API: `/api/chat` and `/api/generate`, as lines of JSON."""

import json
from collections.abc import Callable, Iterator
from functools import partial

from .._errors.wording import Wording
from .._framing.lines import NDJSON
from .._json import Payload, dump
from .._report import Usage
from ._listener import Listener
from ._reading import Count, EventReader, EventShape, Shape
from ._spec import DialectSpec, Stop
from ._writing import MODEL, Draft, Part, PartKind, Variant, Writer, messages_request

# Reading


class _Function(Shape, gc=False):
    name: str | None = None
    arguments: object = None


class _Call(Shape, gc=False):
    id: str | None = None
    function: _Function | None = None


class _Message(Shape, gc=False):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None
    images: list[str] | None = None


class _Line(EventShape, gc=False):
    model: str | None = None
    message: _Message | None = None
    response: str | None = None  # type: ignore[assignment]
    thinking: str | None = None
    image: str | None = None
    done: bool | None = None
    done_reason: str | None = None
    prompt_eval_count: Count | None = None
    eval_count: Count | None = None


def _claims(name: str, payload: Payload) -> bool:
    has_content = type(payload.get("message")) is dict or type(payload.get("response")) is str
    return has_content and type(payload.get("done")) is bool and "model" in payload


def _read(name: str, line: _Line, listener: Listener) -> bool:
    if line.done is None:
        return False
    message = line.message or _Message(line.response, line.thinking)
    listener.identify(None, line.model)
    listener.add_reasoning(message.thinking)
    listener.add_text(message.content)
    if message.images or line.image:
        listener.note_output()
    for call in message.tool_calls or ():
        function = call.function or _Function()
        listener.add_whole_call(call.id, function.name, function.arguments)
    if line.done:
        listener.finish(line.done_reason)
        if line.prompt_eval_count or line.eval_count:
            listener.add_usage(Usage(line.prompt_eval_count, line.eval_count))
        listener.end()
    return True


_READER = EventReader(_Line, _read)


def _read_whole(payload: Payload, listener: Listener) -> bool:
    return _claims("", payload) and _READER.read_payload("", payload, listener)


# Writing

_HEAD = {"model": MODEL, "created_at": "2025-01-01T00:00:00Z"}


def _chat_content(draft: Draft) -> Payload:
    message: Payload = {"role": "assistant", "content": draft.joined(PartKind.TEXT)}
    if thinking := draft.joined(PartKind.REASONING):
        message["thinking"] = thinking
    if calls := [{"name": part.name, "arguments": json.loads(part.whole)} for part in draft.calls]:
        message["tool_calls"] = [{"function": call} for call in calls]
    return {"message": message}


def _generate_content(draft: Draft) -> Payload:
    """`/api/generate` takes no tools, so the line of a call is empty."""
    content = {"response": draft.joined(PartKind.TEXT)}
    if thinking := draft.joined(PartKind.REASONING):
        content["thinking"] = thinking
    return content


def _stream(draft: Draft, content: Callable[[Draft], Payload] = _chat_content) -> Iterator[bytes]:
    for part in draft.parts:
        for piece in (part.whole,) if part.kind is PartKind.CALL else part.pieces:
            one_piece = Draft((Part(part.kind, (piece,), part.name),))
            yield _line({**_HEAD, **content(one_piece), "done": False})
    yield _line({**_HEAD, **content(Draft()), **_ending(draft)})


def _whole(draft: Draft, content: Callable[[Draft], Payload] = _chat_content) -> Payload:
    return {**_HEAD, **content(draft), **_ending(draft)}


def _ending(draft: Draft) -> Payload:
    return {
        "done": True,
        "done_reason": draft.finish_reason("stop", "stop", "length"),
        **draft.counts("prompt_eval_count", "eval_count"),
    }


def _variant_for(path: str, body: Payload) -> Variant | None:
    if not path.endswith("/api/generate"):
        return None
    return Variant(
        stream=partial(_stream, content=_generate_content),
        whole=partial(_whole, content=_generate_content),
    )


def _error_body(wording: Wording) -> Payload:
    """Its client reads `error` as text. The other fields are for those who want the cause."""
    return {"error": wording.message, "code": wording.code, "status": wording.status}


def _error(wording: Wording, last: Payload) -> bytes:
    return _line(_error_body(wording))


def _line(payload: Payload) -> bytes:
    return dump(payload).encode() + b"\n"


DIALECT = DialectSpec(
    name="ollama",
    reader=_READER,
    claims=_claims,
    read_whole=_read_whole,
    endings={"load": Stop.AS_ASKED, "unload": Stop.AS_ASKED},
    content_type=NDJSON,
    endpoint="/api/chat|/api/generate",
    stream_endpoint="/api/chat|/api/generate",
    has_common_paths=True,
    error_body=_error_body,
    error_frame=_error,
    writer=Writer(
        stream=_stream,
        whole=_whole,
        error=_error,
        path="/api/chat",
        request=messages_request,
        variant_for=_variant_for,
    ),
)
