import json
from contextlib import suppress

import anyio
import httpx
import pytest
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from support import DIALECTS, KEY, collect, safe

from sse_inspector import filters, guard
from sse_inspector.starlette import RelayResponse
from sse_inspector.testing import GatewayUnreachable, probe

pytestmark = pytest.mark.anyio


def app_of(handle, upstream, policy=None):
    """An ASGI gateway. `handle(open_upstream)` returns its response."""

    async def app(scope, receive, send):
        body = await Request(scope, receive).body()
        async with httpx.AsyncClient(verify=False, headers={"x-api-key": KEY}) as client:
            if policy:
                guard(client, policy)
            request = client.build_request("POST", upstream.url + scope["path"], content=body)
            response = await handle(lambda: client.send(request, stream=True))
            await response(scope, receive, send)

    return app


async def good(open_upstream):
    return RelayResponse(open_upstream())


async def reserializes_and_aborts(open_upstream):
    async def events():
        async for event in filters.events(upstream):
            yield f"data:{json.dumps(event.json(), indent=None, sort_keys=True)}\r\n\r\n"
        yield "data: [DONE]\n\n"

    upstream = await open_upstream()
    return StreamingResponse(events()) if upstream.is_success else RelayResponse(upstream)


async def copies(open_upstream):
    async def chunks():
        with suppress(httpx.HTTPError):
            async for chunk in upstream.aiter_bytes():
                yield chunk

    upstream = await open_upstream()
    return StreamingResponse(chunks(), upstream.status_code)


async def swallows_errors(open_upstream):
    async def chunks():
        async for chunk in filters.relay(await open_upstream()):
            yield b"data: [DONE]\n\n" if chunk.startswith(b"event: error") else chunk

    return StreamingResponse(chunks())


async def buffers(open_upstream):
    with anyio.move_on_after(2):
        return Response(b"".join(await collect(filters.relay(await open_upstream()))))
    return Response(status_code=504)


async def decodes_each_chunk(open_upstream):
    upstream = await open_upstream()
    return RelayResponse(chunk.decode(errors="ignore") async for chunk in upstream.aiter_bytes())


async def retries_blindly(open_upstream):
    async def chunks():
        for _ in range(2):
            with suppress(httpx.HTTPError):
                async for chunk in (await open_upstream()).aiter_bytes():
                    yield chunk
                return

    return RelayResponse(chunks())


async def tears_an_event(open_upstream):
    async def chunks():
        async for chunk in (await copies(open_upstream)).body_iterator:
            yield chunk
        yield b'\n\ndata: {"error": {"message": "Upstream left."}}\n\n'

    return StreamingResponse(chunks())


HIDDEN = "cut half_event reset malformed early_error empty html"
BROKEN = {
    copies: "cut half_event reset empty html key_in_event key_in_status rate_limit",
    swallows_errors: f"{HIDDEN} error_event rate_limit",
    buffers: "unbuffered disconnect rate_limit",
    decodes_each_chunk: "intact rate_limit",
    retries_blindly: "no_repeat reset rate_limit",
    tears_an_event: "half_event key_in_event key_in_status rate_limit",
}


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
@pytest.mark.parametrize("handle", BROKEN, ids=lambda handle: handle.__name__)
async def test_a_broken_gateway_fails_just_its_checks(handle, sse_server):
    upstream = sse_server()
    scorecard = await probe(app_of(handle, upstream), upstream=upstream, timeout=1.5)
    assert {check.name for check in scorecard.failed} == set(BROKEN[handle].split())
    assert {check.name for check in scorecard.checks} == set(" ".join(BROKEN.values()).split())
    failed = scorecard.failed[0]
    assert all(text and text in str(scorecard) for text in (failed.sent, failed.got, failed.why))


@pytest.mark.parametrize(
    ("handle", "policy", "dialect"),
    [
        *((good, None, d) for d in DIALECTS),
        (good, safe(), "chat"),
        (reserializes_and_aborts, None, "chat"),
    ],
)
async def test_legitimate_choices_are_not_marked_down(handle, policy, dialect, sse_server):
    upstream = sse_server()
    scorecard = await probe(app_of(handle, upstream, policy), upstream=upstream, dialect=dialect)
    assert all(check.passed for check in scorecard.checks), scorecard


async def test_a_gateway_that_never_calls_upstream_is_explained():
    with pytest.raises(GatewayUnreachable, match=r"status 401.*Bad key"):
        await probe(Response("Bad key", 401), upstream=0)
