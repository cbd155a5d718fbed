"""Showing events to people."""

from ._errors.redaction import label
from ._framing import Event


def describe(event: Event) -> str:
    """An event on one line, as harmless text."""
    return f"{label(event.event, 40)}  {label(event.data, 110)}"
