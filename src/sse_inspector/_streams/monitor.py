"""An inspector with a clock: the timers of one attempt, and what to hand on. It does no I/O."""

import logging
import traceback
from collections.abc import Callable, Iterable, Sequence
from math import inf
from time import monotonic
from typing import Any, Self, TypedDict

import msgspec
from msgspec.structs import replace

from .._errors.envelopes import MAX_BODY_BYTES
from .._errors.failure import Category, Failure, stream_failure
from .._framing import Chunk
from .._inspector import OPEN, InspectOptions, Inspector
from .._options import check_seconds
from .._report import Outcome, Report, StreamFailed
from ..dialects import Meaning

ERROR_BODY_TIMEOUT = 2.0

log = logging.getLogger("sse_inspector")


class Expired(Exception):
    """A timer ran out during a wait."""


class TimerOptions(TypedDict, total=False):
    deadline: float | None
    first_output_timeout: float | None
    idle_timeout: float | None


class StreamOptions(InspectOptions, TimerOptions, total=False):
    """The options of everything that reads one stream."""


class Timers(msgspec.Struct, frozen=True):
    """`started` and `deadline` are moments; `first_output` and `idle` are spans."""

    started: float
    deadline: float = inf
    first_output: float = inf
    idle: float = inf

    @classmethod
    def start(cls, options: StreamOptions) -> tuple[Self, InspectOptions]:
        """Start the timers that `options` asks for, and return the other options."""
        rest: Any = dict(options)
        spans = []
        for name in ("deadline", "first_output_timeout", "idle_timeout"):
            span = rest.pop(name, None)
            check_seconds(name, span, optional=True)
            spans.append(span or inf)
        now = monotonic()
        return cls(now, now + spans[0], spans[1], spans[2]), rest

    @property
    def due(self) -> float:
        """When the wait for the first output ends."""
        return min(self.deadline, self.started + self.first_output)


