import asyncio
import itertools
import zlib
from contextlib import aclosing, nullcontext

import anyio
import brotli
import httpx
import pytest
import respx
from support import collect, peak_memory, slices, source_of, summary

from sse_inspector import StreamFailed, watch
from sse_inspector.testing import Script, ScriptedTransport

pytestmark = pytest.mark.anyio
ANSWER = Script().text("One ", "two.")
TIMERS = [
    ("deadline", ANSWER.keep_alives()),
    ("deadline", Script().text(*["x"] * 500).delayed(0.02)),
    ("first_output_timeout", ANSWER.stall(at="before_output")),
    ("first_output_timeout", ANSWER.keep_alives(at="start")),
    ("idle_timeout", ANSWER.stall()),
    ("idle_timeout", ANSWER.keep_alives()),
    ("idle_timeout", ANSWER.stall(at=4)),  # After the finish reason, before [DONE].
]


@pytest.fixture(params=["socket", "socket2", "respx"])
def serve(request, sse_server):
    """Gives a streaming request for a script, and checks afterwards that it was closed."""
    import httpx2

    players = []

    def start(script):
        if request.param == "respx":
            players.append(ScriptedTransport(script))
            router.post().mock(side_effect=players[0].side_effect)
            return httpx, "http://127.0.0.1:1"
        players.append(sse_server(script))
        return {"socket": httpx, "socket2": httpx2}[request.param], players[0].url

    with respx.mock() if request.param == "respx" else nullcontext() as router:
        yield start
    getattr(players[0], "wait_until_idle", lambda: None)()
    assert players[0].requests[0].finished


@pytest.fixture
async def open_stream(serve):
    """Opens a response that nothing but `watch` will close."""
    clients, responses = [], []

    async def start(script):
        library, url = serve(script)
        clients.append(client := library.AsyncClient(verify=False))
        responses.append(await client.send(client.build_request("POST", url), stream=True))
        return responses[0]

    yield start
    assert responses[0].is_closed
    await clients[0].aclose()


@pytest.mark.parametrize("script", [ANSWER, ANSWER.gzip().sliced(9), ANSWER.reset(at="after_end")])
async def test_a_healthy_stream(open_stream, script):
    async with watch(await open_stream(script)) as stream:
        assert await collect(stream.text()) == ["One ", "two."]
    report = stream.report
    assert report.outcome == "completed"
    assert 0 <= report.time_to_first_output <= report.duration >= report.longest_gap >= 0


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (ANSWER.cut(), ("truncated", "stream")),
        (ANSWER.cut().gzip(), ("truncated", "stream")),
        (ANSWER.reset(), ("truncated", "network")),
        (ANSWER.error(done=True), ("failed", "upstream")),
        (ANSWER.malformed(), ("failed", "schema")),
        (ANSWER.oversized(size=9000), ("failed", "schema")),
    ],
)
async def test_what_precedes_a_failure_is_delivered_first(open_stream, script, expected):
    pieces = []
    with pytest.raises(StreamFailed) as caught:
        async with watch(await open_stream(script), max_event_bytes=9000) as stream:
            async for piece in stream.text():
                pieces.append(piece)
    assert (pieces, summary(caught.value.report)) == (["One "], expected)
    assert caught.value.report == stream.report


async def test_an_error_status_is_a_failure(open_stream):
    async with watch(await open_stream(Script.status(429, retry_after=3))) as stream:
        with pytest.raises(StreamFailed, match="rate_limit, status 429") as caught:
            await collect(stream.bytes())
    assert caught.value.failure.retry_after == 3


async def test_break_closes_the_source(open_stream):
    async with watch(await open_stream(ANSWER.stall())) as stream:
        async for _ in stream:
            break
    assert summary(stream.report) == ("aborted", "aborted")


@pytest.mark.parametrize("phase", ["unread", "start", "before_output", "after_output", "consumer"])
@pytest.mark.parametrize("timers", [{}, {"deadline": 30}])
async def test_cancellation_propagates_and_closes(open_stream, phase, timers):
    response = await open_stream(ANSWER.stall(at=phase if "_" in phase or phase == "start" else 2))
    with anyio.move_on_after(0.02) as scope:
        async with watch(response, **timers) as stream:
            await anyio.sleep(9 * (phase == "unread"))
            async for _ in stream:
                await anyio.sleep(9 * (phase == "consumer"))
    assert scope.cancelled_caught
    assert stream.report.outcome == "aborted"


@pytest.mark.virtual_time
@pytest.mark.parametrize("serve", ["respx"], indirect=True)
@pytest.mark.parametrize(("timer", "script"), TIMERS)
async def test_each_timer_fires(open_stream, timer, script):
    await expect_timer(open_stream, timer, script)


@pytest.mark.parametrize("serve", ["socket", "socket2"], indirect=True)
async def test_a_timer_fires_on_a_socket(open_stream):
    await expect_timer(open_stream, "idle_timeout", ANSWER.stall())


async def expect_timer(open_stream, timer, script):
    async with watch(await open_stream(script), raise_on_failure=False, **{timer: 0.05}) as stream:
        await collect(stream)
    assert (*summary(stream.report), stream.report.failure.code) == ("truncated", "timeout", timer)


