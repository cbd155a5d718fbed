import gc
import random
import ssl
import zlib
from functools import partial

import anyio
import httpx
import pytest
import trustme
from support import CHAT, STREAM, collect, peak_memory, safe, source_of, sse, summary

from sse_inspector import GuardTransport, Policy, StreamFailed, guard, report_of, watch
from sse_inspector.testing import Script, ScriptedTransport

pytestmark = pytest.mark.anyio
ANSWER = Script().text("One ", "two.")
EARLY = ANSWER.error(at="before_output")
BUSY = Script.status(503)
URL = "http://127.0.0.1:1"


@pytest.fixture
def guarded(http, sse_transport):
    """A guarded client over scripts, with the requests and reports as attributes."""

    def make(*scripts, policy=None, kind="AsyncClient", **options):
        inner, reports = sse_transport(*scripts), []
        transport = GuardTransport(inner, policy or safe(), on_report=reports.append, **options)
        client = getattr(http, kind)(transport=transport, base_url=URL)
        client.requests, client.reports = inner.requests, reports
        return client

    return make


async def received(client, path=CHAT, method="POST", **options):
    """The bytes that the caller gets, and the error that follows them."""
    body = b""
    async with client.stream(method, path, **options or {"json": STREAM}) as response:
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
        except Exception as error:
            return body, error
    return body, None


async def test_the_caller_sees_exactly_one_attempt(guarded):
    client = guarded(
        EARLY.header("x-try", "1"), ANSWER.header("x-try", "2"), policy=safe(id="p"), feature="f"
    )
    response = await client.post(CHAT, json=STREAM)
    assert (response.content, response.headers["x-try"]) == (ANSWER.body, "2")
    first, second = (report.attempt for report in client.reports)
    assert (first.decision.action, second.decision.reason) == ("retry", "no_failure")
    assert first.id == second.first_id != second.id
    assert (second.policy_id, second.feature) == ("p", "f")
    assert report_of(response) is client.reports[1]


CUT, OPEN_CALL = ANSWER.cut().body, Script().tool_call("f", {"a": 1}).cut(at=3).body


@pytest.mark.parametrize("size", [1, 9999])
@pytest.mark.parametrize(
    ("wire", "forwarded"),
    [
        (ANSWER.error(done=True).body, ANSWER.error().body),
        (ANSWER.malformed().body, CUT),
        (CUT + b": still here\ndata: {", CUT + b": still here\n"),
        (CUT + b"<h1>502</h1>\n\n", CUT),
        (OPEN_CALL + sse("[DONE]"), OPEN_CALL),
        (b"<html>\n\n</html>", b""),
        (b'{"error": {"code": 400}}', b""),
    ],
    ids=["error", "malformed", "half", "noise", "hiding DONE", "page", "JSON"],
)
async def test_what_is_forwarded_before_a_failure(http, wire, forwarded, size):
    def respond(request):
        chunks = source_of(wire[at : at + size] for at in range(0, len(wire), size))
        return http.Response(200, content=chunks)

    client = guard(http.AsyncClient(transport=http.MockTransport(respond), base_url=URL))
    body, error = await received(client)
    assert body == forwarded
    assert isinstance(error, StreamFailed) and isinstance(error, http.ReadError)


@pytest.mark.virtual_time
def test_a_slow_error_body_arrives_whole(guarded):
    busy, refusal = BUSY.delayed(3), Script.status(400).delayed(3)
    assert guarded(busy, refusal, kind="Client").post(CHAT).content == refusal.body
    assert guarded(busy, kind="Client", policy=Policy()).post(CHAT).content == busy.body


def test_an_sdks_retry_of_a_request_that_the_guard_would_not_retry_goes_out(guarded):
    client = guarded(BUSY, kind="Client")
    response = client.post("/v1/batches", headers={"x-stainless-retry-count": "1"})
    assert (len(client.requests), "x-should-retry" in response.headers) == (1, False)


