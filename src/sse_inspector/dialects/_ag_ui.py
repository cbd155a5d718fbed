"""AG-UI, the protocol between an agent and its user interface."""

from .._errors.wording import Wording
from .._framing.frames import encode_json
from .._json import Payload, as_text
from .._report import IncompleteReason, Usage
from ._listener import Call, Listener
from ._reading import Count, EventReader, Shape
from ._spec import DialectSpec, Ending, Stop

_ENDINGS: dict[str, Ending] = {"success": Stop.NORMAL, "interrupt": IncompleteReason.PAUSED}
_MARKS = {
    "RUN_STARTED": "type",
    "RUN_FINISHED": "runId",
    "RUN_ERROR": "message",
    "TEXT_MESSAGE_START": "messageId",
    "TEXT_MESSAGE_CONTENT": "delta",
    "TEXT_MESSAGE_CHUNK": "delta",
    "TOOL_CALL_START": "toolCallId",
}
_TEXT = ("TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK")
_OUTPUT = ("STATE_", "MESSAGES_", "ACTIVITY_", "RAW", "CUSTOM")
_QUIET = ("TEXT_MESSAGE_", "STEP_", "SUBAGENT_")  # An error of a subagent does not end the run.


class _Outcome(Shape, gc=False):
    type: str | None = None


class _Counts(Shape, rename="camel", gc=False):
    model: str | None = None
    input_tokens: Count = 0
    output_tokens: Count = 0
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0
    reasoning_tokens: Count = 0


class _Event(Shape, rename="camel", gc=False):
    type: str = ""
    delta: object = None
    run_id: str | None = None
    tool_call_id: str = ""
    tool_call_name: str | None = None
    outcome: _Outcome | str | None = None
    usage: list[_Counts] | None = None
    message: str | None = None
    code: str | None = None


def _claims(name: str, payload: Payload) -> bool:
    return _MARKS.get(as_text(payload.get("type"))) in payload


def _read(name: str, event: _Event, listener: Listener) -> bool:
    kind = event.type
    if kind in _TEXT:
        listener.add_text(as_text(event.delta))
    elif kind.startswith(("REASONING_", "THINKING_")):
        listener.add_reasoning(as_text(event.delta))
    elif kind.startswith("TOOL_CALL_"):
        _read_tool(event, listener)
    elif kind == "RUN_STARTED":
        listener.identify(event.run_id, None)
    elif kind in ("RUN_FINISHED", "RUN_ERROR"):
        _read_end(event, listener)
    elif kind.startswith(_OUTPUT):
        listener.note_output()
    else:
        return kind.startswith(_QUIET)
    return True


def _read_tool(event: _Event, listener: Listener) -> None:
    key = event.tool_call_id
    if event.type == "TOOL_CALL_CHUNK":  # Only the first of a call's chunks need name it.
        listener.add_call(Call("chunks", key, event.tool_call_name, as_text(event.delta)))
    elif event.type in ("TOOL_CALL_START", "TOOL_CALL_ARGS"):
        listener.add_call(Call(key, key, event.tool_call_name, as_text(event.delta)))
    else:
        listener.end_call(key)
        if event.type == "TOOL_CALL_RESULT":
            listener.withdraw_call(key)
        listener.note_hosted_tool()  # The agent runs most tools itself, as soon as it can.


def _read_end(event: _Event, listener: Listener) -> None:
    if event.type == "RUN_ERROR":
        listener.fail({"message": event.message, "code": event.code})
    listener.finish(event.outcome.type if isinstance(event.outcome, _Outcome) else event.outcome)
    if event.usage:
        listener.identify(None, event.usage[0].model)
        listener.add_usage(_usage(event.usage))
    listener.end()


def _usage(models: list[_Counts]) -> Usage:
    return Usage(
        sum(counts.input_tokens for counts in models),
        sum(counts.output_tokens for counts in models),
        sum(counts.cached_input_tokens for counts in models),
        sum(counts.cache_write_input_tokens for counts in models),
        sum(counts.reasoning_tokens for counts in models),
    )


def _error_frame(wording: Wording, last: Payload) -> bytes:
    return encode_json({"type": "RUN_ERROR", "message": wording.message, "code": wording.code})


DIALECT = DialectSpec(
    name="ag_ui",
    reader=EventReader(_Event, _read),
    claims=_claims,
    carries_application_data=True,
    endings=_ENDINGS,
    linger=60.0,  # Another run may follow on the same stream.
    error_frame=_error_frame,
)
