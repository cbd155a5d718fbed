"""Timers touch only their own request, on real connections.

Several of these fail if the private parts of httpcore that the library relies on have moved.
"""

import asyncio
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import pytest
import requests
from servers import HTTP_VERSIONS, eventually, hypercorn
from support import CHAT, STREAM, collect, safe, summary

from sse_inspector import Policy, StreamFailed, filters, guard, report_of, watch
from sse_inspector.testing import Script

ANSWER = Script().text("One ", "two.")
START = ANSWER.cut().body


class Provider:
    """Answers at once, but hangs where the path or an outage says so, until its client leaves."""

    def __init__(self):
        self.is_down = False
        self.generating = 0
        self.requests = 0
        self.go_on = threading.Event()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        while (message := await receive()).get("more_body"):
            pass
        if message["type"] == "http.disconnect":
            return
        self.requests += 1
        self.generating += 1
        answering = asyncio.create_task(self._answer(scope["path"], send))
        try:
            await receive()  # It returns when the response has ended, or the client has gone.
        finally:
            answering.cancel()
            self.generating -= 1

    async def _answer(self, path, send):
        if "silent" in path or (self.is_down and self.requests % 2):
            return
        headers = [(b"content-type", b"text/event-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        if self.is_down:
            return
        await send({"type": "http.response.body", "body": START, "more_body": True})
        if "stall" in path:
            return
        while "wait" in path and not self.go_on.is_set():
            await asyncio.sleep(0.01)
            if "busy" in path:
                await send({"type": "http.response.body", "body": b": \n\n", "more_body": True})
        await send({"type": "http.response.body", "body": ANSWER.body[len(START) :]})


@pytest.fixture
def provider():
    provider = Provider()
    with hypercorn(provider) as provider.url:
        yield provider
        provider.go_on.set()


def with_policy(**fields):
    return {"json": STREAM, "extensions": {"sse_inspector.policy": Policy(**fields)}}


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("version", HTTP_VERSIONS)
async def test_500_callers_go_through_an_outage_and_its_recovery(http, version, provider):
    limits = http.Limits(max_connections=20)
    client = http.AsyncClient(limits=limits, timeout=None, **HTTP_VERSIONS[version])
    guard(client, safe(first_output_timeout=0.1, deadline=1))
    codes = []

    async def call_in_vain(number):
        await anyio.sleep(number / 500)
        with pytest.raises(StreamFailed) as caught:
            await client.post(provider.url + CHAT, json=STREAM)
        codes.append(caught.value.failure.code)

    async def call():
        response = await client.post(provider.url + CHAT, **with_policy(deadline=60))
        assert response.content == ANSWER.body

    async with client:
        provider.is_down = True
        await asyncio.gather(*map(call_in_vain, range(500)))
        await anyio.to_thread.run_sync(eventually, lambda: provider.generating == 0)
        provider.is_down = False
        await asyncio.gather(*(call() for _ in range(120)))
        # Every slot of the pool is free: all of them can be held at once.
        holding = [client.build_request("POST", provider.url + "/stall") for _ in range(20)]
        with anyio.fail_after(30):
            await asyncio.gather(*(client.send(request, stream=True) for request in holding))
    assert len(codes) == 500 and set(codes) <= {"deadline", "first_output_timeout"}


@pytest.mark.anyio
@pytest.mark.parametrize("path", ["/silent", "/stall"])
@pytest.mark.parametrize("driver", ["guard", "retrying"])
async def test_an_http2_stream_that_a_timer_ends_is_reset(http, provider, driver, path):
    policy, url = Policy(first_output_timeout=0.3, idle_timeout=0.05), provider.url + path
    async with http.AsyncClient(**HTTP_VERSIONS["HTTP/2"]) as client:
        with pytest.raises(StreamFailed, match="timeout"):
            if driver == "guard":
                await guard(client, policy).post(url, json=STREAM)
            else:
                await collect(filters.retrying(lambda: client.stream("POST", url), policy))
        await anyio.to_thread.run_sync(eventually, lambda: provider.requests > provider.generating)
        assert (await client.post(provider.url + CHAT)).content == ANSWER.body


@pytest.mark.parametrize("sibling", ["/wait", "/wait-busy"])
@pytest.mark.parametrize("path", ["/silent", "/stall"])
def test_a_blocking_http2_timer_fires_and_spares_its_sibling(http, provider, path, sibling):
    client = guard(http.Client(timeout=None, **HTTP_VERSIONS["HTTP/2"]))
    with client, ThreadPoolExecutor() as threads:
        healthy = threads.submit(client.post, provider.url + sibling)
        eventually(lambda: provider.generating == 1)
        try:
            with pytest.raises(http.ReadTimeout):
                client.post(
                    provider.url + path, **with_policy(first_output_timeout=0.1, idle_timeout=0.1)
                )
            eventually(lambda: (provider.requests, provider.generating) == (2, 1))
        finally:
            provider.go_on.set()
        assert healthy.result().content.replace(b": \n\n", b"") == ANSWER.body


@pytest.mark.parametrize("version", HTTP_VERSIONS)
def test_blocking_watch_times_out_a_bare_clients_stream_and_ends_it(http, provider, version):
    with http.Client(timeout=None, **HTTP_VERSIONS[version]) as client:
        with client.stream("POST", provider.url + "/stall") as response:
            with pytest.raises(StreamFailed, match="idle"), watch(response, idle_timeout=0.05) as s:
                list(s)
            eventually(lambda: provider.generating == 0)
        assert client.post(provider.url + CHAT).content == ANSWER.body


def test_watch_over_a_guarded_client_times_out_as_itself(http, provider):
    client = guard(http.Client(timeout=None), Policy(idle_timeout=60))
    with client, client.stream("POST", provider.url + "/stall") as response:
        with watch(response, idle_timeout=0.05, raise_on_failure=False) as stream:
            assert list(stream.text()) == ["One "]
        assert stream.report.failure.message == "No event came for 0.05 s."


@pytest.mark.parametrize("mode", ["asyncio", "trio", "blocking"])
def test_the_wait_for_the_pool_counts_only_toward_the_deadline(http, provider, mode):
    options = {"limits": http.Limits(max_connections=1), "timeout": None, "base_url": provider.url}
    patient, hurried = with_policy(first_output_timeout=0.4), with_policy(deadline=0.05)

    async def main():
        async with guard(http.AsyncClient(**options)) as client, anyio.create_task_group() as tasks:
            tasks.start_soon(client.post, "/wait")
            await anyio.to_thread.run_sync(eventually, lambda: provider.generating)
            with pytest.raises(http.ReadTimeout, match="deadline"):
                await client.post(CHAT, **hurried)
            threading.Timer(0.6, provider.go_on.set).start()
            return await client.post(CHAT, **patient)

    def main_blocking():
        with guard(http.Client(**options)) as client, ThreadPoolExecutor() as threads:
            threads.submit(client.post, "/wait")
            eventually(lambda: provider.generating)
            with pytest.raises(http.ReadTimeout, match="deadline"):
                client.post(CHAT, **hurried)
            threading.Timer(0.6, provider.go_on.set).start()
            return client.post(CHAT, **patient)

    response = main_blocking() if mode == "blocking" else anyio.run(main, backend=mode)
    assert response.content == ANSWER.body


@pytest.mark.parametrize("phase", ["informational responses", "slow headers", "slow upload"])
def test_a_blocking_deadline_holds_while_bytes_trickle(http, phase):
    def trickle():
        connection = listener.accept()[0]
        with connection, suppress(OSError):
            if phase == "slow headers":
                connection.sendall(b"HTTP/1.1 200 OK\r\nx-slow: ")
            while not done.wait(0.01):
                if phase == "slow upload":
                    connection.recv(4096)
                else:
                    connection.sendall(b"x" if "headers" in phase else b"HTTP/1.1 102 Wait\r\n\r\n")

    done, content = threading.Event(), b"x" * (50_000_000 if phase == "slow upload" else 1)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as threads:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        threads.submit(trickle)
        client = guard(http.Client(timeout=None), Policy(deadline=0.3))
        try:
            error = threads.submit(client.post, url, content=content).exception(timeout=20)
        finally:
            done.set()
    assert report_of(error).failure.code == "deadline"


@pytest.mark.anyio
@pytest.mark.parametrize("version", HTTP_VERSIONS)
async def test_data_that_is_waiting_beats_an_expired_timer(http, provider, version):
    async def block_the_loop():
        await anyio.sleep(0.05)
        time.sleep(0.1)  # Keep-alives pile up in front of the data.
        provider.go_on.set()
        eventually(lambda: provider.generating == 0)
        time.sleep(0.5)

    client = guard(http.AsyncClient(**HTTP_VERSIONS[version]), Policy(idle_timeout=0.5))
    request = client.build_request("POST", provider.url + "/wait-busy")
    async with client, anyio.create_task_group() as tasks:
        response = await client.send(request, stream=True)
        tasks.start_soon(block_the_loop)
        await response.aread()
    assert report_of(response).outcome == "completed"


def test_a_request_with_timers_works_in_an_atexit_handler_and_starts_no_thread(sse_server):
    code = """if True:
        import atexit, sys, threading, httpx
        from sse_inspector import Policy, guard
        threading.Thread.start = None
        client = guard(httpx.Client(), Policy(deadline=60, idle_timeout=60))
        atexit.register(lambda: print(client.post(sys.argv[1]).status_code))
    """
    result = subprocess.run(
        [sys.executable, "-c", code, sse_server(ANSWER).url], capture_output=True
    )
    assert (result.stdout.strip(), result.stderr) == (b"200", b"")


@pytest.mark.anyio
@pytest.mark.virtual_time
@pytest.mark.parametrize("driver", ["guard", "checked", "relay"])
async def test_after_a_final_end_an_open_connection_is_waited_for_only_briefly(
    http, driver, sse_transport, clock
):
    client = http.AsyncClient(
        transport=sse_transport(ANSWER.keep_alives(at="after_end", every=0.1))
    )
    async with (guard(client) if driver == "guard" else client).stream(
        "POST", "http://a"
    ) as response:
        chunks = response.aiter_bytes() if driver == "guard" else getattr(filters, driver)(response)
        assert b"".join(await collect(chunks)).startswith(ANSWER.body)
    assert clock.now() < 1


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (ANSWER.gzip(), ("completed", None)),
        (ANSWER.cut(), ("truncated", "stream")),
        (Script.status(429), ("failed", "rate_limit")),
    ],
)
def test_a_response_of_requests_is_read_with_its_status(sse_server, script, expected, stream):
    response = requests.post(sse_server(script).url, stream=stream)
    with watch(response, raise_on_failure=False) as watched:
        list(watched)
    assert summary(watched.report) == expected


def test_a_response_of_requests_gives_text_as_it_comes_and_obeys_the_timers(sse_server):
    response = requests.post(sse_server(ANSWER.stall()).url, stream=True)
    with watch(response, idle_timeout=0.05, raise_on_failure=False) as stream:
        assert list(stream.text()) == ["One "]
    assert stream.report.failure.code == "idle_timeout"


@pytest.mark.anyio
async def test_a_timer_that_runs_out_while_http2_is_being_set_up_spares_a_sibling(http, provider):
    bodies = []

    async def sibling():
        bodies.append((await client.post(provider.url + CHAT)).content)

    async def be_late(name, info):
        if name == "http2.send_connection_init.complete":
            tasks.start_soon(sibling)
            await anyio.wait_all_tasks_blocked()
            time.sleep(1)

    options = with_policy(deadline=1)
    options["extensions"]["trace"] = be_late
    client = guard(http.AsyncClient(**HTTP_VERSIONS["HTTP/2"]))
    async with client, anyio.create_task_group() as tasks:
        with pytest.raises(StreamFailed, match="deadline"):
            await client.post(provider.url + "/silent", **options)
    assert bodies == [ANSWER.body]
