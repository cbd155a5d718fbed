"""An application's own error handling and retries go on working under the guard."""

import pickle
import time

import anthropic
import anyio
import cohere
import httpx
import httpx2
import ollama
import openai
import pytest
from google import genai
from mistralai.client import Mistral
from sdks import API_ERRORS, MESSAGES, ask, sdk_client
from servers import uvicorn_server
from starlette.requests import Request
from support import CHAT, KEY, STREAM, safe, summary

from sse_inspector import GuardTransport, Policy, StreamFailed, guard, report_of
from sse_inspector.starlette import RelayResponse
from sse_inspector.testing import Script, ScriptedTransport

URL = "http://127.0.0.1:1"
BUSY = Script.status(503)
SDKS = {"chat": openai, "anthropic": anthropic}


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    """The SDKs sleep between their own retries."""
    monkeypatch.setattr(time, "sleep", lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.001)))


def guarded(script, policy, library=httpx2):
    inner = ScriptedTransport(script if callable(script) else lambda request: script)
    return guard(library.Client(transport=inner), policy), inner.requests


@pytest.mark.virtual_time
@pytest.mark.parametrize("dialect", SDKS)
@pytest.mark.parametrize(
    ("fault", "wrapper"),
    [
        ("cut", "APIConnectionError"),
        ("malformed", "APIConnectionError"),
        ("stall", "APITimeoutError"),
    ],
)
def test_an_sdk_wraps_what_the_guard_raises(dialect, fault, wrapper):
    http, _ = guarded(getattr(Script(dialect).text("Hi"), fault)(), Policy(idle_timeout=1))
    with pytest.raises(getattr(SDKS[dialect], wrapper)) as caught:
        anyio.run(ask, dialect, URL, http, [])
    assert report_of(caught.value) is caught.value.__cause__.report


@pytest.mark.virtual_time
@pytest.mark.parametrize(
    ("dialect", "fault", "error"),
    [
        ("chat", "error", openai.APIError),
        ("anthropic", "error", anthropic.APIStatusError),
        ("gemini", "error", genai.errors.APIError),
        ("gemini", "cut", StreamFailed),
        ("gemini", "stall", StreamFailed),
        ("ollama", "error", ollama.ResponseError),
        ("ollama", "stall", StreamFailed),
    ],
)
def test_each_client_raises_what_the_manual_says(dialect, fault, error):
    script = getattr(Script(dialect).text("Hi"), fault)()
    transport = GuardTransport(ScriptedTransport(script), Policy(idle_timeout=1))
    with pytest.raises(error) as caught:
        if dialect == "ollama":
            list(ollama.Client(URL, transport=transport).chat("m", MESSAGES, stream=True))
        else:
            anyio.run(ask, dialect, URL, httpx2.Client(transport=transport), [])
    assert report_of(caught.value).has_output


def test_what_the_guard_raises_shows_and_pickles_nothing_of_the_request(http):
    client, _ = guarded(Script().text("Hi").cut(), Policy(), http)
    with pytest.raises(http.TransportError) as caught:
        client.post(f"{URL}{CHAT}?key={KEY}", json={**STREAM, "input": KEY}, headers={"a": KEY})
    error = caught.value
    copy = pickle.loads(pickle.dumps(error))
    assert isinstance(error, StreamFailed) and type(copy) is type(error)
    assert (copy.report, error.__context__) == (error.report, None)
    assert KEY not in f"{error} {error!r} {pickle.dumps(error)}"


@pytest.mark.parametrize("replay", ["unknown", "status", "safe"])
@pytest.mark.parametrize(
    ("dialect", "call"),
    [
        ("anthropic", lambda client: client.messages.count_tokens(model="m", messages=[])),
        ("chat", lambda client: client.vector_stores.search("v", query="x")),
        ("chat", lambda client: client.images.generate(prompt="x")),
        ("chat", lambda client: client.audio.speech.create(model="m", input="x", voice="v")),
        ("chat", lambda client: client.files.create(file=b"x", purpose="batch")),
        ("chat", lambda client: client.chat.completions.create(model="m", messages=[])),
    ],
)
def test_no_retry_is_lost_and_none_is_gained(dialect, call, replay):
    http, requests = guarded(BUSY, safe(replay=replay))
    with pytest.raises(API_ERRORS):
        call(sdk_client(dialect, URL, http, max_retries=2))
    assert len(requests) == 3


