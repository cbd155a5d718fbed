"""The request that the probe makes, and the answer that its upstream gives."""

from collections.abc import Sequence
from itertools import dropwhile

from ..._json import Payload, as_object, dump, load
from ...dialects._registry import WRITERS
from .._script import Script

WORDS = ("Alpha ", "bravo ", "čárka ", "дельта ", "echo🙂 ", "foxtrot.")
TEXT = "".join(WORDS)
TOOL = "lookup"
ARGUMENTS = {"city": 'Zürich "HB"', "days": 3}
# No gateway that counts tokens by itself will arrive at these.
INPUT_TOKENS = 1234
OUTPUT_TOKENS = 567
# Upstream's errors say this, so that we know it when a gateway passes one off as an answer.
COMPLAINT = "Failing on purpose"

HEADERS = {"anthropic": {"anthropic-version": "2023-06-01"}}

_SCHEMA = {
    "type": "object",
    "properties": {"city": {"type": "string"}, "days": {"type": "integer"}},
    "required": ["city", "days"],
}
_NAMED = {"name": TOOL, "description": "Look up the weather."}
_FUNCTION = {**_NAMED, "parameters": _SCHEMA}
_NESTED_TOOLS: Payload = {"tools": [{"type": "function", "function": _FUNCTION}]}
_FLAT_TOOLS: Payload = {"tools": [{"type": "function", **_FUNCTION}]}
# What a request must add, to be answered with a tool call and with usage.
_TOOL_AND_USAGE: dict[str, Payload] = {
    "chat": {**_NESTED_TOOLS, "stream_options": {"include_usage": True}},
    "responses": _FLAT_TOOLS,
    "anthropic": {"tools": [{**_NAMED, "input_schema": _SCHEMA}]},
    "gemini": {"tools": [{"functionDeclarations": [_FUNCTION]}]},
    "gemini_interactions": _FLAT_TOOLS,
    "cohere": _NESTED_TOOLS,
    "bedrock_converse": {
        "toolConfig": {"tools": [{"toolSpec": {**_NAMED, "inputSchema": {"json": _SCHEMA}}}]}
    },
    "ollama": _NESTED_TOOLS,
}


def request_body(dialect: str, model: str, prompt: str, *, with_tool: bool) -> Payload:
    body = WRITERS[dialect].request(model, prompt)
    return {**body, **_TOOL_AND_USAGE[dialect]} if with_tool else body


def answer(dialect: str, words: Sequence[str] = WORDS) -> Script:
    script = Script(dialect).usage(INPUT_TOKENS, OUTPUT_TOKENS)
    return script.text(*words) if words else script


def words_left(request: bytes) -> Sequence[str]:
    """What a retry is to get: all, unless it quotes the text so far in order to go on from it."""
    quoted = dump(as_object(load(request)))
    return list(dropwhile(lambda word: word.strip() in quoted, WORDS))