@pytest.mark.virtual_time
async def test_closing_an_observed_response_during_a_read_is_a_read_error(guarded, http):
    async def close_soon():
        await anyio.sleep(0.05)
        await response.stream.aclose()

    client = guarded(ANSWER.stall(at="after_end", seconds=0.2).error(at="after_end"), observe=True)
    async with client.stream("POST", CHAT) as response, anyio.create_task_group() as tasks:
        tasks.start_soon(close_soon)
        with pytest.raises(http.ReadError):
            await response.aread()


async def test_a_transport_error_reaches_the_caller_as_it_is(guarded, http):
    body, error = await received(guarded(ANSWER.reset()))
    assert (body, type(error)) == (CUT, http.ReadError)
    assert summary(report_of(error)) == ("truncated", "network")


async def test_without_replay_safe_nothing_is_held_back(guarded):
    client = guarded(ANSWER.stall(at="before_output"), policy=Policy(replay="status"))
    with anyio.fail_after(5):
        async with client.stream("POST", CHAT, json=STREAM) as response:
            assert report_of(response).outcome == "open"
    assert [report.outcome for report in client.reports] == ["aborted"]
    assert client.requests[0].hung_up


async def test_past_four_mebibytes_the_preamble_is_released_and_not_retried(guarded):
    client = guarded(Script.load(b":" + b"x" * 4_200_000 + b"\n\n"))
    body, error = await received(client)
    assert len(body) > 4_200_000
    assert error.report.attempt.decision.reason == "not_replayable"


@pytest.mark.virtual_time
async def test_cancelling_during_the_hold_back_closes_and_reports(guarded):
    client = guarded(ANSWER.stall(at="before_output"))
    with anyio.move_on_after(0.05):
        await client.post(CHAT, json=STREAM)
    assert (client.reports[0].outcome, client.requests[0].hung_up) == ("aborted", True)


RPC_ERROR = sse({"jsonrpc": "2.0", "id": 1, "error": {"code": -1}}, {"jsonrpc": "2.0", "id": 2})
NDJSON = Script.status(200, '{"a": 1}\n{"a"').header("content-type", "application/x-ndjson")
UNNOTICED = {
    "not a stream": (Script.status(200, {"choices": []}).gzip(), "POST", {"json": {}}),
    "NDJSON": (NDJSON, "POST", {"json": STREAM}),
    "error": (Script.status(400).gzip(), "POST", {"json": STREAM}),
    "MCP": (Script.load(RPC_ERROR), "POST", {"json": {"jsonrpc": "2.0"}}),
    "MCP, undeclared": (Script.load(RPC_ERROR), "POST", {"json": {}}),
    "subscription": (
        Script.load(b"data: a\n\nevent: error\ndata: b\n\ndata: c\n\n"),
        "GET",
        {"params": {}},
    ),
    "after the end": (ANSWER.error(at="after_end", done=True), "POST", {"json": STREAM}),
    "feed of errors": (
        Script.load(sse({"error": "disk full"}, "{'n': 1}") + b"data: bye\n"),
        "GET",
        {"params": {}},
    ),
    "quiet subscription": (Script.load(b": hello\n\n"), "GET", {"params": {}}),
}


@pytest.mark.parametrize(("script", "method", "options"), UNNOTICED.values(), ids=UNNOTICED)
async def test_other_traffic_behaves_as_without_the_guard(guarded, script, method, options):
    client = guarded(script)
    assert await received(client, method=method, **options) == (script.body, None)
    assert len(client.reports) == 1


@pytest.mark.parametrize(
    ("path", "options", "requests"),
    [
        (CHAT, {"json": {}}, 2),
        ("/v1/embeddings", {"json": {}}, 2),
        ("/other", {"json": STREAM}, 2),
        ("/v1/batches", {"json": {}}, 1),
        ("/v1/threads/t/messages", {"json": {}}, 1),
        ("/v1/responses", {"json": {**STREAM, "background": True}}, 1),
        (CHAT, {"files": {"file": b"abc"}}, 1),
        ("/v1/batches", {"json": {}, "extensions": {"sse_inspector.replayable": True}}, 2),
        (CHAT, {"json": {}, "extensions": {"sse_inspector.replayable": False}}, 1),
        (CHAT, {"json": {}, "extensions": {"sse_inspector.policy": Policy()}}, 1),
    ],
)
def test_only_a_replayable_request_is_sent_again(guarded, path, options, requests):
    client = guarded(BUSY, ANSWER, kind="Client")
    assert client.post(path, **options).status_code == (200 if requests == 2 else 503)
    assert len(client.requests) == requests