@pytest.mark.parametrize(("replay", "sent"), [("safe", 3), ("status", 1), ("unsafe", 1)])
@pytest.mark.parametrize("dialect", SDKS)
def test_a_json_answer_that_breaks_off_is_retried_once_over(dialect, replay, sent):
    http, requests = guarded(Script.status(200, {"a": 1}).reset(byte=3), safe(replay=replay))
    client = sdk_client(dialect, URL, http, max_retries=2)
    create = client.chat.completions.create if dialect == "chat" else client.messages.create
    with pytest.raises(SDKS[dialect].APIConnectionError) as caught:
        create(model="m", max_tokens=9, messages=MESSAGES)
    assert (len(requests), summary(report_of(caught.value))) == (sent, ("truncated", "network"))


@pytest.mark.parametrize(("replay", "sent"), [("safe", 3), ("unsafe", 1)])
@pytest.mark.parametrize("fault", ["status", "connect"])
def test_the_interactions_client_is_held_to_the_policy(fault, replay, sent):
    def respond(request):
        requests.append(request)
        if fault == "connect":
            raise httpx2.ConnectError("refused")
        return httpx2.Response(503, json={"error": {"message": "Busy today."}})

    requests = []
    http = guard(httpx2.Client(transport=httpx2.MockTransport(respond)), safe(replay=replay))
    client = sdk_client("gemini", URL, http)
    with pytest.raises(Exception, match="Busy today" if fault == "status" else "refused") as caught:
        client.interactions.create(model="m", input="Hi", stream=True)
    assert len(requests) == report_of(caught.value).attempt.number == sent


def test_an_application_may_send_the_same_request_again_itself(http):
    client, requests = guarded(BUSY, Policy(replay="unsafe"), http)
    request = client.build_request("POST", URL + CHAT, json=STREAM)
    client.send(request)
    client.send(request)
    assert len(requests) == 2


@pytest.mark.parametrize(("replay", "sent"), [("safe", 3), ("unsafe", 1), ("unknown", 3)])
@pytest.mark.parametrize("fault", [BUSY, Script().text("Hi").reset(at="before_output")])
def test_a_relay_brings_no_retries_back(replay, sent, fault):
    inner = ScriptedTransport(lambda request: fault)
    upstream = guard(httpx.AsyncClient(transport=inner), safe(replay=replay))

    async def app(scope, receive, send):
        if scope["type"] == "http":
            body = await Request(scope, receive).body()
            response = RelayResponse(upstream.stream("POST", URL + CHAT, content=body))
            await response(scope, receive, send)

    with uvicorn_server(app) as url, httpx2.Client() as http, pytest.raises(openai.APIStatusError):
        anyio.run(lambda: ask("chat", url, http, [], max_retries=2))
    assert len(inner.requests) == sent


def ask_cohere(script):
    client = cohere.ClientV2(
        api_key="dummy", base_url=URL, httpx_client=guarded(script, safe(), httpx)[0]
    )
    return list(client.chat_stream(model="m", messages=MESSAGES))


def ask_mistral(script):
    client = Mistral(api_key="dummy", server_url=URL, client=guarded(script, safe())[0])
    return list(client.chat.stream(model="m", messages=MESSAGES))


@pytest.mark.parametrize(("ask_sdk", "dialect"), [(ask_cohere, "cohere"), (ask_mistral, "chat")])
@pytest.mark.parametrize("fault", ["status", "cut", "error"])
def test_the_report_is_found_behind_other_sdks_errors(ask_sdk, dialect, fault):
    script = BUSY if fault == "status" else getattr(Script(dialect).text("Hi"), fault)()
    with pytest.raises(Exception) as caught:
        ask_sdk(script)
    assert report_of(caught.value).failure.category == ("stream" if fault == "cut" else "upstream")


def test_an_unguarded_failure_while_handling_a_guarded_one_has_no_report():
    bare = httpx2.Client(transport=ScriptedTransport(BUSY))
    try:
        anyio.run(ask, "chat", URL, guarded(BUSY, Policy())[0], [])
    except openai.APIError as first:
        with pytest.raises(openai.APIError) as second:
            sdk_client("chat", URL, bare).models.list()
        assert (report_of(first).outcome, report_of(second.value)) == ("failed", None)
