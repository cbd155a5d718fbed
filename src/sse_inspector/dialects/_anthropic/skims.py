"""Shortcuts for the events that carry a block on, and that end it."""

from typing import Literal

import msgspec

from .._listener import Listener
from .._reading import Count, TaggedEvent


class _Piece(msgspec.Struct, gc=False):
    type: Literal[
        "text_delta",
        "input_json_delta",
        "thinking_delta",
        "signature_delta",
        "citations_delta",
        None,
    ] = None
    text: str | None = None
    partial_json: str | None = None
    thinking: str | None = None


class _Delta(TaggedEvent, tag="content_block_delta", kw_only=True, gc=False):
    index: Count = 0
    delta: _Piece


class _Stop(TaggedEvent, tag="content_block_stop", gc=False):
    index: Count = 0
    incomplete: None = None


_decode_delta = msgspec.json.Decoder(_Delta).decode
_decode_stop = msgspec.json.Decoder(_Stop).decode


def _skim_delta(data: str, listener: Listener) -> bool:
    event = _decode_delta(data)
    piece = event.delta
    if piece.text:
        listener.add_text(piece.text)
    elif piece.partial_json:
        listener.add_arguments(event.index, piece.partial_json)
    elif piece.thinking:
        listener.add_reasoning(piece.thinking)
    return True


def _skim_stop(data: str, listener: Listener) -> bool:
    listener.end_call(_decode_stop(data).index)
    return True


SKIMS = {"content_block_delta": _skim_delta, "content_block_stop": _skim_stop}
