"""Showing events to people."""

import json
from contextlib import suppress
from time import monotonic

from ._errors.redaction import label
from ._framing.frames import Event
from ._json import load

# Every event repeats these, and they would crowd out what is new in it.
_BOILERPLATE = frozenset(
    (
        *("id", "object", "created", "model", "system_fingerprint", "service_tier", "provider"),
        *("sequence_number", "item_id", "output_index", "content_index"),
    )
)


def describe(event: Event) -> str:
    """An event on one line, as harmless text."""
    data = event.data
    if len(data) < 4096 and type(payload := load(data)) is dict:
        news = {k: v for k, v in payload.items() if k not in _BOILERPLATE and v != event.event}
        with suppress(RecursionError):
            data = json.dumps(news, ensure_ascii=False, separators=(",", ":"))
    return f"{label(event.event, 40)}  {label(data, 110)}"


class Timeline:
    """Describes a stream's events in turn. Only a live stream has gaps between them."""

    def __init__(self, is_live: bool) -> None:
        self._is_live = is_live
        self._last_arrival = monotonic()

    def line(self, event: Event) -> str:
        if not self._is_live:
            return describe(event)
        now = monotonic()
        gap = now - self._last_arrival
        self._last_arrival = now
        return f"+{gap:7.3f}s  {describe(event)}"
