"""Checking an Anthropic stream against its grammar."""

from collections.abc import Callable

from ..._framing.frames import Event
from ..._json import Payload, as_count, as_object, as_objects, as_text, dump
from .._grammar.calls import Arguments, CallLog
from .._grammar.fields import NAME, check_fields
from .._grammar.finishes import Finish
from .._grammar.notes import Notes, quoted
from .._grammar.rules import Shared
from .._grammar.spec import Grammar
from .._grammar.texts import Prose
from .._reading import kind_of
from .grammar import CALL_ID, CONTENT_OF, DELTAS, DELTAS_OF, EVENTS, HABITS, STOP_REASONS, Anthropic

_SKIPPED_NAMES = ("message", "ping")  # "message" is what an event with no name is called.
_CONTENT_FIELDS = tuple(field for fields in DELTAS.values() for field in fields)


def _check_unknown(what: str, kind: str, delta: Payload, notes: Notes) -> None:
    """An unknown type may be a new one. With a known delta's content, it is a wrong name."""
    problem = f"{what} has the unknown type {quoted(kind)}"
    if field := next(filter(delta.get, _CONTENT_FIELDS), None):
        notes.add(Anthropic.MISNAMED, f"{problem}, but brings `{field}`.")
    else:
        notes.add(Shared.UNKNOWN_EVENT, f"{problem}.")


class _Block:
    def __init__(self, notes: Notes, index: int, start: Payload) -> None:
        self.kind = as_text(start.get("type"))
        self.is_open = True
        self.subject = f"Block {index}"
        self._notes = notes
        self._id = as_text(start.get("id"))
        self._name = as_text(start.get("name"))
        self._input = dump(start.get("input"))
        self._opening = as_text(start.get("text") or start.get("thinking"))
        self._is_signed = False
        self._text = Prose(notes)
        self._arguments = Arguments(notes)
        notes.count_record(self.kind, self._id, self._name, self._input, self._opening)

    def read_delta(self, delta: Payload) -> None:
        notes = self._notes
        kind = as_text(delta.get("type"))
        if self.kind not in DELTAS_OF:
            problem = f"A block of the unknown type {quoted(self.kind)} gets deltas."
            notes.add(Shared.UNKNOWN_EVENT, problem)
        elif kind not in DELTAS and kind.endswith("_delta"):
            _check_unknown("A delta", kind, delta, notes)
        elif kind and kind not in DELTAS_OF[self.kind]:
            problem = f"{self.subject} is of type {quoted(self.kind)}, but gets {quoted(kind)}."
            notes.add(Anthropic.DELTA_TYPE, problem)
        elif kind == "input_json_delta":
            self._arguments.add(as_text(delta.get("partial_json")))
        elif kind == "signature_delta":
            if self._is_signed:
                notes.add(Anthropic.SIGNATURE_TWICE, f"{self.subject} gets a second signature.")
            self._is_signed = bool(delta.get("signature"))
        elif kind in ("text_delta", "thinking_delta"):
            self._read_text(as_text(delta.get(self.kind)))

    def close(self, calls: CallLog) -> None:
        notes = self._notes
        self._text.close()
        if self.kind == "text" and self._text.is_empty and not self._opening:
            notes.add(Anthropic.EMPTY_BLOCK, f"{self.subject} is a text with no text.")
        if arguments := self._arguments.take():
            calls.check_json(self._name, arguments)
        if self.kind == "tool_use":
            calls.add(self._id, self._name, arguments or self._input)
            if not CALL_ID.fullmatch(self._id):
                notes.add(Anthropic.CALL_ID, f"The id {quoted(self._id)} has odd characters.")

    def _read_text(self, piece: str) -> None:
        opening = self._opening
        is_first = bool(piece and opening) and self._text.is_empty
        if is_first and (piece.startswith(opening) or opening.startswith(piece)):
            problem = f"{self.subject} has the same text in its start and in its first delta."
            self._notes.add(Shared.TEXT_REPEATED, problem)
        self._text.add(piece)


