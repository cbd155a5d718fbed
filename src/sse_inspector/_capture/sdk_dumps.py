"""How a chunk that was dumped from an SDK differs from the event that the provider sent."""

import re
from collections.abc import Callable
from functools import lru_cache

from .._json import Payload, as_object, as_objects, as_text
from ..dialects._registry import detect
from ..dialects._spec import DialectSpec

Restore = Callable[[Payload], Payload | None]
"""Gives the provider's own payload, or None for an event that the SDK made up."""

_HELPER_EVENTS = re.compile(r"(?:content|refusal|tool_calls|logprobs)\.[\w.]+")
_MAX_DEPTH = 16
_GEMINI_FIELDS = frozenset(("usage_metadata", "prompt_feedback", "model_version", "finish_reason"))
_GEMINI_OPAQUE = frozenset(("args", "response"))  # Their keys are the application's.
_GEMINI_SDK_ONLY = frozenset(("sdk_http_response", "automatic_function_calling_history", "parsed"))


def identify(chunk: Payload) -> tuple[DialectSpec, Restore | None] | None:
    """The dialect of a dumped chunk, and what undoes the SDK's changes if it made any."""
    if _is_whole_answer(chunk):
        return None
    if _is_from_google_genai(chunk) and (dialect := detect("message", _with_camel_case(chunk))):
        return dialect, _with_camel_case
    if dialect := detect("message", chunk):
        return dialect, None
    inner = _unwrapped(chunk)
    if inner and not _is_whole_answer(inner) and (dialect := detect("message", inner)):
        return dialect, _unwrapped
    return None


def without_null_call_fields(chunk: Payload) -> Payload:
    """openai's dump has null for what a piece of a call left out, and null would overwrite it."""
    for choice in as_objects(chunk.get("choices")):
        for call in as_objects(as_object(choice.get("delta")).get("tool_calls")):
            for fields in (call, as_object(call.get("function"))):
                for name in [name for name, value in fields.items() if value is None]:
                    del fields[name]
    return chunk


def _is_whole_answer(chunk: Payload) -> bool:
    choices = as_objects(chunk.get("choices"))
    return any("message" in choice and "delta" not in choice for choice in choices)


def _unwrapped(chunk: Payload) -> Payload | None:
    """Mistral's SDK puts a chunk under `data`, and OpenAI's `stream()` helper under `chunk`."""
    if _HELPER_EVENTS.fullmatch(as_text(chunk.get("type"))):
        return None
    return as_object(chunk.get("data") or chunk.get("chunk")) or chunk


def _is_from_google_genai(chunk: Payload) -> bool:
    """Its chunks have Python's names for their fields, though the first may not show it."""
    if "usageMetadata" in chunk or "modelVersion" in chunk:
        return False
    return "candidates" in chunk or not _GEMINI_FIELDS.isdisjoint(chunk)


def _with_camel_case(fields: Payload, depth: int = 0) -> Payload:
    return {
        _camel_case(name): value if name in _GEMINI_OPAQUE else _renamed(value, depth + 1)
        for name, value in fields.items()
        if value is not None and name not in _GEMINI_SDK_ONLY
    }


def _renamed(value: object, depth: int) -> object:
    if depth > _MAX_DEPTH:
        return value
    if type(value) is list:
        return [_renamed(item, depth + 1) for item in value]
    return _with_camel_case(value, depth) if type(value) is dict else value


@lru_cache(maxsize=256)
def _camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)
