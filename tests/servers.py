"""Real servers on loopback, each in a thread of its own, for what a script cannot play."""

import asyncio
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from hypercorn import Config
from hypercorn.asyncio import serve

HTTP_VERSIONS = {"HTTP/1.1": {}, "HTTP/2": {"http1": False, "http2": True}}


@contextmanager
def hypercorn(app):
    """The URL of an ASGI app that is served over HTTP/1.1, and over HTTP/2 without TLS."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    config = Config.from_mapping(
        bind=f"fd://{listener.detach()}",
        backlog=2048,
        errorlog=None,
        graceful_timeout=0,
        keep_alive_timeout=600,
        keep_alive_max_requests=10**6,
    )
    loop, stop = asyncio.new_event_loop(), asyncio.Event()
    serving = serve(app, config, shutdown_trigger=stop.wait)
    thread = threading.Thread(target=loop.run_until_complete, args=(serving,), daemon=True)
    thread.start()
    try:
        yield url
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join(2)


@contextmanager
def uvicorn_server(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(5)


def eventually(condition):
    """Wait for what another thread is about to do."""
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.005)
