"""Gateways' faults, each shown to lint and to the real helper, and who is excused for which."""

import random

import pytest
from mutations import GONE, Helper, Stream

from sse_inspector.testing import Script, lint

BOM = b"\xef\xbb\xbf"
ANSWER = ("Kettles boil.", [("note", {"text": "tea"})])
HELPERS = {dialect: Helper(dialect) for dialect in ("chat", "responses", "anthropic", "gemini")}
DELTA = "choices.0.delta"
CALL = f"{DELTA}.tool_calls.0"
UUID = "3f2b8c1e-7d4a-4b7e-9a55-0c1d2e3f4a5b"
HEX = UUID.replace("-", "")


def healthy(dialect):
    return Stream.of(Script(dialect).text("Kettles", " boil.").tool_call("note", {"text": "tea"}))


def errors(source, dialect):
    return {finding.rule for finding in lint(source, dialect) if finding.severity == "error"}


def assert_both_see(rule, dialect, body):
    """With no rule, both find the stream healthy."""
    assert (HELPERS[dialect].answer(body) == ANSWER) == (rule is None)
    assert errors(body, dialect) == ({rule} if rule else set())
    assert lint([bytes([byte]) for byte in body], dialect) == lint(body, dialect)


# Lines


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize(
    ("opening", "between", "hurts_openai"),
    [
        (b"id: 1\n", b": ping\n\n", True),
        (b"id: 1\n", b"\n", True),
        (b"id: 1\n", b"DEBUG sent\n\n", True),
        (b"", b"id: 1\n\n", True),
        (b"", b"retry: 5\n\n", True),
        (b"id: 1\n", b"", False),
        (b"id: 1\n", b": ping\n", False),
        (b"id: 1\n", b"id:\n\n: ping\n\n", False),
        (b"", b": ping\n\n\n", False),
    ],
)
def test_after_an_id_openai_takes_any_blank_line_for_an_event(
    dialect, opening, between, hurts_openai, line_end
):
    _, body = healthy(dialect).wire(b"\n\n", b"\n\n" + between)
    rule = "bad-line" if hurts_openai and dialect != "anthropic" else None
    assert_both_see(rule, dialect, (opening + body).replace(b"\n", line_end))


def test_openai_reads_no_line_after_done():
    assert_both_see(None, "chat", b"id: 1\n" + healthy("chat").wire()[1] + b"\nretry: 5\n\n")


@pytest.mark.parametrize(
    ("dialect", "opening", "rule"),
    [
        ("anthropic", BOM, "lost-event"),
        ("gemini", BOM, "bad-line"),
        ("responses", BOM, None),  # It spoils the `event:` line, which openai does without.
        ("chat", BOM + b": hello\n\n", None),
        ("anthropic", BOM + b'event: ping\ndata: {"type": "ping"}\n\n', None),
    ],
)
def test_a_byte_order_mark_spoils_the_first_line(dialect, opening, rule):
    assert_both_see(rule, dialect, opening + healthy(dialect).wire()[1])


def test_a_byte_order_mark_loses_the_first_chunk():
    stream = healthy("chat").drop(1).set(1, f"{DELTA}.role", "assistant")
    assert_both_see("lost-event", "chat", BOM + stream.wire()[1])


@pytest.mark.parametrize("opening", [BOM + b"data: ", b"    data: ", b""])
def test_an_event_is_lost_unless_its_line_begins_with_data(opening):
    _, body = healthy("chat").wire(b"\n\ndata: ", b"\n\n" + opening)
    assert_both_see("lost-event", "chat", body)


@pytest.mark.parametrize("dialect", HELPERS)
def test_events_with_no_blank_lines_between_them_are_no_cut(dialect):
    body = healthy(dialect).wire()[1].replace(b"\n\n", b"\n")
    assert_both_see("lost-event", dialect, body)
    assert errors(body, None) == {"lost-event"}


# Fields


@pytest.mark.parametrize(("holder", "first"), [(DELTA, 2), (CALL, 4)])
@pytest.mark.parametrize(
    ("extra", "rule"),
    [
        ({"thinking_blocks": [{"type": "thinking", "thinking": "Hm"}]}, "unindexed-list"),
        ({"blocks": [{"index": 0, "notes": [{"text": "Hm"}]}]}, "unindexed-list"),
        ({"blocks": [{"index": "0"}]}, "unindexed-list"),
        ({"rows": [[1, 2]]}, "unindexed-list"),
        ({"blocks": [{"index": 0, "thinking": "Hm"}]}, None),
        ({"citations": ["a", "b"], "blocks": []}, None),
    ],
)
def test_the_chat_helper_merges_lists_at_any_depth(holder, first, extra, rule):
    path = f"{holder}.provider_specific_fields"
    stream = healthy("chat").set(first, path, extra).set(first + 1, path, extra)
    assert_both_see(rule, *stream.wire())


