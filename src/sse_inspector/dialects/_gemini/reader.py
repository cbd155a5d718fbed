"""Reading Gemini's chunks."""

from typing import Literal

import msgspec

from ..._json import Payload, as_count, as_object, as_objects, as_text
from ..._report import Usage
from .._meaning import Call, Meaning
from .._reading import arguments_text, count, plus, whole_call
from .._skimming import Count, Listener, Routine

HOSTED_PARTS = frozenset(("executableCode", "codeExecutionResult", "toolCall", "toolResponse"))
QUIET_FIELDS = frozenset(("text", "thought", "thoughtSignature", "partMetadata"))
_PATCH_VALUES = ("stringValue", "numberValue", "boolValue")


def claims(name: str, payload: Payload) -> bool:
    if "usageMetadata" in payload or "promptFeedback" in payload:
        return True
    return any(
        type(candidate.get("content")) is dict or "finishReason" in candidate
        for candidate in as_objects(payload.get("candidates"))
    )


def read(name: str, payload: Payload) -> list[Meaning]:
    meanings = []
    for candidate in as_objects(payload.get("candidates")):
        choice = as_count(candidate.get("index")) or 0
        for part in as_objects(as_object(candidate.get("content")).get("parts")):
            meanings.append(_read_part(part, choice))
        finish_reason = as_text(candidate.get("finishReason"))
        meanings.append(Meaning(finish_reason=finish_reason, choice=choice))
    if "promptFeedback" in payload:
        reason = as_text(as_object(payload["promptFeedback"]).get("blockReason"))
        meanings.append(Meaning(finish_reason=reason, cut=bool(reason)))
    if meanings or "usageMetadata" in payload:
        about_the_response = Meaning(
            usage=_usage(payload.get("usageMetadata")),
            response_id=as_text(payload.get("responseId")),
            model=as_text(payload.get("modelVersion")),
        )
        meanings.append(about_the_response)
    return meanings


def read_whole(payload: Payload) -> list[Meaning]:
    is_answer = "candidates" in payload or "promptFeedback" in payload
    return read("", payload) if is_answer else []


def _read_part(part: Payload, choice: int) -> Meaning:
    if text := as_text(part.get("text")):
        if part.get("thought"):
            return Meaning(reasoning=text, choice=choice)
        return Meaning(text, choice=choice)
    if part.get("functionCall") is not None:
        return _read_call(as_object(part["functionCall"]), choice)
    if any(part.get(key) is not None for key in HOSTED_PARTS):
        return Meaning(tool_call=True, provider_tool=True, choice=choice)
    has_media = any(value for key, value in part.items() if key not in QUIET_FIELDS)
    return Meaning(output=has_media, choice=choice)


def _read_call(call: Payload, choice: int) -> Meaning:
    goes_on = bool(call.get("willContinue"))
    if call.get("name") and not goes_on and "partialArgs" not in call:
        return whole_call(call.get("id"), call["name"], call.get("args"), choice)
    # Vertex can stream one call at a time: its name, then values by path, then an empty object.
    said = Call(
        index=0,
        id=as_text(call.get("id")),
        name=as_text(call.get("name")),
        whole_arguments=arguments_text(call.get("args")),
        patches=tuple(map(_patch, as_objects(call.get("partialArgs")))),
    )
    return Meaning(tool_call=True, call=said, call_end=None if goes_on else 0, choice=choice)


def _patch(partial: Payload) -> tuple[str, object]:
    value = next((partial[key] for key in _PATCH_VALUES if key in partial), None)
    return as_text(partial.get("jsonPath")), value


def _usage(counts: object) -> Usage | None:
    if type(counts) is not dict:
        return None
    thoughts = count(counts, "thoughtsTokenCount")
    return Usage(
        plus(counts.get("promptTokenCount"), count(counts, "toolUsePromptTokenCount")),
        plus(counts.get("candidatesTokenCount"), thoughts),
        count(counts, "cachedContentTokenCount"),
        0,
        thoughts,
    )


class _Part(msgspec.Struct, gc=False):
    text: str
    thought: bool = False


class _Content(msgspec.Struct, gc=False):
    parts: tuple[_Part]


class _Candidate(msgspec.Struct, rename="camel", gc=False):
    content: _Content
    index: Literal[0] = 0
    finish_reason: None = None


class _Counts(msgspec.Struct, rename="camel", gc=False):
    prompt_token_count: Count | None = None
    candidates_token_count: Count | None = None
    cached_content_token_count: Count = 0
    thoughts_token_count: Count = 0
    tool_use_prompt_token_count: Count = 0


class _Chunk(Routine, gc=False):
    candidates: tuple[_Candidate]
    counts: _Counts | None = msgspec.field(default=None, name="usageMetadata")
    feedback: None = msgspec.field(default=None, name="promptFeedback")


_decode = msgspec.json.Decoder(_Chunk).decode


def skim(data: str, listener: Listener) -> bool:
    chunk = _decode(data)
    part = chunk.candidates[0].content.parts[0]
    if not part.text:
        return False
    if part.thought:
        listener.add_reasoning(part.text)
    else:
        listener.add_text(part.text)
    if (counts := chunk.counts) is not None:
        given = counts.prompt_token_count
        made = counts.candidates_token_count
        if counts.tool_use_prompt_token_count:
            given = (given or 0) + counts.tool_use_prompt_token_count
        if thoughts := counts.thoughts_token_count:
            made = (made or 0) + thoughts
        listener.add_usage(Usage(given, made, counts.cached_content_token_count, 0, thoughts))
    return True
