"""What several test files share, beyond `sse_inspector.testing`."""

import json
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

from sse_inspector import Inspector, Policy

REPO = Path(__file__).resolve().parents[1]
DIALECTS = ["chat", "responses", "anthropic", "gemini", "gemini_interactions", "cohere"]
KEY = "sk-proj-canary0123456789abcdefghijklmnop"
CHAT = "/v1/chat/completions"
STREAM = {"model": "m", "stream": True}


def safe(**options):
    return Policy(**{"replay": "safe", "base_delay": 0, **options})


def sse(*payloads):
    texts = (item if isinstance(item, str) else json.dumps(item) for item in payloads)
    return "".join(f"data: {text}\n\n" for text in texts).encode()


def slices(body, size):
    return [body[start : start + size] for start in range(0, len(body), size)]


def verdict(*chunks, exc=None, **options):
    inspector = Inspector(**options)
    for chunk in chunks:
        inspector.feed(chunk)
    return inspector.finish(exc)


def summary(report):
    return report.outcome, report.failure and report.failure.category


async def source_of(chunks):
    for chunk in chunks:
        yield chunk


async def collect(items):
    return [item async for item in items]


@contextmanager
def peak_memory():
    """Gives a function that returns the peak of bytes allocated in the block so far."""

    tracemalloc.start()
    try:
        yield lambda: tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
