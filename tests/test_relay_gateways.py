"""What a real gateway needs of the relay: a transform, upstream's headers, and JSON answers."""

import json

import aiohttp
import anyio
import httpx
import pytest
from fastapi import FastAPI, Request
from servers import uvicorn_server
from starlette.exceptions import HTTPException
from support import CHAT, KEY, STREAM, safe, source_of, summary, verdict
from test_relay import call

from sse_inspector import Event, Framer, Policy, StreamFailed, guard, scope
from sse_inspector.starlette import RelayResponse
from sse_inspector.testing import Script, ScriptedTransport

pytestmark = pytest.mark.anyio
ANSWER = Script().reasoning("Hm.").text("One ", "two.")
PING = b'event: ping\ndata: {"type": "ping"}\n\n'
NO_STREAM = {"model": "m", "messages": []}
URL = "http://127.0.0.1:1"


async def through(script, body=STREAM, path=CHAT, **options):
    """What a client gets of a script, and the report on upstream."""
    client = httpx.AsyncClient(transport=ScriptedTransport(script))
    reports = []
    upstream = client.stream("POST", URL + CHAT, json=body)
    relay = RelayResponse(upstream, on_report=reports.append, **options)
    start, *rest = await call(relay, scope={"path": path})
    content = b"".join(message["body"] for message in rest)
    (report,) = reports
    return httpx.Response(start["status"], headers=start["headers"], content=content), report


async def unchanged(events):
    async for event in events:
        yield event


def raising(error, at):
    async def transform(events):
        async for event in events:
            if at in event.data:
                raise error
            yield event

    return transform


async def to_anthropic(events):
    text = "".join([piece async for piece in pieces_in(events)])
    for event in Framer().feed(Script("anthropic").text(text).body):
        yield event


async def pieces_in(events):
    async for event in events:
        for choice in event.json()["choices"]:
            yield choice["delta"].get("content", "")


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic", "gemini", "cohere"])
async def test_a_transform_that_changes_nothing_changes_no_payload(dialect):
    script = Script(dialect).text("a", "b").tool_call("f", {})
    response, report = await through(script.sliced(50), path="/", transform=unchanged)
    assert (response.content, report.outcome) == (script.body.replace(PING, b""), "completed")


async def test_a_transform_edits_and_drops_events_and_the_report_is_upstreams():
    async def rebrand(events):
        async for event in events:
            if "reasoning_content" not in event.data:
                yield Event(data=json.dumps({**event.json(), "model": "ours"}))

    response, report = await through(ANSWER, transform=rebrand)
    seen = verdict(response.content, keep_answer=True)
    assert (seen.model, seen.answer.reasoning, seen.answer.text) == ("ours", "", "One two.")
    assert (seen.saw_done, report.model, report.usage.output_tokens) == (True, "scripted", 7)
    # The client has seen nothing of the reasoning, so it can still be given a status.
    response, _ = await through(ANSWER.error(), transform=rebrand)
    assert response.status_code == 503


async def test_a_translator_gets_its_clients_end_and_its_clients_errors():
    response, _ = await through(ANSWER, path="/v1/messages", transform=to_anthropic)
    assert response.content == Script("anthropic").text("One two.").body
    response, report = await through(ANSWER.cut(), path="/v1/messages", transform=to_anthropic)
    assert (response.status_code, report.outcome) == (502, "truncated")

    async def to_chat(events):
        async for _ in events:
            pass
        for event in Framer().feed(ANSWER.body)[:-1]:
            yield event

    response, _ = await through(Script("anthropic").text("a"), transform=to_chat)
    assert response.content == ANSWER.body


async def test_a_transform_cannot_pass_a_failure_off_as_a_success():
    async def papers_over(events):
        try:
            async for event in events:
                yield event
        except StreamFailed:
            for event in Framer().feed(ANSWER.body)[-4:]:
                yield event

    response, _ = await through(ANSWER.cut(at=3), transform=papers_over)
    seen = verdict(response.content, keep_answer=True)
    assert (seen.outcome, seen.answer.text) == ("failed", "One two.")
    assert b"[DONE]" not in response.content and b'"stop"' not in response.content


async def test_an_http_exception_reaches_the_client_with_its_own_status_and_words():
    refusal = HTTPException(403, "Not on your plan.", {"X-Plan": "free"})
    response, report = await through(ANSWER, transform=raising(refusal, at="Hm."))
    assert (response.status_code, response.headers["x-plan"]) == (403, "free")
    assert response.json()["error"]["message"] == "Not on your plan."
    assert report.outcome == "aborted"
    response, _ = await through(ANSWER, transform=raising(refusal, at="two."))
    assert summary(verdict(response.content)) == ("failed", "permission")
    assert "Not on your plan." in response.text