def any_value(chance, depth):
    kind = chance.choice(["plain", "object", "list", "list"]) if depth else "plain"
    if kind == "plain":
        return chance.choice([None, "x", 1])
    if kind == "object":
        return {"a": any_value(chance, depth - 1)}
    entries = [any_value(chance, depth - 1) for _ in range(chance.randrange(3))]
    if chance.random() < 0.5:
        return [{"index": chance.randrange(-1, 3), "a": entry} for entry in entries]
    return entries


def test_a_list_is_an_error_just_where_the_chat_helper_raises():
    chance = random.Random(3)
    crashes = 0
    for _ in range(200):
        stream = healthy("chat")
        values = [any_value(chance, 3) for _ in range(3)]
        for number, value in enumerate(values, 1):
            stream = stream.set(number, f"{DELTA}.extra", value)
        _, body = stream.wire()
        has_crashed = isinstance(HELPERS["chat"].answer(body), Exception)
        assert bool(errors(body, "chat")) == has_crashed, values
        crashes += has_crashed
    assert 20 < crashes < 180


@pytest.mark.parametrize(
    "fields",
    [{"delta": {"text": "Hi"}}, {"text": "Hi"}, {"message": {"content": "Hi"}}],
)
def test_the_chat_helper_reads_text_only_from_the_content_of_a_delta(fields):
    choice = {"index": 0, "delta": {}, **fields}
    beside_content = healthy("chat").set(3, "choices.0", choice)
    assert_both_see(None, *beside_content.set(3, f"{DELTA}.content", " boil.").wire())
    assert_both_see("misplaced-text", *beside_content.drop(2).wire())


@pytest.mark.parametrize(
    ("number", "kind"), [(4, "output_text_delta"), (4, "content_delta"), (8, "tool_use_delta")]
)
def test_content_under_a_wrong_name_is_lost(number, kind):
    stream = healthy("anthropic")
    misnamed_delta = stream.set(number, "delta.type", kind)
    misnamed_event = stream.set(number, "type", kind).rename(number, kind)
    for _, body in (misnamed_delta.wire(), misnamed_event.wire()):
        assert HELPERS["anthropic"].answer(body) != ANSWER
        assert "misnamed" in errors(body, "anthropic")


def test_a_new_kind_of_delta_is_only_a_warning():
    stream = healthy("anthropic").copy(4).set(4, "delta", {"type": "tone_delta", "tone": "warm"})
    assert_both_see(None, *stream.wire())
    assert [finding.rule for finding in lint(stream.wire()[1])] == ["unknown-event"]


# Who is excused


def with_fields(stream, **fields):
    for number, (_, data) in enumerate(stream.events, 1):
        for name, value in fields.items() if data != "[DONE]" else ():
            stream = stream.set(number, name, value)
    return stream


FORCED_CALL = healthy("chat").set(7, "choices.0.finish_reason", "stop")
AUDIO = with_fields(healthy("chat").drop(7), model="gpt-audio")
GOOGLE_CHAT = with_fields(healthy("chat").set(4, f"{CALL}.index", GONE), model="gemini-2.5-flash")
GEMINI = with_fields(
    healthy("gemini").set(1, "candidates.0.content.role", GONE),
    modelVersion="gemini-2.5-flash",
    usageMetadata={"trafficType": "ON_DEMAND"},
)
CLAUDE = healthy("anthropic").set(11, "delta.stop_reason", "end_turn")
OPENAI_ID = "chatcmpl-" + "Dc4" * 9 + "aU"
GOOGLE_ID = "aGNAabrWJ8Sb-8YPjKu1eB"


@pytest.mark.parametrize(
    ("stream", "field", "own_ids", "other_ids"),
    [
        (FORCED_CALL, "id", [OPENAI_ID], [f"chatcmpl-{HEX[:29]}", f"chatcmpl-{HEX[:29].upper()}"]),
        (with_fields(FORCED_CALL, obfuscation="x"), "id", ["redacted"], [f"chatcmpl-{UUID}"]),
        (AUDIO, "id", [OPENAI_ID, "chatcmpl-redacted"], [UUID]),
        (GOOGLE_CHAT, "id", [GOOGLE_ID, None], [UUID, HEX, "1712345678", "cmpl-1", "chatcmpl-1"]),
        (GEMINI, "responseId", [GOOGLE_ID, None], [UUID, HEX, OPENAI_ID]),
    ],
)
def test_an_id_that_a_gateway_made_up_earns_no_allowance(stream, field, own_ids, other_ids):
    for each_id in (*own_ids, *other_ids):
        dialect, body = with_fields(stream, **{field: each_id}).wire()
        assert bool(errors(body, dialect)) == (each_id in other_ids), each_id


def test_a_hexadecimal_id_is_not_anthropics():
    _, own = CLAUDE.set(1, "message.id", "msg_01" + "Xf" * 11).wire()
    _, other = CLAUDE.set(1, "message.id", "msg_01" + HEX[:22]).wire()
    assert errors(own, "anthropic") == set()
    assert errors(other, "anthropic") == {"call-without-finish"}


def test_a_chunk_of_usage_with_no_id_does_not_make_a_stream_googles():
    _, body = with_fields(GOOGLE_CHAT, id=UUID).set(8, "id", GONE).wire()
    assert errors(body, "chat") == {"call-index"}
