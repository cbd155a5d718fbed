"""Each rule of lint fires on a small broken stream, and the manual lists them all."""

import re

import pytest
from mutations import GONE, Stream
from support import REPO

from sse_inspector.dialects._grammar.rules import Shared
from sse_inspector.dialects._grammar.spec import grammar_of
from sse_inspector.dialects._registry import BUILT_IN
from sse_inspector.testing import Script, lint


def answer(dialect):
    return Stream.of(Script(dialect).text("Kettles", " boil.").tool_call("note", {"text": "tea"}))


def pieces(*texts):
    return Stream.of(Script("chat").text(*texts))


# 1 role, 2-3 text, 4 call, 5-6 arguments, 7 finish, 8 usage, 9 [DONE]
CHAT = answer("chat")
# 2-4 and 5-7 are its calls.
TWO_CALLS = Stream.of(Script("chat").tool_call("a", {}).tool_call("b", {}))
# 1 start, 2 ping, 3-6 text, 7-10 call, 11 message_delta, 12 message_stop
CLAUDE = answer("anthropic")
# 3 start, 4 delta, 5 stop
THINKING = Stream.of(Script("anthropic").reasoning("Hm").text("Hi"))
# 1 created, 2 in_progress, 3 item, 4 part, 5-6 text, 7-9 done, 10 item, 11-12 arguments,
# 13-14 done, 15 completed
RESPONSE = answer("responses")
# 3 item, 4 part, 5 delta, 6-8 done, 9 completed
REASONING = Stream.of(Script("responses").reasoning("Hm"))
# 1-2 text, 3 call, 4 finish
GEMINI = answer("gemini")

DELTA = "choices.0.delta"
CALL = f"{DELTA}.tool_calls.0"
FINISH = "choices.0.finish_reason"
PART = "candidates.0.content.parts.0"
NOTES = [{"type": "url_citation"}]
SIGNATURE = {"type": "signature_delta", "signature": "abc"}
ITEMS = RESPONSE.events[-1][1]["response"]["output"]
SEARCH = {"type": "web_search_call", "id": "ws_1"}

