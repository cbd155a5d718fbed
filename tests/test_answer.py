"""Whether an answer is usable, and what arrived of it."""

import json
import logging
import random
import traceback
from contextlib import suppress

import pytest
from corpus import HEALTHY, body_of, each
from sdks import assembled, serving
from support import CHAT, DIALECTS, STREAM, peak_memory, safe, slices, sse, summary, verdict

from sse_inspector import (
    Answer,
    Framer,
    Inspector,
    StreamFailed,
    ToolCall,
    Usage,
    guard,
    report_of,
    sanitize,
    watch,
)
from sse_inspector.dialects import Dialect, Meaning
from sse_inspector.dialects._registry import BUILT_IN
from sse_inspector.dialects._writing import Draft, Part, PartKind
from sse_inspector.testing import Script, ScriptedTransport, assert_stream

DONE = "[DONE]"
URL = "http://127.0.0.1:1"


def chat(reason=None, native=None, **delta):
    choice = {"delta": delta, "finish_reason": reason, "native_finish_reason": native}
    return {"choices": [choice]}


def call(arguments, name=None, id=None, **place):
    return chat(
        tool_calls=[{"id": id, "function": {"name": name, "arguments": arguments}, **place}]
    )


def block(index, kind, **fields):
    return {
        "type": "content_block_start",
        "index": index,
        "content_block": {"type": kind, **fields},
    }


def piece(index, text):
    delta = {"type": "input_json_delta", "partial_json": text}
    return {"type": "content_block_delta", "index": index, "delta": delta}


def anthropic(*events, reason="end_turn", usage=None, start_usage=None):
    start = {"type": "message_start", "message": {"id": "m1", "usage": start_usage}}
    end = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    return sse(start, *events, end, {"type": "message_stop"})


def responses(*events, **final):
    end = {"type": "response.completed", "response": {"status": "completed", **final}}
    return sse(*({**event, "type": f"response.{event['type']}"} for event in events), end)


def message(*texts):
    return {"type": "message", "content": [{"type": "output_text", "text": t} for t in texts]}


def gemini(*parts, reason=None, **fields):
    return {"candidates": [{"content": {"parts": list(parts)}, "finishReason": reason}], **fields}


def kept(wire, **options):
    report = verdict(wire, keep_answer=True, **options)
    assert verdict(wire, **options).incomplete_reason == report.incomplete_reason
    return report


HI, STOP, CALLS = chat(content="Hi"), chat("stop"), chat("tool_calls")
REASONS = {
    "length": (sse(HI, chat("length")), "token_limit"),
    "a native length": (sse(HI, chat("stop", "MAX_TOKENS")), "token_limit"),
    "a filter": (sse(gemini(reason="SAFETY")), "content_filter"),
    "a blocked prompt": (sse({"promptFeedback": {"blockReason": "NEW_KIND"}}), "content_filter"),
    "a refusal that stops": (anthropic(reason="refusal"), "refusal"),
    "a pause": (anthropic(reason="pause_turn"), "paused"),
    "half a call": (sse(call('{"a', "f"), CALLS), "broken_tool_call"),
    "half a call at the limit": (sse(call('{"a', "f"), chat("length")), "token_limit"),
    "arguments twice": (sse(*[call('{"a": 1}', "f", "1")] * 2, CALLS), "broken_tool_call"),
    "a promised call": (
        anthropic(block(0, "text", text="Hi"), reason="tool_use"),
        "broken_tool_call",
    ),
    "nothing": (sse(STOP, DONE), "empty"),
    "whitespace": (sse(chat(content="\n "), STOP), "empty"),
    "only reasoning": (sse(chat(reasoning="Hm"), chat(reasoning="m"), STOP), "empty"),
    "only a part of reasoning": (
        sse(chat(content=[{"type": "reasoning", "summary": [{"text": "Hm"}]}]), STOP),
        "empty",
    ),
    "only hidden reasoning": (anthropic(block(0, "redacted_thinking", data="x")), "empty"),
    "a stop sequence": (anthropic(reason="stop_sequence"), None),
    "vLLM's stop sequence": (
        sse({"choices": [{"finish_reason": "stop", "stop_reason": "\n"}]}),
        None,
    ),
    "no arguments": (sse(call("", "f"), CALLS), None),
    "null arguments": (sse(call("null", "f"), CALLS), None),
    "arguments as an object": (sse(call({"a": 1}, "f"), CALLS), None),
    "a free-form tool": (
        sse(chat(tool_calls=[{"custom": {"name": "f", "input": "{"}}]), CALLS),
        None,
    ),
    "a refusal in words": (sse(chat(refusal="No."), STOP), None),
    "audio": (sse(chat(reasoning="Hm"), chat(audio={"data": "AAAA"}), STOP), None),
    "an image": (sse(gemini({"inlineData": {"data": "AAAA"}}, reason="STOP")), None),
    "a hosted tool": (anthropic(block(0, "server_tool_use"), piece(0, "{")), None),
    "a mouse click": (responses(output=[{"type": "computer_call"}]), None),
    "a hundred calls": (sse(*(call("{}", "f", index=n) for n in range(100)), CALLS), None),
    "a hundred calls, interleaved": (
        sse(*(call(text, index=n) for text in "{}" for n in range(100)), CALLS),
        None,
    ),
}


