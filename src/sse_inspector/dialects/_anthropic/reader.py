"""Reading Anthropic's events."""

from ..._json import Payload
from ..._report import Usage
from .._listener import Call, Listener
from .._reading import Count, EventReader, EventShape, Shape, kind_of, leniently, plus

# The field that shows each kind of event to be Anthropic's, and not a namesake.
_MARKS = {
    "message_start": "message",
    "content_block_start": "content_block",
    "content_block_delta": "delta",
    "message_delta": "delta",
    "message_stop": "type",
}
# A replay would repeat these, but they are no answer.
_ASIDES = frozenset(("redacted_thinking", "compaction", "compaction_delta", "fallback"))
_QUIET = frozenset(
    (
        *("text_delta", "thinking_delta", "input_json_delta", "signature_delta", "citations_delta"),
        *("mcp_tool_listing", None),
    )
)


class _Tokens(Shape, gc=False):
    type: str | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None


class _OutputDetails(Shape, gc=False):
    thinking_tokens: Count | None = None


class _Counts(_Tokens, gc=False):
    output_tokens_details: _OutputDetails | None = None
    iterations: list[_Tokens] | None = None


class _Block(Shape, gc=False):
    """A block, or a delta."""

    type: str | None = None
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: object = None
    stop_reason: str | None = None


class _Message(Shape, gc=False):
    id: str | None = None
    model: str | None = None
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: _Counts | None = None


class _Event(EventShape, gc=False):
    type: str | None = None  # type: ignore[assignment]
    index: Count = 0
    delta: _Block | None = None
    content_block: _Block | None = None
    message: _Message | None = None
    usage: _Counts | None = None
    incomplete: bool | None = None


_NO_BLOCK = _Block()


def claims(name: str, payload: Payload) -> bool:
    return _MARKS.get(kind_of(name, payload)) in payload


def _read(name: str, event: _Event, listener: Listener) -> bool:
    kind = event.type or name
    if kind == "content_block_delta":
        delta = event.delta or _NO_BLOCK
        if delta.text:
            listener.add_text(delta.text)
        elif delta.partial_json:
            listener.add_arguments(event.index, delta.partial_json)
        elif delta.thinking:
            listener.add_reasoning(delta.thinking)
        elif delta.type not in _QUIET:
            _read_other(delta.type, listener)
    elif kind == "content_block_start":
        _read_block(event.content_block or _NO_BLOCK, event.index, listener)
    elif kind == "content_block_stop":
        if not event.incomplete:
            listener.end_call(event.index)
    elif kind == "message_start":
        _read_message(event.message or _Message(), listener)
    elif kind == "message_delta":
        listener.finish((event.delta or _NO_BLOCK).stop_reason)
        if event.usage is not None:
            listener.add_usage(_usage(event.usage))
    elif kind == "message_stop":
        listener.end()
    else:
        return False
    return True


def read_whole(payload: Payload, listener: Listener) -> bool:
    if payload.get("type") != "message" or "content" not in payload:
        return False
    message: _Message = leniently(payload, _Message)
    _read_message(message, listener)
    listener.finish(message.stop_reason)
    return True


def _read_message(message: _Message, listener: Listener) -> None:
    listener.start(message.id, message.model)
    for index, block in enumerate(message.content or ()):
        _read_block(block, index, listener)
        listener.end_call(index)
    if message.usage is not None:
        listener.add_usage(_usage(message.usage))


def _read_block(block: _Block, index: int, listener: Listener) -> None:
    kind = block.type or "unknown"
    if kind == "text":
        listener.add_text(block.text)
    elif kind == "thinking":
        listener.add_reasoning(block.thinking)
    elif kind == "tool_use":
        listener.add_call(Call(index, block.id, block.name, None, block.input))
    elif kind.endswith(("tool_use", "tool_result")):
        listener.note_hosted_tool(index)
    elif kind not in _QUIET:
        _read_other(kind, listener)


def _read_other(kind: str | None, listener: Listener) -> None:
    if kind in _ASIDES:
        listener.note_reasoning()
    else:
        listener.note_output()


def _usage(counts: _Counts) -> Usage:
    fresh = counts.input_tokens
    output = counts.output_tokens
    cached = counts.cache_read_input_tokens or 0
    written = counts.cache_creation_input_tokens or 0
    for iteration in counts.iterations or ():
        if iteration.type == "compaction":  # It is billed, but counted only here.
            fresh = plus(fresh, iteration.input_tokens)
            output = plus(output, iteration.output_tokens)
            cached += iteration.cache_read_input_tokens or 0
            written += iteration.cache_creation_input_tokens or 0
    details = counts.output_tokens_details
    reasoning = details.thinking_tokens if details else None
    return Usage(plus(fresh, cached + written), output, cached, written, reasoning or 0)


READER = EventReader(_Event, _read, opening=r'\{"type": ?"message_start", ?"message"')
