"""What a guard remembers of its upstreams. It is the only state that requests share."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from .._errors.failure import TRANSIENT, Failure
from .decision import is_refusal

U = TypeVar("U", bound=Hashable)

_FAILURES_BEFORE_A_REST = 3


@dataclass(slots=True)
class _Record:
    failures: int = 0  # In a row.
    rests_until: float | None = None  # It stays set, though past, until a trial succeeds.
    asked_until: float = 0.0  # The part of the rest that the upstream itself asked for.
    is_on_trial: bool = False


@dataclass(frozen=True, slots=True)
class Choice(Generic[U]):
    upstream: U
    is_trial: bool = False
    """This request finds out whether the upstream is back, while others stay away."""
    pause: float = 0.0
    """What is left of a pause that it asked for. It was chosen because all are resting."""


class Health(Generic[U]):
    """Safe across threads and tasks: nothing waits while it holds the lock."""

    def __init__(self) -> None:
        self._records: defaultdict[U, _Record] = defaultdict(_Record)
        self._lock = threading.RLock()  # A collected response may report in the middle of a call.

    def peek(self, candidates: Sequence[U], now: float) -> Choice[U]:
        """The first candidate that is awake or due a trial; if all rest, the first to wake."""
        with self._lock:
            for upstream in candidates:
                record = self._records[upstream]
                if record.rests_until is None:
                    return Choice(upstream)
                if record.rests_until <= now and not record.is_on_trial:
                    return Choice(upstream, is_trial=True)
            upstream = min(candidates, key=lambda each: self._records[each].rests_until or 0)
            return Choice(upstream, pause=max(self._records[upstream].asked_until - now, 0))

    def choose(self, candidates: Sequence[U], now: float) -> Choice[U]:
        """As `peek`. The caller must then tell how it went, with `note`."""
        with self._lock:
            choice = self.peek(candidates, now)
            self._records[choice.upstream].is_on_trial |= choice.is_trial
            return choice

    def note_output(self, choice: Choice[U]) -> None:
        """The upstream has begun to answer, which is all that a trial needs to know."""
        if choice.is_trial:
            with self._lock:
                self._records[choice.upstream].rests_until = None

    def note(self, choice: Choice[U], failure: Failure | None, now: float, cooldown: float) -> None:
        with self._lock:
            record = self._records[choice.upstream]
            if choice.is_trial:
                record.is_on_trial = False
            if failure is None:
                record.failures = 0
                if choice.is_trial:  # An earlier request's success does not end a later rest.
                    record.rests_until = None
            elif failure.type == "PoolTimeout":
                pass  # The request never left our own client.
            elif is_refusal(failure) or failure.category in TRANSIENT:
                self._note_failure(record, failure, now, cooldown)

    def _note_failure(self, record: _Record, failure: Failure, now: float, cooldown: float) -> None:
        record.failures += 1
        is_down = record.failures >= _FAILURES_BEFORE_A_REST or record.rests_until is not None
        if failure.retry_after:
            record.asked_until = max(record.asked_until, now + failure.retry_after)
            record.rests_until = record.asked_until
        elif is_down or is_refusal(failure):
            end = max(record.asked_until, now + cooldown)
            record.rests_until = end if end > now else None
