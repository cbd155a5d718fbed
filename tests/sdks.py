"""The real SDKs, each pointed at a loopback URL, behind one way to ask for text."""

import json

import anthropic
import httpx2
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


def assembled(dialect, client, **options):
    """The text and the tool calls, as each SDK's own stream helper puts them together."""
    if dialect == "chat":
        with client.chat.completions.stream(model="m", messages=MESSAGES) as stream:
            message = stream.until_done().current_completion_snapshot.choices[0].message
        calls = [call.function for call in message.tool_calls or ()]
        return message.content or "", [(c.name, json.loads(c.arguments or "{}")) for c in calls]
    if dialect == "responses":
        with client.responses.stream(model="m", input="Hi", **options) as stream:
            response = stream.get_final_response()
        calls = [item for item in response.output if item.type == "function_call"]
        return response.output_text, [(call.name, json.loads(call.arguments)) for call in calls]
    if dialect == "anthropic":
        with client.beta.messages.stream(model="m", max_tokens=9, messages=MESSAGES) as stream:
            blocks = stream.get_final_message().content
        text = "".join(block.text for block in blocks if block.type == "text")
        return text, [(block.name, block.input) for block in blocks if block.type == "tool_use"]
    if dialect == "gemini":
        chunks = list(client.models.generate_content_stream(model="m", contents="Hi"))
        calls = [call for chunk in chunks for call in chunk.function_calls or ()]
        return "".join(c.text or "" for c in chunks), [
            (call.name, call.args or {}) for call in calls
        ]
    text, calls = "", []
    for event in client.interactions.create(model="m", input="Hi", stream=True, **options):
        if event.event_type == "step.start" and event.step.type == "function_call":
            calls.append([event.step.name, ""])
        elif event.event_type == "step.delta" and event.delta.type == "text":
            text += event.delta.text
        elif event.event_type == "step.delta" and event.delta.type == "arguments_delta":
            calls[-1][1] += event.delta.arguments
    return text, [(name, json.loads(arguments)) for name, arguments in calls]


def serving(dialect, body):
    """An SDK's client whose every request is answered with this stream."""
    headers = {"content-type": "text/event-stream"}
    mock = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers, content=body))
    return sdk_client(dialect, "http://127.0.0.1:1", httpx2.Client(transport=mock))
