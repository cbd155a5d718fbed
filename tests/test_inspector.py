import copy
import json
import pickle
import tracemalloc
from types import SimpleNamespace

import anyio
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DIALECTS, KEY, collect, peak_memory, slices, source_of, sse, summary, verdict

from sse_inspector import Framer, Inspector, Usage, filters, watch
from sse_inspector.dialects import Dialect, Meaning
from sse_inspector.dialects._registry import BUILT_IN
from sse_inspector.testing import Script, assert_stream, every_cut, every_split


def chat(reason=None, index=0, **delta):
    return {"choices": [{"index": index, "delta": delta, "finish_reason": reason}]}


def call(arguments, index=0):
    return chat(tool_calls=[{"index": index, "function": {"arguments": arguments}}])


HI, STOP, DONE = chat(content="Hi"), chat("stop"), "[DONE]"
ERROR = {"error": {"type": "overloaded_error"}}
COMPLETED, INCOMPLETE = ("completed", None), ("incomplete", None)
CUT, SCHEMA, UPSTREAM = ("truncated", "stream"), ("failed", "schema"), ("failed", "upstream")
START = {"type": "message_start", "message": {}}


def response_end(kind, status):
    return {"type": f"response.{kind}", "response": {"status": status}}


RULES = {
    "the first error stands": (sse(HI, ERROR, STOP, DONE), UPSTREAM),
    "nothing follows a final end": (sse(HI, DONE, ERROR, "{") + b"data: {", COMPLETED),
    "a provisional end counts at EOF": (sse(HI, STOP), COMPLETED),
    "but not inside an event": (sse(HI, STOP) + b"data: [DO", CUT),
    "half a comment is between events": (sse(HI, STOP) + b": bye", COMPLETED),
    "more output reopens it": (sse(HI, STOP, HI), CUT),
    "an unreadable event does not": (sse(HI, STOP, {"cost": 1}), COMPLETED),
    "every choice must finish": (sse(HI, chat(index=1, role="assistant"), STOP), CUT),
    "one cut choice is enough": (sse(chat("length", 1), HI, STOP, DONE), INCOMPLETE),
    "a later stop hides no length": (sse(HI, chat("length"), STOP, DONE), INCOMPLETE),
    "an unknown reason is an end": (sse(HI, chat("napping")), COMPLETED),
    "a failed reason is a failure": (sse(HI, chat("error"), DONE), ("failed", "server")),
    "DONE is not anthropic's end": (sse(START, DONE), CUT),
    "but confirms its stop reason": (
        sse(START, {"type": "message_delta", "delta": {"stop_reason": "stop_sequence"}}, DONE),
        COMPLETED,
    ),
    "DONE over an open string": (sse(call('{"a":"}\\'), call('"}'), DONE), CUT),
    "DONE over closed arguments": (sse(call('{"a":"\\'), call('\\"}'), DONE), COMPLETED),
    "DONE over one open call of two": (sse(call("{"), call("{}", 1), DONE), CUT),
    "the inner status wins": (sse(response_end("completed", "incomplete")), INCOMPLETE),
    "also when it is a failure": (sse(response_end("completed", "failed")), ("failed", "unknown")),
    "talk of errors is no error": (sse(chat(content=json.dumps(ERROR)), DONE), COMPLETED),
    "a zero-valued error is none": (
        sse({**HI, "error": {"code": 0, "message": ""}}, DONE),
        COMPLETED,
    ),
    "an error with no wrapper": (sse(HI, {"code": 503, "message": "Later"}, DONE), UPSTREAM),
    "an error in an array": (sse(HI, [ERROR]), UPSTREAM),
    "an error line before data": (b"error: overloaded\ndata: [DONE]\n\n", UPSTREAM),
    "bare JSON in the stream": (sse(HI) + json.dumps(ERROR, indent=1).encode(), UPSTREAM),
    "a last event needs no blank line": (sse(HI) + b"data: [DONE]", COMPLETED),
    "half an event is not malformed": (sse(HI) + b'data: {"cho', CUT),
    "half an error is half an event": (sse(HI) + b'event: error\ndata: {"err', CUT),
    "a whole line of error text counts": (b"event: error\ndata: overloaded\n", UPSTREAM),
    "half a first field": (b"eve", CUT),
    "half a BOM": (b"\xef\xbb", CUT),
    "half a number": (b"event: n\ndata: 12", CUT),
    "an empty stream": (b"\n\n", CUT),
    "a page": (b"<html>\n\n<title>502 Bad Gateway</title>", SCHEMA),
    "plain text": (b"The rate limit is a kind of limit.", SCHEMA),
    "noise before a stream": (b"<b>Warning</b>\n\n" + sse(HI, DONE), COMPLETED),
    "malformed JSON": (sse(HI, "nonsense", DONE), SCHEMA),
    "deep nesting": (sse(HI, "[" * 200_000, DONE), SCHEMA),
    "text of no dialect": (sse("hello", "{"), ("unverified", None)),
    "a log of statuses": (sse({"n": 1}, {"status": 500, "message": "x"}), ("unverified", None)),
    "an empty chunk settles no dialect": (
        sse(chat(role="assistant"), response_end("incomplete", "incomplete"), DONE),
        INCOMPLETE,
    ),
    "a reason with a suffix": (
        sse(HI, chat("content_filter: PROHIBITED_CONTENT"), DONE),
        INCOMPLETE,
    ),
    "an empty call reopens nothing": (sse(HI, chat("length"), call(""), DONE), INCOMPLETE),
    "a vendor's code among chunks": (
        sse(HI, {"code": "DataInspectionFailed", "message": "No"}, DONE),
        ("failed", "content_filter"),
    ),
    "a success code among chunks": (sse(HI, {"code": 0, "message": "Success"}, DONE), COMPLETED),
    "a failed run": (
        sse(
            {"object": "thread.run", "status": "failed", "last_error": {"code": "server_error"}},
            DONE,
        ),
        ("failed", "server"),
    ),
    "a poll is not chat": (sse({"choices": ["tea", "coffee"]}), ("unverified", None)),
}


