"""Cohere Chat, version 2."""

from collections.abc import Iterator

from .._errors.failure import Category
from .._errors.wording import Wording
from .._json import Payload, as_count, as_object, as_text
from .._report import IncompleteReason, Usage
from ._listener import Call, Listener
from ._reading import Count, EventReader, EventShape, Shape, kind_of, leniently
from ._spec import DialectSpec, Ending, Stop
from ._writing import DONE, Draft, Part, PartKind, Writer, messages_request, typed_event

_MARKED = ("message-start", "content-start", "content-delta", "tool-call-start", "message-end")
_WITH_CONTENT = (
    "content-delta",
    "content-start",
    "tool-plan-delta",
    "tool-call-start",
    "tool-call-delta",
)
_QUIET = ("content-end", "citation-start", "citation-end", "debug")
_ENDINGS: dict[str, Ending] = {
    "complete": Stop.NORMAL,
    "tool_call": Stop.FOR_CALLS,
    "stop_sequence": Stop.AS_ASKED,
    "max_tokens": IncompleteReason.TOKEN_LIMIT,
    "error_limit": IncompleteReason.TOKEN_LIMIT,
    "error_toxic": IncompleteReason.CONTENT_FILTER,
    "error": Category.SERVER,
    "timeout": Category.UPSTREAM,
}

# Reading


class _Content(Shape, gc=False):
    text: str | None = None
    thinking: str | None = None


class _Function(Shape, gc=False):
    name: str | None = None
    arguments: str | None = None


class _Call(Shape, gc=False):
    id: str | None = None
    function: _Function | None = None


class _Message(Shape, gc=False):
    """An event has one content or one call. A whole answer has lists of them."""

    content: _Content | list[_Content] | None = None
    tool_plan: str | None = None
    tool_calls: _Call | list[_Call] | None = None


class _Delta(Shape, gc=False):
    message: _Message | None = None
    finish_reason: str | None = None
    usage: Payload | None = None
    error: object = None


class _Event(EventShape, gc=False):
    type: str | None = None  # type: ignore[assignment]
    id: str | None = None
    index: Count = 0
    delta: _Delta | None = None


def _claims(name: str, payload: Payload) -> bool:
    return kind_of(name, payload) in _MARKED and type(payload.get("delta")) is dict


def _read(name: str, event: _Event, listener: Listener) -> bool:
    kind = event.type or name
    delta = event.delta or _Delta()
    if kind in _WITH_CONTENT:
        _read_message(delta.message or _Message(), event.index, listener)
    elif kind == "message-start":
        listener.identify(event.id, None)
    elif kind == "tool-call-end":
        listener.end_call(event.index)
    elif kind == "message-end":
        _read_end(delta, listener)
    else:
        return kind in _QUIET
    return True


def _read_whole(payload: Payload, listener: Listener) -> bool:
    answer: _Delta = leniently(payload, _Delta)
    if answer.message is None or answer.finish_reason is None:
        return False
    listener.identify(as_text(payload.get("id")), None)
    _read_message(answer.message, 0, listener)
    _read_end(answer, listener)
    return True


def _read_message(message: _Message, first_index: int, listener: Listener) -> None:
    listener.add_reasoning(message.tool_plan)
    contents = message.content
    for content in [contents] if isinstance(contents, _Content) else contents or ():
        listener.add_reasoning(content.thinking)
        listener.add_text(content.text)
    calls = message.tool_calls
    for index, call in enumerate([calls] if isinstance(calls, _Call) else calls or (), first_index):
        function = call.function or _Function()
        listener.add_call(Call(index, call.id, function.name, function.arguments))


def _read_end(end: _Delta, listener: Listener) -> None:
    if end.error:
        listener.fail({"error": end.error})
    listener.finish(end.finish_reason)
    counts = end.usage or {}
    if tokens := as_object(counts.get("tokens") or counts.get("billed_units")):
        given = as_count(tokens.get("input_tokens"))
        made = as_count(tokens.get("output_tokens"))
        listener.add_usage(Usage(given, made, as_count(counts.get("cached_tokens")) or 0))
    listener.end()


# Writing


def _stream(draft: Draft) -> Iterator[bytes]:
    yield typed_event("message-start", id="1", delta={"message": {"role": "assistant"}})
    for index, part in enumerate(draft.parts):
        is_call = part.kind is PartKind.CALL
        subject = "tool-call" if is_call else "content"
        field = "tool_calls" if is_call else "content"
        start = {"message": {field: _block(part, index, "")}}
        yield typed_event(f"{subject}-start", index=index, delta=start)
        for piece in part.pieces:
            body = {"function": {"arguments": piece}} if is_call else {_field_of(part): piece}
            yield typed_event(f"{subject}-delta", index=index, delta={"message": {field: body}})
        yield typed_event(f"{subject}-end", index=index)
    yield typed_event("message-end", delta=_end(draft))
    yield DONE


def _whole(draft: Draft) -> Payload:
    message: Payload = {"role": "assistant"}
    for index, part in enumerate(draft.parts):
        field = "tool_calls" if part.kind is PartKind.CALL else "content"
        message.setdefault(field, []).append(_block(part, index, part.whole))
    return {"id": "1", "message": message, **_end(draft)}


def _error(wording: Wording, last: Payload) -> bytes:
    """Cohere's SDK skips an `error` event. It hands this one on, without raising."""
    delta = {"finish_reason": "ERROR", "error": wording.message}
    return typed_event("message-end", delta=delta, error=wording.fields())


def _field_of(part: Part) -> str:
    return "text" if part.kind is PartKind.TEXT else "thinking"


def _block(part: Part, index: int, text: str) -> Payload:
    if part.kind is not PartKind.CALL:
        return {"type": _field_of(part), _field_of(part): text}
    function = {"name": part.name, "arguments": text}
    return {"id": f"call_{index}", "type": "function", "function": function}


def _end(draft: Draft) -> Payload:
    return {
        "finish_reason": draft.finish_reason("COMPLETE", "TOOL_CALL", "MAX_TOKENS"),
        "usage": {"tokens": draft.counts("input_tokens", "output_tokens")},
    }


DIALECT = DialectSpec(
    name="cohere",
    reader=EventReader(_Event, _read),
    claims=_claims,
    read_whole=_read_whole,
    endings=_ENDINGS,
    endpoint="/v2/chat",
    error_frame=_error,
    raises_on_error_frame=False,
    writer=Writer(
        stream=_stream, whole=_whole, error=_error, path="/v2/chat", request=messages_request
    ),
)
