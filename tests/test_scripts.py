"""Scripts as a provider: the SDKs' strict validation, answers as JSON, and `sse_provider`."""

import os

import anthropic
import boto3
import cohere
import httpx
import ollama
import openai
import pytest
from google import genai
from sdks import MESSAGES
from support import CHAT, DIALECTS, STREAM, verdict

from sse_inspector import Inspector, guard, report_of
from sse_inspector.testing import Script

ARGUMENTS = {"city": "Zürich"}
STRICT = {"_strict_response_validation": True, "max_retries": 0}
PATHS = {
    "chat": CHAT,
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/m:generateContent",
    "gemini_interactions": "/v1beta/interactions",
    "cohere": "/v2/chat",
    "bedrock_converse": "/model/m/converse",
    "ollama": "/api/chat",
}


def answer(dialect):
    return Script(dialect).reasoning("Hm.").text("Hé", "llo").tool_call("weather", ARGUMENTS)


def create(dialect, stream):
    """As an application would, with no URL or key of its own. Use only under `sse_provider`."""
    assert os.environ["OPENAI_BASE_URL"].startswith("http://127.0.0.1:")
    if dialect == "anthropic":
        with anthropic.Anthropic(**STRICT) as client:
            result = client.messages.create(
                model="m", max_tokens=9, messages=MESSAGES, stream=stream
            )
            return list(result) if stream else result
    with openai.OpenAI(**STRICT) as client:
        if dialect == "chat":
            result = client.chat.completions.create(model="m", messages=MESSAGES, stream=stream)
        else:
            result = client.responses.create(model="m", input="Hi", stream=stream)
        return list(result) if stream else result


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize("ending", [lambda script: script, Script.token_limit])
def test_scripts_pass_the_sdks_strict_validation(dialect, ending, sse_provider):
    script = ending(answer(dialect))
    sse_provider(script, script)
    pings = script.body.count(b"event: ping")
    assert len(create(dialect, stream=True)) == script.body.count(b"data: {") - pings
    assert "Héllo" in create(dialect, stream=False).model_dump_json()


@pytest.mark.parametrize("dialect", PATHS)
def test_a_request_for_no_stream_gets_the_same_answer_as_json(dialect, sse_transport):
    script = answer(dialect).usage(11, 13).header("x-request-id", "r1")
    client = guard(httpx.Client(transport=sse_transport(script)), keep_answer=True)
    body = {"model": "m", "messages": MESSAGES} | ({"stream": False} if dialect == "ollama" else {})
    response = client.post("http://127.0.0.1:1" + PATHS[dialect], json=body)
    report, streamed = report_of(response), verdict(script.body, keep_answer=True)
    assert (response.headers["content-type"], report.request_id) == ("application/json", "r1")
    assert (report.outcome, report.usage) == ("completed", streamed.usage)
    assert report.answer == streamed.answer


def test_faults_reach_a_request_for_no_stream_too(sse_provider):
    healthy = Script().text("a")
    sse_provider(healthy.error("rate_limit"), healthy.reset(), healthy.event("ping", {}, at=1))
    with pytest.raises(openai.RateLimitError):
        create("chat", stream=False)
    with pytest.raises(openai.APIConnectionError):
        create("chat", stream=False)
    assert create("chat", stream=False).choices[0].message.content == "a"


def test_other_sdks_run_unchanged_under_sse_provider(sse_provider, monkeypatch):
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    monkeypatch.setenv("GOOGLE_API_KEY", "a-real-key")
    server = sse_provider(*(Script(d).text("Hi") for d in ("gemini", "ollama", "bedrock_converse")))
    assert "GOOGLE_GENAI_USE_VERTEXAI" not in os.environ
    with genai.Client() as client:
        assert client.models.generate_content(model="m", contents="?").text == "Hi"
    with ollama.Client() as client:
        assert client.chat("m", MESSAGES).message.content == "Hi"
    bedrock = boto3.Session().client("bedrock-runtime", region_name="us-east-1")
    assert bedrock.meta.endpoint_url == server.url
    result = bedrock.converse(modelId="m", messages=[{"role": "user", "content": [{"text": "?"}]}])
    assert result["output"]["message"]["content"] == [{"text": "Hi"}]
    assert server.requests[0].headers["x-goog-api-key"] == "dummy-key"


def test_coheres_error_is_the_one_that_its_sdk_hands_on(sse_server):
    server = sse_server(Script("cohere").text("a").error(message="Too busy."))
    with cohere.ClientV2("dummy", base_url=server.url) as client:
        *_, last = client.chat_stream(model="m", messages=MESSAGES)
    assert (last.type, last.delta.finish_reason) == ("message-end", "ERROR")
    assert last.delta.error == "Too busy."


@pytest.mark.parametrize("dialect", [*DIALECTS, "bedrock_converse", "ollama"])
def test_an_event_goes_after_the_output_so_far(dialect):
    script = Script(dialect).event("ping", {"n": 1}).text("a").event("ping", '{"n": 2}').text("b")
    data = [event.data for event in Inspector(headers=script.headers).feed(script.body)]
    marks = ('{"n": 1}', '"a"', '{"n": 2}', '"b"')
    places = [next(at for at, text in enumerate(data) if mark in text) for mark in marks]
    assert places == sorted(places)


def test_an_event_can_be_put_at_a_place_and_cannot_break_its_frame():
    script = Script().text("a").event("note", "one\n\nevent: two", at="start").cut()
    assert script.body.startswith(b"event: note\ndata: one\ndata: \ndata: event: two\n\n")
    with pytest.raises(ValueError, match="line break"):
        Script().event("a\nb", {})


def test_a_loaded_capture_keeps_its_headers_but_not_how_it_travelled(sse_server):
    head = b"HTTP/1.1 429 Too Many\r\nRetry-After: 7\r\nContent-Length: 999\r\n"
    head += b"Content-Type: application/json\r\nContent-Encoding: gzip\r\n\r\n"
    response = httpx.post(sse_server(Script.load(head + b"{}")).url, json=STREAM)
    assert (response.status_code, response.json()) == (429, {})
    assert response.headers["retry-after"] == "7"
    assert response.headers["content-type"] == "application/json"
    stream = Script.load(b"HTTP/2 200\nx-request-id: r1\n\n" + Script().text("a").body)
    assert stream.headers == {"content-type": "text/event-stream", "x-request-id": "r1"}
