"""Lint finds what breaks clients, and leaves healthy streams, cuts and errors alone."""

import json
import random
import subprocess
import sys

import httpx
import pytest
from corpus import CASES, body_of, each, load
from mutations import GONE, Helper, Stream, encoded, mutated, parsed
from sdks import SDK_DIALECTS
from support import KEY, collect, peak_memory, source_of, sse, verdict
from test_recovery import CONTINUED, broken, continued, read, second
from test_wires import claude_on_bedrock

from sse_inspector import ToolCall, filters
from sse_inspector.testing import Finding, Script, assert_stream, every_cut, lint

FIRST_PARTIES = ("openai/", "anthropic/", "gemini/", "vertex/")
RECORDED = [
    case
    for case in CASES
    if "file" in case and case["status"] == 200 and case["id"].startswith(FIRST_PARTIES)
]
TEA = {"text": "tea ☕", "cups": [1.5, True, None]}


def full(dialect):
    script = Script(dialect).reasoning("Hm", "m.").text("Kettles", " boil.")
    return script.tool_call("note", TEA).tool_call("time", {})


def errors(source, dialect=None):
    return [finding.rule for finding in lint(source, dialect) if finding.severity == "error"]


def rules(source, dialect=None):
    return [finding.rule for finding in lint(source, dialect)]


# Real traffic


@each(load("grammar"))
def test_a_reported_fault_has_a_finding_that_its_clean_twin_lacks(case):
    assert set(rules(case["body"])) - set(rules(case["clean"]))
    assert errors(case["body"]) or not case["breaks_official_sdk"]
    assert not errors(case["clean"])
    assert lint(case["body"], case["dialect"]) == lint(case["body"])


@each(RECORDED)
def test_what_openai_anthropic_and_google_send_has_no_error(case):
    assert errors(body_of(case), case["dialect"]) == []


@each([case for case in load("wires") if case["dialect"] == "anthropic"])
def test_claude_on_bedrock_needs_no_event_names(case):
    assert lint(httpx.Response(200, headers=case["headers"], content=body_of(case))) == []


# The official helpers


@pytest.mark.parametrize("dialect", SDK_DIALECTS)
def test_wherever_a_helper_crashes_there_is_an_error_or_a_failure(dialect):
    helper = Helper(dialect)
    healthy = Script(dialect).text("Kettles", " boil.").tool_call("note", TEA).body
    expected = ("Kettles boil.", [("note", TEA)])
    assert helper.answer(healthy) == expected
    chance = random.Random(1)
    passed = 0
    for _ in range(250):
        events, change = mutated(parsed(healthy), chance)
        body = encoded(events)
        if errors(body, dialect) or verdict(body).failure:
            continue
        passed += 1
        answer = helper.answer(body)
        assert not isinstance(answer, Exception), change
        if dialect == "responses":  # Only it repeats its answer, so that any loss shows.
            assert answer == expected, change
    assert 50 < passed < 200


# Healthy streams


@pytest.mark.parametrize("dialect", SDK_DIALECTS)
def test_scripts_are_clean(dialect):
    answers = [full(dialect), full(dialect).token_limit(), full(dialect).crlf(), Script(dialect)]
    for script in answers:
        assert lint(script) == []
        for at in ("start", "before_output", "before_end", "after_end"):
            assert lint(script.error(at=at, done=True), dialect) == []


@pytest.mark.parametrize("dialect", SDK_DIALECTS)
def test_a_cut_is_no_finding(dialect):
    cuts = [*every_cut(full(dialect), by="event"), *list(every_cut(full(dialect)))[::37]]
    assert [cut.body for cut in cuts if lint(cut, dialect) or lint(cut)] == []


@pytest.mark.anyio
@pytest.mark.parametrize("dialect", SDK_DIALECTS)
async def test_the_relays_error_frames_are_clean(dialect):
    for cut in every_cut(full(dialect), by="event"):
        body = b"".join(await collect(filters.relay(source_of([cut.body]), dialect=dialect)))
        assert verdict(body).outcome == "failed"
        assert lint(body, dialect) == []


@pytest.mark.parametrize("dialect", CONTINUED)
def test_a_continued_stream_is_clean(dialect):
    rest = second(Script(dialect).reasoning("Hm").text(" two.").tool_call("note", TEA))
    body, _ = read(continued(broken(dialect, "One "), rest), dialect)
    assert_stream(body, text="One two.", tool_calls=["note"])
    assert lint(body) == []


def test_a_background_response_may_be_resumed_at_any_event():
    events = parsed(full("responses").body)
    for _, payload in events:
        payload.get("response", {})["background"] = True
    for start in range(1, len(events)):
        assert lint(encoded(events[start:]), "responses") == []


