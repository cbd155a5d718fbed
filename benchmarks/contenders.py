"""Each contender takes the chunks of one stream and does its job on them."""

import codecs
import json

import anthropic
import httpx
import httpx2
import httpx_sse
import msgspec
import openai
import openai_compatible_errors
from anthropic._streaming import SSEDecoder as AnthropicDecoder
from botocore.eventstream import EventStreamBuffer
from httpx._decoders import LineDecoder
from httpx2._sse import _SSEParser
from httpx_sse._decoders import SSEDecoder, SSELineDecoder
from openai._streaming import SSEDecoder as OpenAIDecoder

from sse_inspector import Framer, Inspector, filters, watch
from sse_inspector._framing.aws import AwsFraming

_utf8 = codecs.getincrementaldecoder("utf-8")


def framer(chunks):
    feed = Framer().feed
    for chunk in chunks:
        for _ in feed(chunk):
            pass


def inspector(chunks):
    stream = Inspector()
    for chunk in chunks:
        stream.feed(chunk)
    assert stream.finish().failure is None


def httpx_sse_framing(chunks):
    text, lines, events = _utf8("replace"), SSELineDecoder(), SSEDecoder()
    for chunk in chunks:
        for line in lines.decode(text.decode(chunk)):
            events.decode(line)


def httpx_sse_json(chunks):
    text, lines, events = _utf8("replace"), SSELineDecoder(), SSEDecoder()
    for chunk in chunks:
        for line in lines.decode(text.decode(chunk)):
            if (event := events.decode(line)) and (data := event.data) and data != "[DONE]":
                json.loads(data)


def httpx2_framing(chunks):
    text, parser = _utf8("replace"), _SSEParser()
    for chunk in chunks:
        for _ in parser.decode(text.decode(chunk)):
            pass


def openai_framing(chunks):
    for _ in OpenAIDecoder().iter_bytes(iter(chunks)):
        pass


def anthropic_framing(chunks):
    for _ in AnthropicDecoder().iter_bytes(iter(chunks)):
        pass


def compatible_errors(chunks):
    stream = openai_compatible_errors.SSEInspector(max_event_bytes=2**20, max_buffer_bytes=2**21)
    for chunk in chunks:
        stream.feed(chunk)
    stream.close()


FRAMERS = {
    "httpx-sse": httpx_sse_framing,
    "httpx2": httpx2_framing,
    "openai": openai_framing,
    "anthropic": anthropic_framing,
}


def botocore_framing(chunks):
    buffer = EventStreamBuffer()
    for chunk in chunks:
        buffer.add_data(chunk)
        for _ in buffer:
            pass


def aws_framing(chunks):
    split = AwsFraming(2**26).split
    for chunk in chunks:
        for _ in split(chunk):
            pass


def json_lines(chunks):
    text, lines = _utf8("replace"), LineDecoder()
    for chunk in chunks:
        for line in lines.decode(text.decode(chunk)):
            json.loads(line)


def response_of(chunks, library=httpx):
    async def body():
        for chunk in chunks:
            yield chunk

    return library.Response(200, headers={"content-type": "text/event-stream"}, content=body())


async def httpx_sse_through_httpx(chunks):
    async for event in httpx_sse.EventSource(response_of(chunks)).aiter_sse():
        if (data := event.data) and data != "[DONE]":
            json.loads(data)


async def watch_events(chunks):
    async with watch(response_of(chunks)) as stream:
        async for _ in stream:
            pass


async def watch_text(chunks):
    async with watch(response_of(chunks)) as stream:
        async for _ in stream.text():
            pass


async def watch_answer(chunks):
    async with watch(response_of(chunks), keep_answer=True) as stream:
        async for _ in stream:
            pass
    return stream.report.answer


def sdk_helper(dialect):
    """The official SDK's way to the whole answer. The mocked request is part of its time."""
    playing = []
    mock = httpx2.MockTransport(lambda request: response_of(playing.pop(), httpx2))
    options = {"api_key": "dummy", "base_url": "http://127.0.0.1:1"}
    options["http_client"] = httpx2.AsyncClient(transport=mock)
    if dialect == "anthropic":
        start = anthropic.AsyncAnthropic(**options).beta.messages.stream
        request = {"messages": [], "max_tokens": 9}
    elif dialect == "chat":
        start = openai.AsyncOpenAI(**options).chat.completions.stream
        request = {"messages": []}
    else:
        start = openai.AsyncOpenAI(**options).responses.stream
        request = {"input": ""}

    async def assemble(chunks):
        playing.append(chunks)
        async with start(model="m", **request) as stream:
            await stream.until_done()

    return assemble


class Tap(httpx2.AsyncHTTPTransport):
    """Shows each chunk to a function and does nothing else: a lower bound for any guard."""

    def __init__(self, make_function):
        super().__init__()
        self._make_function = make_function

    async def handle_async_request(self, request):
        async def chunks():
            async for chunk in response.stream:
                function(chunk)
                yield chunk
            await response.aclose()

        response, function = await super().handle_async_request(request), self._make_function()
        return httpx2.Response(200, headers=response.headers, stream=_Stream(chunks()))


class _Stream(httpx2.AsyncByteStream):
    def __init__(self, chunks):
        self._chunks = chunks

    def __aiter__(self):
        return self._chunks


def validator():
    decode = msgspec.json.Decoder(msgspec.Raw).decode
    return lambda chunk: chunk[:7] == b"data: {" and chunk[-3:] == b"}\n\n" and decode(chunk[6:])


def _filter(open_filter):
    async def run(chunks):
        async for _ in open_filter(response_of(chunks)):
            pass

    return run


FILTERS = {
    **{name: _filter(getattr(filters, name)) for name in ("events", "text", "checked", "relay")},
    "retrying": _filter(lambda response: filters.retrying(lambda: response)),
}
