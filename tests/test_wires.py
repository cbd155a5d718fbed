"""Bedrock's binary frames and Ollama's lines: framing, verdicts, and their real clients."""

import base64
import json
import random
import struct
import zlib
from functools import partial

import anthropic
import anyio
import botocore.config
import botocore.exceptions
import botocore.session
import httpx
import httpx2
import ollama
import pytest
from botocore.eventstream import EventStreamBuffer
from corpus import WIRES, body_of, each
from hypothesis import given
from hypothesis import strategies as st
from sdks import MESSAGES
from servers import uvicorn_server
from support import collect, peak_memory, safe, slices, source_of, summary, verdict
from test_relay import call

from sse_inspector import (
    Framer,
    GuardTransport,
    Inspector,
    StreamFailed,
    filters,
    guard,
    report_of,
    watch,
)
from sse_inspector.starlette import RelayResponse
from sse_inspector.testing import Script, ScriptedTransport, every_cut, every_split

AWS = {"content-type": "application/vnd.amazon.eventstream"}
NDJSON = {"content-type": "application/x-ndjson"}
NEW_WIRES = ["bedrock_converse", "ollama"]
PATHS = {"bedrock_converse": "/model/m/converse-stream", "ollama": "/api/chat"}
URL = "http://127.0.0.1:1"
AWS_KEYS = {"aws_access_key": "AKIDDUMMY", "aws_secret_key": "dummy", "aws_region": "us-east-1"}
CLAUDE_REQUEST = {"model": "anthropic.claude-v9:0", "max_tokens": 9, "messages": MESSAGES}


def frame(payload, fields=b"", **headers):
    """An AWS frame, written from the specification."""
    for name, value in headers.items():
        name = ":" + name.replace("_", "-")
        fields += bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value))
        fields += value.encode()
    start = prelude(16 + len(fields) + len(payload), len(fields)) + fields + payload
    return start + struct.pack(">I", zlib.crc32(start))


def prelude(size, headers_size):
    lengths = struct.pack(">II", size, headers_size)
    return lengths + struct.pack(">I", zlib.crc32(lengths))


def invoked(*events):
    """A model's own events, as `invoke-with-response-stream` wraps them."""
    payloads = ({"bytes": base64.b64encode(event.encode()).decode(), "p": "ab"} for event in events)
    return b"".join(
        frame(json.dumps(payload).encode(), event_type="chunk", message_type="event")
        for payload in payloads
    )


def answer(dialect):
    return Script(dialect).reasoning("Hm.").text("Hé", "llo").tool_call("f", {"a": [1]})


def claude_on_bedrock():
    events = Framer().feed(Script("anthropic").text("One ", "two.").body)
    return Script.load(invoked(*(event.data for event in events)))


# Recordings


@each(WIRES)
def test_a_recording_gets_its_verdict_however_it_is_split(case):
    body, expect = body_of(case), case["expect"]
    report = verdict(body, headers=case["headers"], keep_answer=True)
    assert report.outcome in expect["outcome"]
    assert (report.failure and report.failure.category) in (expect["category"] or [None])
    assert report.has_tool_call == expect.get("has_tool_call", report.has_tool_call)
    assert report.answer.text == expect.get("text", report.answer.text)
    assert report.dialect == (case["dialect"] or report.dialect)
    for size in (1, 11, 500):
        assert verdict(*slices(body, size), headers=case["headers"], keep_answer=True) == report
    assert verdict(*slices(body, 3), keep_answer=True) == report  # With no headers.


@each([case for case in WIRES if case["dialect"] and case["expect"]["category"] is None])
def test_a_recording_is_truncated_at_cuts_before_its_end(case):
    body = body_of(case)
    end = len(Script.load(body).cut(at="before_end").body)
    for cut in {0, 1, end, end + 20, *random.Random(case["id"]).choices(range(end), k=60)}:
        for headers in (case["headers"], None):
            assert summary(verdict(body[:cut], headers=headers)) == ("truncated", "stream"), cut


@each([case for case in WIRES if case["expect"]["category"] is None])
def test_a_recording_passes_every_driver_byte_for_byte(case):
    body = body_of(case)
    path = PATHS["bedrock_converse" if case["headers"] == AWS else "ollama"]

    async def main(chunks):
        def respond(request):
            return httpx.Response(200, headers=case["headers"], content=source_of(chunks))

        client = guard(httpx.AsyncClient(transport=httpx.MockTransport(respond)), safe())
        assert (await client.post(URL + path, json={"model": "m"})).content == body
        assert b"".join(await collect(filters.relay(source_of(chunks)))) == body
        assert b"".join(await collect(filters.checked(source_of(chunks)))) == body

    anyio.run(main, slices(body, 97))


