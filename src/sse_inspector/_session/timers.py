"""The timers of one attempt. They are told the time, and they judge only time spent waiting."""

from math import inf

from .._errors.failure import Category, Failure, stream_failure

ERROR_BODY_TIMEOUT = 2.0

# If we were held up ourselves, what upstream sent in time is still waiting to be read. So a wait
# that has run out gets this much more, in which one keep-alive can use up only a step.
GRACE = 0.05
_GRACE_STEP = 0.02


class Interruption(Exception):
    """Something of ours, and not the source, ended a stream."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Expired(Interruption):
    """A timer ran out."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(stream_failure(Category.TIMEOUT, message, code))


class Timers:
    """`started` and `deadline` are moments. `first_output` and `idle` are spans."""

    __slots__ = (
        *("_allowance", "_silence", "_wait_began", "deadline", "first_output", "idle"),
        *("longest_gap", "started", "time_to_first_output"),
    )

    def __init__(
        self, now: float, deadline: float = inf, first_output: float = inf, idle: float = inf
    ) -> None:
        self.started = now
        self.deadline = deadline
        self.first_output = first_output
        self.idle = idle
        self.time_to_first_output: float | None = None
        self.longest_gap: float | None = None
        self._wait_began = now
        self._allowance = first_output  # How much longer upstream may keep us waiting.
        self._silence = 0.0  # How long it has, since its last event.

    @property
    def due(self) -> float:
        """When the present wait must end."""
        return min(self._wait_began + self._allowance, self.deadline)

    def begin_wait(self, now: float) -> float:
        """Returns `due`. Time before this call was the consumer's, and so is not counted."""
        self._wait_began = now
        if now >= self.deadline or self._allowance < -GRACE:
            raise self.expiry(now)
        due = now + self._allowance
        return due if due < self.deadline else self.deadline

    def limit(self, first_output: float | None, idle: float | None, now: float) -> None:
        """Set both spans, and start the wait for output anew."""
        self.first_output = first_output or inf
        self.idle = idle or inf
        self.allow(self.first_output, now)

    def keep_only_deadline(self, now: float) -> None:
        self.limit(None, None, now)

    def allow(self, seconds: float, now: float) -> None:
        """Start the wait anew, with another limit."""
        self._allowance = seconds
        self._wait_began = now

    def hurry(self, seconds: float, now: float) -> None:
        """Wait no longer than this for another event."""
        self.idle = min(self.idle, seconds)
        if self._allowance > self.idle:
            self.allow(self.idle, now)

    def note_nothing(self, now: float) -> None:
        """A wait brought only headers, a keep-alive, or part of an event."""
        waited = now - self._wait_began
        self._wait_began = now
        self._silence += waited
        if waited <= self._allowance:
            self._allowance -= waited
        else:
            self._allowance = max(self._allowance - waited, min(self._allowance, 0) - _GRACE_STEP)

    def note_preamble(self, now: float) -> None:
        """A wait brought an event, but no output yet."""
        self.note_nothing(now)
        # The wait for the very first event is no gap between events.
        self.longest_gap = 0.0 if self.longest_gap is None else max(self.longest_gap, self._silence)
        self._silence = 0.0

    def note_first_output(self, now: float) -> None:
        self.note_preamble(now)
        self.time_to_first_output = now - self.started
        self._allowance = self.idle

    def note_event(self, now: float) -> None:
        """A wait brought an event, after output had begun."""
        gap = now - self._wait_began + self._silence
        if gap > self.longest_gap:  # type: ignore[operator]
            self.longest_gap = gap
        self._wait_began = now
        self._silence = 0.0
        self._allowance = self.idle

    def note_stall(self, now: float) -> None:
        """A timer ended the wait."""
        if self.longest_gap is not None:
            self.note_preamble(now)

    def expiry(self, now: float) -> Expired:
        if now >= self.deadline:
            return Expired("The deadline passed.", "deadline")
        if self.time_to_first_output is None:
            return Expired(
                f"No output came within {self.first_output:g} s.", "first_output_timeout"
            )
        return Expired(f"No event came for {self.idle:g} s.", "idle_timeout")