def test_a_keep_alive_has_a_number_of_its_own():
    alive = {"type": "keepalive", "sequence_number": 0}
    assert lint(Stream.of(full("responses")).insert(6, alive, "keepalive").wire()[1]) == []


@pytest.mark.parametrize("dialect", ["chat", "anthropic"])
def test_arguments_may_stop_anywhere_at_the_token_limit(dialect):
    stream = Stream.of(Script(dialect).tool_call("note", TEA).token_limit())
    number, path = {
        "chat": (3, "choices.0.delta.tool_calls.0.function.arguments"),
        "anthropic": (4, "delta.partial_json"),
    }[dialect]
    text = json.dumps({**TEA, "😀": -1e-9, "no": False})
    for size in range(len(text)):
        assert lint(stream.drop(number).set(number, path, text[:size]).wire()[1]) == []
    assert errors(stream.drop(number).set(number, path, text * 2).wire()[1]) == ["broken-arguments"]


@pytest.mark.parametrize(
    "pieces",
    [("1", "1"), ("ha", "ha", "ha", "ha"), ("------", "------"), ("Hello\n", "Hello\nHello\n")],
)
def test_a_model_may_repeat_itself(pieces):
    assert lint(Script().text(*pieces)) == []


def test_a_whole_turn_may_come_in_message_start():
    call = {"type": "tool_use", "id": "toolu_1", "name": "note", "input": TEA}
    stream = Stream.of(Script("anthropic")).drop(3).set(1, "message.content", [call])
    assert lint(stream.set(1, "message.stop_reason", "tool_use").wire()[1]) == []


def test_vertex_may_stream_a_call_in_pieces():
    pieces = [
        {"name": "note", "willContinue": True},
        {"partialArgs": [{"jsonPath": "$.text", "stringValue": "tea"}], "willContinue": True},
        {},
    ]
    stream = Stream.of(Script("gemini").text("a", "b", "c"))
    for number, piece in enumerate(pieces, 1):
        stream = stream.set(number, "candidates.0.content.parts", [{"functionCall": piece}])
    assert_stream(stream.wire()[1], tool_calls=[("note", {"text": "tea"})])
    assert lint(stream.wire()[1]) == []


def test_a_block_that_is_taken_back_gives_up_its_index():
    stream = Stream.of(Script("anthropic").tool_call("note", TEA))
    retaken = stream.copy(3).copy(5, to=4).copy(8, to=5).set(5, "incomplete", True)
    assert lint(retaken.wire()[1]) == []
    assert "block-index" in errors(retaken.set(5, "incomplete", GONE).wire()[1])


def test_a_habit_of_the_provider_itself_is_a_warning_only_in_a_stream_like_its_own():
    forced = Script().tool_call("note", TEA).body.replace(b'n": "tool_calls"', b'n": "stop"')
    assert errors(forced) == ["call-without-finish"]
    [finding] = lint(forced.replace(b"chatcmpl-1", b"chatcmpl-E" + b"Az" * 14))
    assert (finding.rule, finding.severity) == ("call-without-finish", "warning")
    assert finding.message.endswith("looks like OpenAI's own.")


# Sources and dialects


def test_every_kind_of_source_gives_the_same_findings():
    body = full("chat").body.replace(b'"role": "assistant", ', b"")
    [finding] = lint(body)
    assert finding == Finding("no-role", "error", 1, finding.message)
    assert str(finding) == f"error at event 1: {finding.message} [no-role]"
    sources = [body.decode(), iter([body[:9], body[9:]]), httpx.Response(200, content=body)]
    for source in (*sources, Script.load(body).gzip()):
        assert lint(source) == [finding]
    with pytest.raises(AttributeError):
        finding.rule = "other"


def test_a_dropped_connection_is_a_cut():
    def chunks():
        yield Script("anthropic").text("Hi").cut().body.replace(b"event: message_start\n", b"")
        raise httpx.ReadError("reset")

    assert rules(chunks()) == ["event-name"]


def test_what_cannot_be_linted_is_refused():
    with pytest.raises(ValueError, match="dialect must be one of"):
        lint(b"", "openai")
    with pytest.raises(TypeError, match="async"):
        lint(source_of([b""]))


@pytest.mark.parametrize(
    "script", [Script("cohere").text("Hi"), Script("ollama").text("Hi"), Script.status(429)]
)
def test_other_dialects_and_error_statuses_have_no_findings(script):
    assert lint(script) == lint(script, "cohere") == []


def test_one_event_of_another_dialect_does_not_decide():
    opening = sse({"object": "chat.completion.chunk", "choices": []})
    assert rules(opening + full("responses").body) == ["unknown-event", "no-start"]


