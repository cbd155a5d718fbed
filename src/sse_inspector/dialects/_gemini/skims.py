"""The shortcut for a chunk that is one more part of the first candidate."""

from typing import Literal

import msgspec

from .._listener import Listener
from .._reading import EventShape
from .reader import Counts, Part, read_counts, read_part


class _Content(msgspec.Struct, gc=False):
    parts: tuple[Part]


class _Candidate(msgspec.Struct, rename="camel", gc=False):
    content: _Content
    index: Literal[0] = 0
    finish_reason: str | None = None


class _Chunk(EventShape, kw_only=True, rename="camel", gc=False):
    candidates: tuple[_Candidate]
    usage_metadata: Counts | None = None
    prompt_feedback: None = None


_decode = msgspec.json.Decoder(_Chunk).decode


def _skim(data: str, listener: Listener) -> bool:
    chunk = _decode(data)
    candidate = chunk.candidates[0]
    part = candidate.content.parts[0]
    if part.text and not part.thought:
        listener.add_text(part.text)
    else:
        listener.open_choice(0)
        read_part(part, 0, listener)
    if candidate.finish_reason:
        listener.finish(candidate.finish_reason)
    if chunk.usage_metadata is not None:
        read_counts(chunk.usage_metadata, listener)
    return True


SKIMS = {"message": _skim}