@pytest.mark.parametrize(("wire", "reason"), REASONS.values(), ids=REASONS)
def test_why_an_answer_is_incomplete(wire, reason):
    report = kept(wire)
    assert (report.incomplete_reason, report.failure) == (reason, None)
    assert report.outcome == ("incomplete" if reason else "completed")


def test_done_alone_is_a_cut_and_a_native_failure_is_a_failure():
    assert summary(verdict(sse(chat(role="assistant"), DONE))) == ("truncated", "stream")
    assert summary(verdict(sse(HI, chat("stop", "error"), DONE))) == ("failed", "server")


@pytest.mark.parametrize(("dialect", "name"), [("anthropic", b"msg_1"), ("responses", b"resp_1")])
def test_a_second_response_inside_the_first_fails_only_after_output(dialect, name):
    answer = Script(dialect).text("Hi")
    second = answer.body.replace(name, b"other")
    assert summary(verdict(answer.cut().body + second)) == ("failed", "schema")
    assert verdict(answer.cut(at="before_output").body + second).response_id == "other"


A, B = ("f", '{"a": 1}'), ("f", '{"b": 2}')
PARALLEL = {
    "by index": [
        call('{"a"', "f", index=0),
        call('{"b"', "f", index=1),
        call(": 1}"),
        call(": 2}", index=1),
    ],
    "one index, two ids": [call('{"a"', "f", "1"), call(": 1}"), call("", "f", "2"), call(B[1])],
    "one index, interleaved by id": [
        call('{"a"', "f", "1"),
        call('{"b"', "f", "2"),
        call(": 1}", id="1"),
        call(": 2}", id="2"),
    ],
    "no index and no id": [call(A[1], "f"), call(B[1], "f")],
    "one id for both": [call(A[1], "f", "1", index=0), call(B[1], "f", "1", index=1)],
    "the name on every piece": [
        call('{"a"', "f", "1"),
        call(": 1}", "f", "1"),
        call("", "f", "1"),
        call(B[1], "f", "2"),
    ],
    "a new id on every piece": [
        call('{"a"', "f", "1"),
        call(": 1}", "f", "2"),
        call(B[1], "f", "3"),
    ],
}


@pytest.mark.parametrize("events", PARALLEL.values(), ids=PARALLEL)
def test_parallel_calls_are_told_apart(events):
    report = kept(sse(*events, CALLS))
    assert [(each.name, each.arguments) for each in report.answer.tool_calls] == [A, B]
    assert report.outcome == "completed"


@pytest.mark.parametrize(
    "pieces",
    [['{"a": ', '{"b": 1}', "}"], ['{"a"', ': "', '{x}"', "}"], ['{"a"', ": 1", "", "}", ""]],
)
def test_pieces_that_each_have_a_new_id_are_one_call(pieces):
    events = [call(text, "f", str(number)) for number, text in enumerate(pieces)]
    report = kept(sse(*events, CALLS))
    assert report.answer.tool_calls == (ToolCall("0", "f", "".join(pieces), True),)
    assert report.outcome == "completed"


