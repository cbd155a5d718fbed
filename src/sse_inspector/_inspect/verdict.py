"""The phase of a stream, and the only code that changes it.

    OPEN ──▶ ENDED ────┐        ENDED: its own final event has come.
      │                ├──▶ CLOSED: the bytes have stopped.
      └────▶ FAULTED ──┘        FAULTED: it went wrong.

The verdict is given on leaving OPEN, and nothing changes it afterwards.
"""

from enum import Enum, auto

from .._errors.failure import Category, Failure, stream_failure
from .._report import IncompleteReason, Outcome

_OUTCOME_OF_EXCEPTION = {
    Category.ABORTED: Outcome.ABORTED,
    Category.NETWORK: Outcome.TRUNCATED,
    Category.TIMEOUT: Outcome.TRUNCATED,
    Category.STREAM: Outcome.TRUNCATED,
    Category.UNKNOWN: Outcome.TRUNCATED,
}


class Phase(Enum):
    OPEN = auto()
    ENDED = auto()
    FAULTED = auto()
    CLOSED = auto()


OPEN = Phase.OPEN  # Looking a member up costs as much as a call.
ENDED = Phase.ENDED
CLOSED = Phase.CLOSED
_NO_OUTCOME = Outcome.OPEN
_COMPLETED = Outcome.COMPLETED


class Verdict:
    __slots__ = ("failure", "incomplete_reason", "outcome", "phase")

    def __init__(self) -> None:
        self.phase = OPEN
        self.outcome = _NO_OUTCOME
        self.failure: Failure | None = None
        self.incomplete_reason: IncompleteReason | None = None

    def end(self, incomplete_reason: IncompleteReason | None = None) -> None:
        """A proper end."""
        if self.phase is OPEN:
            self.phase = ENDED
            self.outcome = Outcome.INCOMPLETE if incomplete_reason else _COMPLETED
            self.incomplete_reason = incomplete_reason

    def end_without_proof(self) -> None:
        if self.phase is OPEN:
            self.phase = ENDED
            self.outcome = Outcome.UNVERIFIED

    def fail(self, failure: Failure, outcome: Outcome = Outcome.FAILED) -> None:
        if self.phase is OPEN:
            self.phase = Phase.FAULTED
            self.outcome = outcome
            self.failure = failure

    def cut_short(self, message: str) -> None:
        self.fail(stream_failure(Category.STREAM, message), Outcome.TRUNCATED)

    def interrupt(self, failure: Failure) -> None:
        """An exception stopped the bytes."""
        self.fail(failure, _OUTCOME_OF_EXCEPTION.get(failure.category, Outcome.FAILED))

    def close(self) -> None:
        self.phase = CLOSED
