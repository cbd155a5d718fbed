"""Finish reasons: whether a dialect has them, and whether they fit the answer."""

from collections.abc import Collection

from .._registry import ENDINGS, ending_of
from .._spec import Stop
from .calls import CallLog
from .notes import Notes, quoted
from .rules import Shared

_MAX_LENGTH = 128


class Finish:
    """The finish reason of one choice."""

    def __init__(self, notes: Notes, known: Collection[str]) -> None:
        self.reason = ""
        self.event = 0
        self._notes = notes
        self._known = known

    @property
    def is_cut(self) -> bool:
        """Whether the reason excuses what is left unfinished."""
        return ending_of(self.reason) not in (Stop.NORMAL, Stop.FOR_CALLS, Stop.NOT_YET)

    def set(self, reason: str) -> None:
        notes = self._notes
        reason = reason[:_MAX_LENGTH]
        if reason == self.reason:
            notes.add(Shared.FINISH_TWICE, f"The finish reason {quoted(reason)} comes again.")
        elif self.reason:
            problem = f"The finish reason {quoted(self.reason)} becomes {quoted(reason)}."
            notes.add(Shared.FINISH_CHANGED, problem)
        if reason not in self._known:
            is_foreign = reason.lower() in ENDINGS
            rule = Shared.FOREIGN_FINISH_REASON if is_foreign else Shared.UNKNOWN_FINISH_REASON
            notes.add(rule, f"{quoted(reason)} is no finish reason of this dialect.")
        self.reason = reason
        self.event = notes.event

    def note_output(self) -> None:
        if self.reason:
            self._notes.add(Shared.AFTER_FINISH, "Output comes after the finish reason.")

    def check_calls(self, calls: CallLog, has_call: bool) -> None:
        if not self.reason or self.is_cut:
            return
        calls.check_all_whole()
        ending = ending_of(self.reason)
        subject = f"The finish reason is {quoted(self.reason)}"
        if ending is Stop.FOR_CALLS and not has_call:
            self._notes.add(Shared.FINISH_WITHOUT_CALL, f"{subject}, but no call came.", self.event)
        elif ending is Stop.NORMAL and has_call:
            self._notes.add(Shared.CALL_WITHOUT_FINISH, f"{subject} after a call.", self.event)