def test_done_just_after_a_calls_name_is_a_cut_and_the_call_is_not_whole():
    report = kept(sse(call("", "delete_files", "1"), DONE))
    assert (report.outcome, report.answer.tool_calls[0].whole) == ("truncated", False)
    assert kept(sse(call("{}", "delete_files", "1"), DONE)).outcome == "completed"


def test_a_call_whose_id_the_final_response_mints_anew_is_listed_once():
    item = {"type": "function_call", "call_id": "1", "name": "pay", "arguments": '{"a": 1}'}
    wire = responses({"type": "output_item.done", "item": item}, output=[{**item, "call_id": "2"}])
    assert kept(wire).answer.tool_calls == (ToolCall("1", "pay", '{"a": 1}', True),)


def test_arguments_that_come_by_path_are_put_together():
    def patch(path, **value):
        return gemini(
            {"functionCall": {"partialArgs": [{"jsonPath": path, **value}], "willContinue": True}}
        )

    events = [gemini({"functionCall": {"name": "f", "willContinue": True}})]
    events += [patch("$.to[0].city", stringValue=text) for text in ("Zü", "rich")]
    events.append(patch("$['the days']", numberValue=2))
    assert not kept(sse(*events)).answer.tool_calls[0].whole
    (made,) = kept(sse(*events, gemini({"functionCall": {}}, reason="STOP"))).answer.tool_calls
    assert (made.json(), made.whole) == ({"to": [{"city": "Zürich"}], "the days": 2}, True)


def test_a_call_that_the_limit_cut_before_its_arguments_is_not_whole():
    events = block(0, "tool_use", name="f", input={}), {"type": "content_block_stop", "index": 0}
    assert not kept(anthropic(*events, reason="max_tokens")).answer.tool_calls[0].whole
    assert kept(anthropic(*events, reason="tool_use")).answer.tool_calls == (
        ToolCall("", "f", "{}", True),
    )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_its_answer_also_in_a_snapshot_and_after_a_failure(dialect):
    script = Script(dialect).reasoning("Hm", "m.").text("Hé", "llo").tool_call("f", {"a": [1]})
    inspector = Inspector(keep_answer=True)
    inspector.feed(script.error(at="before_end").body)
    for answer in (kept(script.body).answer, inspector.report.answer, inspector.finish().answer):
        assert (answer.text, answer.reasoning, answer.refusal) == ("Héllo", "Hmm.", "")
        assert [(c.name, c.json(), c.whole) for c in answer.tool_calls] == [("f", {"a": [1]}, True)]
    assert verdict(script.body).answer is None


def test_a_users_dialect_can_give_a_whole_answer():
    def read(name, payload):
        yield Meaning(
            reasoning="Hm", text="Hi", call=(0, "1", "f"), arguments=((0, "{}"),), final=True
        )

    answer = kept(sse({"a": 1}), dialect=Dialect(name="mine", read=read)).answer
    assert answer == Answer("Hi", "Hm", "", (ToolCall("1", "f", "{}", True),))


DELTA = {"type": "output_text.delta", "delta": "One "}
LOST_TEXT = {
    "only in a done event": responses(
        {"type": "reasoning_text.delta", "delta": "Hm"},
        {"type": "output_text.done", "text": "One two."},
    ),
    "only in an item": responses({"type": "output_item.done", "item": message("One ", "two.")}),
    "only in the final response": responses(output=[message("One "), message("two.")]),
    "a second part only in its done event": responses(
        DELTA,
        {"type": "output_text.done", "text": "One "},
        *[{"type": "output_text.done", "text": "two.", "content_index": 1}] * 2,
    ),
    "two messages that are both closed at the end": responses(
        DELTA,
        {**DELTA, "delta": "two.", "output_index": 1},
        {"type": "output_text.done", "text": "One "},
        {"type": "output_text.done", "text": "two.", "output_index": 1},
    ),
    "two parts that only their item closes": responses(
        DELTA,
        {**DELTA, "delta": "two.", "content_index": 1},
        {"type": "output_item.done", "item": message("One ", "two.")},
    ),
    "done events that number a part differently": responses(
        {**DELTA, "delta": "One two."},
        {"type": "output_text.done", "text": "One two."},
        {"type": "output_item.done", "item": message("One two."), "output_index": 1},
    ),
    "a second message only in the final response": responses(
        DELTA, output=[{"type": "reasoning"}, message("One "), message("two.")]
    ),
}


