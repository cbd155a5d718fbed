"""One grammar's pass over a stream: what holds in every dialect, and then its own checker."""

from codecs import getincrementaldecoder

from ..._errors.envelopes import carries_error, is_bare_error
from ..._framing.frames import Event, Frame
from ..._framing.sse import BOM
from ..._inspect.interpreter import ERROR_NAMES
from ..._json import Payload, as_object
from ...dialects._grammar.lines import is_done
from ...dialects._grammar.notes import Note, Notes, TooMuchToKeep
from ...dialects._grammar.rules import Shared
from ...dialects._grammar.spec import Grammar, Habit
from .lost import lost_in

_SSE_RULES = (
    Shared.NOT_UTF8,
    Shared.BAD_LINE,
    Shared.LOST_EVENT,
    Shared.STRAY_TEXT,
    Shared.NO_BLANK_LINE,
    Shared.HIDDEN_ERROR,
)


def is_error(name: str, payload: object) -> bool:
    if name in ERROR_NAMES or carries_error(payload):
        return True
    return type(payload) is dict and is_bare_error(payload)


class Run:
    def __init__(self, grammar: Grammar) -> None:
        self.notes = Notes()
        self._grammar = grammar
        self._checker = grammar.checker(self.notes)
        self._line_checker = grammar.line_checker(self.notes) if grammar.line_checker else None
        self._habits: list[Habit] = []
        self._is_after_bom = False

    def read_event(self, number: int, event: Event, payload: object) -> None:
        notes = self.notes
        if notes.is_closed:
            return
        notes.event = number
        if is_error(event.event, payload):
            self._read_error(event.event, as_object(payload))
            return
        try:
            if type(payload) is dict:
                self._note_habits(payload)
                self._checker.read(event.event, payload)
            else:
                self._read_other(event)
        except TooMuchToKeep:
            self._give_up()

    def read_lines(self, frame: Frame, is_terminated: bool) -> None:
        if frame.event is not None and not is_terminated and self._checker.has_ended:
            self.notes.add(Shared.NO_BLANK_LINE, "No blank line ends the last event.")
        if not _is_utf8(frame.wire):
            self.notes.add(Shared.NOT_UTF8, "A line is not valid UTF-8.")
        if self._line_checker is not None:
            self._line_checker.read(frame)
        if self._is_after_bom:
            self._read_after_bom(frame)
        self._is_after_bom = frame.wire == BOM
        if frame.stray.strip():
            self._read_stray(frame.stray)

    def finish(self, is_sse: bool) -> list[Note]:
        try:
            self._checker.close()
        except TooMuchToKeep:
            self._give_up()
        self.notes.is_closed = True
        moot = () if is_sse else (*_SSE_RULES, *self._grammar.sse_rules)
        return [note for note in self.notes.all() if note.rule not in moot]

    def habit_for(self, note: Note) -> Habit | None:
        return next((habit for habit in self._habits if note.rule in habit.rules), None)

    def _read_after_bom(self, frame: Frame) -> None:
        """The standard drops the mark. The SDKs take it for a part of the first field's name."""
        if frame.event is None or self._grammar.skips(frame.event):
            return
        if frame.wire.startswith(self._grammar.needed_lines):
            self.notes.add(Shared.LOST_EVENT, "A byte order mark comes before the first event.")

    def _read_stray(self, stray: str) -> None:
        if self._grammar.needed_lines and (problem := lost_in(stray)):
            self.notes.add(Shared.LOST_EVENT, problem)
        else:
            self.notes.add(Shared.STRAY_TEXT, "A line is no field of an event.")

    def _read_error(self, name: str, payload: Payload) -> None:
        if not self._grammar.raises_on(name, payload):
            self.notes.add(Shared.HIDDEN_ERROR, "An error is not in this dialect's form.")
        self.notes.is_closed = True

    def _read_other(self, event: Event) -> None:
        if not self._grammar.skips(event):
            data = "`[DONE]`" if is_done(event) else "An event's data"
            self.notes.add(Shared.NOT_JSON, f"{data} is no JSON object.")
        elif is_done(event):
            self._checker.read_done()
        elif event.event != "ping":
            self.notes.add(Shared.UNKNOWN_EVENT, "An event's data is no JSON object.")

    def _note_habits(self, payload: Payload) -> None:
        for habit in self._grammar.habits:
            if habit not in self._habits and habit.shows_in(payload):
                self._habits.append(habit)

    def _give_up(self) -> None:
        self.notes.add(Shared.TOO_LARGE, "The stream has too much to remember.")
        self.notes.is_closed = True


def _is_utf8(wire: bytes) -> bool:
    try:
        # A frame of comments may end inside a character, where the stream was cut.
        getincrementaldecoder("utf-8")().decode(wire)
    except UnicodeDecodeError:
        return False
    return True
