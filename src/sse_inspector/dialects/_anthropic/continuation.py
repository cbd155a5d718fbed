"""Continuing an Anthropic message in a new request."""

from collections.abc import Iterator

from ..._json import Payload, as_count, as_object, as_text
from .._recovery import Continuation, add_assistant_message, add_user_message
from .._seam import Seam

_REASONING_BLOCKS = ("thinking", "redacted_thinking")
_TEXT_KINDS = ("text", "text_delta", "citations_delta")


def _allows(body: Payload) -> bool:
    has_format = body.get("output_format") or as_object(body.get("output_config")).get("format")
    return type(body.get("messages")) is list and not has_format


def _add_answer(body: Payload, text: str, fields: Payload) -> Payload:
    """Anthropic refuses a prefill while thinking is on, and the new thoughts would be dropped."""
    without_thinking = {key: value for key, value in body.items() if key != "thinking"}
    return add_assistant_message(without_thinking, text, fields)


def _splicer(last: Payload, seam: Seam) -> "_Splicer | None":
    index = as_count(last.get("index"))
    if index is None:
        return None
    if last.get("type") == "content_block_stop":
        return _Splicer(seam, next_index=index + 1, open_index=None)
    kind = as_object(last.get("delta") or last.get("content_block")).get("type")
    return _Splicer(seam, next_index=index + 1, open_index=index) if kind in _TEXT_KINDS else None


class _Splicer:
    """The new text goes on in the block that is open. Later blocks are numbered on from it."""

    def __init__(self, seam: Seam, next_index: int, open_index: int | None) -> None:
        self._seam = seam
        self._next_index = next_index
        self._open_index = open_index  # Until a block of the new message has taken it over.
        self._index: int | None = None  # Of the present block; None if it is being dropped.
        self._start_usage: Payload = {}

    def splice(self, payload: Payload) -> Iterator[Payload]:
        kind = payload.get("type")
        if kind == "message_start":
            self._start_usage = as_object(as_object(payload.get("message")).get("usage"))
        elif kind == "content_block_start":
            yield from self._start_block(payload)
        elif kind in ("content_block_delta", "content_block_stop"):
            if self._index is not None:
                yield from self._go_on(payload, self._index)
        elif kind == "message_delta":
            yield from self.flush()
            yield {**payload, "usage": {**self._start_usage, **as_object(payload.get("usage"))}}
        else:
            yield from self.flush() if kind == "message_stop" else ()
            yield payload

    def flush(self) -> Iterator[Payload]:
        """Close the block that the first attempt left open, if no new text has gone into it."""
        if self._open_index is not None:
            yield {"type": "content_block_stop", "index": self._open_index}
            self._open_index = None

    def _start_block(self, payload: Payload) -> Iterator[Payload]:
        block = as_object(payload.get("content_block"))
        is_text = block.get("type") == "text"
        if block.get("type") in _REASONING_BLOCKS:
            self._index = None
            return
        if is_text and self._open_index is not None:
            self._index = self._open_index
            self._open_index = None
        else:
            yield from self.flush()
            self._index = self._next_index
            self._next_index += 1
            empty = {**block, "text": ""} if is_text else block
            yield {**payload, "index": self._index, "content_block": empty}
        if is_text:
            yield from _text_delta(self._seam.join(as_text(block.get("text"))), self._index)

    def _go_on(self, payload: Payload, index: int) -> Iterator[Payload]:
        delta = as_object(payload.get("delta"))
        if delta.get("type") == "text_delta":
            yield from _text_delta(self._seam.join(as_text(delta.get("text"))), index)
            return
        if payload["type"] == "content_block_stop":
            yield from _text_delta(self._seam.flush(), index)
        yield {**payload, "index": index}


def _text_delta(text: str, index: int) -> Iterator[Payload]:
    if text:
        delta = {"type": "text_delta", "text": text}
        yield {"type": "content_block_delta", "index": index, "delta": delta}


CONTINUATION = Continuation(
    allows=_allows, add_answer=_add_answer, add_question=add_user_message, splicer=_splicer
)
