"""OpenAI's streams of images, speech and transcriptions."""

from .._json import Payload
from .._report import Usage
from ._listener import Listener
from ._reading import Count, EventReader, EventShape, Shape, kind_of
from ._spec import DialectSpec

_PIECES = (
    *("image_generation.partial_image", "image_edit.partial_image"),
    *("speech.audio.delta", "transcript.text.segment"),
)
_ENDS = (
    *("image_generation.completed", "image_edit.completed"),
    *("speech.audio.done", "transcript.text.done"),
)
_TEXT = "transcript.text.delta"


class _Counts(Shape, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None


class _Event(EventShape, gc=False):
    type: str | None = None  # type: ignore[assignment]
    delta: str | None = None
    text: str | None = None
    model: str | None = None
    usage: _Counts | None = None


def _claims(name: str, payload: Payload) -> bool:
    return kind_of(name, payload) in (*_PIECES, *_ENDS, _TEXT)


def _read(name: str, event: _Event, listener: Listener) -> bool:
    kind = event.type or name
    if kind == _TEXT:
        listener.add_text(event.delta)
    elif kind in _PIECES:
        listener.note_output()
    elif kind in _ENDS:
        listener.identify(None, event.model)
        listener.recap_text(event.text)
        listener.note_output()  # Even the transcript of silence is a whole answer.
        if event.usage is not None:
            listener.add_usage(Usage(event.usage.input_tokens, event.usage.output_tokens))
        listener.end()
    else:
        return False
    return True


DIALECT = DialectSpec(
    name="openai_media",
    reader=EventReader(_Event, _read),
    claims=_claims,
    linger=60.0,  # Each of several images has a final event of its own.
)
