"""What a request is: whether it asks for a stream, and whether it can be sent again, and where."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import msgspec

from .._framing.aws import AWS_FRAMES
from .._framing.choice import FRAMINGS, media_type
from .._framing.sse import SSE
from .._inspect.inspector import Body
from .._io.httpx_shapes import library_of
from .._json import DECODE_ERRORS, as_object, load
from ..dialects._registry import always_streams, served_at

if TYPE_CHECKING:
    import httpx

# Beside each dialect's own endpoints, these create nothing that a second request would double.
_COMPUTES = re.compile(
    r"""(?:
        /embeddings | /moderations | /audio/speech | /responses/(?:compact|input_tokens)  # OpenAI
      | /count_tokens | /count-tokens                                        # Anthropic, Bedrock
      | :embedContent | :batchEmbedContents | :countTokens | :predict        # Gemini, Vertex
      | /embed | /rerank                                                     # Cohere, Ollama
    )/?$""",
    re.VERBOSE,
)
# A provider keeps what these name, so no other provider could answer. A tool's schema may have
# such a key too, but there its value is an object.
_STORED_STATE = re.compile(
    rb'"(?:previous_response_id|previous_interaction_id|conversation|conversation_id|container'
    rb'|cachedContent|cached_content|file_id|fileUri|file_uri|continuationToken)"\s*:\s*"'
    rb'|"(?:file_ids|vector_store_ids|fileSearchStoreNames)"\s*:\s*\[\s*"'
    rb'|"(?:conversation|container|prompt)"\s*:\s*\{\s*"(?:id|version|variables)"'
    rb'|"type"\s*:\s*"item_reference"'
)
_STORED_IN_PATH = re.compile(r"/(?:threads|conversations|sessions)/")
_IN_PLACE_OF_A_STREAM = (
    "",
    "application/json",
    "application/problem+json",
    "text/html",
    "text/plain",
)
_UNREAD_STREAMS = re.compile(
    r"stream\+json|json-seq|json-?l|nd-?json|grpc|x-mixed-replace|connect\+"
)


class _Fields(msgspec.Struct, gc=False):
    """All that is decoded of a body. The prompt is skipped, so no copy of it is made."""

    stream: object = None
    stream_format: object = None
    background: object = None
    jsonrpc: object = None
    model: object = None


_decode_fields = msgspec.json.Decoder(_Fields).decode


class RequestTraits:
    def __init__(self, request: httpx.Request) -> None:
        path = request.url.path
        # Any other body would be sent again empty or in part, with no error. It is never read.
        self.is_in_memory = isinstance(request.stream, library_of(request).ByteStream)
        fields = _fields_of(request.read() if self.is_in_memory else b"")
        self.is_read_only = request.method in ("GET", "HEAD")
        self.is_json_rpc = fields.jsonrpc is not None
        self.is_background = fields.background is True
        self.names_a_model = fields.model is not None
        self.dialect = None if self.is_read_only else served_at(path)
        """The dialect that generates at this path."""
        if self.dialect is not None and self.dialect.has_common_paths and not self.names_a_model:
            self.dialect = None
        self.computes = not self.is_read_only and _COMPUTES.search(path) is not None
        self.asks_for_stream = (
            fields.stream is True
            or fields.stream_format == "sse"
            or b"alt=sse" in request.url.query.split(b"&")
        )
        self.gets_stream = self.asks_for_stream or (
            fields.stream is not False and always_streams(self.dialect, path)
        )
        self._request = request

    @property
    def is_feed(self) -> bool:
        """A subscription or a tool's session: it may be quiet for ever, and end at any time."""
        return self.is_read_only or self.is_json_rpc

    @property
    def is_signed(self) -> bool:
        """A signature covers the host, the path and the body, so none of them may change."""
        authorization: str = self._request.headers.get("authorization", "")
        return authorization.startswith("AWS4-")

    def is_replayable(self, *, got_stream: bool, is_listed: bool) -> bool:
        """`is_listed` is for a path that an upstream lists."""
        if self.is_background or self.is_json_rpc:  # A job, or a tool's call.
            return False
        only_computes = self.is_read_only or self.dialect is not None or self.computes
        return only_computes or self.asks_for_stream or got_stream or is_listed

    def is_portable(self) -> bool:
        """Whether another upstream, or another model, could answer it."""
        generates = self.dialect is not None or (self.asks_for_stream and not self.computes)
        if not generates or self.is_feed or self.is_background or self.is_signed:
            return False
        if not self.is_in_memory or _STORED_IN_PATH.search(self._request.url.path):
            return False
        if (
            self._request.url.path.endswith("/invoke")
            and b'"messages"' not in self._request.content
        ):
            return False  # Bedrock's embeddings have the same path.
        return _STORED_STATE.search(self._request.content) is None

    def body_of(self, response: httpx.Response) -> Body:
        """What a response of success is, or had to be."""
        if self._request.method == "HEAD" or response.status_code == 204 or not response.is_success:
            return Body.OTHER
        kind = media_type(response.headers.get("content-type", ""))
        if kind in FRAMINGS:
            return Body.STREAM
        if response.status_code == 200 and self.dialect is not None:
            has_no_other_form = self.gets_stream and self.dialect.content_type == AWS_FRAMES
            if (self.asks_for_stream or has_no_other_form) and kind in _IN_PLACE_OF_A_STREAM:
                return Body.STREAM
            if kind == "application/json" and not self.gets_stream:
                return Body.JSON_ANSWER
        if self.gets_stream or _UNREAD_STREAMS.search(kind):
            return Body.OTHER_STREAM
        return Body.JSON_RESULT if self.computes and kind == "application/json" else Body.OTHER

    def may_leave_unread(self, response: httpx.Response) -> bool:
        """Whether closing a response that is no stream, unread, loses the caller nothing."""
        has_no_body = self._request.method == "HEAD" or response.status_code in (101, 204, 304)
        return has_no_body or self.is_json_rpc or response.headers.get("content-length") == "0"

    def expects_an_answer_in(self, response: httpx.Response) -> bool:
        """Whether a stream may be an LLM's. Logs and other services use lines and frames too."""
        if media_type(response.headers.get("content-type", "")) not in FRAMINGS.keys() - {SSE}:
            return True
        return not self.is_feed and (
            self.dialect is not None or self.gets_stream or self.names_a_model
        )


def _fields_of(content: bytes) -> _Fields:
    if not content[:64].lstrip().startswith(b"{"):
        return _Fields()
    try:
        return _decode_fields(content)
    except DECODE_ERRORS:
        body = as_object(load(content))
        return _Fields(*map(body.get, _Fields.__struct_fields__))