async def test_a_streamed_upload_is_sent_once_and_whole(guarded):
    client = guarded(BUSY)
    assert (await client.post(CHAT, content=source_of([b"a", b"b"]))).status_code == 503
    assert [request.body for request in client.requests] == [b"ab"]


@pytest.mark.virtual_time
async def test_observe_changes_nothing_and_still_reports(guarded):
    broken = ANSWER.stall(seconds=0.05).malformed().gzip()
    client = guarded(broken, BUSY, policy=safe(idle_timeout=0.001), observe=True)
    async with client.stream("POST", CHAT, json=STREAM) as response:
        assert zlib.decompress(b"".join(await collect(response.aiter_raw())), 31) == broken.body
    assert "x-should-retry" not in (await client.post(CHAT, json=STREAM)).headers
    assert [summary(r) for r in client.reports] == [("failed", "schema"), ("failed", "upstream")]


@pytest.mark.virtual_time
async def test_one_deadline_spans_redirects_and_other_bodies(guarded):
    hop = Script.status(307, "x").header("location", "/next").delayed(0.3)
    client = guarded(hop, Script.status(200, "x").delayed(0.3), policy=safe(deadline=0.5))
    with pytest.raises(StreamFailed, match="deadline"):
        await client.get("/", follow_redirects=True)
    assert len(client.reports) == 1


@pytest.mark.virtual_time
async def test_the_wait_for_headers_is_timed_and_retried(http):
    async def silent(request):
        requests.append(request)
        await anyio.sleep(30)

    requests, client = [], http.AsyncClient(transport=http.MockTransport(silent))
    with pytest.raises(StreamFailed, match="first_output_timeout"):
        await guard(client, safe(first_output_timeout=0.02)).post(URL + CHAT, json=STREAM)
    assert len(requests) == 3


@pytest.mark.virtual_time
def test_in_blocking_code_neither_timer_cuts_the_others_wait(guarded):
    for timer, at in (("idle_timeout", "before_output"), ("first_output_timeout", "after_output")):
        client = guarded(ANSWER.stall(at=at, seconds=4), policy=safe(**{timer: 2}), kind="Client")
        assert client.post(CHAT, json=STREAM).content == ANSWER.body


async def test_a_callback_that_raises_does_not_break_the_stream(http, caplog):
    client = http.AsyncClient(transport=ScriptedTransport(EARLY, ANSWER))
    guard(client, safe(), on_report=lambda report: 1 / 0)
    assert (await client.post(URL + CHAT, json=STREAM)).content == ANSWER.body
    assert "ZeroDivisionError" in caplog.text


def test_an_endless_line_stops_at_the_limit(guarded):
    client = guarded(ANSWER.oversized(size=10**10).gzip(), kind="Client", max_event_bytes=10**6)
    with peak_memory() as peak:
        with pytest.raises(StreamFailed, match="event_too_large"):
            client.post(CHAT, json=STREAM)
        assert peak() < 8e6


def test_guarding_twice_is_refused_and_leaves_the_first_guard(http):
    inner = ScriptedTransport(lambda request: BUSY)
    client = guard(http.Client(transport=inner), safe())
    with pytest.raises(ValueError, match="guarded already"):
        guard(client)
    client.get(URL)
    assert len(inner.requests) == 3


def test_misuse_is_explained():
    for options in ({"feature": "a\nb"}, {"on_report": 1}, {"upstreams": [URL]}, {"dialect": "x"}):
        with pytest.raises((TypeError, ValueError), match=next(iter(options))):
            guard(httpx.Client(transport=ScriptedTransport()), **options)
    client = httpx.Client(transport=ScriptedTransport())
    del client._mounts
    with pytest.raises(RuntimeError, match="GuardTransport"):
        guard(client)


