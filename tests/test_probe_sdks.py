"""The probe's table of SDKs says what the real ones do, and its requests are those they send."""

import json
from contextlib import ExitStack, closing

import botocore.config
import botocore.session
import cohere
import httpx2
import ollama
import pytest
from sdks import sdk_client

from sse_inspector._framing.aws import encode_exception, encode_frame
from sse_inspector.dialects._registry import BUILT_IN, WRITERS
from sse_inspector.testing import Script, ScriptedServer
from sse_inspector.testing._probe.observation import Observation
from sse_inspector.testing._probe.sample import request_body
from sse_inspector.testing._probe.sdks import SDKS, Ending, Reply

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SSE_DIALECTS = [name for name in WRITERS if BUILT_IN[name].content_type == "text/event-stream"]


@pytest.fixture(scope="module")
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture(scope="module")
def clients(server):
    """Each dialect's own client, with no retries."""
    with ExitStack() as stack:
        http = stack.enter_context(httpx2.Client())
        session = botocore.session.Session()
        bedrock = session.create_client(
            "bedrock-runtime",
            region_name="us-east-1",
            endpoint_url=server.url,
            aws_access_key_id="dummy",
            aws_secret_access_key="dummy",
            config=botocore.config.Config(
                retries={"total_max_attempts": 1}, defaults_mode="legacy"
            ),
        )
        names = ("chat", "responses", "anthropic", "gemini", "gemini_interactions")
        yield {
            **{name: sdk_client(name, server.url, http) for name in names},
            "cohere": cohere.ClientV2(api_key="dummy", base_url=server.url, max_retries=0),
            "ollama": ollama.Client(server.url),
            "bedrock_converse": stack.enter_context(closing(bedrock)),
        }


def without(body, *names):
    return {name: value for name, value in body.items() if name not in names}


# How to send a request's body with each SDK, and where the text is in the events that it gives.
ASK = {
    "chat": lambda client, body: client.chat.completions.create(**body),
    "responses": lambda client, body: client.responses.create(**body),
    "anthropic": lambda client, body: client.messages.create(**body),
    "gemini": lambda client, body: client.models.generate_content_stream(
        model="m", contents=body["contents"], config={"tools": body["tools"]}
    ),
    "gemini_interactions": lambda client, body: client.interactions.create(**body),
    "cohere": lambda client, body: client.chat_stream(**without(body, "stream")),
    "ollama": lambda client, body: client.chat(**without(body, "max_tokens")),
    "bedrock_converse": lambda client, body: client.converse_stream(modelId="m", **body)["stream"],
}
TEXT_OF = {
    "chat": lambda event: event.choices[0].delta.content,
    "responses": lambda event: event.delta,
    "anthropic": lambda event: event.delta.text,
    "gemini": lambda event: event.text,
    "gemini_interactions": lambda event: event.delta.text,
    "cohere": lambda event: event.delta.message.content.text,
    "ollama": lambda event: event.message.content,
    "bedrock_converse": lambda event: event["contentBlockDelta"]["delta"]["text"],
}


def text_of(dialect, event):
    try:
        return TEXT_OF[dialect](event) or ""
    except (AttributeError, LookupError, TypeError):
        return ""


@pytest.fixture
def compare(server, clients):
    """Plays a body to a real SDK, and asserts that the table knows its text, and if it raises."""

    def compare(dialect, body, *, content_type=None, status=200, is_dropped=False):
        content_type = content_type or BUILT_IN[dialect].content_type
        script = Script.status(status, body).header("content-type", content_type)
        server.play(lambda request: script.reset(byte=len(body)) if is_dropped else script)
        text = ""
        error = None
        try:
            request = request_body(dialect, "m", "Hi", with_tool=True)
            for event in ASK[dialect](clients[dialect], request):
                text += text_of(dialect, event)
        except Exception as raised:
            error = raised
        connection = Ending.DROPPED if is_dropped else Ending.EOF
        seen = Observation(dialect, Reply(status, script.headers, body, connection))
        assert seen.ending.raises == (error is not None), (seen.ending, error)
        assert is_dropped or seen.answer.text == text  # A reset may destroy unread bytes.

    return compare


def answer(dialect):
    return Script(dialect).text("One ", "two.")