# Each is a rule, the event that it points to, and a stream that breaks it.
CASES = [
    ("wrong-dialect", 1, ("anthropic", CHAT.wire()[1])),
    ("wrong-dialect", 1, ("chat", b"<html>Sign in</html>")),
    ("unknown-dialect", 1, (None, b'data: {"price": 3}\n\n')),
    ("not-json", 2, CHAT.insert(2, '{"a": 1}\n{"a": 2}')),
    ("not-json", 2, CHAT.insert(2, "")),
    ("not-json", 5, GEMINI.insert(5, "[DONE]")),
    ("not-utf8", 2, CHAT.wire(b"Kettles", b"Kettl\xc3")),
    ("bad-line", 1, GEMINI.wire(b"\n\n", b"\n\n: alive\n\n")),
    ("bad-line", 1, GEMINI.wire(b"data: ", b"data:")),
    ("bad-line", 1, CHAT.wire(b"\n\n", b"\n\nevent: ping\n\n")),
    ("lost-event", 1, CHAT.wire(b"data: ", b"\xef\xbb\xbfdata: ")),
    ("stray-text", 1, CHAT.wire(b"\n\n", b"\n\nDEBUG sent\n\n")),
    ("no-blank-line", 9, CHAT.wire(b"[DONE]\n\n", b"[DONE]\n")),
    ("hidden-error", 5, CLAUDE.insert(5, {"type": "error", "error": {"type": "api_error"}})),
    ("hidden-error", 3, CHAT.insert(3, {"message": "Oops"}, "error")),
    ("unknown-event", 3, CLAUDE.insert(3, {"type": "later"}, "later")),
    ("unknown-event", 3, RESPONSE.insert(3, {"type": "response.later"}, "response.later")),
    ("unknown-event", 2, CHAT.insert(2, {"type": "ping"})),
    ("missing-field", 8, CHAT.set(8, "choices", None)),
    ("missing-field", 5, CHAT.set(5, f"{CALL}.function", GONE)),
    ("missing-field", 1, CLAUDE.set(1, "message.usage", GONE)),
    ("missing-field", 10, RESPONSE.set(10, "item.call_id", GONE)),
    ("wrong-type", 5, CHAT.set(5, f"{CALL}.function.arguments", {"text": "tea"})),
    ("wrong-type", 7, CLAUDE.set(7, "content_block.input", "")),
    ("wrong-type", 3, GEMINI.set(3, f"{PART}.functionCall.args", "{}")),
    ("wrong-type", 3, GEMINI.set(3, f"{PART}.thoughtSignature", "no base64")),
    ("wrong-type", 10, RESPONSE.set(10, "item.id", "")),
    ("schema", 2, CHAT.set(2, "created", "1")),
    ("schema", 1, CLAUDE.set(1, "message.stop_reason", "end_turn")),
    ("schema", 15, RESPONSE.set(15, "response.usage", {"prompt_tokens": 1})),
    ("text-repeated", 4, pieces("K", "Ket", "Kettles")),
    ("text-repeated", 4, pieces("Kettles", " boil.", "Kettles boil.")),
    ("text-repeated", 5, pieces("Kettles", "Kettles", " boil.", " boil.")),
    ("text-repeated", 4, CLAUDE.set(3, "content_block.text", "Kettles")),
    ("piece-twice", 4, pieces("So", " kettles", " kettles", " boil.")),
    ("half-character", 2, CHAT.set(2, f"{DELTA}.content", "\ud83d")),
    ("broken-arguments", 5, CHAT.drop(6)),
    ("broken-arguments", 11, CLAUDE.copy(9)),
    ("broken-arguments", 15, RESPONSE.set(15, "response.output.1.arguments", '"{}"')),
    ("no-arguments", 4, CHAT.drop(5).drop(5)),
    ("call-twice", 5, TWO_CALLS.set(5, f"{CALL}.id", "call_0")),
    ("call-twice", 11, CLAUDE.copy(10)),
    ("call-twice", 15, RESPONSE.copy(14)),
    (
        "call-twice",
        4,
        GEMINI.set(4, PART, {"functionCall": {"name": "note", "args": {"text": "tea"}}}),
    ),
    ("same-call", 4, GEMINI.copy(3)),
    ("no-finish-reason", 8, CHAT.drop(7)),
    ("no-finish-reason", 11, CLAUDE.drop(11)),
    ("foreign-finish-reason", 7, CHAT.set(7, FINISH, "tool_use")),
    ("foreign-finish-reason", 11, CLAUDE.set(11, "delta.stop_reason", "tool_calls")),
    ("foreign-finish-reason", 4, GEMINI.set(4, "candidates.0.finishReason", "length")),
    ("unknown-finish-reason", 7, CHAT.set(7, FINISH, "eos")),
    ("finish-changed", 8, CHAT.copy(7).set(8, FINISH, "stop")),
    ("finish-changed", 12, CLAUDE.copy(11).set(12, "delta.stop_reason", None)),
    ("finish-twice", 8, CHAT.copy(7)),
    ("after-finish", 7, CHAT.swap(6)),
    ("after-finish", 4, GEMINI.swap(3)),
    ("finish-without-call", 3, pieces("Hi").set(3, FINISH, "tool_calls")),
    ("call-without-finish", 11, CLAUDE.set(11, "delta.stop_reason", "end_turn")),
    ("no-usage", 15, RESPONSE.set(15, "response.usage", None)),
    ("no-usage", 1, GEMINI.drop(1).drop(1).drop(1).set(1, "usageMetadata", GONE)),
    ("end-twice", 10, CHAT.copy(9)),
    ("end-twice", 13, CLAUDE.copy(12)),
    ("end-twice", 16, RESPONSE.copy(15)),
    ("stray-done", 13, CLAUDE.insert(13, "[DONE]")),
    # chat
    ("wrong-object", 2, CHAT.set(2, "object", "chat.completion")),
    ("event-name", 2, CHAT.rename(2, "chunk2")),
    ("id-changed", 3, CHAT.set(3, "id", "other")),
    ("no-choices", 1, CHAT.copy(8, to=1).set(1, "usage", GONE)),
    ("choice-index", 1, CHAT.set(1, "choices.0.index", 1)),
    ("no-role", 1, CHAT.drop(1)),
    ("wrong-role", 1, CHAT.set(1, f"{DELTA}.role", "model")),
    ("role-repeated", 2, CHAT.copy(1)),
    ("unindexed-list", 3, CHAT.set(2, f"{DELTA}.notes", NOTES).set(3, f"{DELTA}.notes", NOTES)),
    ("misplaced-text", 2, pieces("Hi").set(2, DELTA, {"text": "Hi"})),
    ("padding", 2, CHAT.set(2, FINISH, "")),
    ("padding", 5, CHAT.set(5, f"{CALL}.id", "")),
    ("late-field", 2, CHAT.swap(1)),
    ("call-index", 4, CHAT.set(4, f"{CALL}.index", 1)),
    ("call-index", 4, CHAT.set(4, f"{CALL}.index", GONE)),
    ("call-index", 5, TWO_CALLS.set(5, f"{CALL}.index", 0)),
    ("incomplete-call", 4, CHAT.set(4, f"{CALL}.type", GONE)),
    ("call-field-repeated", 5, CHAT.set(5, f"{CALL}.function.name", "note")),
    ("call-type", 5, CHAT.set(5, f"{CALL}.type", None)),
    ("calls-interleaved", 5, TWO_CALLS.swap(4)),
    ("usage-lost", 8, CHAT.swap(7)),
    ("after-done", 9, CHAT.swap(8)),
    ("no-done", 8, CHAT.drop(9)),
    # anthropic
    ("event-name", 4, CLAUDE.rename(4, "message")),
    ("event-name", 4, CLAUDE.rename(4, "ping")),
    ("no-start", 2, CLAUDE.drop(1)),
    ("start-twice", 2, CLAUDE.copy(1)),
    ("second-message", 7, CLAUDE.copy(1, to=7).set(7, "message.id", "msg_2")),
    ("block-index", 7, CLAUDE.set(7, "index", 0)),
    ("no-block", 3, CLAUDE.drop(3)),
    ("delta-type", 4, CLAUDE.set(4, "delta", {"type": "thinking_delta", "thinking": "Hm"})),
    ("delta-type", 4, CLAUDE.set(4, "delta.type", "text")),
    ("misnamed", 4, CLAUDE.set(4, "delta.type", "output_text_delta")),
    ("after-stop", 6, CLAUDE.swap(5)),
    ("stop-twice", 7, CLAUDE.copy(6)),
    ("not-stopped", 6, CLAUDE.drop(6)),
    ("not-stopped", 10, CLAUDE.swap(10)),
    ("content-in-start", 7, CLAUDE.set(7, "content_block.input", {"text": "tea"})),
    ("empty-block", 4, CLAUDE.drop(4).drop(4)),
    ("signature-twice", 6, THINKING.copy(4).set(5, "delta", SIGNATURE).copy(5)),
    ("call-id", 10, CLAUDE.set(7, "content_block.id", "functions.note:0")),
    ("usage-shrinks", 11, CLAUDE.set(11, "usage.input_tokens", 0)),
    ("after-end", 13, CLAUDE.copy(3, to=13)),
    ("no-end", 11, CLAUDE.drop(12)),
    # responses
    ("event-name", 5, RESPONSE.rename(5, "message")),
    ("sequence-number", 5, RESPONSE.set(5, "sequence_number", 0)),
    ("sequence-number", 2, RESPONSE.drop(2)),
    ("no-start", 1, RESPONSE.drop(1)),
    ("no-start", 1, RESPONSE.insert(1, {"type": "keepalive"}, "keepalive")),
    ("no-start", 1, RESPONSE.drop(1).drop(1).set(13, "response.background", False)),
    ("start-twice", 2, RESPONSE.copy(1)),
    ("id-changed", 15, RESPONSE.set(15, "response.id", "resp_2")),
    ("item-index", 10, RESPONSE.set(10, "output_index", 2)),
    ("items-overlap", 9, RESPONSE.swap(9)),
    ("item-twice", 10, RESPONSE.set(10, "output_index", 0)),
    ("item-twice", 15, RESPONSE.set(15, "response.output", [ITEMS[0], *ITEMS])),
    ("no-item", 3, RESPONSE.drop(3)),
    ("no-item", 11, RESPONSE.set(11, "output_index", 0)),
    ("no-part", 5, RESPONSE.set(5, "content_index", 1)),
    ("loose-event", 4, REASONING.drop(4)),
    ("part-index", 5, RESPONSE.copy(4)),
    ("item-id", 5, RESPONSE.set(5, "item_id", "other")),
    ("item-id", 15, RESPONSE.set(15, "response.output.0.id", "other")),
    ("item-changed", 9, RESPONSE.set(9, "item.id", "other")),
    ("item-changed", 15, RESPONSE.set(15, "response.output.1.call_id", "other")),
    ("tool-item", 8, REASONING.set(3, "item", SEARCH).set(8, "item", {**SEARCH, "id": "ws_2"})),
    ("deltas-differ", 6, RESPONSE.drop(6)),
    ("deltas-differ", 13, RESPONSE.set(10, "item.arguments", "{}")),
    ("content-differs", 15, RESPONSE.set(15, "response.output.0.content", [])),
    ("reasoning-differs", 7, REASONING.copy(5)),
    ("no-deltas", 5, RESPONSE.drop(5).drop(5)),
    ("after-done", 9, RESPONSE.swap(8)),
    ("done-twice", 10, RESPONSE.copy(9)),
    ("not-done", 8, RESPONSE.drop(7)),
    ("not-done", 14, RESPONSE.drop(14)),
    ("empty-output", 15, RESPONSE.set(15, "response.output", [])),
    ("item-lost", 15, RESPONSE.set(15, "response.output", ITEMS[:1])),
    ("output-order", 15, RESPONSE.set(15, "response.output", ITEMS[::-1])),
    ("output-differs", 15, RESPONSE.set(15, "response.output", [*ITEMS, SEARCH])),
    ("not-final", 15, RESPONSE.set(15, "response.status", "in_progress")),
    ("status", 15, RESPONSE.set(15, "response.status", "incomplete")),
    ("wrong-end", 15, RESPONSE.drop(15).insert(15, "[DONE]")),
    ("wrong-end", 15, RESPONSE.set(15, "type", "response.done")),
    ("after-end", 15, RESPONSE.swap(14)),
    # gemini
    ("event-name", 2, GEMINI.rename(2, "content")),
    ("snake-case", 3, GEMINI.set(3, PART, {"function_call": {"name": "note"}})),
    ("id-changed", 2, GEMINI.set(1, "responseId", "a").set(2, "responseId", "b")),
    ("candidate-index", 4, GEMINI.set(4, "candidates.0.index", 3)),
    ("role", 1, GEMINI.set(1, "candidates.0.content.role", "assistant")),
    ("role", 1, GEMINI.set(1, "candidates.0.content.role", GONE)),
    ("empty-part", 4, GEMINI.set(4, PART, {})),
    ("empty-part", 4, GEMINI.set(4, "candidates.0.content.parts", [])),
    ("mixed-part", 3, GEMINI.set(3, f"{PART}.text", "Hi")),
    ("incomplete-call", 3, GEMINI.set(3, f"{PART}.functionCall.name", "")),
    ("incomplete-call", 4, GEMINI.set(3, f"{PART}.functionCall.willContinue", True)),
]