class Monitor(Inspector):
    """Hands on payload events. A reader calls `take` for each chunk until `over`, or else `end`.

    Before each read it calls `begin_wait`, so time in the consumer does not count as waiting.
    """

    __slots__ = (
        *("_deadline", "_due", "_first_output", "_idle", "_longest_gap", "_on_end", "_patience"),
        *("_since", "_timers", "_waited", "_has_trailer", "over"),
    )

    _reraises = False  # Whether `error` gives the source's own exception.

    def __init__(
        self,
        timers: Timers,
        status: int = 200,
        headers: object = None,
        options: InspectOptions | None = None,
        on_end: Callable[[Report], Report] | None = None,
    ) -> None:
        super().__init__(status=status, headers=headers, **options or {})
        self.over = False
        self._has_trailer = False  # Events came after the end, and are no part of the answer.
        self._timers, self._on_end = timers, on_end
        self._sink = []
        self._deadline, self._idle = timers.deadline, timers.idle
        self._since = monotonic()  # When the present wait began.
        self._patience = inf  # How much longer the wait for output, or for an event, may last.
        self._waited = 0.0  # Since the last payload event.
        self._first_output: float | None = None
        self._longest_gap: float | None = None
        self._due = timers.due
        self.receive(status, headers)

    def receive(self, status: int, headers: object) -> None:
        """The head of the response, for a monitor that was already timing the wait for it."""
        self._status, self._headers = status, headers
        self._patience = self._timers.started + self._timers.first_output - monotonic()
        if self._has_error_status:
            self._stopped, self._patience = True, ERROR_BODY_TIMEOUT

    def want_text(self) -> None:
        """Hand on the answer's text in place of events."""
        self._wants_text = True

    def begin_wait(self) -> float:
        """A read begins. Returns the moment at which it must end."""
        now = self._since = monotonic()
        due = now + self._patience
        due = self._due = due if due < self._deadline else self._deadline
        return due

    def take(self, chunk: Chunk) -> Sequence[Any]:
        """The items that this chunk completes."""
        now = monotonic()
        if self._sink:
            self._sink = []
        if now >= self._due:  # Not every read can be interrupted, and some never suspend.
            if self._first_output is not None:
                self.feed(chunk)
            self._close(Expired())
            return self._sink or ()
        payload = self._events - self._idle_events
        self.feed(chunk)
        if payload == self._events - self._idle_events:
            waited = monotonic() - self._since  # A flood of keep-alives takes time to read, too.
            self._waited += waited
            self._patience -= waited
        elif self._first_output is not None:
            self._progress(now)
        else:
            self._progress_before_output(now)
        if self._stopped:
            self._on_stopped()
        return self._sink or ()

    def _progress(self, now: float) -> None:
        gap = now - self._since + self._waited
        if gap > self._longest_gap:  # type: ignore[operator]
            self._longest_gap = gap
        self._waited, self._patience = 0.0, self._idle

    def _progress_before_output(self, now: float) -> None:
        patience = self._patience - (now - self._since)
        if self._longest_gap is None:  # The wait for the first event is no gap between events.
            self._longest_gap, self._since, self._waited = 0.0, now, 0.0
        self._progress(now)
        if self._answer.has_output:
            self._first_output = now - self._timers.started
        else:
            self._patience = patience

    def end(self, exc: BaseException | None = None) -> Sequence[Any]:
        """The source has ended, or raised `exc`. Returns the last items."""
        if self._sink:
            self._sink = []
        # A blocking read that is cut off at its due time ends in an error or EOF of its own.
        late = monotonic() >= self._due and isinstance(exc, Exception | None)
        self._close(Expired() if late else exc)
        return self._sink or ()

    def leave(self, exc: BaseException, *, early: bool = False) -> None:
        """The consumer has gone; `early` if it left items behind, though the end may have come."""
        if early and self._failure is None and not (self.over or self._has_trailer):
            self._outcome = OPEN
        self._framer.close_tail(None)
        self._close(exc)

    def error(self) -> BaseException | None:
        """What to raise once everything has been handed on."""
        return None if self.report.failure is None else StreamFailed(self.report)

    @property
    def report(self) -> Report:
        if self._sealed is not None:
            return self._sealed
        duration = monotonic() - self._timers.started
        first = self._first_output
        return replace(
            super().report,
            time_to_first_output=duration if first is None and self._answer.has_output else first,
            longest_gap=self._longest_gap,
            duration=duration,
        )

    def _on_stopped(self) -> None:
        if not self._has_error_status or len(self._body) >= MAX_BODY_BYTES:
            self._close(None)

    def _close(self, exc: BaseException | None) -> None:
        if self.over:
            return
        self.over = True
        if isinstance(exc, Expired) and self._longest_gap is not None:
            stalled = self._waited + monotonic() - self._since
            self._longest_gap = max(self._longest_gap, stalled)
        self.finish(exc)

    def _failure_of(self, exc: BaseException) -> Failure:
        if not isinstance(exc, Expired):
            failure = super()._failure_of(exc)
            if failure.category is Category.UNKNOWN and not self._reraises:
                # Likely a bug in the caller's source. Its text could hold a key; its frames cannot.
                frames = "".join(traceback.format_tb(exc.__traceback__))
                log.warning("The source raised %s:\n%s", type(exc).__name__, frames)
            return failure
        timers = self._timers
        if self._due == self._deadline:
            return stream_failure(Category.TIMEOUT, "The deadline passed.", "deadline")
        if self._first_output is None:
            message = f"No output came within {timers.first_output:g} s."
            return stream_failure(Category.TIMEOUT, message, "first_output_timeout")
        return stream_failure(
            Category.TIMEOUT, f"No event came for {timers.idle:g} s.", "idle_timeout"
        )

    def _fail(
        self, failure: Failure, outcome: Outcome = Outcome.FAILED, *, forward: bool = False
    ) -> None:
        self._stopped |= self._outcome is OPEN  # After a proper end, nothing is a fault.
        super()._fail(failure, outcome)

    def _apply(self, meanings: Iterable[Meaning], is_error: bool) -> str | None:
        self._has_trailer |= self._outcome is not OPEN
        return super()._apply(meanings, is_error)

    def _conclude(self, failure: Failure | None) -> None:
        super()._conclude(failure)
        on_end, self._on_end = self._on_end, None
        if on_end is not None:
            self._sealed = on_end(self.report)
