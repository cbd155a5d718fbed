"""The pytest fixtures of `sse_inspector.testing`.

pytest imports this module at every start, so it stands outside the package and imports nothing
from it until a fixture is used.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from sse_inspector.testing import ScriptedServer, ScriptedTransport

# Each variable that an SDK or a framework takes its base URL from, with the path that it expects.
_BASE_URLS = {
    "OPENAI_BASE_URL": "/v1",
    "OPENAI_API_BASE": "/v1",  # LangChain, LiteLLM
    "AZURE_OPENAI_ENDPOINT": "",
    "AZURE_API_BASE": "",  # LiteLLM
    "AWS_BEDROCK_BASE_URL": "/openai/v1",  # openai's Bedrock client
    "ANTHROPIC_BASE_URL": "",
    "ANTHROPIC_API_BASE": "",  # LiteLLM
    "ANTHROPIC_API_URL": "",  # LangChain
    "ANTHROPIC_BEDROCK_BASE_URL": "",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": "",
    "ANTHROPIC_AWS_BASE_URL": "",
    "ANTHROPIC_FOUNDRY_BASE_URL": "",
    "ANTHROPIC_GOOGLE_CLOUD_BASE_URL": "",
    "ANTHROPIC_VERTEX_BASE_URL": "/v1",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "",
    "GOOGLE_GEMINI_BASE_URL": "",
    "GOOGLE_VERTEX_BASE_URL": "",
    "GEMINI_API_BASE": "/v1beta",  # LiteLLM
    "GROQ_BASE_URL": "",
    "CO_API_URL": "",
    "OLLAMA_HOST": "",
}
_KEYS = (
    *("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY", "GROQ_API_KEY"),
    *("CO_API_KEY", "OLLAMA_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    *("AZURE_OPENAI_API_KEY", "AZURE_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY", "MISTRAL_API_KEY"),
)
# These would send a real credential, or send the request to a cloud.
_UNSET = (
    *("ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE", "AWS_SESSION_TOKEN"),
    *("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI"),
    *("GOOGLE_GENAI_ACCESS_TOKEN", "GOOGLE_GENAI_API_KEY", "MISTRAL_SA_TOKEN_PATH"),
    *("AZURE_OPENAI_AD_TOKEN", "OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS"),
    *("ANTHROPIC_AWS_API_KEY", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_FOUNDRY_RESOURCE"),
)


@pytest.fixture
def sse_server() -> Iterator[Callable[..., "ScriptedServer"]]:
    """`sse_server(*scripts)` starts a loopback server. An unscripted request fails the test."""
    from sse_inspector.testing import ScriptedServer

    with ExitStack() as stack:
        yield lambda *scripts, **options: stack.enter_context(ScriptedServer(*scripts, **options))


@pytest.fixture
def sse_provider(
    sse_server: Callable[..., "ScriptedServer"], monkeypatch: pytest.MonkeyPatch
) -> Callable[..., "ScriptedServer"]:
    """`sse_server` for an application that runs unchanged.

    It points the SDKs' environment variables at the server, and fits each answer to its request.
    """

    def start(*scripts: Any, **options: Any) -> "ScriptedServer":
        server = sse_server(*scripts, **options)
        server._opt_in_to_every_variant()
        for name, path in _BASE_URLS.items():
            monkeypatch.setenv(name, server.url + path)
        for name in _KEYS:
            monkeypatch.setenv(name, "dummy-key")
        for name in _UNSET:
            monkeypatch.delenv(name, raising=False)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, f"127.0.0.1,{os.environ.get(name, '')}".rstrip(","))
        _redirect_openais_own_client(server.url, monkeypatch)
        return server

    return start


def _redirect_openais_own_client(url: str, monkeypatch: pytest.MonkeyPatch) -> None:
    """`openai.chat` and its like use a client that the module makes once.

    With keys for both OpenAI and Azure, it refuses to start until it is told which to use.
    """
    monkeypatch.setenv("OPENAI_API_TYPE", os.environ.get("OPENAI_API_TYPE", "openai"))
    openai = sys.modules.get("openai")
    if openai is not None:  # It read the environment when it was imported.
        api_type = getattr(openai, "api_type", None) or "openai"
        for name, value in {"api_type": api_type, "azure_endpoint": url, "_client": None}.items():
            monkeypatch.setattr(openai, name, value, raising=False)


@pytest.fixture
def sse_transport() -> Iterator[Callable[..., "ScriptedTransport"]]:
    """`sse_transport(*scripts)` makes a transport. An unscripted request fails the test."""
    from sse_inspector.testing import ScriptedTransport

    def make(*scripts: Any) -> ScriptedTransport:
        transport = ScriptedTransport(*scripts)
        stack.callback(transport.verify)
        return transport

    with ExitStack() as stack:
        yield make