def wire_of(stream):
    return stream.wire() if isinstance(stream, Stream) else stream


def listed_rules():
    """The manual's severities, by its headings and the rules' names."""
    page = (REPO / "docs/lint.md").read_text("utf-8")
    sections = re.findall(r"(?ms)^### (.+?)\n(.*?)(?=^#|\Z)", page)
    row = r"(?m)^\| `([\w-]+)` \| (error|warning) \|"
    return {heading.strip("`"): dict(re.findall(row, text)) for heading, text in sections}


LISTED = listed_rules()
SHARED = "In every dialect"


@pytest.mark.parametrize(("rule", "event", "stream"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_fires_where_it_is_broken_and_as_the_manual_says(rule, event, stream):
    dialect, body = wire_of(stream)
    severity = {**LISTED[SHARED], **LISTED.get(dialect, {})}[rule]
    findings = lint(body, dialect)
    assert (rule, severity, event) in [(f.rule, f.severity, f.event) for f in findings]
    assert lint([body[at : at + 7] for at in range(0, len(body), 7)], dialect) == findings


def test_the_manual_lists_every_rule():
    tables = {name: grammar_of(spec).rules for name, spec in BUILT_IN.items() if spec.grammar}
    tables[SHARED] = Shared
    rules = {name: {rule.title: rule.severity for rule in table} for name, table in tables.items()}
    assert rules == LISTED


def test_every_rule_has_a_case():
    tried = {(SHARED if rule in LISTED[SHARED] else wire_of(s)[0], rule) for rule, _, s in CASES}
    listed = {(heading, rule) for heading, rules in LISTED.items() for rule in rules}
    assert listed - tried == {(SHARED, "too-large")}  # test_lint.py has that one.
