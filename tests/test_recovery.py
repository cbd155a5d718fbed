"""Getting the answer whole after output has begun."""

import json
import random
import re

import httpx
import httpx2
import pytest
from corpus import HEALTHY, body_of, each
from hypothesis import given
from hypothesis import strategies as st
from sdks import API_ERRORS, SDK_DIALECTS, ask, assembled, sdk_client
from support import DIALECTS, collect, safe, sse, summary, verdict
from test_relay import call

from sse_inspector import (
    Framer,
    Inspector,
    Policy,
    continuation,
    decide_retry,
    filters,
    guard,
    report_of,
)
from sse_inspector.continuation import prefill
from sse_inspector.dialects._registry import BUILT_IN
from sse_inspector.starlette import RelayResponse
from sse_inspector.testing import Script, ScriptedTransport, assert_stream

pytestmark = [pytest.mark.anyio, pytest.mark.virtual_time]
URL = "http://127.0.0.1:1"
ANSWER = Script().reasoning("Hm", "m.").text("One ", "two.")
BUSY = Script.status(503)
WHOLE = safe(hold_until="end", idle_timeout=1)
CONTINUED = ["chat", "anthropic", "gemini"]


def guarded(*scripts, policy=WHOLE, kind=httpx2.Client, **options):
    inner, reports = ScriptedTransport(*scripts), []
    client = guard(kind(transport=inner, base_url=URL), policy, on_report=reports.append, **options)
    client.requests, client.reports = inner.requests, reports
    return client


def read(client, dialect="chat", **fields):
    """The bytes that the caller gets, and the error that follows them."""
    writer, body = BUILT_IN[dialect].writer, b""
    request = {**writer.request("m", "Hi"), **fields}
    with client.stream("POST", writer.path.format(model="m"), json=request) as response:
        try:
            for chunk in response.iter_bytes():
                body += chunk
        except (httpx.TransportError, httpx2.TransportError) as error:
            return body, error
    return body, None


def kinds(client):
    return [report.attempt.kind for report in client.reports]


# Holding


@pytest.mark.parametrize("fault", ["cut", "reset", "error", "stall", "malformed"])
@pytest.mark.parametrize("dialect", SDK_DIALECTS)
@pytest.mark.parametrize("kind", [httpx2.Client, httpx2.AsyncClient])
async def test_held_to_the_end_an_sdk_gets_one_whole_answer(dialect, fault, kind):
    answer, pieces = Script(dialect).text("One ", "two."), []
    client = guarded(getattr(answer, fault)(), answer, kind=kind)
    await ask(dialect, URL, client, pieces)
    assert ("".join(pieces), kinds(client)) == ("One two.", ["first", "retry"])


@pytest.mark.parametrize(
    ("until", "events", "requests"),
    [("output", 1, 2), ("output", 2, 1), ("answer", 3, 2), ("answer", 4, 1), ("end", 5, 2)],
)
def test_a_failure_is_retried_for_as_long_as_the_stream_is_held(http, until, events, requests):
    broken = ANSWER.cut(at=events)
    client = guarded(broken, ANSWER, policy=safe(hold_until=until), kind=http.Client)
    body, error = read(client)
    assert (body, error is None) == ((ANSWER.body, True) if requests == 2 else (broken.body, False))
    assert len(client.requests) == requests


def test_when_holding_fails_the_caller_gets_no_output_but_the_error_and_what_arrived():
    client = guarded(*[ANSWER.error(at=4)] * 3, keep_answer=True)
    body, error = read(client)
    assert_stream(body, category="upstream", text="", has_output=False)
    assert (error.report.answer.text, error.report.attempt.decision.reason) == (
        "One ",
        "attempts_exhausted",
    )


def test_holding_ends_at_64_mebibytes():
    event = sse({"choices": [{"delta": {"content": "x" * 2**20}}]})

    def respond(request):
        return httpx2.Response(200, content=iter([event] * 65))

    body, error = read(
        guard(httpx2.Client(transport=httpx2.MockTransport(respond), base_url=URL), WHOLE)
    )
    assert (len(body), error.report.attempt.decision.reason) == (65 * len(event), "partial_output")


