"""An answer, written as the events of each dialect."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .._report import Usage


class Part(NamedTuple):
    kind: str  # text, reasoning or tool
    pieces: tuple[str, ...]
    name: str = ""

    @property
    def whole(self) -> str:
        return "".join(self.pieces)


class Draft(NamedTuple):
    parts: tuple[Part, ...] = ()
    usage: Usage = Usage(5, 7)
    token_limit: bool = False

    def reason(self, stop: str, tool: str, length: str) -> str:
        calls = any(part.kind == "tool" for part in self.parts)
        return length if self.token_limit else tool if calls else stop

    def counts(self, input_key: str, output_key: str, total_key: str = "") -> dict[str, Any]:
        given, made = self.usage.input_tokens or 0, self.usage.output_tokens or 0
        total = {total_key: given + made} if total_key else {}
        return {input_key: given, output_key: made, **total}


MODEL = "scripted"
DONE = b"data: [DONE]\n\n"


def frame(payload: dict[str, Any], name: str = "") -> bytes:
    line = f"event: {name}\n" if name else ""
    return f"{line}data: {json.dumps(payload, ensure_ascii=False)}\n\n".encode()


def _typed(kind: str, **fields: Any) -> bytes:
    return frame({"type": kind, **fields}, kind)


def _chat(draft: Draft) -> Iterator[bytes]:
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL}

    def chunk(reason: str | None = None, **delta: Any) -> bytes:
        return frame({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    yield chunk(role="assistant", content="")
    calls = 0
    for part in draft.parts:
        if part.kind != "tool":
            field = "content" if part.kind == "text" else "reasoning_content"
            yield from (chunk(**{field: piece}) for piece in part.pieces)
            continue
        call = {"index": calls, "id": f"call_{calls}", "type": "function"}
        yield chunk(tool_calls=[{**call, "function": {"name": part.name, "arguments": ""}}])
        for piece in part.pieces:
            yield chunk(tool_calls=[{"index": calls, "function": {"arguments": piece}}])
        calls += 1
    yield chunk(draft.reason("stop", "tool_calls", "length"))
    usage = draft.counts("prompt_tokens", "completion_tokens", "total_tokens")
    yield frame({**head, "choices": [], "usage": usage})
    yield DONE


def _response_item(part: Part, index: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """The events of one output item. The last holds the finished item."""
    item: dict[str, Any] = {"id": f"item_{index}", "status": "in_progress"}
    place: dict[str, Any] = {"item_id": item["id"], "output_index": index}
    done: dict[str, Any]
    if part.kind == "tool":
        item |= {"type": "function_call", "call_id": f"call_{index}", "name": part.name}
        item["arguments"], done = "", {"arguments": part.whole}
        stream, wrapper, empty = "function_call_arguments", "", {}
    elif part.kind == "text":
        empty = {"type": "output_text", "text": "", "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": []}
        place |= {"content_index": 0, "logprobs": []}
        done = {"content": [{**empty, "text": part.whole}]}
        stream, wrapper = "output_text", "content_part"
    else:
        empty = {"type": "summary_text", "text": ""}
        item |= {"type": "reasoning", "summary": []}
        place["summary_index"] = 0
        done = {"summary": [{**empty, "text": part.whole}]}
        stream, wrapper = "reasoning_summary_text", "reasoning_summary_part"
    yield "output_item.added", {"output_index": index, "item": item}
    if wrapper:
        yield f"{wrapper}.added", {**place, "part": empty}
    yield from ((f"{stream}.delta", {**place, "delta": piece}) for piece in part.pieces)
    yield f"{stream}.done", place | ({"text": part.whole} if wrapper else done)
    if wrapper:
        yield f"{wrapper}.done", {**place, "part": {**empty, "text": part.whole}}
    yield "output_item.done", {"output_index": index, "item": item | done | {"status": "completed"}}


def _responses(draft: Draft) -> Iterator[bytes]:
    response: dict[str, Any] = {"id": "resp_1", "object": "response", "created_at": 1}
    response |= {"model": MODEL, "status": "in_progress", "output": [], "error": None}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [("created", {"response": response}), ("in_progress", {"response": response})]
    items = []
    for index, part in enumerate(draft.parts):
        events += _response_item(part, index)
        items.append(events[-1][1]["item"])
    status = draft.reason("completed", "completed", "incomplete")
    end = {
        "status": status,
        "output": items,
        "usage": draft.counts("input_tokens", "output_tokens", "total_tokens"),
        "incomplete_details": {"reason": "max_output_tokens"} if draft.token_limit else None,
    }
    events.append((status, {"response": response | end}))
    for number, (kind, fields) in enumerate(events):
        yield _typed(f"response.{kind}", sequence_number=number, **fields)


def _anthropic(draft: Draft) -> Iterator[bytes]:
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": MODEL}
    usage = draft.counts("input_tokens", "output_tokens")
    start: dict[str, Any] = {
        "content": [],
        "stop_reason": None,
        "usage": usage | {"output_tokens": 1},
    }
    yield _typed("message_start", message={**message, **start})
    yield _typed("ping")
    for index, part in enumerate(draft.parts):
        call = {"type": "tool_use", "id": f"toolu_{index}", "name": part.name, "input": {}}
        block, kind, field = {
            "text": ({"type": "text", "text": ""}, "text_delta", "text"),
            "reasoning": (
                {"type": "thinking", "thinking": "", "signature": ""},
                "thinking_delta",
                "thinking",
            ),
            "tool": (call, "input_json_delta", "partial_json"),
        }[part.kind]
        yield _typed("content_block_start", index=index, content_block=block)
        for piece in part.pieces:
            yield _typed("content_block_delta", index=index, delta={"type": kind, field: piece})
        yield _typed("content_block_stop", index=index)
    delta = {"stop_reason": draft.reason("end_turn", "tool_use", "max_tokens")}
    yield _typed("message_delta", delta=delta, usage={"output_tokens": usage["output_tokens"]})
    yield _typed("message_stop")


def _gemini(draft: Draft) -> Iterator[bytes]:
    def chunk(part: dict[str, Any], usage: dict[str, Any], **more: str) -> bytes:
        candidate = {"content": {"parts": [part], "role": "model"}, **more, "index": 0}
        return frame({"candidates": [candidate], "usageMetadata": usage, "modelVersion": MODEL})

    so_far = {"promptTokenCount": draft.usage.input_tokens}
    for part in draft.parts:
        if part.kind == "tool":
            call = {"name": part.name, "args": json.loads(part.whole)}
            yield chunk({"functionCall": call}, so_far)
        else:
            mark = {"thought": True} if part.kind == "reasoning" else {}
            yield from (chunk({"text": piece, **mark}, so_far) for piece in part.pieces)
    usage = draft.counts("promptTokenCount", "candidatesTokenCount", "totalTokenCount")
    yield chunk({"text": ""}, usage, finishReason=draft.reason("STOP", "STOP", "MAX_TOKENS"))


def _gemini_interactions(draft: Draft) -> Iterator[bytes]:
    def event(kind: str, **fields: Any) -> bytes:
        return frame({**fields, "event_type": kind}, kind)

    interaction = {"id": "v1_1", "object": "interaction", "model": MODEL}
    yield event("interaction.created", interaction={**interaction, "status": "in_progress"})
    for index, part in enumerate(draft.parts):
        call = {"type": "function_call", "id": f"call_{index}", "name": part.name, "arguments": {}}
        steps = {"text": {"type": "model_output"}, "reasoning": {"type": "thought"}, "tool": call}
        yield event("step.start", index=index, step=steps[part.kind])
        for piece in part.pieces:
            text = {"type": "text", "text": piece}
            deltas = {
                "text": text,
                "reasoning": {"type": "thought_summary", "content": text},
                "tool": {"type": "arguments_delta", "arguments": piece},
            }
            yield event("step.delta", index=index, delta=deltas[part.kind])
        yield event("step.stop", index=index)
    end = {
        "status": draft.reason("completed", "requires_action", "incomplete"),
        "usage": draft.counts("total_input_tokens", "total_output_tokens", "total_tokens"),
    }
    yield event("interaction.completed", interaction={**interaction, **end})
    yield b"event: done\n" + DONE


def _cohere(draft: Draft) -> Iterator[bytes]:
    yield _typed("message-start", id="1", delta={"message": {"role": "assistant"}})
    for index, part in enumerate(draft.parts):
        bodies: list[dict[str, Any]]
        if part.kind == "tool":
            subject, key = "tool-call", "tool_calls"
            function = {"name": part.name, "arguments": ""}
            bodies = [{"id": f"call_{index}", "type": "function", "function": function}]
            bodies += ({"function": {"arguments": piece}} for piece in part.pieces)
        else:
            subject = key = "content"
            field = "text" if part.kind == "text" else "thinking"
            bodies = [{"type": field, field: ""}, *({field: piece} for piece in part.pieces)]
        for number, body in enumerate(bodies):
            step = "delta" if number else "start"
            yield _typed(f"{subject}-{step}", index=index, delta={"message": {key: body}})
        yield _typed(f"{subject}-end", index=index)
    end = {
        "finish_reason": draft.reason("COMPLETE", "TOOL_CALL", "MAX_TOKENS"),
        "usage": {"tokens": draft.counts("input_tokens", "output_tokens")},
    }
    yield _typed("message-end", delta=end)
    yield DONE


BUILDERS: dict[str, Callable[[Draft], Iterator[bytes]]] = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "gemini_interactions": _gemini_interactions,
    "cohere": _cohere,
}

# The status, then the names that OpenAI, Anthropic and Google give it.
ERRORS = {
    "overloaded": (503, "server_is_overloaded", "overloaded_error", "UNAVAILABLE"),
    "server": (500, "server_error", "api_error", "INTERNAL"),
    "rate_limit": (429, "rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED"),
    "quota": (402, "insufficient_quota", "billing_error", "RESOURCE_EXHAUSTED"),
    "authentication": (401, "invalid_api_key", "authentication_error", "UNAUTHENTICATED"),
    "validation": (400, "invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
}


def error_event(dialect: str, kind: str, message: str) -> bytes:
    status, code, anthropic, google = ERRORS[kind]
    if dialect == "gemini":
        return frame({"error": {"code": status, "message": message, "status": google}})
    if dialect == "anthropic":
        return _typed("error", error={"type": anthropic, "message": message})
    error = {"message": message, "type": code, "code": code}
    if dialect == "gemini_interactions":
        return frame({"error": error, "event_type": "error"}, "error")
    return frame({"error": error}) if dialect == "chat" else _typed("error", error=error)
