"""The shortcut for a chunk that is one more piece of the first choice, and nothing else.

Its shapes also fit the other common chunks, since a failure to decode costs more than a second
decoding.
"""

from typing import Literal

import msgspec

from .._listener import Call, Listener
from .._reading import Count, EventShape
from .reader import Counts, usage_of


class _Function(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    arguments: str | None = None
    name: str | None = None


class _Call(msgspec.Struct, gc=False):
    function: _Function
    index: Count = 0
    id: str | None = None


class _Calls(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """A list of no more than one."""

    only: _Call | None = None


class _Delta(msgspec.Struct, gc=False):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: _Calls | None = None
    refusal: Literal["", None] = None
    thinking: Literal["", None] = None
    thought: Literal["", None] = None
    reasoning_text: Literal["", None] = None
    function_call: None = None
    executed_tools: None = None
    audio: None = None
    images: None = None


class _Choice(msgspec.Struct, gc=False):
    index: Literal[0] = 0
    delta: _Delta | None = None
    finish_reason: str | None = None
    error: None = None
    usage: None = None


class _Choices(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    only: _Choice | None = None


class _Chunk(EventShape, kw_only=True, gc=False):
    choices: _Choices
    usage: Counts | None = None
    x_groq: None = None


_decode = msgspec.json.Decoder(_Chunk).decode


def _skim(data: str, listener: Listener) -> bool:
    if data == "[DONE]":
        return False
    chunk = _decode(data)
    choice = chunk.choices.only
    if choice is not None:
        delta = choice.delta
        if delta is None or choice.finish_reason:
            return False
        text = delta.content
        reasoning = delta.reasoning or delta.reasoning_content
        if delta.tool_calls is not None and (call := delta.tool_calls.only):
            if text or reasoning or not _skim_call(call, listener):
                return False
        elif text and not reasoning:
            listener.add_text(text)
        elif reasoning and not text:
            listener.add_reasoning(reasoning)
        else:
            return False
    if chunk.usage is not None:
        listener.add_usage(usage_of(chunk.usage))
    return True


def _skim_call(call: _Call, listener: Listener) -> bool:
    function = call.function
    if function.name:
        listener.add_call(Call(call.index, call.id, function.name, function.arguments))
    elif function.arguments and not call.id:
        listener.add_arguments(call.index, function.arguments)
    else:
        return False
    return True


SKIMS = {"message": _skim}