def is_hosted(wire):
    inspector = Inspector()
    inspector.feed(wire)
    return inspector.progress.has_hosted_tool


@each(
    [case for case in HEALTHY if case.get("offsets", {}).get("terminal_end") and not case["notes"]]
)
def test_a_recording_that_breaks_after_output_is_retried_whole_unless_a_hosted_tool_ran(case):
    body, offsets, rng = body_of(case), case["offsets"], random.Random(case["id"])
    ends = [m.end() for m in re.finditer(rb"\n\n", body[: offsets["terminal_end"] - 1])]
    ends = [end for end in ends if end >= (offsets["first_output_end"] or len(body))]
    healthy = Script.load(body)
    for fault in ("cut", "reset", "stall", "error") if ends else ():
        start = body[: rng.choice(ends)]
        client = guarded(getattr(Script.load(start), fault)(at="after_end"), healthy)
        received, error = read(client)
        if is_hosted(start):
            assert (len(client.requests), received.startswith(start), bool(error)) == (
                1,
                True,
                True,
            )
        else:
            assert (received.rstrip(), error) == (body.rstrip(), None)


DUDS = {
    "empty": Script().reasoning("Hm"),
    "broken_tool_call": Script.load(Script().tool_call("f", {"a": 1}).body.replace(b' 1}"', b'"')),
}


@pytest.mark.parametrize("reason", DUDS)
def test_a_dud_is_retried_while_held_and_the_last_one_is_handed_on(reason):
    dud, policy = DUDS[reason], safe(hold_until="end", retry_incomplete=True)
    client = guarded(dud, ANSWER, dud, dud, dud, ANSWER.token_limit(), policy=policy)
    assert [read(client) for _ in range(3)] == [
        (s.body, None) for s in (ANSWER, dud, ANSWER.token_limit())
    ]
    first = client.reports[0]
    assert (first.incomplete_reason, first.attempt.decision.reason) == (reason, "incomplete_answer")


def test_a_dud_that_the_caller_has_seen_is_not_retried():
    client = guarded(Script(), DUDS["empty"], policy=safe(retry_incomplete=True))
    assert read(client) == (DUDS["empty"].body, None)
    assert [r.attempt.decision.reason for r in client.reports] == [
        "incomplete_answer",
        "partial_output",
    ]


async def test_retrying_holds_too(http, sse_transport):
    client = http.AsyncClient(transport=sse_transport(ANSWER.reset(at=4), DUDS["empty"], ANSWER))
    policy = safe(hold_until="end", retry_incomplete=True)
    chunks = filters.retrying(lambda: client.stream("POST", URL), policy)
    assert b"".join(await collect(chunks)) == ANSWER.body


def test_a_loop_of_ones_own_may_say_that_nobody_saw_the_output():
    report = verdict(ANSWER.cut().body)
    assert decide_retry(report, safe(), output_discarded=True).action == "retry"


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: Policy(hold_until="end"),
        lambda: Policy(replay="status", hold_until="answer"),
        lambda: Policy(retry_incomplete=True),
        lambda: guarded(policy=Policy(), continue_with=prefill()),
        lambda: filters.retrying(list, Policy(resume=True)),
    ],
)
def test_an_option_that_cannot_take_effect_raises_at_once(misuse):
    with pytest.raises(ValueError, match=r'replay="safe"|only under guard'):
        misuse()


# Resuming


