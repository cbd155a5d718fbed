"""Writing an answer as the events of OpenAI Responses."""

from collections.abc import Iterator

from ..._errors.wording import Wording
from ..._json import Payload, as_count
from .._writing import MODEL, Draft, Part, PartKind, Writer, input_request, typed_event

_Event = tuple[str, Payload]

_STARTED: Payload = {
    "id": "resp_1",
    "object": "response",
    "created_at": 1,
    "model": MODEL,
    "status": "in_progress",
    "output": [],
    "error": None,
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
}


def _stream(draft: Draft) -> Iterator[bytes]:
    for number, (kind, fields) in enumerate(_events(draft)):
        yield typed_event(f"response.{kind}", sequence_number=number, **fields)


def _events(draft: Draft) -> Iterator[_Event]:
    yield "created", {"response": _STARTED}
    yield "in_progress", {"response": _STARTED}
    for index, part in enumerate(draft.parts):
        place = {"item_id": f"item_{index}", "output_index": index}
        yield "output_item.added", {"output_index": index, "item": _item(part, index, "")}
        if part.kind is PartKind.CALL:
            yield from _arguments_events(part, place)
        else:
            yield from _text_events(part, place)
        yield "output_item.done", {"output_index": index, "item": _item(part, index, part.whole)}
    response = _whole(draft)
    yield response["status"], {"response": response}


def _arguments_events(part: Part, place: Payload) -> Iterator[_Event]:
    for piece in part.pieces:
        yield "function_call_arguments.delta", {**place, "delta": piece}
    yield "function_call_arguments.done", {**place, "name": part.name, "arguments": part.whole}


def _text_events(part: Part, place: Payload) -> Iterator[_Event]:
    if part.kind is PartKind.TEXT:
        wrapper = "content_part"
        subject = "output_text"
        place = {**place, "content_index": 0, "logprobs": []}
    else:
        wrapper = "reasoning_summary_part"
        subject = "reasoning_summary_text"
        place = {**place, "summary_index": 0}
    yield f"{wrapper}.added", {**place, "part": _content(part, "")}
    for piece in part.pieces:
        yield f"{subject}.delta", {**place, "delta": piece}
    yield f"{subject}.done", {**place, "text": part.whole}
    yield f"{wrapper}.done", {**place, "part": _content(part, part.whole)}


def _content(part: Part, text: str) -> Payload:
    if part.kind is PartKind.TEXT:
        return {"type": "output_text", "text": text, "annotations": []}
    return {"type": "summary_text", "text": text}


def _item(part: Part, index: int, text: str) -> Payload:
    """An item as it starts, with no text, or as it ends."""
    item = {"id": f"item_{index}", "status": "completed" if text else "in_progress"}
    if part.kind is PartKind.CALL:
        call = {"call_id": f"call_{index}", "name": part.name, "arguments": text}
        return {**item, "type": "function_call", **call}
    content = [_content(part, text)] if text else []
    if part.kind is PartKind.TEXT:
        return {**item, "type": "message", "role": "assistant", "content": content}
    return {**item, "type": "reasoning", "summary": content}


def _whole(draft: Draft) -> Payload:
    usage = {
        **draft.counts("input_tokens", "output_tokens", "total_tokens"),
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    return {
        **_STARTED,
        "status": draft.finish_reason("completed", "completed", "incomplete"),
        "output": [_item(part, index, part.whole) for index, part in enumerate(draft.parts)],
        "usage": usage,
        "incomplete_details": {"reason": "max_output_tokens"} if draft.token_limit else None,
    }


def _error(wording: Wording, last: Payload) -> bytes:
    flat = {"code": wording.code, "message": wording.message, "param": None}
    error = {"type": wording.code, **flat}
    return typed_event("error", sequence_number=number_after(last), **flat, error=error)


def number_after(last: Payload) -> int:
    previous = as_count(last.get("sequence_number"))
    return 0 if previous is None else previous + 1


WRITER = Writer(
    stream=_stream, whole=_whole, error=_error, path="/v1/responses", request=input_request
)