@pytest.mark.parametrize(("at", "status"), [("Hm.", 500), ("two.", 200)])
async def test_any_other_exception_is_the_gateways_and_its_text_stays_there(at, status, caplog):
    response, report = await through(ANSWER, transform=raising(ConnectionError(KEY), at))
    assert (response.status_code, report.outcome) == (status, "aborted")
    assert "The gateway failed" in response.text
    assert "ConnectionError" in caplog.text and KEY not in caplog.text + response.text


@pytest.mark.parametrize(
    ("count", "ending", "seen", "upstream"),
    [(3, [], "failed", "aborted"), (3, [-3], "completed", "aborted"), (5, [], "completed", None)],
)
async def test_a_transform_that_returns_early_must_have_ended_the_answer(
    count, ending, seen, upstream
):
    async def first_few(events):
        for _ in range(count):
            yield await anext(events)
        for at in ending:
            yield Framer().feed(ANSWER.body)[at]

    response, report = await through(ANSWER, transform=first_few)
    assert (verdict(response.content).outcome, report.outcome) == (seen, upstream or seen)
    assert response.content.endswith(b"[DONE]\n\n") == (seen == "completed")
    assert (report.usage is None) == (upstream == "aborted")


async def test_a_client_that_leaves_closes_the_transform_and_upstream():
    closed, leave = [], anyio.Event()

    async def transform(events):
        try:
            async for event in events:
                yield event
        finally:
            closed.append(True)

    async def leave_now(message):
        leave.set()

    transport = ScriptedTransport(ANSWER.stall())
    upstream = httpx.AsyncClient(transport=transport).stream("POST", URL)
    await call(RelayResponse(upstream, transform=transform), on_send=leave_now, leave=leave)
    assert (closed, transport.requests[0].hung_up) == ([True], True)


