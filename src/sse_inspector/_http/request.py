"""What a request is: whether it asks for a stream, and whether it can be sent again."""

import re
from typing import Any

from .._json import as_object, load
from .._streams.source import library_of

# Requests to these only generate: they create nothing that a second request would double.
_GENERATION = re.compile(
    r"""(?:
        /completions                            # OpenAI chat and legacy, Mistral FIM
      | /responses                              # OpenAI
      | /v\d\w*/messages                        # Anthropic; not a thread's /messages
      | :(?:streamG|g)enerateContent            # Gemini
      | :(?:streamR|r)awPredict                 # Anthropic on Vertex
      | /v\d\w*/interactions                    # Gemini
      | /embeddings | /moderations | :embedContent | :batchEmbedContents
      | /v2/chat                                # Cohere
    )/?$""",
    re.VERBOSE,
)
_IN_PLACE_OF_A_STREAM = (
    *("", "application/json", "application/problem+json", "text/html", "text/plain"),
)


class Traits:
    def __init__(self, request: Any) -> None:
        # Any other body would be sent again empty or in part, with no error. It is never read.
        self.in_memory = isinstance(request.stream, library_of(request).ByteStream)
        content = request.read() if self.in_memory else b""
        self.body = as_object(load(content)) if content[:64].lstrip().startswith(b"{") else {}
        self.is_read_only = request.method in ("GET", "HEAD")
        self.is_json_rpc = "jsonrpc" in self.body
        self.generates = _GENERATION.search(request.url.path) is not None
        self.asks_for_stream = self.body.get("stream") is True or (
            b"alt=sse" in request.url.query.split(b"&")
        )
        self._has_no_answer = request.method == "HEAD"

    def is_stream(self, response: Any) -> bool:
        """Whether a 2xx response is an event stream, or had to be one."""
        if self._has_no_answer or response.status_code == 204:
            return False
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        expected = self.asks_for_stream and self.generates and response.status_code == 200
        return kind == "text/event-stream" or (expected and kind in _IN_PLACE_OF_A_STREAM)

    def is_replayable(self, *, got_stream: bool, declared: bool) -> bool:
        """`declared` is for a path that an upstream lists."""
        if self.body.get("background") is True or self.is_json_rpc:  # A job, or a tool's call.
            return False
        return self.is_read_only or self.asks_for_stream or self.generates or got_stream or declared
