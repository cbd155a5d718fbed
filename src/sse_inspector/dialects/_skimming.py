"""The shortcut for routine events.

A dialect's `skim` decodes only the fields that a routine event needs, and tells the listener
what `read` would have said. For any other event it tells nothing, and either returns False or
raises a decoding error. A property test holds the two to the same result.
"""

from collections.abc import Callable
from typing import Annotated, Literal, Protocol

import msgspec

from .._report import Usage
from ._meaning import CallIndex

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Listener(Protocol):
    """Takes in the pieces of the first choice."""

    def add_text(self, text: str) -> None: ...
    def add_reasoning(self, text: str) -> None: ...
    def add_arguments(self, index: CallIndex, piece: str) -> None: ...
    def end_call(self, index: CallIndex) -> None: ...
    def add_usage(self, usage: Usage) -> None: ...


Skim = Callable[[str, Listener], bool]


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
