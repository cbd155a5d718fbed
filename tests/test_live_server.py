"""Opt-in tests against real llama.cpp servers. docs/live-server.md says how to set them up."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import NamedTuple

import anthropic
import httpx
import httpx2
import openai
import pytest
from servers import eventually

from sse_inspector import Policy, StreamFailed, Upstream, filters, guard, report_of, watch
from sse_inspector.continuation import prefill

URL = os.environ.get("SSE_INSPECTOR_LIVE_URL", "").rstrip("/")
BINARY = os.environ.get("SSE_INSPECTOR_LLAMA_SERVER")
MODEL = os.environ.get("SSE_INSPECTOR_LLAMA_MODEL")
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
SDKS = {"chat": openai, "responses": openai, "anthropic": anthropic}
SHORT, LONG, OVERFLOW = "Say hello.", "Write a long story about a dragon.", "word " * 5000
FRUITS = "List five fruits as a numbered list."
PLANTS = "Explain photosynthesis in one sentence."
CODE = "Write a Python function that adds up a list of numbers."
YEAR = "Say in one sentence what happened in 1969."
NUMBER = "Repeat this number and nothing else: 1100"

# A prompt, a token limit, and how the text ends when the first server is killed. Each of these
# endings is the end of a token in the answer of SmolLM2-135M-Instruct.
KILLS = {
    "first-token": (FRUITS, 100, "Here"),
    "blank-line": (FRUITS, 100, ":\n\n"),
    "newline": (FRUITS, 100, "Apple\n"),
    "mid-word": (FRUITS, 100, " Ban"),
    "mid-first-word": (PLANTS, 100, "Photos"),
    "between-words": (PLANTS, 100, " process"),
    "space": (YEAR, 100, "In "),
    "mid-number": (YEAR, 100, "19"),
    "half-a-blank-line": (CODE, 40, ":\n"),
    "mid-indent": (CODE, 40, "):\n   "),
    "comma": (LONG, 30, "time,"),
    "mid-name": (LONG, 30, " Ly"),
}

pytestmark = pytest.mark.anyio
every_dialect = pytest.mark.parametrize("dialect", PATHS)


class Server(NamedTuple):
    url: str
    process: subprocess.Popen

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def llama_server(folders):
    if not (BINARY and MODEL):
        pytest.skip("set SSE_INSPECTOR_LLAMA_SERVER and SSE_INSPECTOR_LLAMA_MODEL")
    log = folders.mktemp("llama") / "server.log"
    options = ["--host", "127.0.0.1", "--port", "0", "-c", "512", "-t", "1", "-np", "1"]
    # With no prompt cache, an answer does not depend on the requests before it.
    command = [BINARY, "-m", MODEL, *options, "--no-cache-prompt"]

    def bound():
        return re.search(rb"listening on (http://127\.0\.0\.1:[1-9]\d*)\s", log.read_bytes())

    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            eventually(lambda: bound() or process.poll() is not None)
            assert process.poll() is None, log.read_text(errors="replace")
            yield Server(bound()[1].decode(), process)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def survivor(tmp_path_factory):
    with llama_server(tmp_path_factory) as server:
        yield server


@pytest.fixture
def victim(tmp_path_factory):
    with llama_server(tmp_path_factory) as server:
        yield server


@pytest.fixture
def url(request):
    """A server that stays up: the one that the environment names, or else one of our own."""
    return URL or request.getfixturevalue("survivor").url


def body(dialect, prompt=SHORT, limit=100, begun=None):
    common = {"model": "local", "stream": True}
    if dialect == "responses":
        return {**common, "input": prompt, "max_output_tokens": limit}
    messages = [{"role": "user", "content": prompt}]
    if begun:
        messages.append({"role": "assistant", "content": begun})
    return {**common, "messages": messages, "max_tokens": limit}


def post(client, url, dialect, *args):
    greedy = {**body(dialect, *args), "temperature": 0}
    return client.stream("POST", url + PATHS[dialect], json=greedy, timeout=60)


def create(http, url, dialect, *args):
    """The stream of the dialect's own SDK."""
    options = {"api_key": "dummy", "http_client": http, "max_retries": 0, "timeout": 120}
    if dialect == "anthropic":
        api = anthropic.Anthropic(base_url=url, **options).messages
    else:
        sdk = openai.OpenAI(base_url=f"{url}/v1", **options)
        api = sdk.responses if dialect == "responses" else sdk.chat.completions
    return api.create(**body(dialect, *args), extra_body={"temperature": 0})