async def test_proxy_and_pool_settings_survive(http, sse_server):
    proxy = sse_server(EARLY, ANSWER.stall())
    limits, timeout = http.Limits(max_connections=1), http.Timeout(5, pool=0.05)
    client = http.AsyncClient(proxy=proxy.url, limits=limits, timeout=timeout)
    async with guard(client, safe()), client.stream("POST", URL + CHAT, json=STREAM):
        with pytest.raises(http.PoolTimeout):
            await client.get(URL)
    assert [request.target for request in proxy.requests] == [URL + CHAT] * 2


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_tls_settings_survive_and_http2_works(http, tmp_path, free_tcp_port):
    from hypercorn import Config
    from hypercorn.asyncio import serve

    async def app(scope, receive, send):
        if scope["type"] == "http":
            peers.append(scope["client"])
            while (await receive()).get("more_body"):
                pass
            headers = [(b"content-type", b"text/event-stream")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": scripts.pop(0).body})

    scripts, peers, authority = [EARLY, ANSWER, ANSWER.cut()], [], trustme.CA()
    pem = str(tmp_path / "server.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    config = Config.from_mapping(bind=f"127.0.0.1:{free_tcp_port}", certfile=pem, keyfile=pem)
    trust, stop = ssl.create_default_context(), anyio.Event()
    authority.configure_trust(trust)
    client = http.AsyncClient(
        http2=True, verify=trust, base_url=f"https://127.0.0.1:{free_tcp_port}"
    )
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(partial(serve, app, config, shutdown_trigger=stop.wait))
        policy = safe(
            max_attempts=5, base_delay=0.2, jitter="none"
        )  # Also while the server starts.
        async with guard(client, policy):
            response = await client.post(CHAT, json=STREAM)
            body, error = await received(client)
        stop.set()
    assert (response.http_version, response.content) == ("HTTP/2", ANSWER.body)
    assert (body, isinstance(error, StreamFailed), len(set(peers))) == (CUT, True, 1)


async def test_a_thousand_streams_with_faults_and_cancellations(sse_server):
    import httpx2

    rng, words = random.Random(1), [f"{n} " for n in range(5)]
    answer = Script().text(*words).delayed(0.001)
    faults = [
        getattr(answer, fault)(at=at) for fault in ("cut", "reset", "error") for at in (0, 1, 3)
    ]
    scripts = [*[answer] * 8, *faults, BUSY, answer.malformed(), answer.stall(at=3)]
    server, outcomes = sse_server(lambda request: rng.choice(scripts)), []
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
    pools = [httpx2.AsyncHTTPTransport(verify=False, limits=limits) for _ in range(50)]
    clients = [
        guard(httpx2.AsyncClient(transport=p, timeout=60), safe(idle_timeout=1)) for p in pools
    ]

    async def one(client, stop_after):
        pieces, outcome = [], "cancelled"
        with anyio.CancelScope() as scope:
            try:
                async with client.stream("POST", server.url + CHAT, json=STREAM) as response:
                    async for piece in watch(response).text():
                        pieces.append(piece)
                        if len(pieces) == stop_after:
                            scope.cancel()
                outcome = "returned"
            except StreamFailed:
                outcome = "raised"
        assert pieces == (words if outcome == "returned" else words[: len(pieces)])
        outcomes.append(outcome)

    async def one_in_a_hurry(client, seconds):
        with anyio.move_on_after(seconds) as scope:
            await one(client, None)
        if scope.cancelled_caught:
            outcomes.append("cancelled")

    before = len(anyio.get_running_tasks())
    async with anyio.create_task_group() as tasks:
        for number in range(1000):
            hurry = number % 10 == 0
            detail = rng.random() * 2 if hurry else rng.randrange(20)
            tasks.start_soon(one_in_a_hurry if hurry else one, clients[number % 50], detail)
    assert len(outcomes) == 1000
    assert set(outcomes) == {"returned", "raised", "cancelled"}
    await anyio.to_thread.run_sync(server.wait_until_idle)
    gc.collect()
    await anyio.wait_all_tasks_blocked()
    assert len(anyio.get_running_tasks()) <= before
