"""The rules of a Responses stream, and the fields of its events."""

import re
from enum import unique

import msgspec

from ..._json import Payload, as_object, as_text
from .._grammar.fields import NAME, ByType, Fields, advisory, exactly, expected, optional
from .._grammar.rules import Rule, error, warning
from .._grammar.spec import Habit


@unique
class Responses(Rule):
    EVENT_NAME = warning("Clients that go by the `event:` line miss or misread the event.")
    SEQUENCE_NUMBER = warning("Clients that validate, order or resume by it fail.")
    NO_START = error("The openai helper raises on any other first event.")
    START_TWICE = warning("Clients that reset at `response.created` lose what came before.")
    ID_CHANGED = error("The openai helper raises, since that is another response.")
    ITEM_INDEX = warning("Clients that keep items in an array look in the wrong place.")
    ITEMS_OVERLAP = warning("Clients that follow one item at a time, as Codex does, mix them up.")
    ITEM_TWICE = error("The openai helper raises, or has the item twice.")
    NO_ITEM = error("The openai helper raises, since it has no such item.")
    NO_PART = error("The openai helper raises, since it has no such part.")
    LOOSE_EVENT = warning("Clients that follow items and parts, as Codex does, drop it.")
    PART_INDEX = warning("Clients that keep parts in an array look in the wrong place.")
    ITEM_ID = warning("Clients that follow items by id, as Vercel's does, lose the item.")
    ITEM_CHANGED = error("The openai helper raises, or builds an item that was not streamed.")
    TOOL_ITEM = error("The openai helper raises, since it cannot match the item up.")
    DELTAS_DIFFER = error("The openai helper streams one answer, and returns another.")
    CONTENT_DIFFERS = error("The openai helper announces one answer, and returns another.")
    REASONING_DIFFERS = warning("Clients show one reasoning, and store another.")
    NO_DELTAS = warning("Clients that read only deltas get nothing.")
    AFTER_DONE = warning("Clients that have closed the item or part drop it.")
    DONE_TWICE = warning("Clients that act on it, as Codex does, show the content twice.")
    NOT_DONE = warning("Clients that act on the done event, as Codex does, lose the content.")
    EMPTY_OUTPUT = error("The openai helper returns that output, which has no answer.")
    ITEM_LOST = error("The openai helper raises, or returns an answer without the item.")
    OUTPUT_ORDER = error("The openai helper returns them in another order than it streamed.")
    OUTPUT_DIFFERS = warning("Clients that read the events and those that read the end disagree.")
    NOT_FINAL = error("The openai helper returns a response that seems to be still running.")
    STATUS = warning("Clients that go by the event and those that go by the status disagree.")
    WRONG_END = error("The openai helper raises, for want of `response.completed`.")
    AFTER_END = warning("Clients that stop at the final event lose it.")


class Flow(msgspec.Struct, frozen=True):
    """Something that comes as `response.{name}.delta` events, and then whole in `.done`."""

    item: str
    """The type of its item."""
    field: str
    """Where the done event has it, and so has its part or item."""
    parts: str = ""
    """The item's list that has its part."""
    part: str = ""
    """The type of that part."""
    is_followed: bool = False
    """The openai helper adds its deltas up."""


FLOWS = {
    "output_text": Flow("message", "text", "content", "output_text", is_followed=True),
    "refusal": Flow("message", "refusal", "content", "refusal"),
    "reasoning_text": Flow("reasoning", "text", "content", "reasoning_text"),
    "reasoning_summary_text": Flow("reasoning", "text", "summary", "summary_text"),
    "function_call_arguments": Flow("function_call", "arguments", is_followed=True),
    "custom_tool_call_input": Flow("custom_tool_call", "input"),
}
# The list that `response.{name}.added` puts a part in.
PART_LISTS = {"content_part": "content", "reasoning_summary_part": "summary"}
CALLS = {flow.item: flow.field for flow in FLOWS.values() if not flow.parts}
ANSWER_ITEMS = frozenset(flow.item for flow in FLOWS.values())
ENDS = ("response.completed", "response.incomplete")

# Events of these subjects come and go with OpenAI's tools. Nothing is required of their fields.
OTHER_SUBJECTS = re.compile(
    r"response\.(?:\w{1,60}_call\w{0,60}|mcp_list_tools|audio|compaction|output_text\.annotation)\..+"
)

