"""Reading chat chunks."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from ..._errors.envelopes import is_set
from ..._json import Payload, as_count, as_object, as_objects, as_text
from ..._report import Usage
from .._meaning import Call, CallKind, Meaning
from .._reading import arguments_text, count
from .._skimming import Count, Listener, Routine

# Providers keep inventing names for reasoning and media, so text or a list under any name but
# these is output.
_NOT_OUTPUT = frozenset(
    (
        *("role", "name", "id", "type", "channel", "phase", "token_ids", "finish_reason"),
        *("annotations", "citations", "signature", "reasoning_signature", "reasoning_opaque"),
    )
)
_CALL_FIELDS = ("tool_calls", "function_call")
_REASONING_LISTS = ("reasoning_details", "thinking_blocks")  # Either may hold only a signature.
_REASONING_WORDS = ("reason", "think", "thought")
_NESTED_OUTPUT = ("data", "transcript", "content", "text", "url")


def claims(name: str, payload: Payload) -> bool:
    choices = payload.get("choices")
    if type(choices) is not list:
        return payload.get("object") == "chat.completion.chunk"
    for choice in as_objects(choices):
        if "delta" in choice or "finish_reason" in choice or {"text", "index"} <= choice.keys():
            return True
    return not choices


def read(name: str, payload: Payload) -> list[Meaning]:
    choices = payload.get("choices")
    meanings = []
    for choice in as_objects(choices):
        meanings += _read_choice(choice)
    counts = payload.get("usage")
    if not counts and "x_groq" in payload:
        counts = as_object(payload["x_groq"]).get("usage")
    is_chunk = meanings or counts or choices == [] or (choices is None and "object" in payload)
    if is_chunk:
        about_the_response = Meaning(
            usage=_usage(counts) if type(counts) is dict else None,
            response_id=as_text(payload.get("id")),
            model=as_text(payload.get("model")),
        )
        meanings.append(about_the_response)
    return meanings


def read_whole(payload: Payload) -> list[Meaning]:
    choices = as_objects(payload.get("choices"))
    if not any("message" in choice or "text" in choice for choice in choices):
        return []
    as_deltas = [{**choice, "delta": choice.get("message")} for choice in choices]
    return read("", {**payload, "choices": as_deltas})


def _read_choice(choice: Payload) -> list[Meaning]:
    index = as_count(choice.get("index")) or 0
    finish_reason = as_text(choice.get("finish_reason"))
    delta = choice.get("delta")
    meanings: list[Meaning]
    if type(delta) is dict:
        meanings = _read_delta(delta, index) if delta else []
        if choice.get("text") and not delta.get("content"):
            meanings.append(Meaning(output=True, choice=index))
    elif finish_reason and "message" in choice:  # The whole message, after its pieces or instead.
        meanings = [
            msgspec.structs.replace(meaning, text="", recap=meaning.text, repeats=True)
            for meaning in _read_delta(as_object(choice["message"]), index)
        ]
    else:  # Legacy completions have `text`.
        content = {"content": choice.get("text") or delta}
        meanings = _read_delta(as_object(choice.get("message")) or content, index)

    if finish_reason:
        native = _native_finish_reason(choice)
        meanings.append(
            Meaning(choice=index, finish_reason=finish_reason, native_finish_reason=native)
        )
    if "error" in choice and is_set(choice["error"]):  # OpenRouter
        meanings.insert(0, Meaning(error={"error": choice["error"]}))
    return meanings or [Meaning(choice=index)]


def _native_finish_reason(choice: Payload) -> str:
    stop_sequence = choice.get("stop_reason") or choice.get("matched_stop")  # vLLM, SGLang
    if type(stop_sequence) is str and stop_sequence not in ("stop", "end_turn"):
        return "stop_sequence" if choice["finish_reason"] == "stop" else ""
    return as_text(choice.get("native_finish_reason"))  # OpenRouter


def _read_delta(delta: Payload, choice: int) -> list[Meaning]:
    meanings = []
    has_reasoning = False
    for key, value in delta.items():
        if not value or key in _NOT_OUTPUT:
            continue
        if key == "content":
            meanings.append(_read_content(value, choice))
        elif key in _CALL_FIELDS:
            meanings += _read_calls(key, value, choice)
        elif key == "executed_tools":  # Groq
            meanings.append(Meaning(tool_call=True, provider_tool=True, choice=choice))
        elif key == "refusal" and type(value) is str:
            meanings.append(Meaning(refusal=value, choice=choice))
        elif reasoning := _reasoning_in(key, value):
            if not has_reasoning:  # Gateways send the same reasoning under two names.
                meanings.append(Meaning(reasoning=reasoning, choice=choice))
            has_reasoning = True
        elif _is_other_output(key, value):
            meanings.append(Meaning(output=True, choice=choice))
    return meanings


def _read_content(content: object, choice: int) -> Meaning:
    if type(content) is str:
        return Meaning(content, choice=choice)
    parts = as_objects(content)  # Mistral
    thoughts = [thought for part in parts for thought in as_objects(part.get("thinking"))]
    return Meaning(
        text="".join(as_text(part.get("text")) for part in parts),
        reasoning="".join(as_text(thought.get("text")) for thought in thoughts),
        output=not parts or any("text" not in part and "thinking" not in part for part in parts),
        choice=choice,
    )


def _reasoning_in(key: str, value: object) -> str:
    if type(value) is dict:
        return as_text(value.get("reasoning_content") or value.get("reasoning"))
    if key in _REASONING_LISTS:
        return "".join(
            as_text(part.get("text") or part.get("summary") or part.get("thinking"))
            for part in as_objects(value)
        )
    return as_text(value) if any(word in key for word in _REASONING_WORDS) else ""


def _is_other_output(key: str, value: object) -> bool:
    if type(value) is dict:
        return any(map(value.get, _NESTED_OUTPUT))
    return type(value) in (str, list) and key not in _REASONING_LISTS


def _read_calls(key: str, value: object, choice: int) -> Iterator[Meaning]:
    if key == "function_call":
        value = {"function": value}
    for call in as_objects([value] if type(value) is dict else value):
        # Some servers pad other chunks with a call that has nothing in it.
        if not any(is_set(call[field]) for field in call if field not in ("index", "type")):
            continue
        is_free_form = type(call.get("custom")) is dict and not call.get("function")
        function = as_object(call.get("custom" if is_free_form else "function"))
        said = Call(
            index=as_count(call.get("index")) or 0,
            id=as_text(call.get("id")),
            name=as_text(function.get("name")),
            first_piece=arguments_text(function.get("input" if is_free_form else "arguments")),
            kind=CallKind.FREE_FORM if is_free_form else CallKind.FUNCTION,
        )
        yield Meaning(tool_call=True, call=said, choice=choice)


def _usage(counts: Payload) -> Usage:
    prompt = as_count(counts.get("prompt_tokens"))
    completion = as_count(counts.get("completion_tokens"))
    details = counts.get("prompt_tokens_details")
    cached = count(details, "cached_tokens") or count(counts, "prompt_cache_hit_tokens")
    written = count(details, "cache_write_tokens")
    reasoning = count(counts.get("completion_tokens_details"), "reasoning_tokens")
    if prompt is not None and completion is not None:
        # Where the total is more than its two parts, something was left out of one of them.
        left_out = count(counts, "total_tokens") - prompt - completion
        if left_out == reasoning:  # xAI
            completion += left_out
        elif left_out == cached + written:  # Gateways in front of Anthropic
            prompt += left_out
        elif left_out > 0 and "completion_tokens_details" not in counts:  # Gemini's thoughts
            completion += left_out
            reasoning = left_out
    return Usage(prompt, completion, cached, written, reasoning)


class _Function(msgspec.Struct, gc=False):
    arguments: str
    name: Literal[""] | None = None


class _Call(msgspec.Struct, gc=False):
    function: _Function
    index: Count = 0
    id: Literal[""] | None = None


class _Delta(msgspec.Struct, gc=False):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    refusal: Literal[""] | None = None
    function_call: None = None
    executed_tools: None = None
    audio: None = None
    images: None = None


class _Choice(msgspec.Struct, gc=False):
    delta: _Delta
    index: Literal[0] = 0
    finish_reason: Literal[""] | None = None
    error: None = None


class _Chunk(Routine, gc=False):
    choices: tuple[_Choice]
    usage: Payload | None = None


_decode = msgspec.json.Decoder(_Chunk).decode


def skim(data: str, listener: Listener) -> bool:
    chunk = _decode(data)
    delta = chunk.choices[0].delta
    reasoning = delta.reasoning or delta.reasoning_content
    if delta.tool_calls:
        call = delta.tool_calls[0]
        if len(delta.tool_calls) > 1 or delta.content or reasoning or not call.function.arguments:
            return False
        listener.add_arguments(call.index, call.function.arguments)
    elif delta.content and not reasoning:
        listener.add_text(delta.content)
    elif reasoning and not delta.content:
        listener.add_reasoning(reasoning)
    else:
        return False
    if chunk.usage:
        listener.add_usage(_usage(chunk.usage))
    return True
