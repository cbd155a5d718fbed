"""A healthy application sends the same and gets the same, bare and guarded."""

import gc
import gzip
import io
import json
import weakref
import zlib

import anyio
import brotli
import httpx
import httpx2
import pytest
import zstandard
from servers import HTTP_VERSIONS, hypercorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route, WebSocketRoute
from support import CHAT, KEY, STREAM, peak_memory, safe, slices, source_of, sse

from sse_inspector import GuardTransport, guard, report_of, watch
from sse_inspector.testing import Script, ScriptedTransport

ANSWER = Script().text("One ", "two.")
TIMED = safe(deadline=60, first_output_timeout=30, idle_timeout=30)
SSE = "text/event-stream"
RPC = {"jsonrpc": "2.0", "id": 1}
COMPLETION = {"choices": [{"index": 0, "message": {"content": "Hi"}, "finish_reason": "stop"}]}
ENCODERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstandard.compress,
}


def stream_of(body, kind=SSE, **headers):
    return StreamingResponse(source_of(slices(body, 100)), media_type=kind, headers=headers)


async def respond(request):
    path, query = request.url.path, request.query_params
    if path == CHAT:
        body = await request.json()
        if encoding := query.get("encoding"):
            return stream_of(ENCODERS[encoding](ANSWER.body), **{"content-encoding": encoding})
        return stream_of(ANSWER.body) if body.get("stream") else JSONResponse(COMPLETION)
    if path == "/redirect":
        return RedirectResponse(query["to"], int(query["status"]))
    if path == "/private" and "authorization" not in request.headers:
        return Response("Who?", 401, {"www-authenticate": 'Digest realm="r", nonce="n"'})
    return {
        "/download": lambda: stream_of(bytes(range(256)) * 40, "application/octet-stream"),
        "/mcp": lambda: stream_of(sse({**RPC, "result": {}})),
        "/feed": lambda: stream_of(b"id: 1\nretry: 5\ndata: not JSON\n\n: bye\n"),
        "/logs": lambda: stream_of(b'{"error": "disk"}\nplain\n{}', "application/x-ndjson"),
        "/unchanged": lambda: Response(status_code=304),
        "/missing": lambda: JSONResponse({"error": "No such file."}, 404),
    }.get(path, lambda: Response("Fine.", headers={"set-cookie": "a=b"}))()


async def accept(websocket):
    await websocket.accept()
    await websocket.send_text("Hi")
    await websocket.receive()


@pytest.fixture(scope="module")
def sites():
    """Two origins, and what they have received."""
    received = []

    async def record(request):
        body = await request.body()
        received.append((request.method, str(request.url), request.headers.raw, body))
        return await respond(request)

    methods = ["GET", "HEAD", "POST", "PUT"]
    routes = [WebSocketRoute("/socket", accept), Route("/{path:path}", record, methods=methods)]
    app = Starlette(routes=routes)
    with hypercorn(app) as home, hypercorn(app) as other:
        yield home, other, received


def traffic(http, other, is_async):
    upload = source_of([b"a", b"b"]) if is_async else iter([b"a", b"b"])
    form = {"content-type": "multipart/form-data; boundary=b"}
    write = {"if-match": '"v1"', "idempotency-key": "k" * 20, "x-tenant": "t"}
    encodings = ["gzip", "deflate", "br", *["zstd"] * (http is not httpx2)]
    return [
        ("POST", CHAT, {"json": STREAM}),
        *(("POST", f"{CHAT}?encoding={name}", {"json": STREAM}) for name in encodings),
        ("POST", CHAT, {"json": {"model": "m"}}),
        ("POST", "/upload", {"content": upload}),
        ("POST", "/upload", {"files": {"file": io.BytesIO(b"x" * 99_999)}, "headers": form}),
        ("GET", "/download", {"headers": {"range": "bytes=0-"}}),
        ("HEAD", "/head", {}),
        ("GET", "/unchanged", {}),
        ("POST", "/missing", {}),
        ("POST", f"/redirect?status=307&to={CHAT}", {"json": STREAM}),
        ("POST", "/redirect?status=303&to=/download", {"json": {}}),
        ("PUT", f"/redirect?status=307&to={other}/write", {"content": b"x", "headers": write}),
        ("GET", "/private", {"auth": http.DigestAuth("me", "dummy")}),
        ("POST", "/mcp", {"json": RPC}),
        ("GET", "/feed", {}),
        ("GET", "/logs", {}),
        ("POST", "/logs", {"json": {}}),
    ]