@pytest.mark.parametrize(
    "options", [{"transform": "upper"}, {"transform": through}, {"forward_headers": "x-*"}]
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        RelayResponse(source_of([]), **options)


@pytest.mark.parametrize("script", [ANSWER.gzip(), Script.status(429)])
async def test_forward_headers_takes_names_and_globs(script):
    for name in ("X-RateLimit-Left", "x-request-id", "openai-organization", "set-cookie", "x-own"):
        script = script.header(name, "theirs")
    options = {"headers": {"x-own": "ours"}}
    response, _ = await through(
        script, forward_headers=["x-ratelimit-*", "X-Request-ID"], **options
    )
    theirs = [name for name, value in response.headers.items() if value == "theirs"]
    assert theirs == ["x-ratelimit-left", "x-request-id"]
    response, _ = await through(script, forward_headers=["*"], **options)
    assert (response.headers["x-own"], response.headers["openai-organization"]) == (
        "ours",
        "theirs",
    )
    assert not {"set-cookie", "content-encoding"} & set(response.headers)


async def test_a_json_answer_to_a_request_for_no_stream_is_passed_on_with_its_report():
    script = ANSWER.gzip().sliced(40).header("x-left", "9")
    options = {"transform": to_anthropic, "forward_headers": ["x-left"]}
    response, report = await through(script, NO_STREAM, **options)
    assert (response.headers["content-type"], response.headers["x-left"]) == (
        "application/json",
        "9",
    )
    assert response.json()["choices"][0]["message"]["content"] == "One two."
    assert (report.outcome, report.usage.output_tokens) == ("completed", 7)


@pytest.mark.parametrize(
    ("script", "body", "status"),
    [
        (ANSWER.cut(), NO_STREAM, 502),
        (ANSWER.reset(), NO_STREAM, 502),
        (Script.status(200, {"error": {"code": "rate_limit_exceeded"}}), NO_STREAM, 429),
        (Script.status(200, {"choices": []}), STREAM, 502),
    ],
)
async def test_broken_or_unasked_json_is_an_error_status(script, body, status):
    response, _ = await through(script, body)
    assert response.status_code == status


@pytest.mark.virtual_time
@pytest.mark.parametrize("way", ["stream", "send"])
@pytest.mark.parametrize(("script", "status"), [(ANSWER, 200), (Script.status(400), 400)])
async def test_a_slow_json_answer_gets_no_heartbeat_and_no_wait_for_output(way, script, status):
    async def slowly(request):
        await anyio.sleep(60)
        return ScriptedTransport(script).side_effect(request)

    client = guard(httpx.AsyncClient(transport=httpx.MockTransport(slowly)), safe())
    if way == "stream":
        upstream = client.stream("POST", URL + CHAT, json=NO_STREAM)
    else:
        upstream = client.send(
            client.build_request("POST", URL + CHAT, json=NO_STREAM), stream=True
        )
    start, *_ = await call(RelayResponse(upstream, first_output_timeout=20), seconds=99)
    assert start["status"] == status
    assert (b"content-type", b"application/json") in start["headers"]


@pytest.mark.parametrize(
    ("code", "param", "kept"),
    [
        ("unsupported_value", "messages[0].role", ("unsupported_value", "messages[0].role")),
        (None, "my secret prompt", ("invalid_request", None)),
    ],
)
async def test_a_400_keeps_upstreams_code_and_param(code, param, kept):
    error = {"message": KEY, "type": "invalid_request_error", "code": code, "param": param}
    response, _ = await through(Script.status(400, {"error": error}))
    told = response.json()["error"]
    assert (response.status_code, told["code"], told.get("param")) == (400, *kept)
    assert KEY not in response.text


@pytest.mark.parametrize(("stream", "status"), [(False, 200), (True, 502), (None, 502)])
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_stream_says_what_an_aiohttp_request_cannot_show(stream, status, sse_server):
    async with aiohttp.ClientSession() as session:
        upstream = session.post(sse_server(ANSWER).url + CHAT, json=NO_STREAM)
        start, *_ = await call(RelayResponse(upstream, stream=stream))
    assert start["status"] == status


@pytest.mark.virtual_time
async def test_an_error_in_json_is_not_passed_on_even_after_a_heartbeat():
    script = Script.status(200, {"error": {"message": KEY}})
    client = httpx.AsyncClient(transport=ScriptedTransport(script))
    sent = []

    async def after_a_queue():
        await anyio.sleep(20)
        return await client.post(URL + CHAT, json=NO_STREAM)

    async def record(message):
        sent.append(message.get("body", b""))

    with pytest.raises(StreamFailed):
        await call(RelayResponse(after_a_queue()), on_send=record, seconds=99)
    assert b"".join(sent) == b"\n"


@pytest.mark.virtual_time
@pytest.mark.parametrize(("count", "status"), [(0, 504), (3, 200)])
async def test_a_transform_that_hangs_meets_the_deadline(count, status):
    async def hangs(events):
        for _ in range(count):
            yield await anext(events)
        await anyio.sleep_forever()

    response, report = await through(ANSWER, transform=hangs, deadline=2)
    assert (response.status_code, report.failure.code) == (status, "deadline")
    assert "The deadline passed." in response.text


@pytest.mark.virtual_time
async def test_the_relays_own_timer_does_not_bring_the_clients_retries_back():
    client = guard(httpx.AsyncClient(transport=ScriptedTransport(ANSWER.stall(at="start"))), safe())
    upstream = client.stream("POST", URL + CHAT, json=STREAM, timeout=None)
    start, _ = await call(RelayResponse(upstream, first_output_timeout=1))
    assert (start["status"], (b"x-should-retry", b"false") in start["headers"]) == (504, True)


async def test_a_scope_around_the_response_covers_the_request_that_it_makes_later():
    transport = ScriptedTransport(lambda request: Script.status(503))
    client = guard(httpx.AsyncClient(transport=transport), safe())
    with scope(policy=Policy(replay="unsafe")) as calls:
        response = RelayResponse(client.stream("POST", URL + CHAT, json=STREAM))
    await call(response)
    assert (len(transport.requests), len(calls.reports)) == (1, 1)


@pytest.fixture
def proxy(sse_server):
    """A real server with a middleware, which streams each request's body to upstream."""
    upstream = sse_server()
    app = FastAPI()

    @app.middleware("http")
    async def do_nothing(request, call_next):
        return await call_next(request)

    @app.post("/{path:path}")
    async def forward(request: Request):
        client = httpx.AsyncClient(limits=httpx.Limits(max_keepalive_connections=0))
        return RelayResponse(client.stream("POST", upstream.url, content=request.stream()))

    with uvicorn_server(app) as url:
        yield url, upstream


def test_a_request_body_that_is_streamed_to_upstream_arrives_whole(proxy):
    url, upstream = proxy
    upstream.play(ANSWER)
    parts = [b"part%d;" % number for number in range(8)]
    assert httpx.post(url + CHAT, content=iter(parts)).content == ANSWER.body
    assert upstream.requests[0].body == b"".join(parts)


def test_a_connection_is_dropped_even_through_a_middleware(proxy):
    url, upstream = proxy
    upstream.play(Script("cohere").text("a", "b").cut())
    with pytest.raises(httpx.RemoteProtocolError):
        httpx.post(url + "/v2/chat", json=STREAM)
