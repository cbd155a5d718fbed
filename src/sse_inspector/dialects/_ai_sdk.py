"""The UI message stream of Vercel's AI SDK. Its `[DONE]` comes at any close, and proves nothing."""

from .._errors.wording import Wording
from .._framing.frames import encode_json
from .._json import Payload, as_text, dump
from .._report import IncompleteReason
from ._listener import Call, Listener
from ._reading import EventReader, Shape
from ._spec import DialectSpec, Ending, Stop

_ENDINGS: dict[str, Ending] = {
    "tool-calls": Stop.FOR_CALLS,
    "content-filter": IncompleteReason.CONTENT_FILTER,
}
_QUIET = frozenset(
    (
        *("finish-step", "text-start", "text-end", "reasoning-start", "reasoning-end"),
        *("source-url", "source-document", "message-metadata"),
    )
)
# After these, the server has dealt with the call.
_DEALT_WITH = (
    "tool-input-error",
    "tool-output-available",
    "tool-output-error",
    "tool-output-denied",
)
# The field that shows each kind of event to be Vercel's, and not a namesake.
_MARKS = {
    "start-step": "type",
    "text-start": "id",
    "text-delta": "delta",
    "reasoning-start": "id",
    "tool-input-start": "toolCallId",
    "tool-input-available": "toolCallId",
}


class _Chunk(Shape, rename="camel", gc=False):
    type: str = ""
    delta: str | None = None
    message_id: str | None = None
    finish_reason: str | None = None
    tool_call_id: str = ""
    tool_name: str | None = None
    input_text_delta: str | None = None
    input: object = None
    provider_executed: bool | None = None


def _claims(name: str, payload: Payload) -> bool:
    kind = as_text(payload.get("type"))
    if kind == "start":
        return payload.keys() <= {"type", "messageId", "messageMetadata"}
    return _MARKS.get(kind) in payload


def _read(name: str, chunk: _Chunk, listener: Listener) -> bool:
    kind = chunk.type
    if kind == "text-delta":
        listener.add_text(chunk.delta)
    elif kind == "reasoning-delta":
        listener.add_reasoning(chunk.delta)
    elif kind.startswith("tool-"):
        _read_tool(chunk, listener)
    elif kind in ("file", "reasoning-file", "custom") or kind.startswith("data-"):
        listener.note_output()
    elif kind == "start":
        listener.identify(chunk.message_id, None)
    elif kind == "start-step":
        listener.begin_step()
    elif kind == "reset-step":
        listener.withdraw_step()
    elif kind in ("finish", "abort"):
        listener.finish(chunk.finish_reason if kind == "finish" else "cancelled")
        listener.end()
    else:
        return kind in _QUIET
    return True


def _read_tool(chunk: _Chunk, listener: Listener) -> None:
    key = chunk.tool_call_id
    if chunk.provider_executed:
        listener.note_hosted_tool(key)
    elif chunk.type == "tool-input-start":
        listener.add_call(Call(key, key, chunk.tool_name))
    elif chunk.type == "tool-input-delta":
        listener.add_arguments(key, chunk.input_text_delta)
    else:
        if chunk.type == "tool-input-available":
            arguments = dump(chunk.input) if type(chunk.input) is str else chunk.input
            listener.add_call(Call(key, key, chunk.tool_name, None, arguments, repeats=True))
            listener.end_call(key)
        elif chunk.type in _DEALT_WITH:
            listener.withdraw_call(key)
        listener.note_hosted_tool()  # The server runs most tools itself, as soon as it can.


def _error_frame(wording: Wording, last: Payload) -> bytes:
    """Its client rejects any further field."""
    return encode_json({"type": "error", "errorText": wording.message})


DIALECT = DialectSpec(
    name="ai_sdk",
    reader=EventReader(_Chunk, _read),
    claims=_claims,
    has_common_names=True,
    carries_application_data=True,
    endings=_ENDINGS,
    linger=60.0,  # A server may write parts of its own between `finish` and `[DONE]`.
    error_frame=_error_frame,
)