class _Checker:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._id: str | None = None  # Until `message_start`.
        self._blocks: dict[int, _Block] = {}
        self._open: dict[int, _Block] = {}
        self._calls = CallLog(notes)
        self._finish = Finish(notes, STOP_REASONS)
        self._counts: dict[str, int] = {}
        self.has_ended = False

    def read(self, name: str, event: Payload) -> None:
        notes = self._notes
        kind = kind_of(name, event)
        if kind not in EVENTS:
            self._read_unknown(name, kind, event)
            return
        if name != kind:
            given = "no event name" if name == "message" else f"the event name {quoted(name)}"
            notes.add(Anthropic.EVENT_NAME, f"A `{kind}` has {given}.")
        check_fields(event, {"type": NAME, **EVENTS[kind]}, notes, f"{kind}.")
        if self.has_ended:
            rule = Shared.END_TWICE if kind == "message_stop" else Anthropic.AFTER_END
            notes.add(rule, f"A `{kind}` comes after `message_stop`.")
            return
        if kind != "message_start":
            self._check_started(kind)
        _STEPS[kind](self, event)

    def read_done(self) -> None:
        self._notes.add(Shared.STRAY_DONE, "This dialect has no `[DONE]`.")
        if not self.has_ended and not self._finish.reason:
            self._notes.add(Shared.NO_FINISH_REASON, "`[DONE]` comes before a stop reason.")

    def close(self) -> None:
        if self._finish.reason and not self.has_ended:
            self._notes.add(Anthropic.NO_END, "The stream ends with no `message_stop`.")
            self.stop_message({})

    def start_message(self, event: Payload) -> None:
        message = as_object(event.get("message"))
        message_id = as_text(message.get("id"))
        if self._id == message_id:
            self._notes.add(Anthropic.START_TWICE, "`message_start` comes again.")
            return
        if self._id:
            self._notes.add(Anthropic.SECOND_MESSAGE, "Another message starts inside the first.")
            self._blocks.clear()
            self._open.clear()
        self._id = message_id
        self._read_usage(as_object(message.get("usage")))
        # After a call from the code execution tool, a whole turn may be in this one event.
        for index, start in enumerate(as_objects(message.get("content"))):
            self._blocks[index] = _Block(self._notes, index, start)
            self._close_block(index)
        reason = message.get("stop_reason")
        if self._blocks and as_text(reason):
            self._finish.set(as_text(reason))
        elif reason is not None:
            self._notes.add(Shared.SCHEMA, "A message that has only begun has a stop reason.")

    def start_block(self, event: Payload) -> None:
        notes = self._notes
        self._finish.note_output()
        index = as_count(event.get("index"))
        if index is None:
            index = len(self._blocks)
        elif index != len(self._blocks):
            problem = f"A new block has the index {index}, not {len(self._blocks)}."
            notes.add(Anthropic.BLOCK_INDEX, problem)
        if self._open:
            notes.add(Anthropic.NOT_STOPPED, "A block starts while another is still open.")
        start = as_object(event.get("content_block"))
        block = _Block(notes, index, start)
        is_from_code = as_object(start.get("caller")).get("type") not in (None, "direct")
        if start.get(CONTENT_OF.get(block.kind, "")) and not is_from_code:
            notes.add(Anthropic.CONTENT_IN_START, f"{block.subject} has content in its start.")
        self._blocks[index] = block
        self._open[index] = block

    def add_delta(self, event: Payload) -> None:
        block = self._blocks.get(self._index_in(event, "delta"))
        if block is None:
            return
        self._finish.note_output()
        if block.is_open:
            block.read_delta(as_object(event.get("delta")))
        else:
            self._notes.add(Anthropic.AFTER_STOP, f"{block.subject} gets a delta after its stop.")

    def stop_block(self, event: Payload) -> None:
        index = self._index_in(event, "stop")
        block = self._blocks.get(index)
        if block is None:
            return
        if event.get("incomplete"):  # It is taken back, and the next block gets its index.
            del self._blocks[index]
            self._open.pop(index, None)
        elif block.is_open:
            self._close_block(index)
        else:
            rule = Shared.CALL_TWICE if block.kind == "tool_use" else Anthropic.STOP_TWICE
            self._notes.add(rule, f"{block.subject} is stopped twice.")

    def change_message(self, event: Payload) -> None:
        self._read_usage(as_object(event.get("usage")))
        if reason := as_text(as_object(event.get("delta")).get("stop_reason")):
            self._finish.set(reason)
            if self._open and not self._finish.is_cut:
                self._notes.add(Anthropic.NOT_STOPPED, "A block is still open at the stop reason.")
        elif self._finish.reason:
            self._notes.add(Shared.FINISH_CHANGED, "A later `message_delta` has no stop reason.")

    def stop_message(self, event: Payload) -> None:
        self.has_ended = True
        if not self._finish.reason:
            self._notes.add(Shared.NO_FINISH_REASON, "`message_stop` comes before a stop reason.")
        for index in list(self._open):
            self._close_block(index)
        has_call = any(block.kind == "tool_use" for block in self._blocks.values())
        self._finish.check_calls(self._calls, has_call)

    def _read_unknown(self, name: str, kind: str, event: Payload) -> None:
        if name in EVENTS:
            self._notes.add(Anthropic.EVENT_NAME, f"A `{name}` has the type {quoted(kind)}.")
        elif kind != "ping":
            _check_unknown("An event", kind, as_object(event.get("delta")), self._notes)
        if name not in _SKIPPED_NAMES:
            self._check_started(kind)

    def _check_started(self, kind: str) -> None:
        if self._id is None:
            self._notes.add(Anthropic.NO_START, f"{quoted(kind)} comes before `message_start`.")
            self._id = ""

    def _index_in(self, event: Payload, what: str) -> int:
        index = as_count(event.get("index"))
        if index is None:
            return len(self._blocks) - 1
        if index not in self._blocks:
            self._notes.add(Anthropic.NO_BLOCK, f"Block {index} gets a {what} before its start.")
        return index

    def _close_block(self, index: int) -> None:
        self._open.pop(index, None)
        self._blocks[index].is_open = False
        self._blocks[index].close(self._calls)

    def _read_usage(self, usage: Payload) -> None:
        for field in ("input_tokens", "output_tokens"):
            count = as_count(usage.get(field))
            if count is None:
                continue
            if count < self._counts.get(field, 0):
                self._notes.add(Anthropic.USAGE_SHRINKS, f"`{field}` is less than it was.")
            self._counts[field] = count


_STEPS: dict[str, Callable[[_Checker, Payload], None]] = {
    "message_start": _Checker.start_message,
    "content_block_start": _Checker.start_block,
    "content_block_delta": _Checker.add_delta,
    "content_block_stop": _Checker.stop_block,
    "message_delta": _Checker.change_message,
    "message_stop": _Checker.stop_message,
}


def _skips(event: Event) -> bool:
    return event.event in _SKIPPED_NAMES or not event.data


GRAMMAR = Grammar(
    rules=Anthropic,
    checker=_Checker,
    habits=HABITS,
    sse_rules={Anthropic.EVENT_NAME},
    skips=_skips,
    raises_on=lambda name, payload: name == "error",
    needed_lines=(b"event:", b"data:"),
)
