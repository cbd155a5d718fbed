"""What the guard adds to a request, and how the relay compares with a gateway written by hand."""

import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import contenders as c
import httpx
import httpx_sse
import msgspec
import openai
from inputs import DIALECTS, split_events
from starlette.responses import StreamingResponse
from timing import heading, over, race, row

from sse_inspector import Inspector, Policy, guard
from sse_inspector.starlette import RelayResponse
from sse_inspector.testing import Script

COMMAND = [sys.executable, "-m", "sse_inspector"]
SAFE = Policy(replay="safe")
TIMED = Policy(replay="safe", deadline=600, first_output_timeout=60, idle_timeout=60)
URL = "http://127.0.0.1:1/v1/chat/completions"


def relay(inputs):
    heading("RelayResponse, through ASGI", "Long stream", "Whole recordings")
    jobs = {"ours": relay_response, "by hand": streaming_response}
    for dialect in DIALECTS:
        cells = []
        for streams in ([inputs.long(dialect)], inputs.healthy(dialect)):
            t = race({name: over(streams, job) for name, job in jobs.items()})
            cells.append(f"{t['by hand'] / t['ours']:.1f}x")
        row(dialect, *cells)


async def relay_response(chunks):
    await serve(RelayResponse(c.response_of(chunks)))


async def streaming_response(chunks):
    async def rewritten():
        async for event in httpx_sse.EventSource(c.response_of(chunks)).aiter_sse():
            data = (
                event.data if event.data in ("", "[DONE]") else json.dumps(json.loads(event.data))
            )
            yield f"event: {event.event}\ndata: {data}\n\n"

    await serve(StreamingResponse(rewritten(), media_type="text/event-stream"))


async def serve(response):
    """As uvicorn would, to a client that stays and is never slow."""

    async def send(message):
        pass

    scope = {"type": "http", "asgi": {"spec_version": "2.3"}, "path": "/", "headers": []}
    await response(scope, asyncio.Event().wait, send)


def short_request(inputs):
    heading("A mocked request", "Bare, µs", "Guarded, µs", "Speed", "One partial decode, µs")
    chunks = split_events(Script().text("Hello", " there", ".").body)
    transport = httpx.MockTransport(lambda request: c.response_of(chunks))
    bare = httpx.AsyncClient(transport=transport)
    guarded = guard(httpx.AsyncClient(transport=transport), SAFE)
    skim = msgspec.json.Decoder(msgspec.defstruct("Body", [("stream", bool)])).decode

    async def post(client, body):
        async with client.stream("POST", URL, content=body) as response:
            async for _ in response.aiter_bytes():
                pass

    for name, prompt in (("A short prompt", "Hi"), ("A 1 MB prompt", 'Say "hi".\n' * 83_000)):
        messages = [{"role": "user", "content": prompt}]
        bodies = [json.dumps({"messages": messages, "model": "m", "stream": True}).encode()] * 100
        jobs = {"bare": partial(post, bare), "guarded": partial(post, guarded), "decode": skim}
        t = race({name: over(bodies, job) for name, job in jobs.items()}, 31)
        micros = {name: f"{spent / len(bodies) * 1e6:,.0f}" for name, spent in t.items()}
        speed = f"{t['bare'] / t['guarded']:.2f}x"
        row(name, micros["bare"], micros["guarded"], speed, micros["decode"])


def burst(inputs):
    under_the_sdk("One stream, in a burst", inputs.long("chat"), streams=1, delay=0, rounds=41)


def paced(inputs):
    events = inputs.long("chat")
    events = events[:100] + events[-6:]
    under_the_sdk("20 streams, 50 events a second", events, streams=20, delay=0.02, rounds=31)


def under_the_sdk(title, events, *, streams, delay, rounds):
    heading(title, "µs an event", "CPU added")
    client_of = partial(openai.DefaultAsyncHttpxClient, trust_env=False)
    clients = {
        "no guard": client_of(),
        "guard": guard(client_of(), SAFE),
        "guard with timers": guard(client_of(), TIMED),
        "only `Inspector.feed`": client_of(transport=c.Tap(lambda: Inspector().feed)),
        "only validating each event's JSON": client_of(transport=c.Tap(c.validator)),
    }

    async def read(client):
        async for _ in await client.chat.completions.create(model="m", messages=[], stream=True):
            pass

    async def read_all(client):
        await asyncio.gather(*(read(client) for _ in range(streams)))

    with server_of(events, delay) as url:
        sdk = partial(openai.AsyncOpenAI, base_url=url, api_key="dummy")
        jobs = {name: partial(read_all, sdk(http_client=http)) for name, http in clients.items()}
        t = race(jobs, rounds, statistics.median)
    for name, spent in t.items():
        row(name, f"{spent / len(events) / streams * 1e6:.1f}", f"{spent / t['no guard'] - 1:.1%}")


@contextmanager
def server_of(events, delay):
    """It is another process, so its CPU is not counted."""
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "capture.sse")
        capture.write_bytes(b"".join(events))
        command = [*COMMAND, "serve", "--capture", capture, "--delay", str(delay)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
                # It prints a line for each request, and would stop once the pipe was full.
                threading.Thread(target=server.stdout.read).start()
                yield url
            finally:
                server.kill()
