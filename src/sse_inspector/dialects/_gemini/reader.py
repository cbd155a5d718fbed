"""Reading Gemini's chunks."""

from ..._json import Payload, as_objects, as_text
from ..._report import Usage
from .._listener import Call, Listener
from .._reading import Count, EventReader, EventShape, Shape

_PATCH_VALUES = ("stringValue", "numberValue", "boolValue")


class _FunctionCall(Shape, rename="camel", gc=False):
    id: str | None = None
    name: str | None = None
    args: object = None
    partial_args: list[Payload] | None = None
    will_continue: bool | None = None


class Part(Shape, rename="camel", gc=False):
    text: str | None = None
    thought: bool | None = None
    function_call: _FunctionCall | None = None
    inline_data: Shape | None = None
    file_data: Shape | None = None
    executable_code: Shape | None = None
    code_execution_result: Shape | None = None
    tool_call: Shape | None = None
    tool_response: Shape | None = None
    thought_signature: str | None = None
    part_metadata: Shape | None = None


class _Content(Shape, gc=False):
    parts: list[Part] | None = None


class _Candidate(Shape, rename="camel", gc=False):
    content: _Content | None = None
    index: Count = 0
    finish_reason: str | None = None


class _Feedback(Shape, rename="camel", gc=False):
    block_reason: str | None = None


class Counts(Shape, rename="camel", gc=False):
    prompt_token_count: Count | None = None
    candidates_token_count: Count | None = None
    cached_content_token_count: Count = 0
    thoughts_token_count: Count = 0
    tool_use_prompt_token_count: Count = 0


class _Chunk(EventShape, rename="camel", gc=False):
    candidates: list[_Candidate] | None = None
    usage_metadata: Counts | None = None
    prompt_feedback: _Feedback | None = None
    response_id: str | None = None
    model_version: str | None = None


def claims(name: str, payload: Payload) -> bool:
    if "usageMetadata" in payload or "promptFeedback" in payload:
        return True
    for candidate in as_objects(payload.get("candidates")):
        if type(candidate.get("content")) is dict or "finishReason" in candidate:
            return True
    return False


def _read(name: str, chunk: _Chunk, listener: Listener) -> bool:
    if not (chunk.candidates or chunk.usage_metadata or chunk.prompt_feedback):
        return False
    listener.identify(chunk.response_id, chunk.model_version)
    for candidate in chunk.candidates or ():
        parts = candidate.content and candidate.content.parts
        if candidate.index or not parts or not parts[0].text:
            listener.open_choice(candidate.index)
        for part in parts or ():
            read_part(part, candidate.index, listener)
        if candidate.finish_reason:
            listener.finish(candidate.finish_reason, candidate.index)
    if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
        listener.finish(chunk.prompt_feedback.block_reason, native="safety")
    if chunk.usage_metadata is not None:
        read_counts(chunk.usage_metadata, listener)
    return True


def read_whole(payload: Payload, listener: Listener) -> bool:
    is_answer = not payload.keys().isdisjoint(("candidates", "promptFeedback", "modelVersion"))
    return is_answer and READER.read_payload("", payload, listener)


def read_part(part: Part, choice: int, listener: Listener) -> None:
    if part.text and part.thought:
        listener.add_reasoning(part.text, choice)
    elif part.text:
        listener.add_text(part.text, choice)
    elif part.function_call is not None:
        _read_call(part.function_call, choice, listener)
    elif part.inline_data or part.file_data:
        listener.note_output(choice)
    elif part.executable_code or part.code_execution_result or part.tool_call or part.tool_response:
        listener.note_hosted_tool(choice=choice)
    elif part.text is None and not (part.thought or part.thought_signature or part.part_metadata):
        listener.note_output(choice)  # A kind that we do not know.


def _read_call(call: _FunctionCall, choice: int, listener: Listener) -> None:
    if call.name and not call.will_continue and call.partial_args is None:
        listener.add_whole_call(call.id, call.name, call.args, choice)
        return
    # Vertex can stream one call at a time: its name, then values by path, then an empty object.
    patches = tuple(map(_patch, call.partial_args or ()))
    listener.add_call(Call(0, call.id, call.name, None, call.args, patches=patches), choice)
    if not call.will_continue:
        listener.end_call(0, choice)


def _patch(partial: Payload) -> tuple[str, object]:
    value = next((partial[key] for key in _PATCH_VALUES if key in partial), None)
    return as_text(partial.get("jsonPath")), value


def read_counts(counts: Counts, listener: Listener) -> None:
    given = counts.prompt_token_count
    made = counts.candidates_token_count
    thoughts = counts.thoughts_token_count
    if counts.tool_use_prompt_token_count:
        given = (given or 0) + counts.tool_use_prompt_token_count
    if thoughts:
        made = (made or 0) + thoughts
    cached = counts.cached_content_token_count
    if given is not None or made is not None or cached:  # Vertex has none until its last chunk.
        listener.add_usage(Usage(given, made, cached, 0, thoughts))


READER = EventReader(_Chunk, _read, opening=r'\{"candidates": ?\[\{"content": ?\{')