class Job:
    """A background job's server. `faults` say after how many events each response breaks."""

    def __init__(self, dialect, faults, resends=0):
        self.dialect, self.faults, self.resends = dialect, list(faults), resends
        script = Script(dialect).text("a", "a", "b").tool_call("f", {"a": 1})
        events = [event for event in Framer().feed(script.body) if event.data != "[DONE]"]
        self.payloads = [{**event.json(), "event_id": f"e{n}"} for n, event in enumerate(events)]
        self.names = [event.event for event in events]

    def __call__(self, request):
        cursor = re.search(r"(?:starting_after=|last_event_id=e)(\d+)", request.target)
        start = max(int(cursor[1]) + 1 - self.resends, 0) if cursor else 0
        events = zip(self.names[start:], self.payloads[start:], strict=True)
        frames = [f"event: {name}\n".encode() + sse(payload) for name, payload in events]
        fault = self.faults.pop(0) if self.faults else len(frames)
        if isinstance(fault, Script):
            return fault
        keep_alive = sse({"type": "keepalive", "sequence_number": 99})
        script = Script.load(b"".join(frames[:fault]) + keep_alive * (self.dialect == "responses"))
        return script.reset(at="after_end") if fault % 2 else script


RESUME = Policy(resume=True, base_delay=0, max_attempts=5)


@pytest.mark.parametrize("resends", [0, 2, 99])
@pytest.mark.parametrize("dialect", ["responses", "gemini_interactions"])
def test_a_background_stream_is_read_on_from_its_cursor(dialect, resends):
    job = Job(dialect, [3, BUSY, 4], resends)
    client = guarded(job, policy=RESUME, keep_answer=True)
    sdk = sdk_client(dialect, URL, client)
    assert assembled(dialect, sdk, background=True) == ("aab", [("f", {"a": 1})])
    assert kinds(client) == ["first", *["resume"] * 3]
    resumed, last = client.requests[1], client.reports[-1]
    place = r"(resp_1\?stream=true&starting_after=2|v1_1\?stream=true&last_event_id=e2)$"
    assert (resumed.method, resumed.body, bool(re.search(place, resumed.target))) == (
        "GET",
        b"",
        True,
    )
    assert (last.outcome, last.answer.text, last.answer.tool_calls[0].whole) == (
        "completed",
        "aab",
        True,
    )


@pytest.mark.parametrize("resends", [0, 1, 99])
@pytest.mark.parametrize("cut", range(2, 9))
def test_events_with_no_cursor_are_not_repeated_either(cut, resends):
    job = Job("gemini_interactions", [cut], resends)
    for number in (0, 3, 6):
        del job.payloads[number]["event_id"]
    body, error = read(guarded(job, policy=RESUME), "gemini_interactions", background=True)
    assert ([event.json() for event in Framer().feed(body)], error) == (job.payloads, None)


def test_a_stream_that_was_asked_for_by_id_is_resumed_too():
    client = guarded(Job("responses", [2]), policy=RESUME)
    stream = sdk_client("responses", URL, client).responses.retrieve(
        "resp_1", stream=True, starting_after=4
    )
    numbers = [event.sequence_number for event in stream if event.type != "keepalive"]
    assert numbers == list(range(5, 5 + len(numbers))) and report_of(stream).outcome == "completed"


@pytest.mark.parametrize(
    ("faults", "background", "expected", "requests"),
    [
        ([6], False, ("truncated", "stream"), 1),
        ([6, Script.status(400)], True, ("failed", "validation"), 2),
        ([Script("responses").text("a").error()], True, ("failed", "upstream"), 1),
        ([6, 0, 0, 0, 0], True, ("truncated", "stream"), 5),
    ],
)
def test_when_resuming_is_impossible_the_caller_gets_a_true_error(
    faults, background, expected, requests
):
    client = guarded(Job("responses", faults), policy=RESUME, keep_answer=True)
    _, error = read(client, "responses", background=background)
    assert (summary(error.report), len(client.requests)) == (expected, requests)
    assert error.report.answer.text.startswith("a")


# Continuing


def continued(*scripts, **options):
    options = {"policy": safe(idle_timeout=1), "continue_with": prefill(), **options}
    return guarded(*scripts, keep_answer=True, **options)


def broken(dialect, *pieces, fault="cut"):
    script = Script(dialect).text(*pieces)
    body = script.body
    end = body.index(b"\n\n", body.rindex(json.dumps(pieces[-1], ensure_ascii=False).encode())) + 2
    return getattr(Script.load(body[:end]), fault)(at="after_end")


