"""Checking a chat stream against its grammar."""

from ..._errors.failure import Category
from ..._json import Payload, as_count, as_object, as_objects, as_text
from .._grammar.calls import Arguments, CallLog
from .._grammar.fields import check_fields
from .._grammar.finishes import Finish
from .._grammar.lines import OpenAiLines
from .._grammar.merging import Merger
from .._grammar.notes import Notes, quoted
from .._grammar.rules import Shared
from .._grammar.spec import Grammar
from .._grammar.texts import Prose
from .._registry import ending_of
from .._spec import Stop
from .grammar import CALL_TYPES, CHUNKS, FINISH_REASONS, HABITS, Chat

_CHUNK = "chat.completion.chunk"


class _Call:
    def __init__(self, notes: Notes, index: int) -> None:
        notes.count_record()
        self.head = {"id": "", "type": "", "name": ""}
        self._notes = notes
        self._subject = f"Call {index}"
        self._arguments = Arguments(notes)
        self._merger = Merger(notes)
        self._first_event = notes.event
        self._last_event = notes.event

    def read(self, delta: Payload) -> None:
        self._last_event = self._notes.event
        body = _body_of(delta)
        self._read_once("id", delta.get("id"))
        self._read_once("name", body.get("name"))
        if "type" in delta:
            self._read_type(as_text(delta["type"]))
        if self.head["type"] == "function" and delta.get("function") is None:
            self._notes.add(Shared.MISSING_FIELD, "A function call's delta has no `function`.")
        self._arguments.add(as_text(body.get("arguments") or body.get("input")))
        _check_lists(delta, self._merger, self._notes)

    def close(self, log: CallLog) -> None:
        if missing := [f"`{field}`" for field, value in self.head.items() if not value]:
            problem = f"{self._subject} has no {' and no '.join(missing)}."
            self._notes.add(Chat.INCOMPLETE_CALL, problem, self._first_event)
        arguments = self._arguments.take()
        log.add(self.head["id"], self.head["name"], arguments, self._first_event)
        if self.head["type"] != "custom":
            log.check_json(self.head["name"], arguments, self._last_event)

    def _read_once(self, field: str, value: object) -> None:
        if value == "":
            self._notes.add(Chat.PADDING, f"A call's `{field}` is an empty string.")
        if not value or type(value) is not str:
            return
        if earlier := self.head[field]:
            again = "again" if value == earlier else f"after {quoted(earlier)}"
            problem = f"{self._subject} gets the {field} {quoted(value)} {again}."
            self._notes.add(Chat.CALL_FIELD_REPEATED, problem)
            return
        if self._notes.event != self._first_event:
            self._notes.add(Chat.LATE_FIELD, f"A call's `{field}` comes after its first delta.")
        self._notes.count_bytes(len(value))
        self.head[field] = value

    def _read_type(self, kind: str) -> None:
        earlier = self.head["type"]
        if earlier and kind != earlier:
            problem = f"{self._subject} has its `type` overwritten with another value, or null."
            self._notes.add(Chat.CALL_TYPE, problem)
        elif kind and not earlier:
            self._read_once("type", kind)
            if kind not in CALL_TYPES:
                self._notes.add(Chat.CALL_TYPE, f"{self._subject} has the type {quoted(kind)}.")


def _body_of(call: Payload) -> Payload:
    return as_object(call.get("function") or call.get("custom"))


def _check_lists(delta: Payload, merger: Merger, notes: Notes) -> None:
    for path in merger.add(delta):
        notes.add(Chat.UNINDEXED_LIST, f"An entry of {quoted(path)} has no valid `index`.")


def _misplaced_text(choice: Payload) -> str | None:
    """Where a choice has text, other than in `delta.content`."""
    places = {
        "message.content": as_object(choice.get("message")).get("content"),
        "delta.text": as_object(choice.get("delta")).get("text"),
        "text": choice.get("text"),
    }
    return next((place for place, value in places.items() if as_text(value)), None)