@pytest.mark.parametrize(("wire", "expected"), RULES.values(), ids=RULES)
def test_rule(wire, expected):
    assert summary(verdict(wire)) == expected
    assert verdict(*slices(wire, 1)) == verdict(wire)


@pytest.mark.parametrize(
    ("wire", "exc", "expected"),
    [
        (sse(HI, STOP), ConnectionResetError(), ("truncated", "network")),
        (sse(HI, STOP), TimeoutError(), ("truncated", "timeout")),
        (sse(HI), KeyboardInterrupt(), ("aborted", "aborted")),
        (sse(HI, DONE), ConnectionResetError(), COMPLETED),
        (sse(HI, ERROR), ConnectionResetError(), UPSTREAM),
    ],
)
def test_an_exception_decides_only_an_open_stream(wire, exc, expected):
    assert summary(verdict(wire, exc=exc)) == expected


@pytest.mark.parametrize(
    ("event", "is_output"),
    [
        (chat(role="assistant", content=""), False),
        (chat(annotations=[{"url": "x"}]), False),
        (chat(reasoning_details=[{"data": "opaque"}]), False),
        ({"choices": [], "usage": {"prompt_tokens": 1}}, False),
        ({"type": "ping"}, False),
        ({"type": "response.keep_alive"}, False),
        ({}, False),
        (chat(tool_calls=[{}]), False),
        (chat(provider_specific_fields={"reasoning_content": "Hm"}), True),
        ({"choices": [{"delta": {}, "text": "Hi"}]}, True),
        (chat(refusal="No"), True),
        (chat(audio={"data": "AAAA"}), True),
        (chat(images=[{"url": "x"}]), True),
        (chat(a_new_kind_of_thought="Hm"), True),
        (chat(function_call={"name": "f"}), True),
        ({"never": "seen"}, True),
    ],
)
def test_what_counts_as_output(event, is_output):
    assert verdict(sse(chat(role="assistant"), event)).has_output is is_output


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gives_text_usage_and_span_attributes(dialect):
    script = Script(dialect).reasoning("Hm").text("A", "é").tool_call("f", {"a": 1}).usage(11, 3)
    for chunks in every_split(script.crlf()):
        assert verdict(*chunks).outcome == "completed"
    report = assert_stream(script.body, text="Aé", dialect=dialect, has_tool_call=True)
    assert report.usage == Usage(11, 3)
    attributes = report.span_attributes()
    assert attributes["gen_ai.usage.input_tokens"] == 11
    assert attributes["gen_ai.response.finish_reasons"] == [report.finish_reason]
    assert_stream(script.token_limit().body, outcome="incomplete")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_cut_before_the_end_is_a_success(dialect):
    cuts = list(every_cut(Script(dialect).text("A").tool_call("f", {"a": 1})))
    assert len(cuts) > 300
    assert {summary(verdict(cut.body)) for cut in cuts} == {CUT}