# Scripts


@pytest.mark.parametrize("dialect", NEW_WIRES)
def test_every_split_is_whole_and_every_cut_is_truncated(dialect):
    script = answer(dialect)
    for chunks in every_split(script):
        report = verdict(*chunks, keep_answer=True)
        assert (report.outcome, report.dialect) == ("completed", dialect)
        assert (report.answer.reasoning, report.answer.text) == ("Hm.", "Héllo")
        assert [each.json() for each in report.answer.tool_calls] == [{"a": [1]}]
        assert (report.usage.input_tokens, report.usage.output_tokens) == (5, 7)
    for cut in every_cut(script):
        assert summary(verdict(cut.body, headers=script.headers)) == ("truncated", "stream")


@pytest.mark.parametrize("dialect", NEW_WIRES)
@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (lambda script: script.token_limit(), ("incomplete", None)),
        (lambda script: script.error("overloaded"), ("failed", "upstream")),
        (lambda script: script.error("rate_limit", at="start"), ("failed", "rate_limit")),
        (lambda script: script.error("quota", done=True), ("failed", "quota")),
        (lambda script: script.malformed(), ("failed", "schema")),
        (lambda script: script.oversized(size=2000), ("failed", "schema")),
    ],
)
def test_faults_are_judged_as_on_sse(dialect, fault, expected):
    script = fault(Script(dialect).text("a", "b"))
    report = verdict(script.body, headers=script.headers, max_event_bytes=2000)
    assert summary(report) == expected


@pytest.mark.virtual_time
@pytest.mark.parametrize("dialect", NEW_WIRES)
def test_keep_alives_do_not_hold_off_the_idle_timer(dialect, http):
    transport = ScriptedTransport(Script(dialect).text("a", "b").keep_alives(every=1))
    response = http.Client(transport=transport).send(http.Request("POST", URL), stream=True)
    with pytest.raises(StreamFailed) as caught, watch(response, idle_timeout=3) as stream:
        list(stream.text())
    assert caught.value.report.failure.code == "idle_timeout"


def test_botocores_decoder_reads_what_a_script_writes():
    buffer = EventStreamBuffer()
    buffer.add_data(Script("bedrock_converse").text("a").error("rate_limit").body)
    start, delta, error = buffer
    assert start.headers[":event-type"] == "messageStart"
    assert json.loads(delta.payload)["delta"] == {"text": "a"}
    assert error.headers[":exception-type"] == "throttlingException"


# Bad input


@given(st.lists(st.binary(max_size=40), max_size=5), st.integers(1, 60))
def test_aws_frames_agree_with_botocore_however_they_are_split(payloads, size):
    every_type = (
        b"\1a\0\1b\1\1c\2x\1d\3xx\1e\4xxxx\1f\5" + b"x" * 8 + b"\1g\6\0\1x\1h\x09" + b"x" * 16
    )
    wire = b"".join(frame(payload, every_type, event_type="e") for payload in payloads)
    buffer = EventStreamBuffer()
    buffer.add_data(wire)
    inspector = Inspector(headers=AWS)
    inspector.feed(frame(b"plain text", event_type="e"))  # So that no payload need be JSON.
    events = [event for chunk in slices(wire, size) for event in inspector.feed(chunk)]
    assert [event.data for event in events] == [m.payload.decode(errors="replace") for m in buffer]


@given(st.lists(st.fixed_dictionaries({"n": st.text()}), max_size=5), st.integers(1, 30))
def test_lines_are_the_same_however_they_are_split(objects, size):
    wire = "".join(json.dumps(each, ensure_ascii=False) + "\r\n\n" for each in objects).encode()
    inspector = Inspector(headers=NDJSON)
    events = [event for chunk in slices(wire, size) for event in inspector.feed(chunk)]
    assert [event.json() for event in events] == objects


@given(st.sampled_from(NEW_WIRES), st.data())
def test_damaged_bytes_never_raise_and_chunking_never_matters(dialect, data):
    body = bytearray(answer(dialect).body)
    at = data.draw(st.integers(0, len(body)))
    body[at : at + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=9))
    headers = data.draw(st.sampled_from([None, AWS, NDJSON]))
    whole = verdict(bytes(body), headers=headers)
    assert verdict(*slices(bytes(body), data.draw(st.integers(1, 99))), headers=headers) == whole


