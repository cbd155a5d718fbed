"""The code of docs/recipes.md runs under the real frameworks, and does what the page says."""

import asyncio
import base64
import dataclasses
import json
import re
import struct
import zlib
from pathlib import Path
from pkgutil import resolve_name

import anthropic
import botocore.exceptions
import httpx
import litellm
import ollama
import openai
import pytest
from google import genai
from pydantic_ai import Agent
from pydantic_ai.exceptions import ModelAPIError, ModelConnectionError
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIResponsesModel

from sse_inspector import Framer, StreamFailed, report_of, scope
from sse_inspector.testing import Script

PAGE = (Path(__file__).parent.parent / "docs/recipes.md").read_text("utf-8")
INTRODUCTION, *PARTS = re.split(r"(?m)^#{2,3} (.*)\n", PAGE)
SECTIONS = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
MESSAGES = [{"role": "user", "content": "Hi"}]
BUSY = Script.status(503)

# LiteLLM silences these itself, but pytest turns them back on.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*`ReadOnly` qualifier", "ignore:Accessing the .* attribute on the instance"
)


def answer(dialect):
    return Script(dialect).text("One ", "two.")


def bedrock_chunk(event):
    """One of a model's own events, in the frame of `invoke-with-response-stream`."""
    payload = json.dumps({"bytes": base64.b64encode(event.data.encode()).decode()}).encode()
    headers = b"\x0b:event-type\7\0\5chunk" + b"\x0d:message-type\7\0\5event"
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


CLAUDE_ON_BEDROCK = b"".join(map(bedrock_chunk, Framer().feed(answer("anthropic").body)))

# Each heading of the page, with a healthy response and what the page says to catch for any failure.
RECIPES = {
    "LangChain": (answer("chat"), openai.APIError),
    "pydantic-ai": (answer("responses"), ModelAPIError),
    "openai-agents": (answer("responses"), openai.APIError),
    "LiteLLM": (answer("chat"), openai.APIError),
    "LiteLLM with other providers": (answer("anthropic"), openai.APIError),
    "google-genai": (answer("gemini"), (httpx.TransportError, genai.errors.APIError)),
    "Bedrock": (Script.load(CLAUDE_ON_BEDROCK), anthropic.APIError),
    "Bedrock with boto3": (answer("bedrock_converse"), StreamFailed),
    "Ollama": (answer("ollama"), (httpx.TransportError, ollama.ResponseError)),
}


def code_of(text):
    return "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", text))


def load(heading, **policy_changes):
    """The names that a recipe defines. Start the server first, since clients read its address."""
    names = {}
    exec(code_of(INTRODUCTION), names)
    names["policy"] = dataclasses.replace(names["policy"], base_delay=0, **policy_changes)
    exec(code_of(SECTIONS[heading]), names)
    return names


def call(function):
    result = function("Hi")
    return asyncio.run(result) if asyncio.iscoroutine(result) else result


@dataclasses.dataclass
class Recipe:
    """One of the page's functions."""

    heading: str
    function: str

    def __post_init__(self):
        self.healthy, self.errors = RECIPES[self.heading]

    def __str__(self):
        return f"{self.heading}-{self.function}"

    def ask(self, **policy_changes):
        return call(load(self.heading, **policy_changes)[self.function])


ALL = [
    Recipe(heading, function)
    for heading, text in SECTIONS.items()
    for function in re.findall(r"def (\w+)", code_of(text))
]
GUARDED = [recipe for recipe in ALL if recipe.heading != "Bedrock with boto3"]


def each(recipes):
    return pytest.mark.parametrize("recipe", recipes, ids=str)


@pytest.fixture(autouse=True)
def fresh_litellm(monkeypatch):
    monkeypatch.setattr(litellm, "client_session", None)
    monkeypatch.setattr(litellm, "aclient_session", None)
    monkeypatch.setattr(litellm, "disable_hf_tokenizer_download", True)
    monkeypatch.setattr(litellm, "suppress_debug_info", True)  # It prints advice on every error.
    litellm.in_memory_llm_clients_cache.flush_cache()


# Every recipe


def test_the_page_has_every_recipe():
    assert {recipe.heading for recipe in ALL} == set(RECIPES)


@each(ALL)
def test_a_healthy_stream_arrives_whole(recipe, sse_provider, capsys):
    server = sse_provider(recipe.healthy)
    report = recipe.ask()
    assert (capsys.readouterr().out, len(server.requests)) == ("One two.", 1)
    assert report.usage.output_tokens == 7


@each(ALL)
def test_a_healthy_stream_is_completed(recipe, sse_provider):
    sse_provider(recipe.healthy)
    assert recipe.ask().outcome == "completed"


@each(GUARDED)
def test_an_overload_before_output_is_retried_unseen(recipe, sse_provider, capsys):
    server = sse_provider(recipe.healthy.error(at="before_output"), BUSY, recipe.healthy)
    report = recipe.ask()
    assert capsys.readouterr().out == "One two."
    assert len(server.requests) == report.attempt.number == 3


@each(GUARDED)
@pytest.mark.parametrize("fault", ["status", "reset", "error"])
def test_a_framework_adds_no_retries_to_the_guards(recipe, fault, sse_provider):
    script = BUSY if fault == "status" else getattr(recipe.healthy, fault)(at="before_output")
    server = sse_provider(lambda request: script)
    with scope() as calls, pytest.raises(recipe.errors):
        recipe.ask()
    assert len(server.requests) == len(calls.reports) == 3