def test_a_recap_of_the_text_is_neither_repeated_nor_lost():
    recap = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    assert_stream(sse(HI, recap), text="Hi")
    assert_stream(sse(recap), text="Hi")


def test_a_report_is_a_frozen_snapshot_and_finish_is_final():
    inspector = Inspector(headers={"X-Request-Id": "req_1"})
    inspector.feed(sse(HI))
    assert (inspector.report.outcome, inspector.report.request_id) == ("open", "req_1")
    report = inspector.finish()
    inspector.feed(sse(DONE))
    assert inspector.finish(TimeoutError()) == report == pickle.loads(pickle.dumps(report))
    assert json.loads(json.dumps(report.to_dict()))["failure"]["category"] == "stream"
    with pytest.raises(AttributeError):
        report.outcome = "completed"


def test_wire_text_in_a_report_is_redacted_and_printable():
    report = verdict(sse(chat(f"\x1b[2J\n{KEY}")), headers={"x-request-id": KEY})
    assert (report.finish_reason, report.request_id) == ("\\x1b[2J\\n[REDACTED]", "[REDACTED]")


def test_a_stream_that_is_only_an_error_has_no_dialect():
    assert verdict(sse({**ERROR, "choices": []})).dialect is None


def test_an_error_event_cannot_pose_as_an_http_response():
    forged = {**ERROR, "statusCode": 503, "responseBody": "x"}
    assert verdict(sse(forged)).failure.source == "stream"


def test_with_an_error_status_the_bytes_are_an_error_body():
    report = verdict(*slices(b'{"error": {"code": "insufficient_quota"}}', 5), status=429)
    assert (*summary(report), report.event_count) == ("failed", "quota", 0)


def test_events_may_come_from_another_parser():
    inspector = Inspector()
    for event in Framer().feed(sse(HI, DONE)):
        inspector.feed_event(SimpleNamespace(event=None, data=event.data))
    assert inspector.finish().outcome == "completed"


def test_an_oversized_event_fails_and_keeps_the_events_before_it():
    inspector = Inspector(max_event_bytes=200)
    assert len(inspector.feed(sse(HI, "x" * 300, DONE))) == 1
    assert inspector.finish().failure.code == "event_too_large"


def test_users_can_bring_a_dialect():
    def read(name, payload):
        yield Meaning(text=payload.get("token", ""), final=payload.get("last", False))

    mine = Dialect(name="mine", read=read)
    assert summary(verdict(sse({"token": "a"}), dialect=mine)) == CUT
    assert verdict(sse({"token": "a"}, {"last": True}), dialect=mine).outcome == "completed"