def test_any_flipped_bit_before_the_end_is_a_bad_checksum():
    script = Script("bedrock_converse").text("a")
    for at in range(len(script.cut(at="before_end").body) + 20):
        body = bytearray(script.body)
        body[at] ^= 1 << at % 8
        report = verdict(bytes(body), headers=AWS)
        assert (report.outcome, report.failure.code) == ("failed", "bad_checksum"), at


@pytest.mark.parametrize(
    ("wire", "code"),
    [
        (prelude(2**32 - 1, 0), "event_too_large"),
        (prelude(15, 0), "malformed_frame"),
        (prelude(100, 90), "malformed_frame"),
        (frame(b"{}", b"\x09short"), "malformed_frame"),
        (frame(b"{}", b"\1a\x0a"), "malformed_frame"),
        (frame(b"{}", b"\1a\7\0\x09x"), "malformed_frame"),
        (frame(b'{"bytes": "!"}', event_type="chunk"), "malformed_frame"),
    ],
)
def test_a_bad_frame_fails_at_once_and_allocates_nothing(wire, code):
    inspector = Inspector(headers=AWS)
    with peak_memory() as peak:
        inspector.feed(wire)
        assert peak() < 100_000
    assert (inspector.report.outcome, inspector.report.failure.code) == ("failed", code)


def test_another_models_invoke_is_unverified_unless_half_a_frame_is_missing():
    body = invoked('{"generation": "Hi"}', '{"generation": "", "stop_reason": "stop"}')
    assert verdict(body, headers=AWS).outcome == "unverified"
    assert verdict(body[:-1], headers=AWS).outcome == "truncated"


def test_nova_through_invoke_is_read_as_converse():
    events = Inspector().feed(answer("bedrock_converse").body)
    body = invoked(*(json.dumps({event.event: event.json()}) for event in events))
    report = verdict(body, keep_answer=True)
    assert (report.outcome, report.answer.text) == ("completed", "Héllo")


def test_lines_of_another_dialect_are_read_as_that_dialect():
    events = Framer().feed(answer("gemini").body)
    body = "".join(event.data + "\n" for event in events).encode()
    assert verdict(body, headers=NDJSON).dialect == "gemini"
    assert verdict(body, headers=NDJSON).outcome == "completed"
    assert verdict(body[: body.rindex(b"\n", 0, -1)], headers=NDJSON).outcome == "truncated"


# Other services


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(
    ("headers", "body"),
    [
        (NDJSON, b'{"error": "disk full"}\n\nplain text\n{"level": "info", "error": {"a": 1}}'),
        (NDJSON, b'{"status": "pulling", "completed": 1}\n{"status": "success"}\n'),
        (AWS, frame(b"a,b\n", event_type="Records") + frame(b"", event_type="End")),
    ],
)
def test_logs_and_other_services_pass_the_guard_untouched(method, headers, body, http):
    def respond(request):
        return http.Response(200, headers=headers, content=iter(slices(body, 7)))

    client = guard(http.Client(transport=http.MockTransport(respond)), safe(idle_timeout=9))
    response = client.request(method, URL + "/api/pull", json={"model": "m"})
    assert response.content == body
    assert report_of(response).outcome == "unverified"


# The real clients


def ask_claude(url, pieces, policy):
    http = guard(httpx2.Client(), policy)
    sdk = anthropic.AnthropicBedrock(base_url=url, http_client=http, **AWS_KEYS)
    with sdk, sdk.messages.stream(**CLAUDE_REQUEST) as stream:
        pieces.extend(stream.text_stream)


async def ask_claude_async(url, pieces, policy):
    http = guard(httpx2.AsyncClient(), policy)
    sdk = anthropic.AsyncAnthropicBedrock(base_url=url, http_client=http, **AWS_KEYS)
    async with sdk, sdk.messages.stream(**CLAUDE_REQUEST) as stream:
        async for text in stream.text_stream:
            pieces.append(text)


def ask_ollama(url, pieces, policy):
    with ollama.Client(url, transport=GuardTransport(httpx.HTTPTransport(), policy)) as sdk:
        pieces.extend(part.message.content for part in sdk.chat("m", MESSAGES, stream=True))


async def ask_ollama_async(url, pieces, policy):
    transport = GuardTransport(httpx.AsyncHTTPTransport(), policy)
    async with ollama.AsyncClient(url, transport=transport) as sdk:
        async for part in await sdk.chat("m", MESSAGES, stream=True):
            pieces.append(part.message.content)


