"""One response, from its first byte to its report.

A reader calls `take` for each chunk until `is_over`, or else `end`. Both give the items to hand
on. `take` gives them lazily, so that no frame is judged before the caller has the one before it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import inf
from typing import Any

from msgspec.structs import replace

from .._errors.envelopes import MAX_BODY_BYTES
from .._framing.frames import Chunk, Event, Frame, to_bytes
from .._inspect.bodies import Body
from .._inspect.inspector import Inspector
from .._inspect.roles import PAYLOAD, Role
from .._inspect.verdict import ENDED, OPEN
from .._report import Report
from ..dialects._spec import LINGER
from .forwarding import Form, Forwarding, Step
from .timers import ERROR_BODY_TIMEOUT, Expired, Timers

Items = Iterable[Any]  # Events, text or bytes, as the forwarding's form says.
Splice = Callable[[Frame], Sequence[Frame]]

# Looking a member up costs as much as a call.
_EVENTS = Form.EVENTS
_TEXT = Form.TEXT
_FRAMES = Form.FRAMES
_FORWARD = Step.FORWARD
_PAYLOAD_ROLES = (PAYLOAD, Role.FINAL, Role.TRAILER)


class Session:
    __slots__ = (
        *("_final_report", "_form", "_forwarding", "_is_flowing", "_text", "clock", "inspector"),
        *("fails_quietly", "is_over", "last_event", "last_frame", "may_be_a_feed", "splice"),
        "timers",
    )

    def __init__(
        self,
        inspector: Inspector,
        timers: Timers,
        clock: Callable[[], float],
        forwarding: Forwarding,
    ) -> None:
        self.inspector = inspector
        self.timers = timers
        self.clock = clock
        self.is_over = False
        self.may_be_a_feed = False
        """The request was no model's, or may not have been. See `is_feed`."""
        self.fails_quietly = False
        """Its failure is another protocol's business: to be reported, but not raised."""
        self.splice: Splice | None = None
        """Replaces each frame with none or several, before they are inspected."""
        self.last_event: Event | None = None
        """The last payload event that was forwarded."""
        self.last_frame: bytes | None = None
        """Set if a frame stopped the stream: to that frame, or to b"" if it is unfit to pass."""
        self._is_flowing = False  # Output has been forwarded.
        self._text: list[str] = []
        self._final_report: Report | None = None
        self.use(forwarding)

    def use(self, forwarding: Forwarding) -> None:
        """Choose what to hand on, before the first chunk."""
        self._forwarding = forwarding
        self._form = forwarding.form
        if self._form is _TEXT:
            self.inspector.progress.on_text = self._text.append

    def read_head(self, status: int, headers: object, body: Body = Body.STREAM) -> None:
        self.inspector.read_head(status, headers, body)
        if self.inspector.head.is_error and not self._forwarding.is_passive:
            self.timers.allow(ERROR_BODY_TIMEOUT, self.clock())

    @property
    def is_decided(self) -> bool:
        """More bytes could not change the verdict."""
        return self.inspector.verdict.phase is not OPEN

    @property
    def is_feed(self) -> bool:
        """A subscription, a log or a tool's session: it has no end, and may stop at any time.

        A stream that turns out to speak a known dialect is an answer after all.
        """
        return self.may_be_a_feed and self.inspector.is_foreign

    @property
    def report(self) -> Report:
        if self._final_report is not None:
            return self._final_report
        report = self.inspector.report
        duration = self.clock() - self.timers.started
        first_output = self.timers.time_to_first_output
        if first_output is None and report.has_output:
            first_output = duration
        gap = self.timers.longest_gap
        return replace(
            report, time_to_first_output=first_output, longest_gap=gap, duration=duration
        )

    def take(self, chunk: Chunk) -> Items:
        """The items that this chunk completes."""
        inspector = self.inspector
        event = inspector.framing.sole_event(chunk) if self.splice is None else None
        if event is None:
            frames = inspector.split(chunk, self._form is not _FRAMES)
            if frames or inspector.head.is_error:
                return self._forward_all(frames, self.clock())
            self.timers.note_nothing(self.clock())
            return ()
        role = inspector.read_event(event)
        if role is not PAYLOAD or not self._is_flowing:
            return self._forward(Frame(to_bytes(chunk), event), role, self.clock())
        # Shortcut: the chunk is one event of an answer under way, which every driver forwards.
        self.timers.note_event(self.clock())
        self.last_event = event
        if self._form is _EVENTS:
            return (event,)
        return self._pop_text() if self._form is _TEXT else (chunk,)

    def end(self, exc: Exception | None = None) -> Items:
        """The source has ended, or raised `exc`. Returns the last items."""
        if self.is_over:
            return ()
        if isinstance(exc, Expired):
            self.timers.note_stall(self.clock())
        framing = self.inspector.framing
        items = []
        if self.is_feed and exc is None and not framing.is_mid_line:
            self.fails_quietly = True
            items = [framing.tail]  # Its bytes pass as they came, with no end added.
        elif frames := framing.flush():
            items = list(self._forward_all(frames, self.clock()))
        self._close(exc)
        return items

    def leave(self, exc: BaseException) -> None:
        """The consumer has gone. Some, such as LiteLLM, stop reading at the finish reason."""
        if not self.is_over:
            has_it_all = type(exc) is GeneratorExit and self.inspector.progress.all_finished
            self.inspector.drop_unread()
            self._close(None if has_it_all or self.is_feed else exc)

    def _forward_all(self, frames: Sequence[Frame | Event], now: float) -> Iterator[Any]:
        inspector = self.inspector
        form = self._form
        text = self._text
        has_payload = False
        for frame in frames if self.splice is None else self._spliced(frames, self.splice, now):
            if self.is_over:
                return
            if type(frame) is Event:
                event: Event | None = frame
                role = inspector.read_event(frame)
            else:
                event = frame.event
                role = inspector.read_frame(frame)
            if role is PAYLOAD and self._is_flowing:  # The same shortcut.
                if not has_payload:
                    has_payload = True
                    self.timers.note_event(now)
                self.last_event = event
                if form is _EVENTS:
                    yield event
                elif form is _TEXT:
                    yield from text
                    text.clear()
                else:
                    yield _as_frame(frame).wire
                continue
            has_payload = has_payload or role in _PAYLOAD_ROLES
            yield from self._forward(_as_frame(frame), role, now)
        if not has_payload:
            self.timers.note_nothing(self.clock())  # A flood takes time to read, too.
        if inspector.head.is_error and inspector.framing.byte_count >= MAX_BODY_BYTES:
            self._close(None)

    def _spliced(
        self, frames: Sequence[Frame | Event], splice: Splice, now: float
    ) -> Iterator[Frame]:
        for frame in map(_as_frame, frames):
            replacements = splice(frame)
            if not replacements and frame.event is not None:  # It is dropped, but shows life.
                self.timers.allow(
                    self.timers.idle if self._is_flowing else self.timers.first_output, now
                )
            yield from replacements

    def _forward(self, frame: Frame, role: Role, now: float) -> Items:
        step = self._forwarding.steps.get(role, _FORWARD)
        if role in _PAYLOAD_ROLES:
            self.last_event = frame.event
            self._note_payload(now)
        else:
            self.timers.note_nothing(now)
        if self.inspector.verdict.phase is ENDED:
            self._linger(now)
        if frame.flaw is not None or step is Step.LAST or step is Step.STOP:
            self.last_frame = frame.wire if step is Step.LAST else b""
            self.fails_quietly = False
            self.inspector.drop_unread()
            self._close(None)
        elif role is Role.FOREIGN_ERROR:
            self.fails_quietly = True

        if self._form is _TEXT:  # An event that fails may still have some.
            return self._pop_text()
        if step is not _FORWARD:
            return ()
        return (frame.event,) if self._form is _EVENTS else (frame.wire,)

    def _pop_text(self) -> list[str]:
        pieces = self._text.copy()
        self._text.clear()
        return pieces

    def _note_payload(self, now: float) -> None:
        timers = self.timers
        if self._is_flowing:
            timers.note_event(now)
        elif self.inspector.progress.has_output:
            self._is_flowing = True
            if self.is_feed:
                timers.idle = inf
            timers.note_first_output(now)
        else:
            timers.note_preamble(now)

    def _linger(self, now: float) -> None:
        """After the end, wait only briefly for the connection to close."""
        if self._forwarding.is_passive or self.is_feed:
            return
        dialect = self.inspector.dialect
        seconds = LINGER if dialect is None or self.inspector.saw_done else dialect.linger
        self.timers.hurry(seconds, now)

    def _close(self, exc: BaseException | None) -> None:
        if not self.is_over:
            self.is_over = True
            self.inspector.finish(exc)
            self._final_report = self.report


def _as_frame(frame: Frame | Event) -> Frame:
    return Frame(b"", frame) if type(frame) is Event else frame