@each(ALL)
def test_a_cut_raises_the_error_that_the_page_names(recipe, sse_provider, capsys):
    name = re.search(r"A cut raises `(.*?)`", SECTIONS[recipe.heading])[1]
    server = sse_provider(recipe.healthy.cut())
    with pytest.raises(resolve_name(name)) as caught:
        recipe.ask()
    assert report_of(caught.value).outcome == "truncated"
    assert (capsys.readouterr().out, len(server.requests)) == ("One ", 1)


@each([recipe for recipe in ALL if recipe.heading != "LiteLLM with other providers"])
def test_the_report_is_found_behind_an_error_event(recipe, sse_provider):
    sse_provider(recipe.healthy.error())
    with pytest.raises(recipe.errors) as caught:
        recipe.ask()
    report = report_of(caught.value)
    assert (report.outcome, report.failure.category) == ("failed", "upstream")


@each(GUARDED)
def test_holding_until_the_end_gets_the_whole_answer(recipe, sse_provider, capsys):
    server = sse_provider(recipe.healthy.cut(), recipe.healthy)
    assert recipe.ask(hold_until="end").outcome == "completed"
    assert (capsys.readouterr().out, len(server.requests)) == ("One two.", 2)


# What the page says of one framework


def with_fallback(sse_provider, first_response, **policy_changes):
    """The recipe's `ask_async` with a spare model, and a way to list the models that were asked."""
    scripts = {"first": first_response, "spare": answer("responses")}
    server = sse_provider(lambda request: scripts[request.json()["model"]])
    names = load("pydantic-ai", **policy_changes)
    models = [OpenAIResponsesModel(name, provider=names["provider"]) for name in scripts]
    names["agent"] = Agent(FallbackModel(*models))
    return names["ask_async"], lambda: [request.json()["model"] for request in server.requests]


@pytest.mark.parametrize(
    ("fault", "hold_until"),
    [
        (BUSY, "output"),
        (answer("responses").error(at="before_output"), "output"),
        (answer("responses").cut(at="before_output"), "output"),
        (answer("responses").cut(), "end"),
    ],
    ids=["status", "error event", "early cut", "held cut"],
)
def test_pydantic_ai_falls_back_once_the_guard_gives_up(fault, hold_until, sse_provider, capsys):
    ask, asked = with_fallback(sse_provider, fault, hold_until=hold_until)
    assert call(ask).outcome == "completed"
    assert capsys.readouterr().out == "One two."
    assert asked() == ["first", "first", "first", "spare"]


def test_pydantic_ai_does_not_fall_back_after_output(sse_provider):
    ask, asked = with_fallback(sse_provider, answer("responses").cut())
    with pytest.raises(ModelConnectionError):
        call(ask)
    assert asked() == ["first"]


def test_langchain_still_asks_for_token_counts(sse_provider):
    server = sse_provider(answer("chat"))
    Recipe("LangChain", "ask").ask()
    assert server.requests[0].json()["stream_options"] == {"include_usage": True}


def test_litellms_own_retries_multiply_the_guards(sse_provider):
    server = sse_provider(lambda request: BUSY)
    load("LiteLLM")
    with pytest.raises(litellm.ServiceUnavailableError):
        litellm.completion("openai/gpt-4.1", MESSAGES, stream=True, num_retries=2)
    assert len(server.requests) == 9


def test_a_litellm_router_without_retries_adds_none(sse_provider):
    server = sse_provider(lambda request: BUSY)
    load("LiteLLM")
    deployment = {"model_name": "m", "litellm_params": {"model": "openai/gpt-4.1"}}
    with pytest.raises(litellm.ServiceUnavailableError):
        litellm.Router([deployment], num_retries=0).completion("m", MESSAGES, stream=True)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("model", "dialect"),
    [("anthropic/claude-sonnet-4-5", "anthropic"), ("openai/gpt-5-codex", "responses")],
)
def test_litellm_needs_a_handler_where_it_ignores_its_sessions(model, dialect, sse_provider):
    sse_provider(answer(dialect), answer(dialect))
    load("LiteLLM")
    handler = load("LiteLLM with other providers")["handler"]
    with scope() as bare:
        list(litellm.completion(model, MESSAGES, stream=True))
    with scope() as handled:
        list(litellm.completion(model, MESSAGES, stream=True, client=handler))
    assert (bare.reports, [report.dialect for report in handled.reports]) == ([], [dialect])


def test_a_scope_has_the_report_of_anthropics_error_event_under_litellm(sse_provider):
    sse_provider(answer("anthropic").error())
    with scope() as calls, pytest.raises(litellm.exceptions.MidStreamFallbackError) as caught:
        Recipe("LiteLLM with other providers", "ask").ask()
    assert (report_of(caught.value), calls.reports[-1].outcome) == (None, "failed")


def test_boto3_alone_is_silent_on_a_cut_and_raises_on_an_error_event(sse_provider):
    sse_provider(answer("bedrock_converse").cut(), answer("bedrock_converse").error())
    client = load("Bedrock with boto3")["client"]
    request = {"modelId": "m", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    *_, last = client.converse_stream(**request)["stream"]
    assert last["contentBlockDelta"]["delta"] == {"text": "One "}
    with pytest.raises(botocore.exceptions.EventStreamError):
        list(client.converse_stream(**request)["stream"])
