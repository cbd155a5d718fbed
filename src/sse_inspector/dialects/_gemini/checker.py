"""Checking a Gemini stream against its grammar."""

import re

from ..._framing.frames import Frame
from ..._framing.sse import BOM
from ..._json import Payload, as_count, as_object, as_objects, as_text, dump
from .._grammar.calls import CallLog
from .._grammar.fields import Fields, check_fields
from .._grammar.finishes import Finish
from .._grammar.notes import Notes, quoted
from .._grammar.rules import Shared
from .._grammar.spec import Grammar
from .._grammar.texts import Prose
from .._registry import ending_of
from .._spec import Stop
from . import DIALECT
from .grammar import CANDIDATE, CHUNK, HABITS, PART, PART_DATA, Gemini

_FINISH_REASONS = frozenset(reason.upper() for reason in DIALECT.endings)
_OTHER_LINE = re.compile(rb"(?:^|[\r\n])(?!data: )[^\r\n]")


class _Candidate:
    def __init__(self, notes: Notes) -> None:
        notes.count_record()
        self.finish = Finish(notes, _FINISH_REASONS)
        self._notes = notes
        self._text = Prose(notes)
        self._calls = CallLog(notes)
        self._streams_calls = False  # Vertex can. Only a call's first piece has its name.
        self._is_in_call = False

    def read(self, candidate: Payload) -> None:
        _check_spelling(candidate, CANDIDATE, self._notes)
        content = as_object(candidate.get("content"))
        parts = as_objects(content.get("parts"))
        reason = as_text(candidate.get("finishReason"))
        self._check_role(content.get("role"), has_output=any(map(_has_output, parts)))
        calls = [part["functionCall"] for part in parts if type(part.get("functionCall")) is dict]
        if reason:
            self._check_recap(calls)
        if content.get("parts") == []:
            self._notes.add(Gemini.EMPTY_PART, "`parts` is an empty array.")
        for part in parts:
            self._read_part(part)
        for call in calls:
            self._read_call(call)
        if candidate.get("finishReason") == "":
            self._notes.add(Shared.UNKNOWN_FINISH_REASON, "The finish reason is an empty string.")
        if reason and ending_of(reason[:128]) is not Stop.NOT_YET:
            self._finish_with(reason)

    def close(self) -> None:
        if not self.finish.reason:
            return
        self._text.close()
        if self._is_in_call and not self.finish.is_cut:
            problem = "The answer finishes while a call says `willContinue`."
            self._notes.add(Gemini.INCOMPLETE_CALL, problem, self.finish.event)

    def _finish_with(self, reason: str) -> None:
        if self.finish.reason == "STOP" and reason != "STOP":  # Gemini 1 said it in every chunk.
            self.finish.reason = ""
        self.finish.set(reason)

    def _check_role(self, role: object, has_output: bool) -> None:
        if type(role) is str and role not in ("", "model"):
            self._notes.add(Gemini.ROLE, f'The role is {quoted(role)}, not "model".')
        elif has_output and not role:
            self._notes.add(Gemini.ROLE, "Content has no `role`.")

    def _read_part(self, part: Payload) -> None:
        _check_spelling(part, PART, self._notes)
        data = [f"`{field}`" for field in PART_DATA if part.get(field)]
        if len(data) > 1:
            self._notes.add(Gemini.MIXED_PART, f"One part has {' and '.join(data)}.")
        elif all(value is None for value in part.values()):
            self._notes.add(Gemini.EMPTY_PART, "A part has no fields.")
        if data:
            self.finish.note_output()
        if not part.get("thought"):
            self._text.add(as_text(part.get("text")))

    def _check_recap(self, calls: list[Payload]) -> None:
        """With no ids to go by, only a last chunk that sums the answer up shows a repeat."""
        for call in calls:
            name = as_text(call.get("name"))
            if not call.get("id") and (name, _arguments_of(call)) in self._calls:
                problem = f"The last chunk repeats the call of {quoted(name)}."
                self._notes.add(Shared.CALL_TWICE, problem)

    def _read_call(self, call: Payload) -> None:
        name = as_text(call.get("name"))
        goes_on = bool(call.get("willContinue"))
        if not name and not self._streams_calls:
            self._notes.add(Gemini.INCOMPLETE_CALL, "A call has no `name`.")
        elif "arguments" in call and "args" not in call:
            self._notes.add(Gemini.INCOMPLETE_CALL, "A call has `arguments` in place of `args`.")
        elif name and not goes_on and "partialArgs" not in call:
            self._calls.add(as_text(call.get("id")), name, _arguments_of(call))
        self._is_in_call = goes_on
        self._streams_calls = self._streams_calls or goes_on


