"""Making a later attempt's frames follow on from those that the caller already has."""

from collections import deque
from collections.abc import Iterable, Sequence

from .._errors.envelopes import carries_error
from .._framing.frames import Event, Flaw, Frame
from .._framing.sse import BOM
from .._inspect.inspector import Inspector
from .._inspect.interpreter import SPECIAL_NAMES, is_keep_alive
from .._json import Payload, as_count, as_text, dump, load
from .._report import IncompleteReason, Outcome
from ..dialects._recovery import Resumption, Splicer
from ..dialects._seam import UnclearSeam

_UNCLEAR_SEAM = Flaw(
    "The continuation begins with the text so far, which is too short to tell from an echo.",
    "unclear_seam",
)


class Bookmark:
    """Follows the cursor of a background stream, and drops what its server sends again."""

    def __init__(self, resumption: Resumption) -> None:
        self.cursor: int | str | None = None
        self._resumption = resumption
        self._is_catching_up = False  # It has been resumed, and nothing new has come yet.
        self._was_resumed = False
        self._is_behind = False  # The server has gone back to before the cursor.
        self._ids: set[int | str] = set()
        # Events with no cursor are known by a hash: before the first cursor, and since the last.
        self._opening: set[int] = set()
        self._since_cursor: list[int] = []
        self._expected: deque[int] = deque()

    def note_resumption(self) -> None:
        self._was_resumed = True
        self._is_catching_up = True
        self._is_behind = False
        self._expected = deque(self._since_cursor)

    def keep_new(self, frame: Frame) -> Sequence[Frame]:
        payload = _payload_of(frame)
        if frame.event is None or payload is None:
            return () if self._was_resumed and frame.wire == BOM else (frame,)
        given = payload.get(self._resumption.field)
        cursor = as_count(given) if self._resumption.is_numbered else as_text(given) or None
        is_new = (
            self._is_new_without_cursor(frame.event) if cursor is None else self._is_new(cursor)
        )
        if is_new:
            self._is_catching_up = False
        return (frame,) if is_new else ()

    def _is_new(self, cursor: int | str) -> bool:
        if type(cursor) is int and type(self.cursor) is int:
            is_old = cursor <= self.cursor
        else:
            is_old = cursor in self._ids
        if is_old and self._was_resumed:
            self._is_behind = cursor != self.cursor
            return False
        if type(cursor) is str:
            self._ids.add(cursor)
        self.cursor = cursor
        self._is_behind = False
        self._since_cursor.clear()
        self._expected.clear()
        return True

    def _is_new_without_cursor(self, event: Event) -> bool:
        mark = hash(event.data)
        if self._is_behind or (self._is_catching_up and mark in self._opening):
            return False
        if self._expected and self._expected[0] == mark:
            self._expected.popleft()
            return False
        if self.cursor is None:
            self._opening.add(mark)
        else:
            self._since_cursor.append(mark)
        return True


class Graft:
    """Turns each frame of a continuation into those that go on from what the caller has."""

    def __init__(self, splicer: Splicer) -> None:
        self._splicer = splicer
        self._alone = Inspector()  # It judges the continuation as if nothing had come before.

    def __call__(self, frame: Frame) -> Sequence[Frame]:
        event = frame.event
        if event is None:
            return () if frame.wire == BOM else (frame,)
        self._alone.read_event(event)
        if self._is_a_dud():
            return ()  # Its end must not pass for the answer's, which stays cut.
        if event.data.startswith("[DONE]"):
            return [*_frames_of(self._splicer.flush(), is_named=False), frame]
        payload = _payload_of(frame)
        if payload is None:
            return (frame,)
        try:
            return _frames_of(self._splicer.splice(payload), is_named=event.event != "message")
        except UnclearSeam:
            return (Frame(b"", flaw=_UNCLEAR_SEAM),)

    def _is_a_dud(self) -> bool:
        """A model that only stops says that the text was whole. One that only reasons does not."""
        verdict = self._alone.verdict
        progress = self._alone.progress
        if verdict.outcome is Outcome.TRUNCATED:
            return True
        has_stopped = progress.all_finished or verdict.incomplete_reason is not None
        has_only_reasoned = progress.has_output and not progress.text_length
        return (
            has_stopped
            and has_only_reasoned
            and progress.incomplete_reason() is IncompleteReason.EMPTY
        )


def _payload_of(frame: Frame) -> Payload | None:
    """None for a frame that is no part of the answer: an error, a keep-alive, or anything odd."""
    event = frame.event
    if event is None or frame.stray or event.event in SPECIAL_NAMES:
        return None
    payload = load(event.data)
    if type(payload) is not dict or carries_error(payload) or is_keep_alive(event.event, payload):
        return None
    return payload


def _frames_of(payloads: Iterable[Payload], *, is_named: bool) -> list[Frame]:
    frames = []
    for payload in payloads:
        name = as_text(payload.get("type")) if is_named else ""
        event = Event(name if name.isidentifier() else "message", dump(payload))
        frames.append(Frame(event.encode(), event))
    return frames
