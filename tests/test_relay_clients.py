"""The relay keeps each dialect's own client alive, and tells it of a failure."""

import asyncio

import anyio
import cohere
import httpx
import httpx2
import openai
import pytest
from mistralai.client import Mistral
from openai.types.responses import ResponseErrorEvent
from sdks import MESSAGES, SDK_DIALECTS, ask, assembled, sdk_client
from servers import uvicorn_server
from starlette.requests import Request
from support import CHAT, STREAM, collect, safe, source_of
from test_relay import call

from sse_inspector import Framer, filters, guard
from sse_inspector.starlette import RelayResponse
from sse_inspector.testing import Script, ScriptedTransport, assert_stream

pytestmark = pytest.mark.anyio
ANSWER = Script().text("One ", "two.")
URL = "http://127.0.0.1:1"


@pytest.fixture(scope="module")
def gateway():
    """Gives the URL of a gateway in front of a script."""
    transport = ScriptedTransport()
    upstream = httpx.AsyncClient(transport=transport)

    async def app(scope, receive, send):
        if scope["type"] == "http":
            await Request(scope, receive).body()  # Closing a socket with bytes unread resets it.
            await RelayResponse(upstream.stream("POST", URL), heartbeat=0.01)(scope, receive, send)

    def play(script):
        transport.play(script)
        return url

    with uvicorn_server(app) as url:
        yield play


@pytest.mark.parametrize("dialect", SDK_DIALECTS)
def test_heartbeats_before_and_after_output_disturb_no_sdk(gateway, dialect):
    answer, pieces = Script(dialect).text("One ", "two."), []
    url = gateway(answer.stall(at="start", seconds=0.05).stall(seconds=0.05))
    with httpx2.Client() as http:
        anyio.run(ask, dialect, url, http, pieces)
    assert "".join(pieces) == "One two."


def test_heartbeats_after_an_id_line_do_not_disturb_openai(gateway):
    answer, pieces = Script.load(ANSWER.body.replace(b"data: ", b"id: 7\ndata: ")), []
    with httpx2.Client() as http:
        anyio.run(ask, "chat", gateway(answer.stall(seconds=0.05)), http, pieces)
    assert "".join(pieces) == "One two."


@pytest.mark.virtual_time
async def test_the_status_is_held_for_one_heartbeat_at_most_also_while_the_guard_retries(clock):
    thinking = ANSWER.stall(at="before_output", seconds=25)
    inner = ScriptedTransport(
        thinking.cut(at="before_output"), thinking.error("quota", at="before_output")
    )
    client = guard(httpx.AsyncClient(transport=inner, timeout=None), safe())
    times = [0]

    async def note(message):
        times.append(clock.now())

    response = RelayResponse(client.stream("POST", URL + CHAT, json=STREAM))
    start, *rest = await call(response, on_send=note, seconds=99)
    assert start["status"] == 200
    assert [round(time) for time in times[1:5]] == [15, 15, 30, 45]
    assert_stream([message["body"] for message in rest], category="quota")


def test_heartbeats_survive_uvloops_coarse_timers():
    uvloop = pytest.importorskip("uvloop")

    async def slow():
        yield ANSWER.cut().body
        await asyncio.sleep(0.2)
        yield ANSWER.body[len(ANSWER.cut().body) :]

    async def main():
        return await asyncio.gather(
            *(call(RelayResponse(slow(), heartbeat=0.003)) for _ in range(30))
        )

    for _, *rest in uvloop.run(main()):
        assert_stream([message["body"] for message in rest], text="One two.")


def test_coheres_client_gets_the_cause_and_then_an_error(gateway):
    url, events = gateway(Script("cohere").text("Hi").error()), []
    client = cohere.ClientV2(api_key="dummy", base_url=url)
    with pytest.raises(httpx.RemoteProtocolError):
        events.extend(client.chat_stream(model="m", messages=MESSAGES))
    assert (events[-1].delta.finish_reason, "overloaded" in events[-1].delta.error) == (
        "ERROR",
        True,
    )


def test_the_interactions_client_gets_the_cause_and_then_an_error(gateway):
    url, events = gateway(Script("gemini_interactions").text("Hi").error()), []
    client = sdk_client("gemini", url, httpx2.Client())
    with pytest.raises(Exception, match="peer closed"):
        events.extend(client.interactions.create(model="m", input="Hi", stream=True))
    assert (events[-1].event_type, events[-1].error.code) == ("error", "service_unavailable")


def test_mistrals_client_gets_a_chunk_that_it_accepts_and_then_an_error(gateway):
    client, events = Mistral(api_key="dummy", server_url=gateway(ANSWER.error())), []
    with pytest.raises((httpx.RemoteProtocolError, httpx2.RemoteProtocolError)):
        events.extend(client.chat.stream(model="m", messages=MESSAGES))
    assert events[-1].data.choices[0].finish_reason == "error"


async def test_a_responses_failure_suits_codex_and_validating_clients():
    wire = Script("responses").text("Hi").error().body
    *_, last, failed, error = Framer().feed(
        b"".join(await collect(filters.relay(source_of([wire]))))
    )
    assert failed.json()["response"]["error"]["code"] == "server_is_overloaded"
    told = ResponseErrorEvent.model_validate(error.json(), strict=True)
    assert (told.sequence_number, "overloaded" in told.message) == (
        last.json()["sequence_number"] + 2,
        True,
    )


def test_openais_responses_helper_raises_an_api_error_on_a_cut(gateway):
    url = gateway(Script("responses").text("One ", "two.").cut())
    with httpx2.Client() as http, pytest.raises(openai.APIError, match="stopped before its end"):
        assembled("responses", sdk_client("responses", url, http))
