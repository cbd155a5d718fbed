"""Reading the events of OpenAI Responses."""

from collections.abc import Callable

from ..._json import Payload
from ..._report import Usage
from .._listener import Call, CallKind, Listener
from .._reading import Count, EventReader, EventShape, Shape, kind_of, leniently

_MARKS = frozenset(("response", "sequence_number", "output_index", "delta", "item"))
_ENDS = ("completed", "incomplete", "failed", "cancelled", "done")
TEXT_DELTA = "response.output_text.delta"
REASONING_DELTAS = frozenset(
    ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
)
ARGUMENT_DELTAS = frozenset(
    ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")
)
HOSTED_DELTAS = frozenset(
    ("response.code_interpreter_call_code.delta", "response.mcp_call_arguments.delta")
)
_QUIET_SUBJECTS = ("metadata", "rate_limits", "mcp_list_tools", "compaction")
_QUIET_ITEMS = frozenset(
    (
        *("mcp_list_tools", "additional_tools", "configuration_update"),
        *("current_time_reminder", "reasoning_deadline"),
    )
)
# Any other item with "_call" in its type is a tool that the provider runs.
_APPLICATION_ITEMS = (
    "computer_call",
    "local_shell_call",
    "apply_patch_call",
    "mcp_approval_request",
)
_HOSTED_ITEMS = ("program", "program_output", "tool_search_output", "mcp_approval_response")


class _Part(Shape, gc=False):
    type: str | None = None
    text: str | None = None
    refusal: str | None = None


class _Item(Shape, gc=False):
    type: str | None = None
    status: str | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: object = None
    input: object = None
    execution: str | None = None
    environment: _Part | None = None


class _Details(Shape, gc=False):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    reason: str | None = None


