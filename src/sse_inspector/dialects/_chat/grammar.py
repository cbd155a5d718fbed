"""The rules of a chat stream, and the fields of its chunks."""

import re
from enum import unique

from ..._json import Payload, as_object, as_objects, as_text
from .._grammar.fields import NAME, Fields, advisory, expected, optional
from .._grammar.ids import has_both_cases, is_uuid_or_hex, may_be_googles
from .._grammar.rules import Rule, Shared, error, warning
from .._grammar.spec import Habit


@unique
class Chat(Rule):
    WRONG_OBJECT = error("The openai helper skips the chunk, with all that it says.")
    EVENT_NAME = warning("Clients that listen for unnamed events, as `EventSource` does, miss it.")
    ID_CHANGED = warning("Clients that group chunks by id, as OpenAI's Go SDK does, lose some.")
    NO_CHOICES = warning("Clients that read `choices[0]` raise.")
    CHOICE_INDEX = error("The openai helper raises, or mixes the choices up.")
    NO_ROLE = error("The openai helper builds a message that cannot be sent back.")
    WRONG_ROLE = error("The openai helper builds a message of another role.")
    ROLE_REPEATED = error('The openai helper joins them, into "assistantassistant".')
    UNINDEXED_LIST = error("The openai helper raises when it merges the entries.")
    MISPLACED_TEXT = error("The openai helper builds a message with no content.")
    PADDING = warning("Clients that test only for null take it for a value.")
    LATE_FIELD = warning("Clients that read it from the first delta, as Vercel's does, fail.")
    CALL_INDEX = error("The openai helper raises, or mixes the calls up.")
    INCOMPLETE_CALL = error("The openai helper builds a call that cannot be run or answered.")
    CALL_FIELD_REPEATED = error("The openai helper joins the two values into one.")
    CALL_TYPE = error("The openai helper raises, or does not treat it as a function call.")
    CALLS_INTERLEAVED = warning("The openai helper has already announced that call as done.")
    USAGE_LOST = warning("The openai helper keeps only the last chunk's usage.")
    AFTER_DONE = error("The openai SDK stops reading at `[DONE]`, and loses it.")
    NO_DONE = warning("Clients that wait for it hang, or report a cut.")


FINISH_REASONS = ("stop", "length", "tool_calls", "content_filter", "function_call")
CALL_TYPES = ("function", "custom")

_FUNCTION: Fields = {"name": optional(str), "arguments": optional(str)}
_CALL: Fields = {
    "id": optional(str),
    "function": optional(_FUNCTION),
    "custom": optional({"name": optional(str), "input": optional(str)}),
}
_DELTA: Fields = {
    "role": optional(str),
    "content": optional(str),
    "refusal": optional(str),
    "reasoning_content": advisory(str),
    "tool_calls": optional([_CALL]),
    "function_call": optional(_FUNCTION),
}
_CHOICE: Fields = {
    "index": int,
    "finish_reason": optional(str),
    "logprobs": optional({"content": optional(list), "refusal": optional(list)}),
}
_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
_HEAD: Fields = {
    "id": expected(NAME),
    "created": expected(int),
    "model": expected(str),
    "usage": advisory(dict.fromkeys(_COUNTS, expected(int))),
    "moderation": optional(dict),
}
# By `object`.
CHUNKS: dict[str, Fields] = {
    "chat.completion.chunk": {**_HEAD, "choices": [{**_CHOICE, "delta": _DELTA}]},
    "text_completion": {**_HEAD, "choices": [{**_CHOICE, "text": expected(str)}]},
}

_OPENAI_ID = re.compile("chatcmpl-([A-Za-z0-9]{29})")
_GOOGLE_MODEL = re.compile("(?:models/|google/)?gem(?:ini|ma)")


def _is_openai(chunk: Payload) -> bool:
    chunk_id = as_text(chunk.get("id"))
    match = _OPENAI_ID.fullmatch(chunk_id)
    if match is not None and has_both_cases(match[1]):
        return True
    return "obfuscation" in chunk and not is_uuid_or_hex(chunk_id)


def _is_audio(chunk: Payload) -> bool:
    deltas = (as_object(choice.get("delta")) for choice in as_objects(chunk.get("choices")))
    has_audio = any(delta.get("audio") for delta in deltas)
    is_audio = has_audio or "-audio" in as_text(chunk.get("model"))
    return is_audio and not is_uuid_or_hex(as_text(chunk.get("id")))


def _is_google(chunk: Payload) -> bool:
    if not chunk.get("choices"):  # A gateway may leave its own id out of a chunk of usage.
        return False
    has_its_model = _GOOGLE_MODEL.match(as_text(chunk.get("model"))) is not None
    return has_its_model and may_be_googles(as_text(chunk.get("id")))


HABITS = (
    # A forced call finishes with "stop". Annotations have no index. Choices race each other.
    Habit(
        "OpenAI's own",
        _is_openai,
        {Shared.CALL_WITHOUT_FINISH, Chat.UNINDEXED_LIST, Chat.CHOICE_INDEX, Shared.TEXT_REPEATED},
    ),
    # One chunk has no choices, and no finish reason comes.
    Habit(
        "OpenAI's audio",
        _is_audio,
        {Shared.MISSING_FIELD, Shared.NO_FINISH_REASON, Chat.ROLE_REPEATED},
    ),
    # Each delta has a role, and a call has neither an index nor always an id.
    Habit(
        "Google's own",
        _is_google,
        {Chat.ROLE_REPEATED, Chat.CALL_INDEX, Chat.INCOMPLETE_CALL, Shared.CALL_WITHOUT_FINISH},
    ),
)
