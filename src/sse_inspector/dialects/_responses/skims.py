"""Shortcuts for the events that bring one more piece of text, reasoning or arguments."""

from collections.abc import Callable
from typing import Any

import msgspec

from .._listener import Listener
from .._reading import Count, Skim, TaggedEvent
from .reader import ARGUMENT_DELTAS, HOSTED_DELTAS, REASONING_DELTAS, TEXT_DELTA


class _Delta(TaggedEvent, gc=False):
    delta: str | None = None
    output_index: Count = 0


def _decoder(name: str) -> Callable[[str], _Delta]:
    """For a delta whose type is its name."""
    shape: Any = msgspec.defstruct("Delta", (), bases=(_Delta,), tag=name, gc=False)
    return msgspec.json.Decoder(shape).decode


_decode_text = _decoder(TEXT_DELTA)


def _skim_text(data: str, listener: Listener) -> bool:
    listener.add_text(_decode_text(data).delta)
    return True


def _skim_for(name: str) -> Skim:
    decode = _decoder(name)

    def skim(data: str, listener: Listener) -> bool:
        event = decode(data)
        if name in REASONING_DELTAS:
            listener.add_reasoning(event.delta)
        elif name in ARGUMENT_DELTAS:
            listener.add_arguments(event.output_index, event.delta)
        else:
            listener.note_hosted_tool()
        return True

    return skim


SKIMS = {name: _skim_for(name) for name in REASONING_DELTAS | ARGUMENT_DELTAS | HOSTED_DELTAS}
SKIMS[TEXT_DELTA] = _skim_text
