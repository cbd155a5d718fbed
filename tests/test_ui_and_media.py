"""Vercel's UI stream, AG-UI, and OpenAI's images, speech and transcriptions."""

import anyio
import pytest
from support import collect, source_of, sse, summary, verdict

from sse_inspector import Framer, filters

DONE = "[DONE]"
VERCEL = [
    {"type": "start", "messageId": "m1"},
    {"type": "start-step"},
    {"type": "text-start", "id": "t"},
    {"type": "text-delta", "id": "t", "delta": "Hi"},
    {"type": "text-end", "id": "t"},
    {"type": "finish-step"},
]
AG_UI = [
    {"type": "RUN_STARTED", "threadId": "t", "runId": "r"},
    {"type": "TEXT_MESSAGE_START", "messageId": "m", "role": "assistant"},
    {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": "Hi"},
    {"type": "TEXT_MESSAGE_END", "messageId": "m"},
]
FINISH = {"type": "finish"}
RUN_FINISHED = {"type": "RUN_FINISHED", "threadId": "t", "runId": "r"}
HEALTHY = {
    "vercel": ("ai_sdk", "Hi", [*VERCEL, FINISH]),
    "ag_ui": ("ag_ui", "Hi", [*AG_UI, RUN_FINISHED]),
    "transcript": (
        "openai_media",
        "Hi",
        [
            {"type": "transcript.text.delta", "delta": "Hi"},
            {"type": "transcript.text.done", "text": "Hi"},
        ],
    ),
    "image": (
        "openai_media",
        "",
        [
            {"type": "image_generation.partial_image", "b64_json": "AA=="},
            {"type": "image_generation.completed", "b64_json": "AA=="},
        ],
    ),
    "speech": (
        "openai_media",
        "",
        [{"type": "speech.audio.delta", "audio": "AA=="}, {"type": "speech.audio.done"}],
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
@pytest.mark.parametrize("last", [(), (DONE,)])
def test_only_a_streams_own_final_event_ends_it(name, last):
    dialect, text, events = HEALTHY[name]
    report = verdict(sse(*events, *last), keep_answer=True)
    assert (report.outcome, report.dialect, report.answer.text) == ("completed", dialect, text)
    for count in range(1, len(events)):
        assert summary(verdict(sse(*events[:count], *last))) == ("truncated", "stream"), count


@pytest.mark.parametrize(
    ("events", "outcome", "detail"),
    [
        ([*VERCEL, {"type": "abort"}, DONE], "incomplete", "other"),
        ([*VERCEL, {**FINISH, "finishReason": "length"}], "incomplete", "token_limit"),
        ([*VERCEL, {**FINISH, "finishReason": "content-filter"}], "incomplete", "content_filter"),
        ([*VERCEL, {**FINISH, "finishReason": "error"}], "failed", "server"),
        ([*VERCEL, {"type": "error", "errorText": "Overloaded"}, FINISH], "failed", "upstream"),
        ([*AG_UI, {**RUN_FINISHED, "outcome": {"type": "interrupt"}}], "incomplete", "paused"),
        ([*AG_UI, {"type": "RUN_ERROR", "message": "Rate limit exceeded"}], "failed", "rate_limit"),
        ([{"type": "RUN_ERROR", "message": "Oh", "code": "x"}], "failed", "unknown"),
    ],
)
def test_each_way_to_stop_short_has_its_verdict(events, outcome, detail):
    report = verdict(sse(*events))
    assert report.outcome == outcome
    assert (report.incomplete_reason or report.failure.category) == detail


@pytest.mark.parametrize(
    "events",
    [
        [*VERCEL, {"type": "tool-output-error", "toolCallId": "c", "errorText": "No."}, FINISH],
        [*VERCEL, {"type": "data-job", "data": {"error": {"message": "Not found"}}}, FINISH],
        [{"type": "data-job", "data": {"error": "None found"}}, *VERCEL, FINISH],
        [*AG_UI, {"type": "SUBAGENT_ERROR", "message": "No."}, RUN_FINISHED],
        [*AG_UI, {"type": "CUSTOM", "name": "n", "value": 1, "error": "Mine"}, RUN_FINISHED],
    ],
)
def test_an_applications_own_errors_do_not_fail_the_stream(events):
    assert verdict(sse(*events)).outcome == "completed"


VERCEL_CALL = {"type": "tool-input-available", "toolCallId": "c", "toolName": "sql", "input": "1;"}
AG_UI_CALL = {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "sql", "delta": '"1;"'}


@pytest.mark.parametrize(
    ("events", "result", "end"),
    [
        ([*VERCEL, VERCEL_CALL], {"type": "tool-output-available", "toolCallId": "c"}, FINISH),
        ([*AG_UI, AG_UI_CALL], {"type": "TOOL_CALL_RESULT", "toolCallId": "c"}, RUN_FINISHED),
    ],
)
def test_a_call_is_listed_only_if_the_server_has_not_run_it(events, result, end):
    (call,) = verdict(sse(*events, end), keep_answer=True).answer.tool_calls
    assert (call.name, call.json(), call.whole) == ("sql", "1;", True)
    report = verdict(sse(*events, result, end), keep_answer=True)
    assert (report.outcome, report.answer.tool_calls) == ("completed", ())


def test_a_step_that_is_reset_is_no_part_of_the_answer():
    step = [
        {"type": "start-step"},
        {"type": "text-delta", "id": "t", "delta": " th"},
        {"type": "tool-input-delta", "toolCallId": "c", "inputTextDelta": '{"a'},
        {"type": "reset-step"},
        {"type": "text-delta", "id": "t", "delta": " there"},
    ]
    report = verdict(sse(*VERCEL, *step, FINISH), keep_answer=True)
    assert (report.outcome, report.answer.text) == ("completed", "Hi there")
    assert report.answer.tool_calls == ()


def test_another_applications_start_event_is_not_taken_for_vercels():
    report = verdict(sse({"type": "start"}, {"type": "progress", "percent": 5}, {"type": "end"}))
    assert (report.outcome, report.dialect) == ("unverified", None)


@pytest.mark.parametrize(
    ("events", "kind", "fields"),
    [(VERCEL, "error", {"errorText"}), (AG_UI, "RUN_ERROR", {"message", "code"})],
)
def test_the_relay_ends_a_cut_with_the_protocols_own_error(events, kind, fields):
    body = b"".join(anyio.run(collect, filters.relay(source_of([sse(*events, DONE)]))))
    *passed, last = (event.json() for event in Framer().feed(body))
    assert (passed, last.pop("type"), set(last)) == (events, kind, fields)
    assert verdict(body).outcome == "failed"
