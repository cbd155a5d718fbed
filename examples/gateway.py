"""A gateway with retries, failover and a relay that never hides a failure.

UPSTREAMS=http://127.0.0.1:9001,http://127.0.0.1:9002 KEYS=one,two python examples/gateway.py
"""

import os
from contextlib import asynccontextmanager

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from sse_inspector import Policy, Upstream, guard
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


async def generate(request):
    # The client's own key stays here; a real gateway would check it first.
    names = ("content-type", "anthropic-version")
    headers = {name: request.headers[name] for name in names if name in request.headers}
    is_gemini = request.url.path.endswith(":streamGenerateContent")
    if not is_gemini and (await request.json()).get("stream") is not True:
        return JSONResponse({"error": {"message": "This gateway serves streams only."}}, 400)
    url = request.url.path + ("?alt=sse" if is_gemini else "")
    upstream = request.state.client.stream(
        "POST", url, headers=headers, content=await request.body()
    )
    return RelayResponse(upstream, dialect="gemini" if is_gemini else None)


app = Starlette(routes=[Route("/{path:path}", generate, methods=["POST"])], lifespan=lifespan)

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ.get("PORT", "8000")))