@pytest.mark.parametrize(("timer", "script"), TIMERS)
def test_each_timer_fires_in_blocking_code(http, sse_server, timer, script):
    server = sse_server(script)
    with http.stream("POST", server.url, timeout=None) as response:
        with pytest.raises(StreamFailed, match=timer), watch(response, **{timer: 0.05}) as stream:
            list(stream)
        server.wait_until_idle()


async def test_after_a_final_end_a_timer_closes_quietly(open_stream):
    async with watch(await open_stream(ANSWER.stall(at="after_end")), idle_timeout=0.05) as stream:
        assert len(await collect(stream)) == 5
    assert stream.report.outcome == "completed"


@pytest.mark.virtual_time
async def test_time_in_the_consumer_is_not_waiting():
    chunks = source_of(ANSWER.body.splitlines(keepends=True))
    async with watch(chunks, idle_timeout=0.1, first_output_timeout=0.1) as stream:
        async for event in stream:
            await anyio.sleep(0.15 * ("content" in event.data))
    assert stream.report.outcome == "completed"


@pytest.mark.virtual_time
async def test_time_before_the_first_read_is_not_waiting():
    async with watch(source_of([ANSWER.body]), first_output_timeout=0.1) as stream:
        await anyio.sleep(0.15)
        assert await collect(stream.bytes()) == [ANSWER.body]


async def test_a_timer_fires_on_a_source_that_never_suspends():
    with pytest.raises(StreamFailed, match="first_output_timeout"):
        await collect(watch(source_of(itertools.repeat(b": hi\n")), first_output_timeout=0.05))


def test_native_cancellation_is_not_taken_for_a_timer():
    async def silent():
        await asyncio.sleep(30)
        yield b""

    async def main():
        with pytest.raises(StreamFailed):
            await collect(watch(silent(), deadline=0.01))
        assert asyncio.current_task().cancelling() == 0
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.01):
                await collect(watch(silent(), deadline=30))

    asyncio.run(main())


def test_it_never_reads_ahead():
    chunks = iter(ANSWER.body.split(b"\n\n"))
    with watch(chunk + b"\n\n" for chunk in chunks) as stream:
        assert next(stream.text()) == "One "
        assert b"two." in next(chunks)


def test_leaving_events_unread_is_aborted_even_if_the_end_has_arrived():
    with watch([ANSWER.body]) as stream:
        next(iter(stream))
    assert stream.report.outcome == "aborted"


def test_an_event_after_the_end_is_not_missed_by_leaving():
    with watch([Script("anthropic").text("Hi").body + b'data: {"cost": 1}\n\n']) as stream:
        next(event for event in stream if event.event == "message_stop")
    assert stream.report.outcome == "completed"


async def test_a_cancelled_read_does_not_look_like_an_end(open_stream):
    async with watch(await open_stream(ANSWER.stall(at="start"))) as stream:
        with anyio.move_on_after(0.02):
            await anext(stream.text())
        with pytest.raises(StreamFailed, match="aborted"):
            await anext(stream.text())


async def test_closing_a_view_closes_the_source():
    source = source_of(ANSWER.body.splitlines(keepends=True))
    async with aclosing(watch(source).text()) as pieces:
        assert await anext(pieces) == "One "
    assert source.ag_frame is None


def test_events_are_payload_only():
    script = Script("anthropic").text("Hi").error()
    with watch([b": hi\ndata:\n\n", script.body], raise_on_failure=False) as stream:
        names = [event.event for event in stream]
    assert names == ["message_start", "content_block_start", "content_block_delta"]


@pytest.mark.parametrize("size", [1, 50, 9999])
def test_bytes_stop_after_the_failing_event(size):
    for wire, extra in ((ANSWER.error().body, ANSWER.body), (ANSWER.body[:300], b"")):
        with watch(slices(wire + extra, size), raise_on_failure=False) as stream:
            assert b"".join(stream.bytes()) == wire


@pytest.mark.parametrize("encoding", ["gzip", "br"])
def test_a_compression_bomb_stops_at_the_event_limit(http, encoding):
    line = b"data: " + b"x" * 100_000_000
    bomb = zlib.compress(line, wbits=31) if encoding == "gzip" else brotli.compress(line, quality=4)
    response = http.Response(200, headers={"content-encoding": encoding}, content=iter([bomb]))
    with peak_memory() as peak:
        with pytest.raises(StreamFailed, match="event_too_large"):
            list(watch(response, max_event_bytes=100_000))
        assert peak() < (8e6 if encoding == "gzip" else 60e6)


def test_misuse_is_explained():
    with pytest.raises(TypeError, match="in a list"):
        watch(b"data: x\n\n")
    with pytest.raises(ValueError, match="idle_timeout"):
        watch([], idle_timeout=-1)
    with pytest.raises(TypeError, match="async with"):
        list(watch(source_of([])))
    with pytest.raises(RuntimeError, match="already being read as text"), watch([ANSWER.body]) as s:
        next(s.text())
        next(s.bytes())