CLIENTS = {
    "AnthropicBedrock": (ask_claude, claude_on_bedrock()),
    "AsyncAnthropicBedrock": (partial(anyio.run, ask_claude_async), claude_on_bedrock()),
    "ollama": (ask_ollama, Script("ollama").text("One ", "two.")),
    "async ollama": (partial(anyio.run, ask_ollama_async), Script("ollama").text("One ", "two.")),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_real_client_gets_an_invisible_retry_before_output(client, sse_server):
    (ask, healthy), pieces = CLIENTS[client], []
    faults = (healthy.error(at="before_output"), healthy.cut(byte=20), Script.status(503))
    server = sse_server(*faults, healthy.sliced(9))
    ask(server.url, pieces, safe(max_attempts=4))
    assert "".join(pieces) == "One two."
    first, *others = server.requests
    assert [(each.body, each.headers) for each in others] == [(first.body, first.headers)] * 3


@pytest.mark.parametrize("client", CLIENTS)
def test_a_real_client_gets_an_error_on_a_cut(client, sse_server):
    (ask, healthy), pieces = CLIENTS[client], []
    server = sse_server(healthy.cut())
    with pytest.raises((StreamFailed, anthropic.APIConnectionError)) as caught:
        ask(server.url, pieces, safe())
    assert (pieces, report_of(caught.value).outcome) == (["One "], "truncated")


@pytest.mark.parametrize("client", CLIENTS)
def test_holding_gets_a_real_client_the_whole_answer(client, sse_server):
    (ask, healthy), pieces = CLIENTS[client], []
    ask(sse_server(healthy.reset(), healthy).url, pieces, safe(hold_until="end"))
    assert "".join(pieces) == "One two."


def converse(url, pieces):
    client = botocore.session.Session().create_client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=url,
        aws_access_key_id="AKIDDUMMY",
        aws_secret_access_key="dummy",
        config=botocore.config.Config(retries={"total_max_attempts": 1}, defaults_mode="legacy"),
    )
    messages = [{"role": "user", "content": [{"text": "Hi"}]}]
    for event in client.converse_stream(modelId="m", messages=messages)["stream"]:
        pieces.append(event.get("contentBlockDelta", {}).get("delta", {}).get("text", ""))


def chat(url, pieces):
    with ollama.Client(url) as client:
        pieces.extend(part.message.content for part in client.chat("m", MESSAGES, stream=True))


@pytest.mark.parametrize(
    ("dialect", "ask", "error"),
    [
        ("bedrock_converse", converse, botocore.exceptions.EventStreamError),
        ("ollama", chat, ollama.ResponseError),
    ],
)
def test_the_relay_keeps_a_wires_client_alive_and_tells_it_of_a_cut(dialect, ask, error):
    healthy = Script(dialect).text("One ", "two.").stall(at="start", seconds=0.05)
    upstream = httpx.AsyncClient(transport=ScriptedTransport(healthy, healthy.cut()))

    async def app(scope, receive, send):
        if scope["type"] == "http":
            await RelayResponse(upstream.stream("POST", URL), heartbeat=0.01)(scope, receive, send)

    whole, part = [], []
    with uvicorn_server(app) as url:
        ask(url, whole)
        with pytest.raises(error, match="stopped before its end"):
            ask(url, part)
    assert ("".join(whole), "".join(part)) == ("One two.", "One ")


def test_a_held_dud_keeps_the_usage_that_follows_its_end():
    reports = []
    transport = ScriptedTransport(lambda request: Script("bedrock_converse").reasoning("Hm."))
    policy = safe(hold_until="end", retry_incomplete=True)
    client = guard(httpx.Client(transport=transport), policy, on_report=reports.append)
    client.post(URL + PATHS["bedrock_converse"], json={})
    assert [report.usage.output_tokens for report in reports] == [7, 7, 7]


@pytest.mark.anyio
@pytest.mark.virtual_time
async def test_heartbeats_fit_ollama_before_its_headers_and_stop_at_its_end():
    script = Script("ollama").text("a")

    async def slowly(request):
        await anyio.sleep(0.25)
        return ScriptedTransport(script.stall(at="after_end")).side_effect(request)

    client = httpx.AsyncClient(transport=httpx.MockTransport(slowly))
    upstream = client.stream("POST", URL + "/api/chat", json={"model": "m"})
    start, *rest = await call(RelayResponse(upstream, heartbeat=0.1))
    assert (b"content-type", b"application/x-ndjson") in start["headers"]
    assert b"".join(message["body"] for message in rest) == b"  " + script.body
