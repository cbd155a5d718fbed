"""Showing events to people."""

import json
from contextlib import suppress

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