@pytest.mark.parametrize("wire", LOST_TEXT.values(), ids=LOST_TEXT)
def test_text_is_neither_lost_nor_repeated(wire):
    assert_stream(wire, text="One two.")


def counted(**usage):
    return {"choices": [], "usage": usage}


TEN_AND_FIVE = {"prompt_tokens": 10, "completion_tokens": 5}
USAGE = {
    "anthropic's cache": (
        anthropic(
            start_usage={
                "input_tokens": 3,
                "cache_read_input_tokens": 90_000,
                "cache_creation_input_tokens": 7,
            },
            usage={"input_tokens": 3, "output_tokens": 9},
        ),
        Usage(90_010, 9, 90_000, 7),
    ),
    "a trailing 0/0": (
        sse(HI, STOP, counted(**TEN_AND_FIVE), counted(prompt_tokens=0, completion_tokens=0)),
        Usage(10, 5),
    ),
    "openai's reasoning": (
        sse(
            HI,
            STOP,
            counted(
                **TEN_AND_FIVE, total_tokens=15, completion_tokens_details={"reasoning_tokens": 4}
            ),
        ),
        Usage(10, 5, reasoning_tokens=4),
    ),
    "xAI's reasoning": (
        sse(
            HI,
            STOP,
            counted(
                **TEN_AND_FIVE, total_tokens=19, completion_tokens_details={"reasoning_tokens": 4}
            ),
        ),
        Usage(10, 9, reasoning_tokens=4),
    ),
    "DeepSeek's cache": (
        sse(HI, STOP, counted(**TEN_AND_FIVE, prompt_cache_hit_tokens=8)),
        Usage(10, 5, 8),
    ),
    "Moonshot's, inside its choice": (
        sse(
            HI,
            {"choices": [{"finish_reason": "stop", "usage": {**TEN_AND_FIVE, "cached_tokens": 8}}]},
        ),
        Usage(10, 5, 8),
    ),
    "a gateway's, in Anthropic's words": (
        sse(
            HI,
            STOP,
            counted(**TEN_AND_FIVE, cache_read_input_tokens=6, cache_creation_input_tokens=3),
        ),
        Usage(10, 5, 6, 3),
    ),
    "gemini's thoughts and tools": (
        sse(
            gemini(
                reason="STOP",
                usageMetadata={
                    "promptTokenCount": 7,
                    "toolUsePromptTokenCount": 2,
                    "thoughtsTokenCount": 4,
                },
            )
        ),
        Usage(9, 4, reasoning_tokens=4),
    ),
    "vertex before its counts": (
        sse(*[gemini({"text": "Hi"}, usageMetadata={"trafficType": "ON_DEMAND"})] * 2),
        None,
    ),
    "a cut": (Script("anthropic").text("Hi").cut().body, Usage(5, 1, final=False)),
    "a cut after the last count": (Script().text("Hi").cut(at=4).body + b"da", Usage(5, 7)),
}


@pytest.mark.parametrize(("wire", "usage"), USAGE.values(), ids=USAGE)
def test_usage_means_the_same_everywhere(wire, usage):
    assert verdict(wire).usage == usage


def test_a_span_has_the_response_the_totals_and_the_attempt(http):
    wire = USAGE["anthropic's cache"][0].replace(b'"id"', b'"model": "claude", "id"')
    response = guard(http.Client(transport=ScriptedTransport(Script.load(wire)))).post(URL)
    wanted = {
        "gen_ai.response.id": "m1",
        "gen_ai.response.model": "claude",
        "gen_ai.usage.input_tokens": 90_010,
        "gen_ai.usage.cache_read.input_tokens": 90_000,
        "sse_inspector.incomplete_reason": "empty",
        "sse_inspector.attempt": 1,
    }
    assert report_of(response).span_attributes().items() >= wanted.items()


