"""Opt-in tests against a real model server. docs/live-server.md says how to start one."""

import os

import anthropic
import httpx
import httpx2
import openai
import pytest

from sse_inspector import Policy, StreamFailed, filters, guard, watch

URL = os.environ.get("SSE_INSPECTOR_LIVE_URL", "").rstrip("/")
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
SHORT, LONG, OVERFLOW = "Say hello.", "Write a long story about a dragon.", "word " * 5000

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(not URL, reason="set SSE_INSPECTOR_LIVE_URL to a running llama-server"),
    pytest.mark.parametrize("dialect", PATHS),
]


def body(dialect, prompt=SHORT, limit=100):
    common = {"model": "local", "stream": True}
    if dialect == "responses":
        return {**common, "input": prompt, "max_output_tokens": limit}
    return {**common, "messages": [{"role": "user", "content": prompt}], "max_tokens": limit}


def post(client, dialect, *args):
    greedy = {**body(dialect, *args), "temperature": 0}
    return client.stream("POST", URL + PATHS[dialect], json=greedy, timeout=60)


async def test_a_whole_answer_is_completed(dialect):
    async with httpx.AsyncClient() as client, post(client, dialect) as r, watch(r) as stream:
        assert [piece async for piece in stream.text()]
    assert (stream.report.outcome, stream.report.dialect) == ("completed", dialect)


def test_a_token_limit_is_no_failure(dialect):
    with httpx.Client() as client, post(client, dialect, LONG, 4) as r, watch(r) as stream:
        assert "".join(stream.text())
    # llama.cpp ends a cut Responses stream with status "completed".
    expected = {"incomplete", "completed"} if dialect == "responses" else {"incomplete"}
    assert stream.report.outcome in expected


def test_a_context_overflow_is_named(dialect):
    with (
        httpx.Client() as client,
        post(client, dialect, OVERFLOW) as response,
        pytest.raises(StreamFailed) as caught,
        watch(response) as stream,
    ):
        list(stream)
    assert caught.value.failure.category == "context_length"


async def test_relay_keeps_a_whole_answer(dialect):
    async with (
        httpx.AsyncClient() as client,
        post(client, dialect) as response,
        watch(filters.relay(response)) as stream,
    ):
        assert [piece async for piece in stream.text()]
    assert stream.report.outcome == "completed"


def test_an_sdk_does_not_notice_the_guard(dialect):
    reports = []
    http = guard(httpx2.Client(), Policy(replay="safe", deadline=60), on_report=reports.append)
    options = {"api_key": "dummy", "http_client": http, "max_retries": 0}
    if dialect == "anthropic":
        api = anthropic.Anthropic(base_url=URL, **options).messages
    else:
        sdk = openai.OpenAI(base_url=f"{URL}/v1", **options)
        api = sdk.responses if dialect == "responses" else sdk.chat.completions
    with http:
        assert list(api.create(**body(dialect), extra_body={"temperature": 0}))
    assert [(report.outcome, report.has_output) for report in reports] == [("completed", True)]