class _Counts(Shape, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    input_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None


class _Response(Shape, gc=False):
    error: None = None
    id: str | None = None
    model: str | None = None
    status: str | None = None
    output: list[_Item] | None = None
    incomplete_details: _Details | None = None
    usage: _Counts | None = None


class _Event(EventShape, gc=False):
    type: str | None = None  # type: ignore[assignment]
    response: _Response | None = None  # type: ignore[assignment]
    delta: str | None = None
    output_index: Count = 0
    content_index: Count = 0
    item: _Item | None = None
    part: _Part | None = None
    text: str | None = None
    refusal: str | None = None
    arguments: object = None
    input: object = None


_NO_DETAILS = _Details()


def claims(name: str, payload: Payload) -> bool:
    # An event of another API may well be named "response.something".
    return kind_of(name, payload).startswith("response.") and not _MARKS.isdisjoint(payload)


def _read(name: str, event: _Event, listener: Listener) -> bool:
    kind = event.type or name
    if kind == TEXT_DELTA:
        listener.add_text(event.delta)
    elif kind in REASONING_DELTAS:
        listener.add_reasoning(event.delta)
    elif kind in ARGUMENT_DELTAS:
        listener.add_arguments(event.output_index, event.delta)
    elif kind in _EVENTS:
        _EVENTS[kind](event, listener)
    else:
        return _read_by_name(kind, event, listener)
    return True


def read_whole(payload: Payload, listener: Listener) -> bool:
    if payload.get("object") != "response" or payload.get("status") not in _ENDS:
        return False
    _read_end(payload["status"], leniently(payload, _Response), listener)
    return True


def _read_by_name(kind: str, event: _Event, listener: Listener) -> bool:
    """Events come and go with OpenAI's tools, but their names follow a pattern."""
    family, _, rest = kind.partition(".")
    subject, _, step = rest.partition(".")
    if family == "codex":  # Its metadata and rate limits.
        return True
    if family != "response" or rest == "error":
        return False
    if rest in _ENDS:
        _read_end(rest, event.response or _Response(), listener)
    elif subject in _QUIET_SUBJECTS or step.startswith("annotation"):
        pass
    elif subject == "shell_call_command":  # Whether the shell is hosted shows only in its item.
        listener.note_call()
    elif "_call" in subject:
        listener.note_hosted_tool()
    elif not step.endswith(("delta", "done")):
        return False
    elif not (event.delta or event.text):
        pass
    elif subject.startswith("reasoning"):
        listener.note_reasoning()
    else:
        listener.note_output()
    return True


def _created(event: _Event, listener: Listener) -> None:
    response = event.response or _Response()
    listener.start(response.id, response.model)


def _nothing(event: _Event, listener: Listener) -> None:
    pass


def _item_added(event: _Event, listener: Listener) -> None:
    _read_item(event.item or _Item(), event.output_index, listener, is_done=False)


def _item_done(event: _Event, listener: Listener) -> None:
    _read_item(event.item or _Item(), event.output_index, listener, is_done=True)


def _part_added(event: _Event, listener: Listener) -> None:
    if event.part is not None and (event.part.text or event.part.refusal):
        listener.note_reasoning()  # It is output, and a later event says what kind.


def _part_done(event: _Event, listener: Listener) -> None:
    if event.part is not None:
        _read_part(event.part, (event.output_index, event.content_index), listener)


def _text_done(event: _Event, listener: Listener) -> None:
    listener.recap_part(event.text, (event.output_index, event.content_index))


def _refusal_delta(event: _Event, listener: Listener) -> None:
    listener.add_refusal(event.delta)


def _refusal_done(event: _Event, listener: Listener) -> None:
    listener.recap_asides(None, event.refusal)


def _arguments_done(event: _Event, listener: Listener) -> None:
    listener.add_call(Call(event.output_index, arguments=event.arguments))


def _input_done(event: _Event, listener: Listener) -> None:
    listener.add_call(Call(event.output_index, arguments=event.input, kind=CallKind.FREE_FORM))


def _read_part(part: _Part, place: tuple[int, int], listener: Listener) -> None:
    if part.type in ("output_text", "text"):
        listener.recap_part(part.text, place)
    elif part.refusal:
        listener.recap_asides(None, part.refusal)
    elif part.text:
        listener.note_reasoning()


def _read_item(item: _Item, index: int, listener: Listener, *, is_done: bool) -> None:
    kind = item.type or "unknown"
    if kind == "message":
        for number, part in enumerate(item.content or ()):
            if is_done:
                _read_part(part, (index, number), listener)
            elif part.text:
                listener.note_reasoning()
    elif kind in ("function_call", "custom_tool_call"):
        call = Call(index, item.call_id, item.name, None, item.arguments or item.input)
        call.repeats = is_done
        if kind == "custom_tool_call":
            call.kind = CallKind.FREE_FORM
        listener.add_call(call)
        if is_done and item.status != "incomplete":
            listener.end_call(index)
    elif kind == "reasoning":
        if _reasoning_of(item):
            listener.note_reasoning()
    elif kind == "compaction":
        listener.note_reasoning()
    elif _is_for_the_application(item):
        listener.note_call()
    elif "_call" in kind or kind in _HOSTED_ITEMS:
        listener.note_hosted_tool()
    elif kind not in _QUIET_ITEMS:
        listener.note_output()


def _is_for_the_application(item: _Item) -> bool:
    if item.type == "shell_call":
        return item.environment is None or item.environment.type == "local"
    return item.type in _APPLICATION_ITEMS or item.execution == "client"


def _reasoning_of(item: _Item) -> str:
    return "".join([part.text or "" for part in item.content or item.summary or ()])


def _read_end(kind: str, response: _Response, listener: Listener) -> None:
    listener.identify(response.id, response.model)
    _read_output(response.output or [], listener)
    status = response.status if response.status in _ENDS else kind
    if status == "failed":
        listener.fail({})
    reason = (response.incomplete_details or _NO_DETAILS).reason
    listener.finish(reason or status, native=status)
    if response.usage is not None:
        listener.add_usage(_usage(response.usage))
    listener.end()


def _read_output(items: list[_Item], listener: Listener) -> None:
    """The final list of items. Gateways number it otherwise than the events, so go by length."""
    offset = 0
    reasoning = []
    for index, item in enumerate(items):
        if item.type == "reasoning":
            reasoning.append(_reasoning_of(item))
        elif item.type == "message":
            for part in item.content or ():
                listener.recap_text(part.text, offset)
                listener.recap_asides(None, part.refusal)
                offset += len(part.text or "")
        else:
            _read_item(item, index, listener, is_done=True)
    listener.recap_asides("".join(reasoning), None)


def _usage(counts: _Counts) -> Usage:
    given = counts.input_tokens_details or _NO_DETAILS
    made = counts.output_tokens_details or _NO_DETAILS
    return Usage(
        counts.input_tokens,
        counts.output_tokens,
        given.cached_tokens or 0,
        given.cache_write_tokens or 0,
        made.reasoning_tokens or 0,
    )


_EVENTS: dict[str, Callable[[_Event, Listener], None]] = {
    "response.created": _created,
    "response.queued": _nothing,
    "response.in_progress": _nothing,
    "response.output_item.added": _item_added,
    "response.output_item.done": _item_done,
    "response.content_part.added": _part_added,
    "response.content_part.done": _part_done,
    "response.reasoning_summary_part.added": _part_added,
    "response.reasoning_summary_part.done": _part_done,
    "response.output_text.done": _text_done,
    "response.refusal.delta": _refusal_delta,
    "response.refusal.done": _refusal_done,
    "response.function_call_arguments.done": _arguments_done,
    "response.custom_tool_call_input.done": _input_done,
}

READER = EventReader(
    _Event, _read, opening=r'\{"type": ?"response\.created", ?"(?:response|sequence_number)"'
)
