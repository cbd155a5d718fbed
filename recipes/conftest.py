"""Keep the frameworks off the network. pytest reads this before a test imports any of them."""

import os
import sys

import pytest

# A proxy, a hosted gateway or a setting of the developer's own would change where requests go.
FOREIGN = ("ANTHROPIC_", "AWS_", "GOOGLE_", "LANGCHAIN_", "LANGSMITH_", "LITELLM_", "OPENAI_")
for name in list(os.environ):
    if name.startswith(FOREIGN) or name.lower().endswith("_proxy"):
        del os.environ[name]

os.environ.update(
    AWS_CONFIG_FILE=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    DO_NOT_TRACK="1",
    HF_HUB_OFFLINE="1",  # LiteLLM downloads tokenizers for some models.
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_LOCAL_AUTOROUTER_PRESETS="True",
    LITELLM_LOCAL_BLOG_POSTS="True",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_POLICY_TEMPLATES="True",
    LITELLM_MODE="PRODUCTION",  # Or it loads a .env file, which may hold real keys.
    OPENAI_AGENTS_DISABLE_TRACING="true",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)

refused_hosts = []


def allow_only_loopback(event, arguments):
    """A framework's next release may fetch something new, or ignore its base URL."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        refused_hosts.append(host)
        raise OSError(f"the recipes' tests reach only loopback, not {host!r}")


sys.addaudithook(allow_only_loopback)


@pytest.fixture(autouse=True)
def nothing_tried_to_leave():
    """Frameworks swallow the errors of their own background requests."""
    yield
    hosts = refused_hosts.copy()
    refused_hosts.clear()
    assert not hosts