def test_importing_the_library_loads_no_grammar():
    code = "import sse_inspector, sys; print([m for m in sys.modules if 'grammar' in m])"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"[]"


# Any data at all


@pytest.mark.parametrize("dialect", SDK_DIALECTS)
def test_no_data_makes_it_raise_or_reaches_a_message_unchanged(dialect):
    chance = random.Random(2)
    hostile = json.dumps(f"\x1b[2J\n\ud800 {KEY} " + "x" * 500).encode()
    for _ in range(40):
        events = parsed(full(dialect).body)
        for _ in range(8):
            events, _ = mutated(events, chance)
        for finding in lint(encoded(events).replace(b'"x"', hostile), dialect):
            assert finding.message.isprintable()
            assert KEY not in finding.message
            assert len(finding.message) < 400


def test_no_number_of_warnings_crowds_out_an_error():
    stream = Stream.of(full("anthropic")).set(1, "message.role", GONE).drop(19)
    for number in range(300):
        stream = stream.insert(2, {"type": f"new_{number}"}, f"new_{number}")
    found = rules(stream.wire()[1])
    assert found == ["missing-field", *["unknown-event"] * 5, "no-finish-reason"]


@pytest.mark.parametrize("dialect", SDK_DIALECTS)
def test_text_is_not_kept(dialect):
    *before, piece = parsed(Script(dialect).text("x" * 10_000).cut().body)
    chunks = [encoded(before), *[encoded([piece])] * 500]
    lint(chunks[:2])
    with peak_memory() as peak:
        assert errors(chunks) == []
        assert peak() < 500_000


def test_it_stops_when_there_is_too_much_to_remember():
    stream = Stream.of(Script().tool_call("note", TEA))
    large = stream.set(3, "choices.0.delta.tool_calls.0.function.arguments", "x" * 2**20).events
    assert rules([encoded(large[:2]), *[encoded(large[2:3])] * 65]) == ["too-large"]


# assert_stream


def failure_of(source, **wanted):
    with pytest.raises(AssertionError) as caught:
        assert_stream(source, **wanted)
    return str(caught.value).splitlines()


def test_conforms_fails_on_an_error_and_numbers_events_as_the_timeline_does():
    events = parsed(Script().text("Hi").body)
    chunks = [encoded([event]) for event in (*events, events[1])]
    assert_stream(chunks)
    heading, finding, _, *timeline = failure_of(iter(chunks), conforms=True)
    assert heading == "the stream does not conform:"
    assert finding.startswith("  error at event 6: A chunk comes after `[DONE]`.")
    assert timeline[5].startswith("   6  message")


def test_conforms_lets_warnings_pass():
    body = Script().text("Hi").body.removesuffix(b"data: [DONE]\n\n")
    assert rules(body) == ["no-done"]
    assert_stream(body, conforms=True)


@pytest.mark.parametrize("dialect", SDK_DIALECTS)
def test_tool_calls_may_be_pairs_names_or_records(dialect):
    body = full(dialect).body
    report = assert_stream(body, tool_calls=[("note", TEA), ("time", {})], conforms=True)
    assert_stream(body, tool_calls=[("note", json.dumps(TEA, indent=1)), "time"])
    assert_stream(body, tool_calls=report.answer.tool_calls)
    note, time = report.answer.tool_calls
    other_id = ToolCall("other", time.name, time.arguments, whole=True)
    for wrong in ([], ["note"], ["time", "note"], [("note", {}), time], [note, other_id]):
        assert failure_of(body, tool_calls=wrong)[0].startswith('tool_calls is [note({"text"')


def test_a_call_that_is_not_whole_does_not_match_its_name():
    body = Script().tool_call("note", {"a": 1}).cut(at=3).body
    [problem, *_] = failure_of(body, outcome="truncated", tool_calls=["note"])
    assert problem == """tool_calls is [note({"a") (not whole)], not ['note']"""


@pytest.mark.parametrize("wrong", ["note", ("note", {}), [{"name": "note"}]])
def test_other_forms_of_tool_calls_are_refused(wrong):
    with pytest.raises(TypeError, match="tool_calls must be"):
        assert_stream(b"", tool_calls=wrong)


@pytest.mark.parametrize(
    "script",
    [Script("ollama").text("One"), Script("bedrock_converse").text("One"), claude_on_bedrock()],
)
def test_the_timeline_shows_the_events_of_any_wire(script):
    timeline = failure_of(script.body, text="Other")[2:-1]
    assert len(timeline) == verdict(script.body).event_count > 1
    assert any("One" in line for line in timeline)
