"""What a dialect is, and the words that it has for an event."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

import msgspec

from .._json import as_count, as_text
from .._report import Usage

Payload = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Meaning(msgspec.Struct, frozen=True, gc=False):
    """What an event says about one choice. `Meaning()` is an event that changes nothing."""

    text: str = ""
    """A piece of the answer's text. It counts as output."""
    output: bool = False
    """Anything else that a replay would repeat: reasoning, a refusal, audio, an image."""
    tool_call: bool = False
    """A tool call, or part of one. It counts as output."""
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
    """The whole text again. It is handed on only if no output came before it."""
    arguments: tuple[tuple[int, str], ...] = ()
    """Pieces of JSON arguments by call number, in a dialect that `[DONE]` can end."""


class Dialect(msgspec.Struct, frozen=True, kw_only=True):
    """How to read one API's events. A dialect keeps no state; only the inspector does.

    `read(name, payload)` gets each event whose data is a JSON object, and yields its meanings.
    An event with none is one that cannot be read, and so counts as output.
    """

    name: str
    read: Callable[[str, Payload], Iterable[Meaning]]
    ends_at_done: bool = False
    """Whether `[DONE]` ends the stream with no finish reason before it."""
    claims: Callable[[str, Payload], bool] = lambda name, payload: False
    """Whether an event is of this dialect; built-in ones are detected by it."""
    skim: Callable[[str | bytes], Meaning | str | None] | None = None
    """A shortcut for the commonest events, tried on the raw data while choice 0 is giving output.

    It returns what `read` would yield, or just the text if nothing else changes. For any other
    event it returns None or raises a decoding error.
    """


NOTHING = Meaning()
TOOL_CALL = Meaning(tool_call=True)


class Routine(msgspec.Struct, kw_only=True, gc=False):
    """The base of what `skim` decodes: it fails wherever `carries_error` could be true."""

    error: None = None
    type: None = None
    object: Literal["chat.completion.chunk", "chat.completion", "text_completion", ""] = ""
    event_type: None = None
    data: None = None
    response: None = None
    x_groq: None = None
    base_resp: None = None


def kind_of(name: str, payload: Payload, key: str = "type") -> str:
    """An event's type. Gateways drop either the `event:` line or the field."""
    return as_text(payload.get(key)) or name


def usage_in(counts: object, input_key: str, output_key: str) -> Usage | None:
    if type(counts) is not dict:
        return None
    return Usage(as_count(counts.get(input_key)), as_count(counts.get(output_key)))