def text_of(dialect, event):
    if dialect == "chat":
        return "".join(choice.delta.content or "" for choice in event.choices)
    if dialect == "responses":
        return event.delta if event.type == "response.output_text.delta" else ""
    return event.delta.text if event.type == "content_block_delta" else ""


@cache
def unguarded_answer(url, dialect, *args):
    with httpx2.Client() as http:
        return "".join(text_of(dialect, event) for event in create(http, url, dialect, *args))


@every_dialect
async def test_a_whole_answer_is_completed(url, dialect):
    async with httpx.AsyncClient() as client, post(client, url, dialect) as r, watch(r) as stream:
        assert [piece async for piece in stream.text()]
    report = stream.report
    assert (report.outcome, report.incomplete_reason) == ("completed", None)
    assert report.dialect == dialect


@every_dialect
def test_a_token_limit_is_no_failure(url, dialect):
    with httpx.Client() as client, post(client, url, dialect, LONG, 4) as r, watch(r) as stream:
        assert "".join(stream.text())
    expected = [("incomplete", "token_limit")]
    if dialect == "responses":  # llama.cpp ends a cut Responses stream with status "completed".
        expected.append(("completed", None))
    assert (stream.report.outcome, stream.report.incomplete_reason) in expected


@every_dialect
def test_a_context_overflow_is_named(url, dialect):
    with (
        httpx.Client() as client,
        post(client, url, dialect, OVERFLOW) as response,
        pytest.raises(StreamFailed) as caught,
        watch(response) as stream,
    ):
        list(stream)
    assert caught.value.failure.category == "context_length"


@every_dialect
async def test_relay_keeps_a_whole_answer(url, dialect):
    async with (
        httpx.AsyncClient() as client,
        post(client, url, dialect) as response,
        watch(filters.relay(response)) as stream,
    ):
        assert [piece async for piece in stream.text()]
    assert stream.report.outcome == "completed"


@every_dialect
def test_an_sdk_does_not_notice_the_guard(url, dialect):
    reports = []
    policy = Policy(replay="safe", deadline=60)
    with guard(httpx2.Client(), policy, on_report=reports.append) as http:
        assert list(create(http, url, dialect))
    assert [(report.outcome, report.has_output) for report in reports] == [("completed", True)]


@every_dialect
def test_an_sdk_raises_its_own_error_for_an_overflow(url, dialect):
    with (
        guard(httpx2.Client(), Policy(replay="safe", deadline=60)) as http,
        pytest.raises(SDKS[dialect].BadRequestError) as caught,
    ):
        create(http, url, dialect, OVERFLOW)
    assert report_of(caught.value).failure.category == "context_length"


@every_dialect
def test_watch_raises_when_the_server_is_killed(victim, dialect):
    with httpx.Client() as client, post(client, victim.url, dialect, LONG) as r, watch(r) as stream:
        pieces = stream.text()
        assert list(islice(pieces, 3))
        victim.kill()
        with pytest.raises(StreamFailed):
            list(pieces)
    assert (stream.report.outcome, stream.report.failure.category) == ("truncated", "network")


@every_dialect
def test_an_sdk_raises_its_own_error_when_the_server_is_killed(victim, dialect):
    with (
        guard(httpx2.Client(), Policy(replay="safe", deadline=60)) as http,
        pytest.raises(SDKS[dialect].APIConnectionError) as caught,
    ):
        for event in create(http, victim.url, dialect, LONG):
            if text_of(dialect, event):
                victim.kill()
    report = report_of(caught.value)
    assert isinstance(caught.value.__cause__, httpx2.TransportError)
    assert (report.outcome, report.failure.category) == ("truncated", "network")
    assert (report.attempt.number, report.attempt.decision.reason) == (1, "partial_output")


