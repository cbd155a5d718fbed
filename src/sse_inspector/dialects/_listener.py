"""The words that all dialects have for what an event says.

A dialect reads an event by telling a listener. The verdict, the answer and `text()` all come
from that one reading. An empty text is no output, so a reader need not check for one.
"""

from enum import Enum, auto
from typing import Protocol

import msgspec

from .._report import Usage

CallIndex = int | str


class CallKind(Enum):
    FUNCTION = auto()  # Its arguments are JSON.
    FREE_FORM = auto()  # Its input is any text.


class Call(msgspec.Struct, gc=False):
    """What an event says about a call that comes in pieces."""

    index: CallIndex
    """What later events know it by."""
    id: str | None = None
    name: str | None = None
    piece: str | None = None
    arguments: object = None
    """All of them, as text or as an object, in place of any pieces that came before."""
    kind: CallKind = CallKind.FUNCTION
    repeats: bool = False
    """The event sums up a call that may have come already."""
    patches: tuple[tuple[str, object], ...] = ()
    """Values by JSON path, which is how Vertex streams arguments."""


class Listener(Protocol):
    # Content

    def add_text(self, text: str | None, choice: int = 0) -> None: ...

    def add_reasoning(self, text: str | None, choice: int = 0) -> None: ...

    def add_refusal(self, text: str | None, choice: int = 0) -> None: ...

    def note_reasoning(self) -> None:
        """Output that is no answer, and whose text is not in this event."""

    def note_output(self, choice: int = 0) -> None:
        """Any other part of an answer, such as audio or an image."""

    def begin_step(self) -> None:
        """An agent's next call of its model."""

    def withdraw_step(self) -> None:
        """The present step is being tried again, so its output is no part of the answer."""

    # Content that should have come before. It counts only if it did not.

    def recap_part(self, text: str | None, part: tuple[int, int]) -> None:
        """The text of a part that has just ended. Parts end in rising order."""

    def recap_text(self, text: str | None, offset: int = 0) -> None:
        """Text that belongs after the first `offset` characters of the answer."""

    def recap_asides(self, reasoning: str | None, refusal: str | None) -> None: ...

    # Tools

    def add_call(self, call: Call, choice: int = 0) -> None: ...

    def add_arguments(self, index: CallIndex, piece: str | None, choice: int = 0) -> None: ...

    def end_call(self, index: CallIndex, choice: int = 0) -> None:
        """The block with this index has ended. If it is a call, no more of it will come."""

    def withdraw_call(self, index: CallIndex) -> None:
        """The call with this index or id is no longer for the application to run."""

    def add_whole_call(
        self, id: str | None, name: str | None, arguments: object, choice: int = 0
    ) -> None: ...

    def note_call(self, choice: int = 0) -> None:
        """A call for the application that has no name and arguments, such as a mouse click."""

    def note_hosted_tool(self, index: CallIndex | None = None, choice: int = 0) -> None:
        """The provider runs a tool, which may have acted. Pieces under `index` are that tool's."""

    # The response

    def start(self, response_id: str | None, model: str | None) -> None:
        """The event that opens a response. A stream has only one."""

    def identify(self, response_id: str | None, model: str | None) -> None: ...

    def open_choice(self, choice: int) -> None: ...

    def finish(self, reason: str | None, choice: int = 0, native: str | None = None) -> None:
        """A choice has ended, until more output reopens it. `native` is a more exact reason."""

    def add_usage(self, usage: Usage) -> None:
        """Counts are cumulative. Tell them after a finish reason that comes in the same event."""

    def fail(self, envelope: object) -> None: ...

    def end(self) -> None:
        """The stream's final event."""
