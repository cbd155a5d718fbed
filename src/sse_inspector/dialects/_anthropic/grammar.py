"""The rules of an Anthropic stream, and the fields of its events."""

import re
from enum import unique

from ..._json import Payload, as_object, as_text
from .._grammar.fields import NAME, ByType, Fields, advisory, exactly, expected, optional
from .._grammar.ids import has_both_cases
from .._grammar.rules import Rule, Shared, error, warning
from .._grammar.spec import Habit


@unique
class Anthropic(Rule):
    EVENT_NAME = error("The anthropic SDKs go by the `event:` line, and drop or misread the event.")
    NO_START = error("The anthropic helper raises on any other first event.")
    START_TWICE = warning("Claude Code rejects the stream as out of order.")
    SECOND_MESSAGE = error("The anthropic helper merges the two into one answer.")
    BLOCK_INDEX = error("The anthropic helper raises, or puts deltas into another block.")
    NO_BLOCK = error("The anthropic helper raises, since it has no such block.")
    DELTA_TYPE = error("The anthropic helper drops the delta, and Claude Code rejects it.")
    MISNAMED = error("The anthropic helper skips it, and builds an answer without that content.")
    AFTER_STOP = error("The anthropic helper has already handed that block on without it.")
    STOP_TWICE = warning("Clients that act at a block's stop show it twice.")
    NOT_STOPPED = warning("Clients that act at a block's stop, as Claude Code does, lose it.")
    CONTENT_IN_START = warning("Clients that read only deltas, as Claude Code does, lose it.")
    EMPTY_BLOCK = warning("Anthropic refuses it when a client sends the turn back.")
    SIGNATURE_TWICE = error("The anthropic helper keeps only the last one.")
    CALL_ID = warning("Anthropic refuses the id when a client sends the call back.")
    USAGE_SHRINKS = warning("Counts are totals, so the anthropic helper keeps the smaller one.")
    AFTER_END = error("The anthropic helper changes a message that it has already handed on.")
    NO_END = warning("Clients that wait for it hang, or report a cut.")


STOP_REASONS = (
    *("end_turn", "max_tokens", "stop_sequence", "tool_use", "pause_turn", "refusal"),
    *("compaction", "model_context_window_exceeded", "server_timeout", "schema_enforcement_failed"),
)
CALL_ID = re.compile(r"[A-Za-z0-9_-]*")

# The deltas that each kind of block takes.
DELTAS_OF = {
    "text": ("text_delta", "citations_delta"),
    "thinking": ("thinking_delta", "signature_delta"),
    "redacted_thinking": (),
    "tool_use": ("input_json_delta",),
    "server_tool_use": ("input_json_delta",),
    "mcp_tool_use": ("input_json_delta",),
    "compaction": ("compaction_delta",),
    # Other dialects' names, which a translator may let through.
    **dict.fromkeys(("output_text", "reasoning", "function", "function_call", "tool_call"), ()),
}
# Where a block has what its deltas should bring.
CONTENT_OF = {"text": "text", "thinking": "thinking", "tool_use": "input"}

DELTAS: dict[str, Fields] = {
    "text_delta": {"text": str},
    "citations_delta": {"citation": dict},
    "thinking_delta": {"thinking": str},
    "signature_delta": {"signature": str},
    "input_json_delta": {"partial_json": str},
    "compaction_delta": {"content": optional(str)},
}
_HOSTED_CALL: Fields = {"id": NAME, "name": NAME, "input": expected(dict)}
_BLOCK = ByType(
    {
        "text": {"text": str, "citations": optional(list)},
        "thinking": {"thinking": str, "signature": expected(str, is_read=True)},
        "redacted_thinking": {"data": str},
        "tool_use": {"id": NAME, "name": NAME, "input": dict},
        "server_tool_use": _HOSTED_CALL,
        "mcp_tool_use": _HOSTED_CALL,
        "fallback": {"to": dict},
    }
)
_CACHE_COUNTS: Fields = {
    "cache_creation_input_tokens": optional(int),
    "cache_read_input_tokens": optional(int),
}
_MESSAGE: Fields = {
    "id": NAME,
    "type": expected(exactly("message")),
    "role": exactly("assistant"),
    "model": expected(str),
    "content": [_BLOCK],
    "stop_reason": optional(str),
    "usage": {"input_tokens": int, "output_tokens": expected(int), **_CACHE_COUNTS},
}
EVENTS: dict[str, Fields] = {
    "message_start": {"message": _MESSAGE},
    "content_block_start": {"index": int, "content_block": _BLOCK},
    "content_block_delta": {"index": int, "delta": ByType(DELTAS)},
    "content_block_stop": {"index": int, "incomplete": optional(bool)},
    "message_delta": {
        "delta": {"stop_reason": optional(str), "stop_sequence": advisory(str)},
        "usage": {"output_tokens": int, "input_tokens": optional(int), **_CACHE_COUNTS},
    },
    "message_stop": {},
}

_ANTHROPIC_ID = re.compile("msg_(?:vrtx_|bdrk_)?01([A-Za-z0-9]{22})")


def _is_anthropic(event: Payload) -> bool:
    match = _ANTHROPIC_ID.fullmatch(as_text(as_object(event.get("message")).get("id")))
    return match is not None and has_both_cases(match[1])


HABITS = (
    # On rare turns its stop reason does not fit the blocks.
    Habit(
        "Anthropic's own",
        _is_anthropic,
        {Shared.FINISH_WITHOUT_CALL, Shared.CALL_WITHOUT_FINISH, Shared.TEXT_REPEATED},
    ),
)