_PART = ByType(
    {
        "output_text": {"text": str, "annotations": expected(list)},
        "refusal": {"refusal": str},
        "summary_text": {"text": expected(str)},
        "reasoning_text": {"text": expected(str)},
    }
)
_CALL: Fields = {"id": optional(NAME), "call_id": NAME, "name": NAME}
_ITEM = ByType(
    {
        "message": {
            "id": NAME,
            "role": exactly("assistant"),
            "status": expected(str),
            "content": [_PART],
        },
        "reasoning": {"id": NAME, "summary": expected([_PART]), "content": advisory([_PART])},
        "function_call": {**_CALL, "arguments": str},
        "custom_tool_call": {**_CALL, "input": expected(str)},
    }
)
_USAGE: Fields = {
    **dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), expected(int)),
    "input_tokens_details": expected({"cached_tokens": expected(int)}),
    "output_tokens_details": expected({"reasoning_tokens": expected(int)}),
}
_RESPONSE: Fields = {
    "id": NAME,
    "object": expected(exactly("response")),
    "created_at": expected(float),
    "model": expected(str),
    "status": expected(str),
    "output": expected([_ITEM], is_read=True),
    "usage": advisory(_USAGE),
}
_SNAPSHOT: Fields = {"response": _RESPONSE}
_IN_ITEM: Fields = {"item_id": expected(str), "output_index": expected(int)}
_IN_SUMMARY: Fields = {**_IN_ITEM, "summary_index": expected(int)}
_IN_CONTENT: Fields = {**_IN_ITEM, "content_index": expected(int)}
_IN_TEXT: Fields = {**_IN_ITEM, "output_index": int, "content_index": int}

EVENTS: dict[str, Fields] = {
    "response.created": _SNAPSHOT,
    "response.queued": _SNAPSHOT,
    "response.in_progress": _SNAPSHOT,
    "response.completed": _SNAPSHOT,
    "response.incomplete": {"response": {**_RESPONSE, "incomplete_details": expected(dict)}},
    "response.output_item.added": {"output_index": int, "item": expected(_ITEM, is_read=True)},
    "response.output_item.done": {"output_index": int, "item": _ITEM},
    "response.content_part.added": {**_IN_CONTENT, "output_index": int, "part": _PART},
    "response.content_part.done": {**_IN_CONTENT, "part": expected(_PART)},
    "response.output_text.delta": {**_IN_TEXT, "delta": str, "logprobs": expected(list)},
    "response.output_text.done": {**_IN_TEXT, "text": str, "logprobs": expected(list)},
    "response.refusal.delta": {**_IN_CONTENT, "delta": expected(str)},
    "response.refusal.done": {**_IN_CONTENT, "refusal": expected(str)},
    "response.reasoning_text.delta": {**_IN_CONTENT, "delta": expected(str)},
    "response.reasoning_text.done": {**_IN_CONTENT, "text": expected(str)},
    "response.reasoning_summary_part.added": {**_IN_SUMMARY, "part": expected(_PART)},
    "response.reasoning_summary_part.done": {**_IN_SUMMARY, "part": expected(_PART)},
    "response.reasoning_summary_text.delta": {**_IN_SUMMARY, "delta": expected(str)},
    "response.reasoning_summary_text.done": {**_IN_SUMMARY, "text": expected(str)},
    "response.function_call_arguments.delta": {**_IN_ITEM, "output_index": int, "delta": str},
    "response.function_call_arguments.done": {**_IN_ITEM, "arguments": expected(str)},
    "response.custom_tool_call_input.delta": {**_IN_ITEM, "delta": expected(str)},
    "response.custom_tool_call_input.done": {**_IN_ITEM, "input": expected(str)},
}

_OPENAI_ID = re.compile("resp_[0-9a-f]{48,50}")


def _is_openai(event: Payload) -> bool:
    return bool(_OPENAI_ID.fullmatch(as_text(as_object(event.get("response")).get("id"))))


def _is_codex(event: Payload) -> bool:
    return _is_openai(event) and event["response"].get("store") is False


def _is_cut_by_openai(event: Payload) -> bool:
    return _is_openai(event) and event.get("type") == "response.incomplete"


HABITS = (
    # It can start a text afresh in the middle of its deltas. Its tools are newer than any helper.
    Habit("OpenAI's own", _is_openai, {Responses.DELTAS_DIFFER, Responses.TOOL_ITEM}),
    Habit("OpenAI's own", _is_cut_by_openai, {Responses.CONTENT_DIFFERS}),
    # The backend of Codex, which stores nothing, does not list the items again.
    Habit("OpenAI's own", _is_codex, {Responses.EMPTY_OUTPUT}),
)