class _Calls:
    """The calls of one choice."""

    def __init__(self, notes: Notes) -> None:
        self.by_index: dict[int, _Call] = {}
        self._notes = notes
        self._current = 0

    def read(self, delta: Payload) -> None:
        index = self._index_of(delta)
        if index not in self.by_index:
            if index > len(self.by_index):
                problem = f"A new call has the index {index}, not {len(self.by_index)}."
                self._notes.add(Chat.CALL_INDEX, problem)
            self.by_index[index] = _Call(self._notes, index)
        elif self._is_another_call(delta, self.by_index[index]):
            self._notes.add(Chat.CALL_INDEX, f"Two calls share the index {index}.")
            index = len(self.by_index)
            self.by_index[index] = _Call(self._notes, index)
        elif index != self._current:
            problem = f"Call {index} goes on after another has begun."
            self._notes.add(Chat.CALLS_INTERLEAVED, problem)
        self._current = index
        self.by_index[index].read(delta)

    def _index_of(self, delta: Payload) -> int:
        index = delta.get("index")
        if type(index) is int and as_count(index) is not None:
            return index
        self._notes.add(Chat.CALL_INDEX, "A call's delta has no valid `index`.")
        return len(self.by_index) if _body_of(delta).get("name") else self._current

    def _is_another_call(self, delta: Payload, call: _Call) -> bool:
        has_new_id = call.head["id"] and as_text(delta.get("id")) not in ("", call.head["id"])
        return bool(has_new_id and _body_of(delta).get("name"))


class _Choice:
    def __init__(self, notes: Notes, has_messages: bool) -> None:
        notes.count_record()
        self.finish = Finish(notes, FINISH_REASONS)
        self._notes = notes
        self._first_event = notes.event
        self._has_messages = has_messages
        self._has_role = False
        self._text = Prose(notes)
        self._calls = _Calls(notes)
        self._merger = Merger(notes)
        self._misplaced: tuple[str, int] | None = None  # What to say, if no proper text comes.

    def read(self, choice: Payload) -> None:
        delta = as_object(choice.get("delta"))
        text = as_text(delta.get("content") if self._has_messages else choice.get("text"))
        if self._misplaced is None and (place := _misplaced_text(choice)):
            self._misplaced = (f"The text is in `{place}`, not `delta.content`.", self._notes.event)
        if text or delta.get("tool_calls"):
            self.finish.note_output()
        self._text.add(text)
        self._read_role(delta.get("role"))
        self._read_calls(delta)
        other_fields = {name: value for name, value in delta.items() if name != "tool_calls"}
        _check_lists(other_fields, self._merger, self._notes)
        if type(reason := choice.get("finish_reason")) is str:
            self._read_finish_reason(reason)

    def close(self) -> None:
        if self._has_messages and not self._has_role:
            self._notes.add(Chat.NO_ROLE, "No delta of a choice has a `role`.", self._first_event)
        if self._misplaced is not None and self._text.is_empty:
            self._notes.add(Chat.MISPLACED_TEXT, *self._misplaced)
        self._text.close()
        log = CallLog(self._notes)
        for call in self._calls.by_index.values():
            call.close(log)
        self.finish.check_calls(log, has_call=bool(self._calls.by_index))

    def _read_role(self, role: object) -> None:
        notes = self._notes
        if role == "":
            notes.add(Chat.PADDING, "`role` is an empty string.")
        if not role or type(role) is not str:
            return
        if role != "assistant":
            notes.add(Chat.WRONG_ROLE, f'The role is {quoted(role)}, not "assistant".')
        elif self._has_role:
            notes.add(Chat.ROLE_REPEATED, "More than one delta of a choice has a `role`.")
        elif notes.event != self._first_event:
            notes.add(Chat.LATE_FIELD, "`role` comes after a choice's first delta.")
        self._has_role = True

    def _read_calls(self, delta: Payload) -> None:
        if delta.get("tool_calls") == []:
            self._notes.add(Chat.PADDING, "`tool_calls` is an empty array.")
        for call in as_objects(delta.get("tool_calls")):
            self._calls.read(call)
        if function := as_object(delta.get("function_call")):  # The older form of one call.
            head = {} if self._calls.by_index else {"id": "function_call", "type": "function"}
            self._calls.read({**head, "index": 0, "function": function})

    def _read_finish_reason(self, reason: str) -> None:
        ending = ending_of(reason[:128])
        if not reason or ending is Stop.NOT_YET:
            self._notes.add(Chat.PADDING, f"`finish_reason` is the string {quoted(reason)}.")
        elif type(ending) is Category:  # The provider's way to say that it has failed.
            self._notes.is_closed = True
        else:
            self.finish.set(reason)


