"""The words that all dialects have for what an event says."""

from enum import Enum, auto

import msgspec

from .._report import Usage

CallIndex = int | str


class CallKind(Enum):
    FUNCTION = auto()  # Its arguments are JSON.
    FREE_FORM = auto()  # Its input is any text.
    HOSTED = auto()  # The provider runs it, so its arguments are not our business.


class Call(msgspec.Struct, frozen=True, gc=False):
    """What an event says about a tool call, beyond a further piece of its arguments."""

    index: CallIndex | None
    """What later events know it by. None for a call that is complete in this event."""
    id: str = ""
    name: str = ""
    first_piece: str = ""
    whole_arguments: str = ""
    """All of the arguments, in place of any pieces that came before."""
    patches: tuple[tuple[str, object], ...] = ()
    """Values by JSON path, which is how Vertex streams arguments."""
    kind: CallKind = CallKind.FUNCTION


class Meaning(msgspec.Struct, frozen=True, gc=False):
    """What an event says about one choice. `Meaning()` is an event that changes nothing."""

    text: str = ""
    """A piece of the answer's text."""
    output: bool = False
    """Any other part of an answer, such as audio or an image."""
    tool_call: bool = False
    """A tool call, or part of one."""
    usage: Usage | None = None
    finish_reason: str = ""
    """The choice has ended, until more output reopens it."""
    choice: int | None = None
    """Which choice, where there can be several. Naming one opens it."""
    final: bool = False
    """The stream has ended."""
    cut: bool = False
    """The provider cut the answer, whatever the finish reason says."""
    error: object = None
    """An error envelope, for `normalize`."""
    recap: str = ""
    """Text that should have come before. It is handed on only if it did not."""
    arguments: tuple[tuple[CallIndex, str], ...] = ()
    """Pieces of JSON arguments, each with its call's index."""
    reasoning: str = ""
    refusal: str = ""
    response_id: str = ""
    model: str = ""

    # Only the built-in dialects need the rest.
    thinking: bool = False
    """Reasoning whose text is not in this event."""
    call: Call | None = None
    call_end: CallIndex | None = None
    """The block with this index has ended. If it is a call, no more of it will come."""
    provider_tool: bool = False
    """The provider runs a tool, which may have acted."""
    native_finish_reason: str = ""
    """What a gateway says that the provider really said."""
    recap_part: tuple[int, int] | None = None
    """Which part of the answer has just ended, if `recap` is that part's text."""
    recap_offset: int = 0
    """Otherwise, how much of the answer's text precedes `recap`."""
    repeats: bool = False
    """Its reasoning, refusal or call is the whole of one that may have come in pieces before."""
    starts: bool = False
    """This event opens a response. A stream has only one."""


NOTHING = Meaning()
OUTPUT = Meaning(output=True)
THINKING = Meaning(thinking=True)
TOOL_CALL = Meaning(tool_call=True)
PROVIDER_TOOL = Meaning(tool_call=True, provider_tool=True)
FINAL = Meaning(final=True)