@every_dialect
@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="a process cannot be frozen here")
def test_an_sdk_wraps_the_guards_error_when_the_server_freezes(victim, dialect):
    with (
        guard(httpx2.Client(), Policy(idle_timeout=5, deadline=60)) as http,
        pytest.raises(SDKS[dialect].APITimeoutError) as caught,
    ):
        for event in create(http, victim.url, dialect, LONG):
            if text_of(dialect, event):
                victim.process.send_signal(signal.SIGSTOP)
    report = report_of(caught.value)
    assert isinstance(caught.value.__cause__, StreamFailed)
    assert (report.outcome, report.failure.category) == ("truncated", "timeout")


@pytest.mark.parametrize("dialect", ["chat", "anthropic"])
@pytest.mark.parametrize("kill", KILLS)
def test_a_second_server_goes_on_from_a_killed_one(victim, survivor, kill, dialect):
    prompt, limit, ending = KILLS[kill]
    unbroken = unguarded_answer(survivor.url, dialect, prompt, limit)
    assert ending in unbroken, "the kill points are chosen for SmolLM2-135M-Instruct"

    events, answer, reports, texts = [], "", [], []

    def on_report(report):
        reports.append(report)
        texts.append(answer)

    with guard(
        httpx2.Client(),
        Policy(replay="safe", max_attempts=2, deadline=120),
        upstreams=[Upstream(victim.url), Upstream(survivor.url)],
        continue_with=prefill(),
        on_report=on_report,
    ) as http:
        for event in create(http, victim.url, dialect, prompt, limit):
            events.append(event)
            answer += text_of(dialect, event)
            if ending in answer:
                victim.kill()

    before = texts[0]  # A fast server may have sent another token before the signal reached it.
    print("matches" if answer == unbroken else "differs", kill, dialect)
    print(f"  unbroken:  {unbroken!r}\n  continued: {before!r} + {answer[len(before) :]!r}")

    assert [(report.attempt.kind, report.attempt.upstream) for report in reports] == [
        ("first", victim.url),
        ("continuation", survivor.url),
    ]
    assert (reports[0].outcome, reports[1].failure) == ("truncated", None)
    assert unbroken.startswith(before) and len(answer) > len(before)
    if dialect == "chat":
        assert len({chunk.id for chunk in events}) == 1
        assert sum(bool(choice.finish_reason) for e in events for choice in e.choices) == 1
    else:
        assert [event.type for event in events if event.type != "content_block_delta"] == [
            "message_start",
            "content_block_start",
            "content_block_stop",
            "message_delta",
            "message_stop",
        ]

    # A new generation may take another course than the unbroken one. So a repeat or a gap is
    # judged against what the second server writes after the same text, with no guard in between.
    begun = before.rstrip()
    expected = begun + unguarded_answer(survivor.url, dialect, prompt, limit, begun)
    if expected.startswith(before):
        assert answer == expected
    else:  # It chose other whitespace than that which the caller already has.
        assert answer[len(before) :].lstrip() == expected[len(begun) :].lstrip()


@pytest.mark.parametrize("dialect", ["chat", "anthropic"])
def test_a_repeated_first_digit_is_an_error_and_never_lost(victim, survivor, dialect):
    upstreams = [Upstream(victim.url), Upstream(survivor.url)]
    policy = Policy(replay="safe", max_attempts=2, deadline=120)
    http = guard(httpx2.Client(), policy, upstreams=upstreams, continue_with=prefill())
    errors = (openai.APIConnectionError, anthropic.APIConnectionError)
    with http, pytest.raises(errors) as caught:
        for event in create(http, victim.url, dialect, NUMBER, 100):
            if text_of(dialect, event) == "1":
                victim.kill()
    assert report_of(caught.value).failure.code == "unclear_seam"