@pytest.mark.parametrize("token_limit", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_an_answer_that_is_not_streamed_gets_the_same_report(http, dialect, token_limit):
    writer, kinds = BUILT_IN[dialect].writer, PartKind
    parts = (
        Part(kinds.REASONING, ("Hm",)),
        Part(kinds.TEXT, ("Hi",)),
        *[Part(kinds.CALL, ('{"a": 1}',), "f")] * 2,
    )
    draft = Draft(parts, token_limit=token_limit)
    script = Script.status(200, writer.whole(draft)).gzip()
    path = writer.path.partition("?")[0].replace("streamG", "g")
    client = guard(http.Client(transport=ScriptedTransport(script)), safe(), keep_answer=True)
    response = client.post(URL + path, json={"stream": False})
    whole, streamed = report_of(response), kept(b"".join(writer.stream(draft)))
    assert (response.content, response.headers["content-encoding"]) == (script.body, "gzip")
    for field in [
        "outcome",
        "incomplete_reason",
        "dialect",
        "usage",
        "finish_reason",
        "model",
        "response_id",
        "answer",
    ]:
        assert getattr(whole, field) == getattr(streamed, field), field


@pytest.mark.parametrize("path", [CHAT, "/v1/embeddings"])
def test_an_error_under_200_is_a_failure_and_may_be_retried(http, path):
    error = Script.status(200, {"error": {"code": 503}})
    inner = ScriptedTransport(error, Script.status(200, {"data": []}), *[error] * 3)
    client = guard(http.Client(transport=inner), safe())
    assert client.post(URL + path, json={}).json() == {"data": []}
    response = client.post(URL + path, json={})
    assert (response.content, summary(report_of(response))) == (error.body, ("failed", "upstream"))


@pytest.mark.parametrize(
    ("path", "body", "outcome", "reason"),
    [
        (CHAT, {"id": "1", "choices": []}, "incomplete", "empty"),
        (CHAT, {"id": None, "choices": None}, "incomplete", "empty"),
        (CHAT, {"choices": [{"finish_reason": "content_filter"}]}, "incomplete", "content_filter"),
        (CHAT, {"detail": "Not Found"}, "failed", None),
        (
            "/v1beta/models/m:generateContent",
            {"usageMetadata": {"promptTokenCount": 5}, "modelVersion": "m"},
            "incomplete",
            "empty",
        ),
    ],
)
def test_json_with_no_answer_in_it_is_not_completed(http, path, body, outcome, reason):
    client = guard(http.Client(transport=ScriptedTransport(Script.status(200, body))))
    response = client.post(URL + path, json={})
    report = report_of(response)
    assert (response.json(), report.outcome, report.incomplete_reason) == (body, outcome, reason)


def test_a_canary_in_the_answer_shows_in_no_repr_dict_log_or_traceback(http, caplog):
    def log_and_fail(report):
        logging.getLogger("app").warning("%s %r", report, report)
        raise RuntimeError(report)

    canary = "C4" + "nary"
    script = Script().reasoning(canary).text(canary).tool_call(canary, {canary: canary})
    client = http.Client(transport=ScriptedTransport(script.cut(at="before_end")))
    with pytest.raises(StreamFailed) as caught:
        guard(client, keep_answer=True, on_report=log_and_fail).post(URL + CHAT, json=STREAM)
    report = caught.value.report
    shown = [caught.value, report, report.to_dict(), report.span_attributes(), report.answer]
    shown += [
        *report.answer.tool_calls,
        sanitize(caught.value),
        traceback.format_exception(caught.value),
    ]
    assert report.answer.text == canary
    assert "RuntimeError" in caplog.text
    assert canary not in f"{shown} {[str(each) for each in shown]} {caplog.text}"


@pytest.mark.parametrize(
    "event", [chat(content="x" * 2**20), call("x" * 2**20)], ids=["text", "call"]
)
def test_past_64_mebibytes_a_kept_answer_fails_and_one_that_is_not_kept_does_not(event):
    chunks = [*[sse(event)] * 66, sse(STOP)]
    report = verdict(*chunks, keep_answer=True)
    assert (*summary(report), report.failure.code) == ("failed", "schema", "answer_too_large")
    assert verdict(*chunks).failure is None


def test_without_the_option_a_call_is_kept_only_while_it_is_open():
    inspector = Inspector()
    with peak_memory() as peak:
        for index in range(50):
            stop = {"type": "content_block_stop", "index": index}
            inspector.feed(
                sse(block(index, "tool_use"), piece(index, json.dumps({"a": "x" * 50_000})), stop)
            )
        assert peak() < 700_000


def test_half_a_surrogate_pair_is_kept_as_the_sdks_keep_it():
    assert (
        kept(sse(HI, chat(content="\ud83d"), chat(content="\ude42"))).answer.text
        == "Hi\ud83d\ude42"
    )


RECORDED = [case for case in HEALTHY if case.get("dialect") and "file" in case]


@each([case for case in RECORDED if case["dialect"] != "cohere"])
@pytest.mark.filterwarnings("ignore")
def test_a_recorded_answer_is_what_the_sdks_helper_builds(case):
    report = kept(body_of(case))
    try:
        text, calls = assembled(case["dialect"], serving(case["dialect"], body_of(case)))
    except Exception:
        pytest.skip("the SDK's own helper builds no answer from this recording")
    functions = []
    for each_call in report.answer.tool_calls:
        with suppress(json.JSONDecodeError):  # A free-form tool's.
            functions.append((each_call.name, each_call.json()))
    assert (report.answer.text, functions) == (text, calls)


@each(RECORDED)
def test_recorded_usage_adds_up_to_the_providers_own_total(case):
    totals = [None]
    for event in Framer().feed(body_of(case) + b"\n\n"):
        payload = event.json() if event.data.startswith("{") else {}
        holder = payload.get("response") or payload.get("interaction") or payload
        counts = holder.get("usage") or holder.get("usageMetadata") or {}
        totals.append(counts.get("total_tokens") or counts.get("totalTokenCount") or totals[-1])
    usage = verdict(body_of(case)).usage
    if totals[-1] and "cerebras/chat-63860ee16b" not in case["id"]:  # Its total is not consistent.
        assert (usage.input_tokens + (usage.output_tokens or 0), usage.final) == (totals[-1], True)


@each(RECORDED)
def test_at_every_cut_the_text_is_a_prefix_and_no_half_call_is_whole(case):
    body = body_of(case)
    whole, inspector = kept(body).answer, Inspector(keep_answer=True)
    for line in body.splitlines(keepends=True):
        if inspector.feed(line):
            answer = inspector.report.answer
            assert whole.text.startswith(answer.text)
            for partial, final in zip(answer.tool_calls, whole.tool_calls, strict=False):
                assert not partial.whole or partial.arguments.rstrip() == final.arguments.rstrip()
    with watch(slices(body, random.Random(case["id"]).randint(9, 999))) as stream:
        assert "".join(stream.text()) == whole.text


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic"])
def test_calls_that_are_over_are_not_kept_without_keep_answer(dialect):
    script = Script(dialect)
    for number in range(40):
        script = script.tool_call("f", {"text": "x" * 5000, "n": number})
    chunks = slices(script.cut(at="before_end").body, 4000)
    inspector = Inspector()
    with peak_memory() as peak:
        for chunk in chunks:
            inspector.feed(chunk)
        assert peak() < 80_000
    assert inspector.report.has_tool_call


@pytest.mark.parametrize("name", ["reasoning", "reasoning_text", "thinking", "thought"])
def test_reasoning_in_one_chunk_with_text_is_kept(name):
    both = {"choices": [{"delta": {name: "Hm.", "content": "!"}}]}
    answer = verdict(sse(HI, both, STOP), keep_answer=True).answer
    assert (answer.text, answer.reasoning) == ("Hi!", "Hm.")
