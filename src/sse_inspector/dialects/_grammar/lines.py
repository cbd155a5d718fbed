"""Lines that the standard for server-sent events allows, but an official SDK cannot take."""

from typing import Protocol

from ..._framing.frames import Event, Frame
from .notes import Notes
from .rules import Shared


class LineChecker(Protocol):
    def read(self, frame: Frame) -> None: ...


def is_done(event: Event) -> bool:
    return event.data.startswith("[DONE]")


class OpenAiLines:
    """The openai SDK makes an event of any field, where the standard needs `data`.

    It also keeps the last id, so that after one every blank line makes an event.
    """

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._has_id = False
        self._is_after_cr = False
        self._has_stopped = False

    def read(self, frame: Frame) -> None:
        # A CRLF may be split between two frames. Its LF is then no blank line.
        wire = frame.wire.removeprefix(b"\n") if self._is_after_cr else frame.wire
        self._is_after_cr = frame.wire.endswith(b"\r")
        if self._has_stopped:
            return
        if frame.event is None:
            self._read_block_without_data(wire)
        else:
            self._has_id = bool(frame.event.id)
            self._has_stopped = is_done(frame.event)

    def _read_block_without_data(self, wire: bytes) -> None:
        has_field = False
        for line in wire.splitlines():
            name, _, value = line.partition(b":")
            has_value = bool(value.removeprefix(b" "))
            if name == b"id":
                self._has_id = has_value
            if name in (b"event", b"id", b"retry") and has_value:
                has_field = True
            if not line:
                self._read_blank_line(has_field)

    def _read_blank_line(self, has_field: bool) -> None:
        if has_field:
            problem = "A block has `event:`, `id:` or `retry:` but no `data:`."
            self._notes.add(Shared.BAD_LINE, problem)
        elif self._has_id:
            problem = "After an `id:`, a blank line ends a comment, or nothing at all."
            self._notes.add(Shared.BAD_LINE, problem)