def second(script):
    return Script.load(re.sub(rb"chatcmpl-1|msg_1", b"second", script.body))


SEAMS = [
    (["Once ", "upon"], [" a", " time"], "Once upon a time"),
    (["Once ", "upon "], [" a time"], "Once upon a time"),
    (["Once ", "upon "], ["a time"], "Once upon a time"),
    (["Once ", "up"], ["on a time"], "Once upon a time"),
    (["Once\n", "\n"], ["\n", "\nupon"], "Once\n\nupon"),
    (["Once\n"], ["\n\nupon"], "Once\n\nupon"),
    (["if a:\n", "  "], ["\n    b"], "if a:\n    b"),
    (["if a:\n"], ["    b"], "if a:\n    b"),
    (["if a:\n", "  "], ["    b"], "if a:\n    b"),
    (["Once\n"], [" upon"], "Once\nupon"),
    (["ha ", "ha"], [" ha ha"], "ha ha ha ha"),
    (["ha ", "ha"], ["ha", "!"], "ha haha!"),
    (["ha ", "ha"], ["ha"], "ha haha"),
    (["very"], [" very good"], "very very good"),
]


@pytest.mark.parametrize("is_echoed", [False, True])
@pytest.mark.parametrize(("before", "after", "whole"), SEAMS)
@pytest.mark.parametrize("dialect", CONTINUED)
def test_a_continued_stream_is_one_message_to_the_sdks_helper(
    dialect, before, after, whole, is_echoed
):
    echo = list("".join(before).rstrip()) * is_echoed
    rest = Script(dialect).reasoning("New thought").text(*echo, *after).tool_call("f", {"a": 1})
    client = continued(broken(dialect, *before), second(rest))
    assert assembled(dialect, sdk_client(dialect, URL, client)) == (whole, [("f", {"a": 1})])
    assert kinds(client) == ["first", "continuation"]
    last = client.reports[-1]
    assert (last.outcome, last.answer.text, last.answer.reasoning) == ("completed", whole, "")
    assert json.dumps("".join(before).rstrip()) in client.requests[1].body.decode()


@pytest.mark.parametrize("space", [" ", "\n\n"])
@pytest.mark.parametrize("dialect", CONTINUED)
def test_an_echo_is_dropped_after_whitespace_too(dialect, space):
    rest = Script(dialect).text(space, "Kettles ", "boil", " fast.")
    client = continued(broken(dialect, "Kettles boil"), second(rest))
    assert assembled(dialect, sdk_client(dialect, URL, client)) == ("Kettles boil fast.", [])


@pytest.mark.parametrize(
    ("way", "after", "rest"),
    [
        (continuation.ask, ["Then they ", "whistle", " loudly."], " loudly."),
        (continuation.ask, [" they whistle loudly."], " loudly."),
        (continuation.ask, [" Then they", " stop."], " Then they stop."),
        (prefill, [" Then they whistle again."], " Then they whistle again."),
    ],
)
@pytest.mark.parametrize("dialect", CONTINUED)
def test_only_a_model_that_was_asked_is_taken_to_restate_its_last_words(dialect, way, after, rest):
    before = "Kettles boil. Then they whistle"
    scripts = broken(dialect, before), second(Script(dialect).text(*after))
    client = continued(*scripts, continue_with=way())
    assert assembled(dialect, sdk_client(dialect, URL, client)) == (before + rest, [])


@pytest.mark.parametrize(
    ("dialect", "dud"),
    [
        ("chat", Script.load(b"data: [DONE]\n\n")),
        *((dialect, Script(dialect).reasoning("Hm")) for dialect in CONTINUED),
    ],
)
def test_a_continuation_that_brings_no_text_does_not_end_a_cut_answer(dialect, dud):
    client = continued(broken(dialect, "Kettles bo"), dud, second(Script(dialect).text("il.")))
    assert assembled(dialect, sdk_client(dialect, URL, client)) == ("Kettles boil.", [])
    assert [report.outcome for report in client.reports] == ["truncated", "truncated", "completed"]


