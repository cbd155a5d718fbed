"""A gateway that retries, fails over, renames the model, hides reasoning and bills its users.

UPSTREAMS=http://127.0.0.1:9001,http://127.0.0.1:9002 KEYS=one,two python examples/gateway.py
"""

import json
import os
from contextlib import asynccontextmanager

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Route

from sse_inspector import Event, Policy, Upstream, guard
from sse_inspector.starlette import RelayResponse

URLS = os.environ.get("UPSTREAMS", "http://127.0.0.1:9001").split(",")
KEYS = os.environ.get("KEYS", ",".join("dummy-key" for _ in URLS)).split(",")
PATHS = ["/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1/models", "/v1beta/models"]
POLICY = Policy(replay="safe", base_delay=0.1, deadline=600, idle_timeout=60)


@asynccontextmanager
async def lifespan(app):
    upstreams = [
        Upstream(url, paths=PATHS, headers={"authorization": f"Bearer {key}"})
        for url, key in zip(URLS, KEYS, strict=True)
    ]
    client = httpx.AsyncClient(base_url=URLS[0], timeout=httpx.Timeout(None, connect=5))
    async with guard(client, POLICY, upstreams=upstreams):
        yield {"client": client}


async def rebrand(events):
    """Give chat chunks our own name for the model, and take the reasoning out."""
    async for event in events:
        chunk = {**event.json(), "model": "house-model"}
        for choice in chunk.get("choices", ()):
            (choice.get("delta") or {}).pop("reasoning_content", None)
        yield Event(data=json.dumps(chunk))


def bill(report):
    if usage := report.usage:
        print(f"{report.outcome}: {usage.input_tokens} in, {usage.output_tokens} out", flush=True)


async def generate(request):
    # The client's own key stays here; a real gateway would check it first.
    names = ("content-type", "anthropic-version")
    headers = {name: request.headers[name] for name in names if name in request.headers}
    path = request.url.path
    url = path + ("?alt=sse" if path.endswith(":streamGenerateContent") else "")
    body = await request.body()
    return RelayResponse(
        request.state.client.stream("POST", url, headers=headers, content=body),
        transform=rebrand if path == "/v1/chat/completions" else None,
        forward_headers=["x-ratelimit-*", "anthropic-ratelimit-*"],
        on_report=bill,
    )


app = Starlette(routes=[Route("/{path:path}", generate, methods=["POST"])], lifespan=lifespan)

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ.get("PORT", "8000")))
