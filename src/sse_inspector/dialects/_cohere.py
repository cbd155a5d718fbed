"""Cohere Chat, version 2."""

from collections.abc import Iterator

from .._errors.failure import Category
from .._errors.wording import Wording
from .._json import Payload, as_count, as_object, as_objects, as_text
from .._report import IncompleteReason, Usage
from ._meaning import NOTHING, Call, Meaning
from ._reading import count, kind_of, whole_call
from ._spec import DialectSpec, Ending, Stop
from ._writing import DONE, Draft, Part, PartKind, Writer, messages_request, typed_event

_MARKED = ("message-start", "content-start", "content-delta", "tool-call-start", "message-end")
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


def _claims(name: str, payload: Payload) -> bool:
    return kind_of(name, payload) in _MARKED and type(payload.get("delta")) is dict


def _read(name: str, payload: Payload) -> list[Meaning]:
    kind = kind_of(name, payload)
    index = as_count(payload.get("index")) or 0
    delta = as_object(payload.get("delta"))
    message = as_object(delta.get("message"))
    if kind == "message-start":
        return [Meaning(response_id=as_text(payload.get("id")))]
    if kind in ("content-start", "content-delta"):
        return [_read_content(as_object(message.get("content")))]
    if kind == "tool-plan-delta":
        return [Meaning(reasoning=as_text(message.get("tool_plan")))]
    if kind in ("tool-call-start", "tool-call-delta"):
        return [_read_call(as_object(message.get("tool_calls")), index)]
    if kind == "tool-call-end":
        return [Meaning(tool_call=True, call_end=index)]
    if kind == "message-end":
        return [_read_end(delta)]
    return [NOTHING] if kind in _QUIET else []


def _read_whole(payload: Payload) -> list[Meaning]:
    message = as_object(payload.get("message"))
    if not message or "finish_reason" not in payload:
        return []
    plan = as_text(message.get("tool_plan"))
    meanings = [Meaning(reasoning=plan, response_id=as_text(payload.get("id")))]
    meanings += map(_read_content, as_objects(message.get("content")))
    for call in as_objects(message.get("tool_calls")):
        function = as_object(call.get("function"))
        meanings.append(whole_call(call.get("id"), function.get("name"), function.get("arguments")))
    return [*meanings, _read_end(payload)]


def _read_content(content: Payload) -> Meaning:
    return Meaning(as_text(content.get("text")), reasoning=as_text(content.get("thinking")))


def _read_call(call: Payload, index: int) -> Meaning:
    function = as_object(call.get("function"))
    piece = as_text(function.get("arguments"))
    said = Call(index, as_text(call.get("id")), as_text(function.get("name")), piece)
    return Meaning(tool_call=True, call=said)


def _read_end(end: Payload) -> Meaning:
    usage = None
    counts = as_object(end.get("usage"))
    if tokens := as_object(counts.get("tokens") or counts.get("billed_units")):
        given = as_count(tokens.get("input_tokens"))
        usage = Usage(given, as_count(tokens.get("output_tokens")), count(counts, "cached_tokens"))
    return Meaning(
        usage=usage,
        finish_reason=as_text(end.get("finish_reason")),
        final=True,
        error=end if end.get("error") else None,
    )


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


def _error(wording: Wording) -> bytes:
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
    read=_read,
    claims=_claims,
    read_whole=_read_whole,
    endings=_ENDINGS,
    endpoint="/v2/chat",
    error_frame=lambda wording, last: _error(wording),
    raises_on_error_frame=False,
    writer=Writer(
        stream=_stream, whole=_whole, error=_error, path="/v2/chat", request=messages_request
    ),
)