class _Checker:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._id = ""
        self._choices: dict[int, _Choice] = {}
        self._has_usage = False
        self.has_ended = False

    def read(self, name: str, chunk: Payload) -> None:
        if self.has_ended:
            self._read_late(chunk)
            return
        kind = as_text(chunk.get("object"))
        if kind not in CHUNKS and not self._check_stranger(chunk):
            return
        if name != "message":
            self._notes.add(Chat.EVENT_NAME, f"A chunk has the event name {quoted(name)}.")
        check_fields(chunk, CHUNKS.get(kind, CHUNKS[_CHUNK]), self._notes)
        self._read_head(chunk)
        for position, choice in enumerate(as_objects(chunk.get("choices"))):
            index = as_count(choice.get("index"))
            self._choice_at(position if index is None else index, kind).read(choice)

    def read_done(self) -> None:
        if self.has_ended:
            self._notes.add(Shared.END_TWICE, "`[DONE]` comes again.")
            return
        self.has_ended = True
        if not self._have_all_finished():
            self._notes.add(Shared.NO_FINISH_REASON, "`[DONE]` comes before a finish reason.")
        for choice in self._choices.values():
            choice.close()

    def close(self) -> None:
        if not self.has_ended and self._have_all_finished():
            self._notes.add(Chat.NO_DONE, "The stream ends with no `[DONE]`.")
            self.read_done()

    def _have_all_finished(self) -> bool:
        return bool(self._choices) and all(each.finish.reason for each in self._choices.values())

    def _read_late(self, chunk: Payload) -> None:
        if chunk.get("choices") or chunk.get("usage"):
            self._notes.add(Chat.AFTER_DONE, "A chunk comes after `[DONE]`.")
        else:
            self._notes.add(Shared.UNKNOWN_EVENT, "An event comes after `[DONE]`.")

    def _check_stranger(self, event: Payload) -> bool:
        """Of an event whose `object` is no chunk's. Returns whether it was meant to be a chunk."""
        choices = as_objects(event.get("choices"))
        parts = ("delta", "message", "text", "finish_reason")
        if any(choice.get(part) for choice in choices for part in parts) or event.get("usage"):
            self._notes.add(Chat.WRONG_OBJECT, f'`object` is not "{_CHUNK}".')
            return True
        self._notes.add(Shared.UNKNOWN_EVENT, "An event is no chunk.")
        return False

    def _read_head(self, chunk: Payload) -> None:
        chunk_id = as_text(chunk.get("id"))
        if self._id and chunk_id not in ("", self._id):
            self._notes.add(Chat.ID_CHANGED, f"A chunk's id is no longer {quoted(self._id)}.")
        self._id = self._id or chunk_id
        if self._has_usage and not chunk.get("usage"):
            self._notes.add(Chat.USAGE_LOST, "A chunk with no usage follows one that has it.")
        if chunk.get("choices") == [] and not (chunk.get("usage") or chunk.get("moderation")):
            self._notes.add(Chat.NO_CHOICES, "A chunk has neither a choice nor usage.")
        self._has_usage = bool(chunk.get("usage"))

    def _choice_at(self, index: int, kind: str) -> _Choice:
        if index not in self._choices:
            has_messages = kind != "text_completion"
            if has_messages and index > len(self._choices):
                problem = f"A new choice has the index {index}, not {len(self._choices)}."
                self._notes.add(Chat.CHOICE_INDEX, problem)
            self._choices[index] = _Choice(self._notes, has_messages)
        return self._choices[index]


GRAMMAR = Grammar(
    rules=Chat,
    checker=_Checker,
    habits=HABITS,
    sse_rules={Chat.EVENT_NAME, Chat.NO_DONE},
    raises_on=lambda name, payload: payload.get("error"),
    line_checker=OpenAiLines,
)