def _arguments_of(call: Payload) -> str:
    return dump(call.get("args") or {})


def _has_output(part: Payload) -> bool:
    return any(map(part.get, PART_DATA))


def _check_spelling(payload: Payload, fields: Fields, notes: Notes) -> None:
    for name, value in payload.items():
        if "_" in name and value is not None:
            first, *others = name.split("_")
            camel = first + "".join(map(str.title, others))
            if camel in fields and camel not in payload:
                notes.add(Gemini.SNAKE_CASE, f"`{camel}` is spelt {quoted(name)}.")


class _Checker:
    has_ended = False  # It has no final event.

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._id = ""
        self._candidates: dict[int, _Candidate] = {}
        self._has_usage = False

    def read(self, name: str, chunk: Payload) -> None:
        notes = self._notes
        if name != "message":
            notes.add(Gemini.EVENT_NAME, f"A chunk has the event name {quoted(name)}.")
        if chunk.keys().isdisjoint(CHUNK):
            notes.add(Shared.UNKNOWN_EVENT, "An event has no field of a chunk.")
        check_fields(chunk, CHUNK, notes)
        _check_spelling(chunk, CHUNK, notes)
        response_id = as_text(chunk.get("responseId"))
        if self._id and response_id not in ("", self._id):
            notes.add(Gemini.ID_CHANGED, f"`responseId` is no longer {quoted(self._id)}.")
        self._id = self._id or response_id
        self._has_usage = self._has_usage or bool(chunk.get("usageMetadata"))
        for candidate in as_objects(chunk.get("candidates")):
            index = as_count(candidate.get("index")) or 0
            if index not in self._candidates:
                self._candidates[index] = _Candidate(notes)
            self._candidates[index].read(candidate)

    def read_done(self) -> None:
        """Never called: google-genai parses even that as JSON."""

    def close(self) -> None:
        candidates = self._candidates
        for candidate in candidates.values():
            candidate.close()
        finished = [index for index, each in candidates.items() if each.finish.reason]
        if not finished:
            return
        if max(candidates) >= len(candidates):
            self._notes.add(Gemini.CANDIDATE_INDEX, "Candidates are not numbered from 0 up.")
        if not self._has_usage:
            self._notes.add(Shared.NO_USAGE, "No chunk has `usageMetadata`.")


class _Lines:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes

    def read(self, frame: Frame) -> None:
        if frame.event is not None and frame.event.event != "message":  # That has its own rule.
            return
        if frame.wire == BOM:
            self._notes.add(Shared.BAD_LINE, "The stream begins with a byte order mark.")
        elif _OTHER_LINE.search(frame.wire):
            problem = "A line does not begin with `data: `. Not even a comment may."
            self._notes.add(Shared.BAD_LINE, problem)


GRAMMAR = Grammar(
    rules=Gemini,
    checker=_Checker,
    habits=HABITS,
    sse_rules={Gemini.EVENT_NAME},
    skips=lambda event: False,
    raises_on=lambda name, payload: name != "message" or next(iter(payload), "") == "error",
    line_checker=_Lines,
    needed_lines=(),  # It misses no line, but raises on one that it does not know.
)