@pytest.mark.parametrize("mode", ["asyncio", "trio", "blocking"])
@pytest.mark.parametrize("version", HTTP_VERSIONS)
def test_ordinary_traffic_is_the_same_bare_and_guarded(http, version, mode, sites):
    home, other, received = sites
    is_async, reports = mode != "blocking", []

    async def run(wrap):
        received.clear()
        kind = http.AsyncClient if is_async else http.Client
        client = wrap(kind(base_url=home, follow_redirects=True, **HTTP_VERSIONS[version]))
        results = []
        for method, url, options in traffic(http, other, is_async):
            response = client.request(method, url, **options)
            response = await response if is_async else response
            headers = {**response.headers, "date": "", "content-encoding": ""}
            history = [hop.status_code for hop in response.history]
            results.append((url, response.status_code, headers, response.content, history))
            assert response.http_version == version
        await client.aclose() if is_async else client.close()
        return results, list(received), dict(client.cookies)

    backend = mode if is_async else "asyncio"
    bare = anyio.run(run, lambda client: client, backend=backend)
    guarded = anyio.run(run, lambda c: guard(c, TIMED, on_report=reports.append), backend=backend)
    assert guarded == bare
    assert [report.failure.status for report in reports if report.failure] == [404, 401]


def test_a_websocket_upgrade_works_and_reports_no_failure(http, sites):
    headers = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    headers["sec-websocket-key"] = "dGhlIHNhbXBsZSBub25jZQ=="
    with guard(http.Client(), TIMED) as client:
        with client.stream("GET", sites[0] + "/socket", headers=headers) as response:
            assert response.extensions["network_stream"].read(99, 30) == b"\x81\x02Hi"
        assert (response.status_code, report_of(response).failure) == (101, None)


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_real_mcp_session_reports_no_failure(mode):
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client
    from mcp.server.mcpserver import MCPServer

    server, reports = MCPServer("sums"), []

    @server.tool()
    async def add(a: int, b: int) -> int:
        await anyio.sleep(0.3)  # Far longer than the timers below.
        return a + b

    policy = safe(first_output_timeout=0.05, idle_timeout=0.05)
    with hypercorn(server.streamable_http_app()) as url:
        async with guard(httpx2.AsyncClient(), policy, on_report=reports.append) as http:
            transport = streamable_http_client(url + "/mcp", http_client=http)
            async with Client(transport, mode=mode) as client:
                result = await client.call_tool("add", {"a": 1, "b": 2})
    assert result.structured_content == {"result": 3}
    assert reports and [report for report in reports if report.failure] == []


@pytest.mark.parametrize(
    ("path", "kind", "body"),
    [
        ("/v1beta/models/m:streamGenerateContent", "application/json", b'[{"candidates": []'),
        ("/export", "application/jsonl", b'{"a": 1}\n{"a"'),
        ("/v1/audio/speech?alt=sse", "audio/mpeg", b"ID3"),
    ],
)
def test_a_stream_that_cannot_be_read_is_unverified(http, path, kind, body):
    script = Script.status(200, body).header("content-type", kind)
    response = guard(http.Client(transport=ScriptedTransport(script))).post(
        "http://127.0.0.1" + path
    )
    assert (response.content, report_of(response).outcome) == (body, "unverified")


def test_a_redirect_keeps_a_key_that_the_application_gives_the_new_origin(http):
    def sign(request):
        request.headers["x-api-key"] = f"key for {request.url.host}"

    inner = ScriptedTransport(Script.status(307).header("location", "https://b.test"), ANSWER)
    client = http.Client(transport=inner, follow_redirects=True, event_hooks={"request": [sign]})
    guard(client).get("https://a.test", headers={"x-goog-api-key": KEY})
    assert inner.requests[1].headers["x-api-key"] == "key for b.test"
    assert "x-goog-api-key" not in inner.requests[1].headers


def test_the_applications_own_trace_hook_sees_every_step(http, sse_server):
    server, steps = sse_server(ANSWER, ANSWER), {"bare": [], "guarded": []}
    for name, client in (("bare", http.Client()), ("guarded", guard(http.Client(), TIMED))):
        with client:
            hook = {"trace": lambda step, info, name=name: steps[name].append(step)}
            client.post(server.url + CHAT, json=STREAM, extensions=hook)
    assert steps["guarded"] == steps["bare"] != []


