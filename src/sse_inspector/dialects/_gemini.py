"""Gemini and Vertex `streamGenerateContent`. It has no final event, only finish reasons."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from .._json import as_count, as_object, as_objects, as_text
from .._report import Usage
from ._base import Count, Dialect, Meaning, Payload, Routine, usage_in

_TOOL_PARTS = frozenset(("functionCall", "executableCode", "codeExecutionResult", "toolCall"))
_NOT_OUTPUT = ("thought", "thoughtSignature", "partMetadata")


def _claims(name: str, payload: Payload) -> bool:
    return (
        "usageMetadata" in payload
        or "promptFeedback" in payload
        or any(
            type(candidate.get("content")) is dict or "finishReason" in candidate
            for candidate in as_objects(payload.get("candidates"))
        )
    )


def _read(name: str, payload: Payload) -> Iterator[Meaning]:
    for candidate in as_objects(payload.get("candidates")):
        parts = as_objects(as_object(candidate.get("content")).get("parts"))
        yield Meaning(
            text="".join(as_text(part.get("text")) for part in parts if not part.get("thought")),
            output=any(part[key] for part in parts for key in part if key not in _NOT_OUTPUT),
            tool_call=any(part.get(key) is not None for part in parts for key in _TOOL_PARTS),
            finish_reason=as_text(candidate.get("finishReason")),
            choice=as_count(candidate.get("index")) or 0,
        )
    if "promptFeedback" in payload:
        reason = as_text(as_object(payload["promptFeedback"]).get("blockReason"))
        yield Meaning(finish_reason=reason, cut=bool(reason))
    if "usageMetadata" in payload:
        counts = payload["usageMetadata"]
        yield Meaning(usage=usage_in(counts, "promptTokenCount", "candidatesTokenCount"))


class _Skipped(msgspec.Struct, gc=False):
    pass


class _Part(msgspec.Struct, rename="camel", gc=False):
    text: str = ""
    thought: bool = False
    function_call: _Skipped | None = None
    executable_code: _Skipped | None = None
    code_execution_result: _Skipped | None = None
    tool_call: None = None


class _Content(msgspec.Struct, gc=False):
    parts: tuple[_Part]


class _Candidate(msgspec.Struct, rename="camel", gc=False):
    content: _Content
    index: Literal[0] = 0
    finish_reason: None = None


class _Usage(Usage, frozen=True, gc=False):
    input_tokens: Count | None = msgspec.field(default=None, name="promptTokenCount")
    output_tokens: Count | None = msgspec.field(default=None, name="candidatesTokenCount")


class _Chunk(Routine, gc=False):
    candidates: tuple[_Candidate]
    usage: _Usage | None = msgspec.field(default=None, name="usageMetadata")
    feedback: None = msgspec.field(default=None, name="promptFeedback")


_decode = msgspec.json.Decoder(_Chunk).decode


def _skim(data: str | bytes) -> Meaning:
    chunk = _decode(data)
    part = chunk.candidates[0].content.parts[0]
    is_tool = (part.function_call or part.executable_code or part.code_execution_result) is not None
    return Meaning("" if part.thought else part.text, False, is_tool, chunk.usage)


DIALECT = Dialect(name="gemini", read=_read, claims=_claims, skim=_skim)