@pytest.mark.parametrize(
    "options", [{"dialect": "klingon"}, {"dialect": 3}, {"status": "200"}, {"max_event_bytes": 0}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        Inspector(**options)


@pytest.mark.parametrize(
    "event",
    [
        lambda n: sse(chat(content="word " * 50)),
        lambda n: sse(chat(index=n * 10**6, content="a")),
        lambda n: sse(call("{", index=n)),
        lambda n: b": comment\n",
        lambda n: b"noise" * 50 + b"\n\n",
    ],
    ids=["text", "choices", "calls", "comments", "noise"],
)
def test_memory_does_not_grow_with_the_stream(event):
    inspector = Inspector()
    inspector.feed(sse(HI))
    with peak_memory() as peak:
        for number in range(3000):
            inspector.feed(event(number))
        assert peak() < 40_000


def test_an_open_inspector_takes_under_a_kibibyte():
    wire = Script("anthropic").text(*["word"] * 50).cut(at="before_end").body
    with peak_memory():
        inspectors = [Inspector() for _ in range(200)]
        for inspector in inspectors:
            inspector.feed(wire)
        assert tracemalloc.get_traced_memory()[0] / 200 < 1024


ODD_VALUES = [
    None,
    True,
    0,
    1,
    -1,
    1.5,
    "",
    "x",
    "error",
    "stop",
    "ping",
    [],
    [1],
    {},
    {"error": "x"},
]
ODD_KEYS = [
    *("error", "type", "object", "data", "response", "x_groq", "base_resp", "usage", "index"),
    *("finish_reason", "finishReason", "message", "text", "content", "tool_calls", "delta"),
    *("thought", "functionCall", "promptFeedback", "function_call", "status", "code"),
    *("custom", "input", "id", "name", "thinking", "partial_json", "incomplete", "output_index"),
]


@st.composite
def mutated_streams(draw):
    """A valid stream with fields of a few events changed, and some events repeated."""
    dialect = draw(st.sampled_from(DIALECTS))
    script = Script(dialect).reasoning("Hm", "m").text("a", "b", "c").tool_call("f", {"a": "}"})
    events = [e.data if e.data == DONE else e.json() for e in Framer().feed(script.body)]
    is_named = draw(st.booleans())
    names = {id(e): e["type"] for e in events if is_named and e != DONE and "type" in e}
    for _ in range(draw(st.integers(1, 4))):
        place = node = draw(st.sampled_from([event for event in events if event != DONE]))
        while isinstance(node, dict | list) and node:
            place = node if isinstance(node, dict) else place
            inner = [
                v for v in (node.values() if node is place else node) if isinstance(v, dict | list)
            ]
            node = draw(st.sampled_from([None, *inner]))
        key = draw(st.sampled_from([*place, *ODD_KEYS]))
        place[key] = json.loads(json.dumps(draw(st.sampled_from(ODD_VALUES))))
    extra = draw(st.lists(st.sampled_from(events), max_size=2))
    chosen = [*events[: draw(st.integers(1, len(events)))], *extra]
    lines = (f"event: {names[id(e)]}\n" if id(e) in names else "" for e in chosen)
    return dialect, b"".join(line.encode() + sse(e) for line, e in zip(lines, chosen, strict=True))


@given(mutated_streams())
def test_shortcuts_agree_with_the_general_path(stream):
    name, wire = stream
    general = copy.copy(BUILT_IN[name].reader)
    general.read, general.is_typed = BUILT_IN[name].reader.read_payload, False
    results = []
    for dialect in (
        BUILT_IN[name],
        msgspec.structs.replace(BUILT_IN[name], reader=general, skims={}),
    ):
        with watch([wire], dialect=dialect, raise_on_failure=False) as watched:
            results.append((list(watched.text()), verdict(wire, dialect=dialect, keep_answer=True)))
    assert results[0] == results[1]


@given(mutated_streams())
def test_the_shortcut_for_a_first_event_agrees_with_detection(stream):
    wire = stream[1]
    indented = wire.replace(b"data: {", b"data:  {", 1)
    report = verdict(indented, keep_answer=True)
    assert verdict(wire, keep_answer=True) == msgspec.structs.replace(report, byte_count=len(wire))


@given(mutated_streams())
def test_the_sessions_shortcut_agrees_with_the_general_path(stream):
    def relayed(chunks):
        reports = []
        body = b"".join(
            anyio.run(collect, filters.relay(source_of(chunks), on_report=reports.append))
        )
        varying = dict.fromkeys(("byte_count", "duration", "longest_gap", "time_to_first_output"))
        return body, reports[0].to_dict() | varying

    wire = stream[1]
    assert relayed([event + b"\n\n" for event in wire.split(b"\n\n")[:-1]]) == relayed([wire])


@given(mutated_streams(), st.binary(max_size=6), st.integers(0, 3000), st.integers(1, 200))
def test_no_bytes_raise_and_any_chunking_gives_the_same_report(stream, noise, at, size):
    wire = stream[1][:at] + noise + stream[1][at:]
    assert verdict(*slices(wire, size)) == verdict(wire)
