"""Events that are on the wire, but that no official SDK takes for events."""

import re

from ..._json import Payload, as_object, load

_DATA_LINE = re.compile(rb"(?m)^data:(.*)")
_SHIFTED_DATA = re.compile(r"[\ufeff \t]+data: ?\{")
_CONTENT_FIELDS = ("choices", "delta")


def lost_in(stray: str) -> str | None:
    """What is wrong, if lines that are no fields were meant as an event."""
    for line in stray.split("\n"):
        if _SHIFTED_DATA.match(line):
            return "A byte order mark or a space comes before `data:`."
        if line.startswith("{") and any(map(as_object(load(line)).get, _CONTENT_FIELDS)):
            return "A line has an event's JSON, but no `data:` before it."
    return None


def first_of_joined_events(tail: bytes) -> Payload:
    """The first one's data, if an unfinished block is really several events. Else it is empty."""
    first = _DATA_LINE.search(tail)
    if first is None or _DATA_LINE.search(tail, first.end()) is None:
        return {}
    return as_object(load(first[1]))