@pytest.mark.parametrize("dialect", CONTINUED)
def test_a_model_may_say_that_the_text_was_whole(dialect):
    client = continued(broken(dialect, "Kettles boil."), second(Script(dialect)))
    assert assembled(dialect, sdk_client(dialect, URL, client)) == ("Kettles boil.", [])
    assert kinds(client) == ["first", "continuation"]


@pytest.mark.parametrize("start", ["1", "*", "谢"])
@pytest.mark.parametrize("dialect", CONTINUED)
def test_a_start_that_may_or_may_not_be_an_echo_is_an_error_and_never_a_guess(dialect, start):
    client = continued(broken(dialect, start), second(Script(dialect).text(start, "00")))
    with pytest.raises(Exception, match=r"(?i)connection|stream failed") as caught:
        assembled(dialect, sdk_client(dialect, URL, client))
    report = report_of(caught.value)
    assert (report.failure.code, report.answer.text) == ("unclear_seam", start)
    client = continued(broken(dialect, start), second(Script(dialect).text("00")))
    assert assembled(dialect, sdk_client(dialect, URL, client)) == (start + "00", [])


@pytest.mark.parametrize("fault", ["reset", "error", "stall"])
@pytest.mark.parametrize("dialect", CONTINUED)
async def test_a_stream_can_be_continued_twice_behind_the_relay(http, dialect, fault):
    scripts = (
        broken(dialect, "One ", fault=fault),
        BUSY,
        second(broken(dialect, " two ", fault=fault)),
    )
    policy = safe(idle_timeout=1, max_attempts=4)
    client = continued(
        *scripts, second(Script(dialect).text(" three.")), kind=http.AsyncClient, policy=policy
    )
    writer = BUILT_IN[dialect].writer
    response = RelayResponse(client.stream("POST", writer.path, json=writer.request("m", "Hi")))
    body = b"".join(message.get("body", b"") for message in await call(response))
    assert_stream(body, text="One two three.")
    assert b"second" not in body
    assert body.count(b'"role": "assistant"') == (dialect != "gemini")
    assert b'"One two"' in client.requests[-1].body


def test_anthropic_blocks_stay_valid_when_the_cut_is_between_them():
    first = Script("anthropic").reasoning("Hm").text("One ").cut(at="before_end")
    client = continued(first, Script("anthropic").reasoning("No").text(" two."))
    body, _ = read(client, "anthropic")
    events = [event.json() for event in Framer().feed(body)]
    starts = [event["index"] for event in events if event["type"] == "content_block_start"]
    assert (
        starts
        == [event["index"] for event in events if event["type"] == "content_block_stop"]
        == [0, 1, 2]
    )
    assert assert_stream(body, text="One two.").usage.input_tokens == 5


TEXT = Script().text("One ", "two.")
TWO_CHOICES = Script.load(
    sse(*({"choices": [{"index": n, "delta": {"content": "a"}}]} for n in (0, 1)))
)
WITHHELD = Script.load(
    TEXT.cut().body + sse({"choices": [{"delta": {"content": "a"}, "finish_reason": "error"}]})
)


@pytest.mark.parametrize(
    ("script", "fields"),
    [
        (ANSWER.cut(), {}),
        (TEXT.tool_call("f", {"a": 1}).cut(at=4), {}),
        (TEXT.reset(at=4), {}),
        (TWO_CHOICES, {}),
        (WITHHELD, {}),
        (TEXT.error("quota"), {}),
        (TEXT.cut(), {"n": 2}),
        (TEXT.cut(), {"response_format": {"type": "json_object"}}),
    ],
    ids=[
        "no text",
        "a call",
        "finished",
        "two choices",
        "text in the error",
        "permanent",
        "n",
        "format",
    ],
)
def test_what_cannot_be_continued_is_an_error(script, fields):
    client = continued(script)
    body, error = read(client, **fields)
    assert (body, bool(error), len(client.requests)) == (script.body, True, 1)


