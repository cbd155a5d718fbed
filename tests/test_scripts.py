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
from sse_inspector.testing import Script, every_cut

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
    server.play(Script("bedrock_converse").text("Hi"))
    stored = bedrock.converse(modelId="a-stored-prompt", promptVariables={"a": {"text": "?"}})
    assert stored["output"] == result["output"]
    assert server.requests[0].headers["x-goog-api-key"] == "dummy-key"


CLOUD_CLIENTS = {
    "azure": lambda: openai.AzureOpenAI(api_version="2024-10-21"),
    "openai on bedrock": lambda: openai.BedrockOpenAI(aws_region="us-east-1"),
    "bedrock": lambda: anthropic.AnthropicBedrock(aws_region="us-east-1"),
    "mantle": lambda: anthropic.AnthropicBedrockMantle(aws_region="us-east-1"),
    "aws": lambda: anthropic.AnthropicAWS(aws_region="us-east-1", workspace_id="w"),
    "foundry": lambda: anthropic.AnthropicFoundry(),
    "vertex": lambda: anthropic.AnthropicVertex(region="eu", project_id="p", access_token="dummy"),
}
DEVELOPERS_OWN = """AZURE_OPENAI_API_KEY AZURE_OPENAI_AD_TOKEN AWS_BEARER_TOKEN_BEDROCK
    ANTHROPIC_AWS_API_KEY ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_RESOURCE"""


@pytest.mark.parametrize("make_client", CLOUD_CLIENTS.values(), ids=CLOUD_CLIENTS)
def test_a_clouds_client_gets_the_server_and_no_real_key(make_client, sse_provider, monkeypatch):
    for name in DEVELOPERS_OWN.split():
        monkeypatch.setenv(name, "canary")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "http://127.0.0.1:1")
    server = sse_provider()
    with make_client() as client:
        assert str(client.base_url).startswith(server.url)
        is_openai = isinstance(client, openai.OpenAI)
        server.play(Script("chat" if is_openai else "anthropic").text("Hi"))
        api = client.chat.completions if is_openai else client.messages
        assert "Hi" in api.create(model="m", max_tokens=9, messages=MESSAGES).model_dump_json()
    assert "canary" not in str(server.requests[0].headers)


def test_openais_module_level_client_follows_each_server(sse_provider):
    for text in ("One", "Two"):
        sse_provider(Script().text(text))
        with openai.chat.completions.create(model="m", messages=MESSAGES, stream=True) as stream:
            assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == text


def test_a_chunk_lacks_a_choice_only_if_usage_was_asked_for(sse_provider):
    script = answer("chat")
    url = sse_provider(script, script, script).url + CHAT
    assert all(chunk.choices for chunk in create("chat", stream=True))
    report, usual = verdict(httpx.post(url, json=STREAM).content), verdict(script.body)
    assert report.to_dict() == usual.to_dict() | {"byte_count": report.byte_count}
    with_usage = {**STREAM, "stream_options": {"include_usage": True}}
    assert httpx.post(url, json=with_usage).content == script.body


@pytest.mark.parametrize("path", [CHAT, "/v1/completions"])
def test_the_other_servers_send_a_chat_scripts_own_bytes(path, sse_server, sse_transport):
    script = answer("chat")
    assert httpx.post(sse_server(script).url + path, json=STREAM).content == script.body
    with httpx.Client(transport=sse_transport(script)) as client:
        assert client.post("http://127.0.0.1:1" + path, json=STREAM).content == script.body


@pytest.mark.filterwarnings("ignore:deprecated")
def test_legacy_completions_get_their_text(sse_provider):
    sse_provider(answer("chat"), answer("chat"))
    with openai.OpenAI() as client:
        stream = client.completions.create(model="m", prompt="?", stream=True)
        assert "".join(chunk.choices[0].text for chunk in stream) == "Héllo"
        assert client.completions.create(model="m", prompt="?").choices[0].text == "Héllo"


def test_ollamas_generate_gets_its_text(sse_server):
    with ollama.Client(sse_server(answer("ollama"), answer("ollama")).url) as client:
        assert "".join(line.response for line in client.generate("m", "?", stream=True)) == "Héllo"
        whole = client.generate("m", "?")
    assert (whole.response, whole.thinking) == ("Héllo", "Hm.")


def test_anthropic_on_bedrock_gets_its_answer_and_bedrocks_errors(sse_provider):
    script = answer("anthropic").crlf()
    server = sse_provider(script, script.error("rate_limit"), script.error("rate_limit"))
    request = {"model": "us.anthropic.m-v1:0", "max_tokens": 9, "messages": MESSAGES}
    with anthropic.AnthropicBedrock(aws_region="us-east-1", **STRICT) as client:
        assert str(client.base_url).startswith(server.url)
        with client.messages.stream(**request) as stream:
            _, text, call = stream.get_final_message().content
        assert (text.text, call.input) == ("Héllo", ARGUMENTS)
        with pytest.raises(anthropic.APIStatusError, match="throttlingException"):
            list(client.messages.create(**request, stream=True))
        with pytest.raises(anthropic.RateLimitError) as caught:
            client.messages.create(**request)
    assert caught.value.body["message"] == "A scripted error."


OTHER_FORMS = [
    ("chat", CHAT),
    ("chat", "/v1/completions"),
    ("ollama", "/api/generate"),
    ("anthropic", "/model/m/invoke-with-response-stream"),
]


@pytest.mark.parametrize(("dialect", "path"), OTHER_FORMS)
def test_faults_keep_their_places_in_another_form(dialect, path, sse_provider):
    def summary(report):
        category = report.failure and report.failure.category
        return report.outcome, category, report.event_count, report.has_output, report.usage

    healthy = Script(dialect).text("a").event("ping", {"type": "ping"}).text("b", "c")
    scripts = [
        healthy.stall(seconds=0.001).event("ping", {"type": "ping"}, at=1),
        healthy.error("quota", at=2),
        healthy.error(at="before_output"),
        healthy.malformed(),
        healthy.oversized(size=9),
        healthy.cut(at="after_end"),
        *every_cut(healthy, by="event"),
    ]
    cuts = list(every_cut(healthy))[::-23]
    with httpx.Client(base_url=sse_provider(*scripts, *cuts).url) as client:
        for script in scripts:
            response = client.post(path, json=STREAM)
            report = verdict(response.content, headers=response.headers)
            assert summary(report) == summary(verdict(script.body, headers=script.headers))
        for _ in cuts:
            response = client.post(path, json=STREAM)
            assert verdict(response.content, headers=response.headers).outcome == "truncated"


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
