"""The real SDKs, each pointed at a loopback URL, behind one way to ask for text."""

import anthropic
import openai
from google import genai

MESSAGES = [{"role": "user", "content": "Hi"}]
SDK_DIALECTS = ["chat", "responses", "anthropic", "gemini"]
API_ERRORS = (openai.APIError, anthropic.APIError, genai.errors.APIError)


def sdk_client(dialect, url, http, **options):
    is_async = hasattr(http, "aclose")
    if dialect.startswith("gemini"):
        given = {"httpx_async_client" if is_async else "httpx_client": http}
        return genai.Client(api_key="dummy", http_options={"base_url": url, **given})
    options = {"api_key": "dummy", "http_client": http, "max_retries": 0, **options}
    if dialect == "anthropic":
        kind = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
        return kind(base_url=url, **options)
    return (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=f"{url}/v1", **options)


def _create(dialect, client, is_async):
    if dialect == "chat":
        return client.chat.completions.create(model="m", messages=MESSAGES, stream=True)
    if dialect == "responses":
        return client.responses.create(model="m", input="Hi", stream=True)
    if dialect == "anthropic":
        return client.messages.create(model="m", max_tokens=9, messages=MESSAGES, stream=True)
    models = client.aio.models if is_async else client.models
    return models.generate_content_stream(model="m", contents="Hi")


def _text(dialect, event):
    if dialect == "chat":
        return "".join(choice.delta.content or "" for choice in event.choices)
    if dialect == "responses":
        return event.delta if event.type == "response.output_text.delta" else ""
    if dialect == "anthropic":
        return event.delta.text if event.type == "content_block_delta" else ""
    return event.text or ""


async def ask(dialect, url, http, pieces, **options):
    """Stream an answer into `pieces`, with an async client or a blocking one."""
    client = sdk_client(dialect, url, http, **options)
    if not hasattr(http, "aclose"):
        for event in _create(dialect, client, False):
            pieces.append(_text(dialect, event))
    else:
        async for event in await _create(dialect, client, True):
            pieces.append(_text(dialect, event))