@pytest.mark.parametrize("give_up", [lambda *_: None, lambda *_: 1 / 0])
def test_continue_with_may_give_up(give_up):
    _, error = read(continued(TEXT.cut(), continue_with=give_up))
    assert (summary(error.report), error.report.attempt.decision.reason) == (
        ("truncated", "stream"),
        "partial_output",
    )


async def test_a_refused_continuation_is_an_sdk_error_with_what_arrived():
    client, pieces = continued(TEXT.cut(), Script.status(400), kind=httpx2.AsyncClient), []
    with pytest.raises(API_ERRORS) as caught:
        await ask("chat", URL, client, pieces)
    report = report_of(caught.value)
    assert ("".join(pieces), report.answer.text, report.failure.status) == ("One ", "One ", 400)


def test_prefill_and_ask_build_the_next_request():
    body = {"messages": [{"role": "user", "content": "Hi"}], "thinking": {}}
    turn = {"role": "assistant", "content": "One"}
    extras = prefill(message={"prefix": True}, body={"echo": False})
    assert extras("anthropic", body, "One ") == {
        "messages": [*body["messages"], {**turn, "prefix": True}],
        "echo": False,
    }
    assert continuation.ask("Go on.")("chat", body, "One ")["messages"][1:] == [
        turn,
        {"role": "user", "content": "Go on."},
    ]
    assert prefill()("chat", {"messages": [turn]}, " two") == {
        "messages": [{**turn, "content": "One two"}]
    }
    assert prefill()("responses", {"input": "Hi"}, "One") is None


def test_without_keep_answer_a_continued_report_has_none():
    client = guarded(TEXT.cut(), Script().text(" two."), policy=safe(), continue_with=prefill())
    assert (read(client)[1], client.reports[-1].answer) == (None, None)


WORDS = ["w0", " w1", " w2", " w3", " w4", " w5"]
FAULTS = st.tuples(
    st.sampled_from(["cut", "reset", "error", "stall", "busy", "dud"]), st.integers(0, 9)
)


@given(
    st.sampled_from(DIALECTS),
    st.lists(FAULTS, max_size=5),
    st.fixed_dictionaries(
        {
            "hold_until": st.sampled_from(["output", "answer", "end"]),
            "retry_incomplete": st.booleans(),
            "resume": st.booleans(),
            "max_attempts": st.integers(1, 5),
            "deadline": st.sampled_from([2.5, 100]),
            "base_delay": st.sampled_from([0, 1]),
        }
    ),
    st.sampled_from([None, prefill(), continuation.ask()]),
    st.booleans(),
)
def test_under_any_faults_the_caller_gets_one_whole_answer_or_an_error(
    clock, dialect, faults, options, continue_with, is_background
):
    def model(request):
        """It goes on from the words or the cursor in the request."""
        done = len(re.findall(r"w\d", request.body.decode()))
        script = Script(dialect).reasoning("Hm")
        script = script.text(*WORDS[done:]) if WORDS[done:] else script
        if cursor := re.search(r"starting_after=(\d+)", request.target):
            script = Script.load(
                b"".join(e.encode() for e in Framer().feed(script.body)[int(cursor[1]) + 1 :])
            )
        if not faults:
            return script
        fault, at = faults.pop()
        if fault in ("busy", "dud"):
            return BUSY if fault == "busy" or request.method == "GET" or done else Script(dialect)
        return getattr(script, fault)(at=min(at, len(Framer().feed(script.body))))

    policy = safe(idle_timeout=1, first_output_timeout=1, **options)
    client, started = guarded(model, policy=policy, continue_with=continue_with), clock.now()
    body, error = read(client, dialect, background=is_background)
    last, received = client.reports[-1], verdict(body, keep_answer=True)
    whole = "".join(WORDS)
    assert whole.startswith(received.answer.text)
    if last.outcome == "completed":
        assert (received.answer.text, received.outcome, error) == (whole, "completed", None)
    elif last.outcome != "incomplete":
        assert error or last.failure.status == 503
    assert len(client.requests) <= policy.max_attempts
    assert clock.now() - started <= policy.deadline + 1e-6
