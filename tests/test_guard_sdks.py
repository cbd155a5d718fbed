"""The guard under the real SDKs, over loopback sockets."""

import anthropic
import anyio
import httpx2
import openai
import pytest
from sdks import API_ERRORS, SDK_DIALECTS, ask, sdk_client
from support import safe, summary

from sse_inspector import Policy, StreamFailed, guard, normalize, report_of
from sse_inspector.testing import Script

WHOLE, PART = "One two.", "One "
NO_CREDIT = Script.status(429, {"error": {"code": "insufficient_quota"}})
COMPLETED = ("completed", None)


def cases(answer):
    """Name: the scripts (all of which must be used), the text delivered, the last verdict."""
    early = {"at": "before_output"}
    half = len(answer.cut().body) + 25
    return {
        "healthy": ([answer], WHOLE, COMPLETED),
        "gzip": ([answer.gzip().sliced(20)], WHOLE, COMPLETED),
        "no last blank line": ([answer.cut(byte=len(answer.body) - 2)], WHOLE, COMPLETED),
        "drop after the end": (
            [answer.reset(at="after_end")],
            WHOLE,
            ("truncated", "network") if answer.dialect == "gemini" else COMPLETED,  # No final end.
        ),
        "early error": ([answer.error(**early), answer], WHOLE, COMPLETED),
        "early EOF": ([answer.cut(**early), answer], WHOLE, COMPLETED),
        "early drop": ([answer.reset(**early), answer], WHOLE, COMPLETED),
        "early stall": ([answer.keep_alives(**early), answer], WHOLE, COMPLETED),
        "503": ([Script.status(503), answer], WHOLE, COMPLETED),
        "attempts used up": ([answer.error(**early)] * 3, "", ("failed", "upstream")),
        "503 for ever": ([Script.status(503)] * 3, "", ("failed", "upstream")),
        "EOF": ([answer.cut()], PART, ("truncated", "stream")),
        "half an event": ([answer.cut(byte=half)], PART, ("truncated", "stream")),
        "drop": ([answer.reset()], PART, ("truncated", "network")),
        "error then DONE": ([answer.error(done=True)], PART, ("failed", "upstream")),
        "malformed": ([answer.malformed()], PART, ("failed", "schema")),
        "stall": ([answer.stall()], PART, ("truncated", "timeout")),
        "deadline": ([answer.stall()], PART, ("truncated", "timeout")),
        "HTML": ([Script.html()], "", ("failed", "schema")),
        "empty balance": ([NO_CREDIT], "", ("failed", "quota")),
        "long Retry-After": ([Script.status(429, retry_after=3600)], "", ("failed", "rate_limit")),
    }


POLICIES = {
    "early stall": safe(first_output_timeout=0.4),
    "stall": safe(idle_timeout=0.1),
    "deadline": safe(deadline=0.4),
}


@pytest.mark.parametrize("name", cases(Script().text("a", "b")))
@pytest.mark.parametrize("dialect", SDK_DIALECTS)
@pytest.mark.parametrize("mode", ["asyncio", "blocking"])
def test_sdk(mode, dialect, name, sse_server):
    scripts, text, expected = cases(Script(dialect).text("One ", "two."))[name]
    server, reports, pieces = sse_server(*scripts), [], []
    pool = (httpx2.HTTPTransport if mode == "blocking" else httpx2.AsyncHTTPTransport)(verify=False)
    http = (httpx2.Client if mode == "blocking" else httpx2.AsyncClient)(transport=pool)
    guard(http, POLICIES.get(name, safe()), on_report=reports.append)

    async def main():
        try:
            await ask(dialect, server.url, http, pieces)
        except (StreamFailed, httpx2.ReadError, *API_ERRORS) as error:
            assert summary(report_of(error)) == expected != COMPLETED
            assert normalize(error).category == expected[1]
        else:
            assert expected == COMPLETED
        assert all(connection.is_idle() for connection in pool._pool.connections)
        await anyio.to_thread.run_sync(server.wait_until_idle)
        await http.aclose() if mode == "asyncio" else http.close()

    anyio.run(main)
    assert "".join(pieces) == text
    assert len(server.requests) == len(scripts)
    assert [report.attempt.number for report in reports] == list(range(1, len(scripts) + 1))
    assert summary(reports[-1]) == expected


@pytest.mark.anyio
@pytest.mark.parametrize(("dialect", "sdk"), [("chat", openai), ("anthropic", anthropic)])
async def test_an_sdks_own_client_retries_and_reuses_its_connection(dialect, sdk, sse_server):
    answer = Script(dialect).text("Hi")
    server, pieces = sse_server(Script.status(503), answer, answer), []
    async with guard(sdk.DefaultAsyncHttpxClient(), safe(idle_timeout=9)) as http:
        await ask(dialect, server.url, http, pieces)
        await ask(dialect, server.url, http, pieces)
    assert "".join(pieces) == "HiHi"
    assert [request.connection for request in server.requests] == [1, 1, 1]


def test_the_report_is_found_behind_a_stream_helper(sse_server):
    client = sdk_client(
        "responses", sse_server(Script("responses").text("Hi")).url, guard(httpx2.Client())
    )
    with client, client.responses.stream(model="m", input="Hi") as stream:
        stream.until_done()
        assert report_of(stream).outcome == "completed"


@pytest.mark.parametrize("dialect", ["chat", "anthropic"])
@pytest.mark.parametrize(("replay", "requests"), [("safe", 3), ("status", 3), ("unsafe", 1)])
def test_attempts_do_not_multiply_under_default_retries(dialect, replay, requests, sse_server):
    server = sse_server(lambda request: Script.status(503))
    with guard(httpx2.Client(), safe(replay=replay)) as http, pytest.raises(API_ERRORS) as caught:
        anyio.run(lambda: ask(dialect, server.url, http, [], max_retries=2))
    assert len(server.requests) == requests
    assert normalize(caught.value).retryable is None  # Our header is not the provider's hint.


@pytest.mark.parametrize(("replay", "sent"), [("safe", 3), ("status", 1), ("unsafe", 1)])
def test_an_sdks_own_retry_sends_nothing_and_gets_the_same_error(replay, sent):
    requests = []

    def refuse(request):
        requests.append(request)
        raise httpx2.ConnectError("refused")

    http = guard(
        httpx2.Client(transport=httpx2.MockTransport(refuse)), Policy(replay=replay, base_delay=0)
    )
    with pytest.raises(openai.APIConnectionError) as caught:
        anyio.run(lambda: ask("chat", "http://127.0.0.1:1", http, [], max_retries=1))
    assert len(requests) == report_of(caught.value).attempt.number == sent
    assert type(caught.value.__cause__) is httpx2.ConnectError