@pytest.fixture
def no_gc():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_break_closes_upstream_at_once(http, no_gc):
    inner = ScriptedTransport(ANSWER.stall())
    client = guard(http.Client(transport=inner), safe())
    request = client.build_request("POST", "http://127.0.0.1" + CHAT, json=STREAM)
    for _ in client.send(request, stream=True).iter_bytes():
        break
    assert inner.requests[0].hung_up


@pytest.mark.parametrize("fault", ["connect", "cut", "reset", "timer"])
@pytest.mark.virtual_time
def test_a_failed_request_is_freed_with_no_garbage_collection(fault, no_gc):
    def refuse(request):
        raise httpx2.ConnectError("refused")

    scripts = {"cut": ANSWER.cut(), "reset": ANSWER.reset(), "timer": ANSWER.stall()}
    inner = ScriptedTransport(scripts[fault]) if fault in scripts else httpx2.MockTransport(refuse)
    request = httpx2.Request("POST", "http://127.0.0.1" + CHAT, json=STREAM)
    watcher = weakref.ref(request)
    try:
        list(GuardTransport(inner, safe(idle_timeout=1)).handle_request(request).stream)
    except httpx2.TransportError:
        del request
    assert watcher() is None


def test_the_guard_makes_no_copy_of_a_prompt(http):
    def answer(request):
        return http.Response(200, headers={"content-type": SSE}, content=iter([ANSWER.body]))

    content = json.dumps({**STREAM, "messages": [{"content": "é" * 200_000}]}).encode()
    client = guard(http.Client(transport=http.MockTransport(answer)), safe())
    with peak_memory() as peak, client.stream("POST", "http://127.0.0.1" + CHAT, content=content):
        assert peak() < len(content) / 10


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
@pytest.mark.parametrize("size", [1, 7, 9999])
def test_a_body_of_several_compressed_members_is_read_whole(http, encoding, size):
    wire = b"".join(map(ENCODERS[encoding], ANSWER.body.splitlines(keepends=True)))
    headers = {"content-encoding": encoding}
    with watch(http.Response(200, headers=headers, content=iter(slices(wire, size)))) as stream:
        assert b"".join(stream.bytes()) == ANSWER.body


@pytest.mark.parametrize("encoding", ENCODERS)
def test_compressed_data_that_is_cut_at_a_provisional_end_is_truncated(http, encoding):
    wire = ENCODERS[encoding](Script("gemini").text("Hi").body)[:-1]
    response = http.Response(200, headers={"content-encoding": encoding}, content=iter([wire]))
    with watch(response, raise_on_failure=False) as stream:
        list(stream)
    assert stream.report.outcome == "truncated"


def test_a_zstd_bomb_stops_at_the_event_limit(http):
    bomb = zstandard.compress(b"data: " + b"x" * 100_000_000)
    response = http.Response(200, headers={"content-encoding": "zstd"}, content=iter([bomb]))
    with peak_memory() as peak, watch(response, max_event_bytes=9999, raise_on_failure=False) as s:
        list(s)
        assert (s.report.failure.code, peak() < 40e6) == ("event_too_large", True)


@pytest.mark.parametrize(("last", "outcome"), [("end_turn", "completed"), ("Hi", "aborted")])
def test_a_caller_that_stops_reading_at_the_finish_reason_has_a_whole_answer(last, outcome):
    client = guard(httpx.Client(transport=ScriptedTransport(Script("anthropic").text("Hi"))))
    with client.stream("POST", "http://127.0.0.1:1/v1/messages", json=STREAM) as response:
        next(line for line in response.iter_lines() if last in line)
    assert report_of(response).outcome == outcome


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        (Script.status(200, "").header("content-type", "application/json"), "truncated"),
        (Script.status(200, "Busy").header("content-type", "application/json"), "failed"),
        (Script.html(), "failed"),
        (Script.status(200, {}), "unverified"),
        (Script.status(200, {"object": "response", "status": "queued"}), "completed"),
    ],
)
def test_a_body_that_is_no_answer_is_passed_on_but_is_not_completed(script, outcome):
    client = guard(httpx.Client(transport=ScriptedTransport(script)))
    response = client.post("http://127.0.0.1:1" + CHAT, json={"model": "m"})
    assert (response.content, report_of(response).outcome) == (script.body, outcome)
