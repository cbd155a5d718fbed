"""OpenAI Chat Completions and legacy completions, and the many APIs that copy them."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from .._errors.envelopes import is_set
from .._json import as_count, as_object, as_objects, as_text
from .._report import Usage
from ._base import Count, Dialect, Meaning, Payload, Routine, usage_in

# Providers keep inventing names for reasoning and media, so text or a list under any name but
# these is output. The last four are looked into.
_NOT_OUTPUT = frozenset(
    (
        *("role", "name", "id", "type", "channel", "phase", "token_ids", "finish_reason"),
        *("annotations", "citations", "signature", "reasoning_signature", "reasoning_opaque"),
        *("content", "tool_calls", "reasoning_details", "thinking_blocks"),
    )
)
_NESTED_OUTPUT = ("data", "transcript", "content", "text", "url", "reasoning_content", "reasoning")


def _claims(name: str, payload: Payload) -> bool:
    choices = payload.get("choices")
    if type(choices) is not list:
        return payload.get("object") == "chat.completion.chunk"
    return not choices or any(
        "delta" in choice or "finish_reason" in choice or {"text", "index"} <= choice.keys()
        for choice in as_objects(choices)
    )


def _read(name: str, payload: Payload) -> Iterator[Meaning]:
    choices = payload.get("choices")
    for choice in as_objects(choices):
        yield _read_choice(choice)
    counts = payload.get("usage") or as_object(payload.get("x_groq")).get("usage")
    if counts or choices == [] or (choices is None and "object" in payload):
        yield Meaning(usage=usage_in(counts, "prompt_tokens", "completion_tokens"))


def _read_choice(choice: Payload) -> Meaning:
    delta = choice.get("delta")
    reason = as_text(choice.get("finish_reason"))
    is_recap = bool(reason) and type(delta) is not dict and "message" in choice
    if type(delta) is not dict:
        delta = as_object(choice.get("message")) or {"content": choice.get("text") or delta}
    content = delta.get("content")
    if type(content) is list:  # Mistral sends parts.
        text = "".join(as_text(part.get("text")) for part in as_objects(content))
    else:
        text = as_text(content)
    listed = delta.get("tool_calls")
    calls = list(filter(_is_call, as_objects([listed] if type(listed) is dict else listed)))
    if is_set(delta.get("function_call")):
        calls.append({"function": delta["function_call"]})
    return Meaning(
        text="" if is_recap else text,
        recap=text if is_recap else "",
        output=not text and (bool(content or choice.get("text")) or _has_other_output(delta)),
        tool_call=bool(calls or delta.get("executed_tools")),  # Groq runs tools itself.
        finish_reason=reason,
        choice=as_count(choice.get("index")) or 0,
        error={"error": choice["error"]} if is_set(choice.get("error")) else None,  # OpenRouter
        arguments=tuple(map(_arguments, calls)),
    )


def _is_call(call: Payload) -> bool:
    """Some servers pad other chunks with a call that has nothing in it."""
    return any(is_set(value) for key, value in call.items() if key not in ("index", "type"))


def _arguments(call: Payload) -> tuple[int, str]:
    piece = as_text(as_object(call.get("function")).get("arguments"))
    return as_count(call.get("index")) or 0, piece


def _has_other_output(delta: Payload) -> bool:
    for key, value in delta.items():
        if not value:
            continue
        if key in ("reasoning_details", "thinking_blocks"):  # Either may hold only a signature.
            parts = as_objects(value)
            if any(part.get(name) for part in parts for name in ("text", "summary", "thinking")):
                return True
        elif type(value) is dict:
            if any(value.get(name) for name in _NESTED_OUTPUT):
                return True
        elif key not in _NOT_OUTPUT and type(value) in (str, list):
            return True
    return False


class _Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: str | None = None


class _Call(msgspec.Struct, gc=False):
    function: _Function
    index: Literal[0, 1, 2, 3, 4, 5, 6, 7] = 0


class _Delta(msgspec.Struct, gc=False):
    content: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: None = None
    executed_tools: None = None


class _Choice(msgspec.Struct, gc=False):
    index: Literal[0] = 0
    delta: _Delta | None = None
    finish_reason: Literal[""] | None = None
    text: str | None = None
    error: None = None
    message: Payload | None = None


class _Usage(msgspec.Struct, gc=False):
    prompt_tokens: Count
    completion_tokens: Count


class _Chunk(Routine, gc=False):
    choices: tuple[_Choice]
    usage: _Usage | None = None


_decode = msgspec.json.Decoder(_Chunk).decode


def _skim(data: str | bytes) -> Meaning | str | None:
    chunk = _decode(data)
    choice = chunk.choices[0]
    delta, counts = choice.delta, chunk.usage
    if delta is None:
        return None if counts or choice.message else choice.text
    text, calls = delta.content or "", delta.tool_calls
    if counts is None and not calls:
        return text
    usage = None if counts is None else Usage(counts.prompt_tokens, counts.completion_tokens)
    if not calls:
        return Meaning(text, False, False, usage)
    function = calls[0].function
    if len(calls) > 1 or not (function.arguments or function.name):
        return None
    piece = calls[0].index, function.arguments or ""
    return Meaning(text, False, True, usage, arguments=(piece,))


DIALECT = Dialect(name="chat", read=_read, ends_at_done=True, claims=_claims, skim=_skim)
