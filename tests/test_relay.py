import itertools
import os
import re
import subprocess
import sys
import time

import anyio
import httpx
import httpx2
import pytest
from fastapi import FastAPI
from sdks import API_ERRORS, SDK_DIALECTS, ask
from support import CHAT, KEY, REPO, STREAM, source_of

from sse_inspector.starlette import RelayResponse
from sse_inspector.testing import Script, ScriptedServer, assert_stream, every_cut, probe

pytestmark = pytest.mark.anyio
ANSWER = Script().text("One ", "two.")


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """The example gateway under uvicorn, and its upstream."""
    log = tmp_path_factory.mktemp("gateway") / "log"
    with ScriptedServer() as upstream, log.open("w") as output:
        env = {**os.environ, "UPSTREAMS": upstream.url, "KEYS": KEY, "PORT": "0"}
        command = [sys.executable, REPO / "examples/gateway.py"]
        with subprocess.Popen(command, env=env, stdout=output, stderr=output) as process:
            try:
                while not (found := re.search(r"running on (\S+) ", log.read_text())):
                    assert process.poll() is None, log.read_text()
                    time.sleep(0.02)
                yield found[1], upstream
            finally:
                process.kill()


@pytest.mark.parametrize("dialect", SDK_DIALECTS)
def test_through_the_gateway_every_cut_raises_an_api_error(gateway, dialect):
    url, upstream = gateway
    answer, pieces = Script(dialect).text("One ", "two."), []
    cuts = [*every_cut(answer, by="event"), *list(every_cut(answer))[30::170]]
    with httpx2.Client() as http:
        for cut in cuts:
            upstream.play(lambda request, cut=cut: cut)
            with pytest.raises(API_ERRORS, match=r"The stream (stopped|ended)"):
                anyio.run(ask, dialect, url, http, [])
        upstream.play(answer.error(at="before_output"), answer)
        anyio.run(ask, dialect, url, http, pieces)
    assert "".join(pieces) == "One two."


def test_a_failure_before_output_is_a_real_status(gateway):
    url, upstream = gateway
    upstream.play(Script.status(429, {"error": {"message": f"Slow down, {KEY}"}}, retry_after=90))
    response = httpx.post(url + CHAT, json=STREAM)
    assert (response.status_code, response.headers["retry-after"]) == (429, "90")
    assert "Slow down" not in response.text
    upstream.play(ANSWER.malformed(at="before_output"))
    assert httpx.post(url + CHAT, json=STREAM).status_code == 502


def test_the_example_rebrands_forwards_limits_and_serves_json(gateway):
    url, upstream = gateway
    script = Script().reasoning("Hm.").text("One").header("x-ratelimit-left", "9")
    upstream.play(script, script)
    response = httpx.post(url + CHAT, json=STREAM)
    assert_stream(response, text="One", model="house-model")
    assert (response.headers["x-ratelimit-left"], "Hm." in response.text) == ("9", False)
    response = httpx.post(url + CHAT, json={"model": "m", "messages": []})
    assert response.json()["choices"][0]["message"]["content"] == "One"


def test_a_client_that_leaves_before_output_closes_upstream(gateway):
    url, upstream = gateway
    upstream.play(ANSWER.stall(at="before_output"))
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(url + CHAT, json=STREAM, timeout=0.3)
    upstream.wait_until_idle()
    assert upstream.requests[-1].hung_up


async def test_the_probe_passes_the_example_gateway(gateway):
    scorecard = await probe(gateway[0] + CHAT, upstream=gateway[1])
    assert [check.name for check in scorecard.checks if not check.passed] == []


async def call(response, *, on_send=None, leave=None, seconds=10, scope=None):
    """Run a response as a server would. Returns the messages that it sent."""
    messages = []

    async def send(message):
        messages.append(message)
        if on_send:
            await on_send(message)

    async def receive():
        await (leave or anyio.Event()).wait()
        return {"type": "http.disconnect"}

    with anyio.fail_after(seconds):
        await response({"type": "http", **(scope or {})}, receive, send)
    return messages


@pytest.mark.virtual_time
async def test_heartbeats_are_bare_newlines_and_lose_nothing(sse_transport):
    client = httpx.AsyncClient(transport=sse_transport(ANSWER.sliced(90).delayed(0.03)))
    start, *rest = await call(
        RelayResponse(client.stream("POST", "http://127.0.0.1:1"), heartbeat=0.01)
    )
    chunks = [message["body"] for message in rest]
    assert (b"x-accel-buffering", b"no") in start["headers"]
    assert chunks.count(b"\n") > 2
    assert b"".join(chunk for chunk in chunks if chunk != b"\n") == ANSWER.body


@pytest.mark.parametrize("leaving", ["disconnect", "OSError"])
@pytest.mark.virtual_time
async def test_a_blocked_client_holds_upstream_back_and_its_leaving_closes_it(leaving):
    reads, leave = itertools.count(), anyio.Event()
    upstream = source_of(ANSWER.cut().body for _ in reads)

    async def block(message):
        if message.get("body"):
            await anyio.sleep(0.05)
            if leaving == "OSError":
                raise OSError
            leave.set()
            await anyio.sleep_forever()

    response = RelayResponse(upstream)
    await call(response, on_send=block, leave=leave)
    assert (next(reads), upstream.ag_frame, response.report.outcome) == (1, None, "aborted")


@pytest.mark.virtual_time
async def test_the_deadline_frees_upstream_from_a_client_that_does_not_read():
    upstream = source_of(itertools.repeat(ANSWER.cut().body))
    await call(RelayResponse(upstream, deadline=0.05), on_send=lambda _: anyio.sleep_forever())
    assert upstream.ag_frame is None


async def test_an_open_response_is_closed_even_if_the_deadline_has_passed():
    upstream = httpx.Response(200, content=source_of([ANSWER.body]))
    start, _ = await call(RelayResponse(upstream, deadline=1e-9))
    assert (start["status"], upstream.is_closed) == (504, True)
    with pytest.raises(TypeError, match="not int"):
        RelayResponse(123)


async def test_a_failure_to_connect_is_a_502():
    async def connect():
        raise httpx.ConnectError(KEY)

    start, body = await call(RelayResponse(connect()))
    assert (start["status"], KEY.encode() in body["body"]) == (502, False)


async def test_it_serves_as_a_fastapi_return_value():
    app, reports = FastAPI(), []

    @app.post("/")
    async def endpoint() -> RelayResponse:
        return RelayResponse(
            source_of([ANSWER.cut().body]), headers={"x-a": "b"}, on_report=reports.append
        )

    response = await httpx.AsyncClient(transport=httpx.ASGITransport(app)).post("http://127.0.0.1/")
    assert_stream(response, outcome="failed", text="One ")
    assert (response.headers["x-a"], [report.outcome for report in reports]) == ("b", ["truncated"])


def test_header_text_cannot_start_another_header():
    with pytest.raises(ValueError, match="x-a"):
        RelayResponse(source_of([]), headers={"x-a": "b\r\nx-b: c"})
