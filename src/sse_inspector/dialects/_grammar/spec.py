"""What a grammar is. A dialect names a module that has one, as `GRAMMAR`."""

from collections.abc import Callable, Collection
from importlib import import_module
from typing import Protocol

import msgspec

from ..._framing.frames import Event
from ..._json import Payload
from .._spec import DialectSpec
from .lines import LineChecker, is_done
from .notes import Notes
from .rules import Rule


class Checker(Protocol):
    """Follows one stream, and notes the rules that it breaks. No payload makes it raise."""

    @property
    def has_ended(self) -> bool:
        """Whether the dialect's final event has come."""

    def read(self, name: str, payload: Payload) -> None: ...

    def read_done(self) -> None:
        """`[DONE]` has come."""

    def close(self) -> None:
        """The stream has stopped, perhaps at a cut."""


class Habit(msgspec.Struct, frozen=True):
    """Rules that a dialect's own makers break. In a stream like theirs these are only warnings."""

    source: str
    shows_in: Callable[[Payload], object]
    """Whether an event has the marks of that source."""
    rules: Collection[Rule]


class Grammar(msgspec.Struct, frozen=True, kw_only=True):
    rules: type[Rule]
    """Its own, beside the shared ones."""
    checker: Callable[[Notes], Checker]
    habits: tuple[Habit, ...] = ()
    sse_rules: Collection[Rule] = ()
    """Those that mean nothing on another wire, such as Bedrock's."""

    # How the official SDK reads server-sent events.
    skips: Callable[[Event], bool] = is_done
    """Whether it never parses this event's data."""
    raises_on: Callable[[str, Payload], object] = lambda name, payload: True
    """Whether it tells its caller of this error event."""
    line_checker: Callable[[Notes], LineChecker] | None = None
    """Notes the lines that it cannot take, though the standard allows them."""
    needed_lines: tuple[bytes, ...] = (b"data:",)
    """It loses an event if it misses one of these."""


def grammar_of(dialect: DialectSpec) -> Grammar | None:
    if dialect.grammar is None:
        return None
    grammar: Grammar = import_module(dialect.grammar).GRAMMAR
    return grammar
