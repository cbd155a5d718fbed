"""What a request is: whether it asks for a stream, and whether it can be sent again, and where."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import msgspec

from .._io.httpx_shapes import library_of
from .._json import DECODE_ERRORS, as_object, load
from ..dialects._registry import always_streams, served_at
from .stored_state import names_stored_state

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
        self.method = request.method
        self.is_in_memory = is_in_memory(request)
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
        self.declines_stream = fields.stream is False and not self.asks_for_stream
        self.gets_stream = self.asks_for_stream or (
            not self.declines_stream and always_streams(self.dialect, path)
        )
        """It asks for a stream, or goes to an endpoint that always streams."""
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
        """Whether it only reads or computes. `is_listed` says that an upstream lists its path."""
        if self.is_background or self.is_json_rpc:  # A job, or a tool's call.
            return False
        only_computes = self.is_read_only or self.dialect is not None or self.computes
        return only_computes or self.asks_for_stream or got_stream or is_listed

    def is_portable(self) -> bool:
        """Whether another upstream, or another model, could answer it."""
        generates = self.dialect is not None or (self.asks_for_stream and not self.computes)
        if not generates or self.is_feed or self.is_background or self.is_signed:
            return False
        if not self.is_in_memory:
            return False
        path = self._request.url.path
        content = self._request.content
        if path.endswith("/invoke") and b'"messages"' not in content:
            return False  # Bedrock's embeddings have the same path.
        return not names_stored_state(path, content)


def is_in_memory(request: httpx.Request) -> bool:
    """Any other body would be sent again empty or in part, with no error. It is never read."""
    return isinstance(request.stream, library_of(request).ByteStream)


def _fields_of(content: bytes) -> _Fields:
    if not content[:64].lstrip().startswith(b"{"):
        return _Fields()
    try:
        return _decode_fields(content)
    except DECODE_ERRORS:
        body = as_object(load(content))
        return _Fields(*map(body.get, _Fields.__struct_fields__))
