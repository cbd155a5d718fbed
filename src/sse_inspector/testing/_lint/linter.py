"""Choosing the grammar that a stream is held to, and turning what it breaks into findings."""

from collections import Counter

from ..._framing.frames import Event, Frame, Framing
from ..._inspect.interpreter import KEEP_ALIVE_NAMES, error_in_stray, is_keep_alive
from ..._json import Record, load
from ...dialects._grammar.notes import Note
from ...dialects._grammar.rules import Severity, Shared
from ...dialects._grammar.spec import Habit, grammar_of
from ...dialects._registry import BUILT_IN, detect, resolve
from .lost import first_of_joined_events
from .run import Run, is_error

_PROOF = 2  # A gateway may open with one event of another dialect.
_BEDROCK_NAME = "chunk"


class Finding(Record, frozen=True):
    """One way in which a stream breaks its dialect's grammar."""

    rule: str
    severity: Severity
    event: int
    """The event's number, counted from 1."""
    message: str
    """What is wrong, and which client it hurts."""

    def __str__(self) -> str:
        return f"{self.severity} at event {self.event}: {self.message} [{self.rule}]"


class Linter:
    """`lint`, one event at a time. No event makes it raise.

    >>> linter = Linter("anthropic")
    >>> linter.feed(Event("message_stop", '{"type": "message_stop"}'))
    >>> linter.finish()[0].rule
    'no-start'
    """

    def __init__(self, dialect: str | None = None, *, excuses_habits: bool = True) -> None:
        self._excuses_habits = excuses_habits
        given = None if dialect is None else resolve(dialect)
        self._given = None if given is None else given.name
        # Until the events show which dialect it is, every grammar reads them.
        self._runs = {
            spec.name: Run(grammar)
            for spec in (BUILT_IN.values() if given is None else [given])
            if (grammar := grammar_of(spec))
        }
        self._dialect: str | None = None
        self._claims: Counter[str] = Counter()
        self._event_count = 0
        self._has_strangers = False
        self._is_sse = True

    def feed(self, event: Event) -> None:
        self._event_count += 1
        payload = load(event.data)
        if event.event == _BEDROCK_NAME:
            self._is_sse = False
        if self._claims[self._dialect or ""] < _PROOF:
            self._detect(event, payload)
        for run in self._runs.values():
            run.read_event(self._event_count, event, payload)

    def feed_frame(self, frame: Frame, is_terminated: bool = True) -> None:
        """In place of `feed`, so that comments and other lines are checked too."""
        if frame.event is not None:
            self.feed(frame.event)
        has_failed = frame.flaw is not None or error_in_stray(frame.stray) is not None
        if frame.stray.strip() and not has_failed:
            self._has_strangers = True
        for run in self._runs.values():
            if has_failed:
                run.notes.is_closed = True
            run.read_lines(frame, is_terminated)

    def feed_tail(self, framing: Framing) -> None:
        """The bytes that are left in no frame. Half an event is a cut, but several are not."""
        if framing.stray_tail:
            self.feed_frame(Frame(b"", stray=framing.stray_tail))
        first = first_of_joined_events(framing.tail)
        if not first:
            return
        if self._dialect is None:
            self._detect(Event(), first)
        for run in self._runs.values():
            problem = "No blank line comes between one event and the next."
            run.notes.add(Shared.LOST_EVENT, problem, self._event_count + 1)

    def finish(self, *, is_sse: bool | None = None) -> list[Finding]:
        """The findings, by event. On another wire than SSE, event names mean nothing."""
        run = self._runs.get(self._given or self._dialect or "")
        if self._given is not None and run is None:
            return []
        if note := self._note_on_dialect():
            return [_finding(note)]
        if run is None:
            return []
        notes = run.finish(self._is_sse if is_sse is None else is_sse)
        if not self._excuses_habits:
            return [_finding(note) for note in notes]
        return [_finding(note, run.habit_for(note)) for note in notes]

    def _detect(self, event: Event, payload: object) -> None:
        name = event.event
        if is_error(name, payload) or name in KEEP_ALIVE_NAMES:
            return
        if type(payload) is not dict:
            self._has_strangers |= event.data.strip() not in ("", "[DONE]")
            return
        spec = detect(name, payload)
        if spec is None:
            self._has_strangers |= not is_keep_alive(name, payload)
            return
        if self._given is None or self._dialect != self._given:
            self._dialect = spec.name
        if self._given in (None, spec.name):
            self._claims[spec.name] += 1
        if self._claims[spec.name] == _PROOF:
            self._runs = {name: run for name, run in self._runs.items() if name == spec.name}

    def _note_on_dialect(self) -> Note | None:
        """Of a stream that has events, but none of a dialect that it could be held to."""
        given = self._given
        if self._dialect is not None:
            if given in (None, self._dialect):
                return None
            return Note(Shared.WRONG_DIALECT, 1, f"The stream is {self._dialect}, not {given}.")
        if not self._has_strangers:
            return None
        if given is None:
            return Note(Shared.UNKNOWN_DIALECT, 1, "No event is of a known dialect.")
        return Note(Shared.WRONG_DIALECT, 1, f"No event is of the dialect {given}.")


def _finding(note: Note, habit: Habit | None = None) -> Finding:
    rule = note.rule
    message = f"{note.problem} {rule.harm}"
    if habit is None:
        return Finding(rule.title, rule.severity, note.event, message)
    excuse = f"It is only a warning, since the stream looks like {habit.source}."
    return Finding(rule.title, "warning", note.event, f"{message} {excuse}")
