"""The pytest fixtures of `sse_inspector.testing`.

pytest imports this module at every start, so it stands outside the package and imports nothing
from it until a fixture is used.
"""

import os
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
    "ANTHROPIC_BASE_URL": "",
    "ANTHROPIC_API_BASE": "",  # LiteLLM
    "ANTHROPIC_API_URL": "",  # LangChain
    "ANTHROPIC_BEDROCK_BASE_URL": "",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "",
    "GOOGLE_GEMINI_BASE_URL": "",
    "GEMINI_API_BASE": "/v1beta",  # LiteLLM
    "GROQ_BASE_URL": "",
    "CO_API_URL": "",
    "OLLAMA_HOST": "",
}
_KEYS = (
    *("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY", "GROQ_API_KEY"),
    *("CO_API_KEY", "OLLAMA_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
)
# These would send a real credential, or send the request to a cloud.
_UNSET = (
    *("ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE", "AWS_SESSION_TOKEN"),
    *("GOOGLE_GENAI_USE_ENTERPRISE", "GOOGLE_GENAI_USE_VERTEXAI"),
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
    """`sse_server`, which also points the SDKs' environment variables at the server."""

    def start(*scripts: Any, **options: Any) -> "ScriptedServer":
        server = sse_server(*scripts, **options)
        for name, path in _BASE_URLS.items():
            monkeypatch.setenv(name, server.url + path)
        for name in _KEYS:
            monkeypatch.setenv(name, "dummy-key")
        for name in _UNSET:
            monkeypatch.delenv(name, raising=False)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, f"127.0.0.1,{os.environ.get(name, '')}".rstrip(","))
        return server

    return start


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