ERROR = b'{"error": {"code": 500, "message": "No."}}'
SSE_FRAMES = {
    "error": b"data: " + ERROR + b"\n\n",
    "named error": b"event: error\ndata: " + ERROR + b"\n\n",
    "error with another name": b"event: message\ndata: " + ERROR + b"\n\n",
    "error with a capital": b"event: Error\ndata: " + ERROR + b"\n\n",
    "error named ping": b"event: ping\ndata: " + ERROR + b"\n\n",
    "error after its type": b'data: {"type": "error", "error": {"message": "No."}}\n\n',
    "error as text": b'data: {"error": "No."}\n\n',
    "error without a space": b"data:" + ERROR + b"\n\n",
    "error with CRLF": b"event: error\r\ndata: " + ERROR + b"\r\n\r\n",
    "error on two lines": b'data: {"error":\ndata: {"code": 500}}\n\n',
    "error without a blank line": b"event: error\ndata: " + ERROR + b"\n",
    "error without a line end": b"data: " + ERROR,
    "error in a list": b"data: [" + ERROR + b"]\n\n",
    "error after done": b"data: [DONE]\n\nevent: error\ndata: " + ERROR + b"\n\n",
    "empty error": b'data: {"error": {}}\n\n',
    "null error": b'data: {"error": null}\n\n',
    "flat error": b'event: error\ndata: {"type": "error", "code": "x", "message": "No."}\n\n',
    "plain error": b"event: error\ndata: No.\n\n",
    "error with no data": b"event: error\n\n",
    "bare error": ERROR + b"\n",
    "bare error on many lines": b'{\n  "error": {\n    "code": 500\n  }\n}\n',
    "error field": b"error: " + ERROR + b"\n\n",
    "detail": b'data: {"detail": "No."}\n\n',
    "failed response": b'event: response.failed\ndata: {"type": "response.failed", "response": '
    + ERROR
    + b"}\n\n",
    "error finish": b'data: {"choices": [{"delta": {}, "finish_reason": "error"}]}\n\n',
    "broken JSON": b'data: {"a": [\n\n',
    "named broken JSON": b'event: note\ndata: {"a": [\n\n',
    "half an event": b'event: note\ndata: {"a": [',
    "half a line of data": b'data: {"a": [',
    "half a character": b'data: {"a": "\xd0',
    "unknown event": b'event: note\ndata: {"type": "note"}\n\n',
    "empty object": b"data: {}\n\n",
    "number": b"data: 7\n\n",
    "string": b'data: "No."\n\n',
    "null": b"data: null\n\n",
    "empty data": b"data: \n\n",
    "name alone": b"event: note\n\n",
    "retry alone": b"retry: 100\n\n",
    "id alone": b"id: 7\n\n",
    "comment": b": ping\n\n",
    "blank lines": b"\n\n\n",
    "done": b"data: [DONE]\n\n",
    "named done": b"event: done\ndata: [DONE]\n\n",
    "page": b"<p>Sign in.</p>\n\n",
}
LINES = {
    "error": ERROR + b"\n",
    "error as text": b'{"error": "No."}\n',
    "error without a line end": b'{"error": "No."}',
    "empty error": b'{"error": "", "message": {"role": "assistant"}}\n',
    "no message": b'{"done": false}\n',
    "no role": b'{"message": {}}\n',
    "broken JSON": b'{"a": [\n',
    "half a line": b'{"a": [',
    "number": b"7\n",
    "blank line": b"\n",
    "space": b" ",
    "event": b"data: " + ERROR + b"\n\n",
}


def aws_event(name, payload):
    return encode_frame({":message-type": "event", ":event-type": name}, payload)


EXCEPTION = encode_exception("throttlingException", {"message": "No."})
AWS_FRAMES = {
    "exception": EXCEPTION,
    "unknown exception": encode_exception("novelException", {}),
    "error": encode_frame({":message-type": "error", ":error-code": "No"}, b""),
    "event named error": aws_event("error", ERROR),
    "event named as an exception": aws_event("throttlingException", b'{"message": "No."}'),
    "unknown event": aws_event("heartbeat", b"{}"),
    "broken JSON": aws_event("contentBlockDelta", b'{"a": ['),
    "half a frame": EXCEPTION[:30],
    "half a prelude": EXCEPTION[:5],
    "bad checksum": EXCEPTION.replace(b"No.", b"No!"),
    "event": b"data: " + ERROR + b"\n\n",
}
FRAMES = {
    **dict.fromkeys(SSE_DIALECTS, SSE_FRAMES),
    "ollama": LINES,
    "bedrock_converse": AWS_FRAMES,
}


def test_each_dialect_that_can_be_written_has_a_row():
    assert SDKS.keys() == WRITERS.keys()


@pytest.mark.parametrize(
    ("dialect", "frame"), [(dialect, frame) for dialect in WRITERS for frame in FRAMES[dialect]]
)
def test_a_last_frame_raises_just_where_the_table_says(compare, dialect, frame):
    compare(dialect, answer(dialect).cut().body + FRAMES[dialect][frame])


@pytest.mark.parametrize("dialect", WRITERS)
class TestTheTableKnows:
    def test_a_healthy_answer_and_its_scripted_faults(self, compare, dialect):
        healthy = answer(dialect)
        faults = (healthy.cut(), healthy.cut(at="start"), healthy.malformed().cut())
        for script in (healthy, *faults, healthy.error(), healthy.error(done=True)):
            compare(dialect, script.body)

    def test_an_answer_without_event_names(self, compare, dialect):
        lines = answer(dialect).body.splitlines(keepends=True)
        compare(dialect, b"".join(line for line in lines if not line.startswith(b"event:")))

    def test_an_answer_without_its_last_line_ends(self, compare, dialect):
        compare(dialect, answer(dialect).cut().body.rstrip(b"\n"))

    def test_a_dropped_connection(self, compare, dialect):
        compare(dialect, answer(dialect).cut().body, is_dropped=True)

    def test_an_error_status(self, compare, dialect):
        compare(dialect, ERROR, status=400, content_type="application/json")

    def test_another_content_type(self, compare, dialect):
        compare(dialect, answer(dialect).body, content_type="text/plain")
        compare(dialect, answer(dialect).body, content_type="application/json")
        compare(dialect, Script.html().body, content_type="text/html")
        compare(dialect, ERROR, content_type="application/json")

    def test_whether_an_error_event_is_enough(self, dialect):
        spec = BUILT_IN[dialect]
        reply = Reply(200, {"content-type": spec.content_type}, answer(dialect).error().body)
        assert Observation(dialect, reply).ending.raises == spec.raises_on_error_frame


@pytest.mark.parametrize("dialect", WRITERS)
def test_the_probe_declares_its_tool_as_the_sdk_does(server, clients, dialect):
    body = request_body(dialect, "m", "Hi", with_tool=True)
    server.play(answer(dialect))
    list(ASK[dialect](clients[dialect], body))
    field = "toolConfig" if dialect == "bedrock_converse" else "tools"
    sent = server.requests[-1].json()[field]
    assert normalized(sent) == normalized(body[field])


def normalized(tools):
    """google-genai writes the names of types in capitals."""
    return json.dumps(tools, sort_keys=True).lower()
