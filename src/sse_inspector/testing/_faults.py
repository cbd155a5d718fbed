"""What each fault sends. It is written when it is played, to fit the body that it goes into."""

from .._errors.wording import Wording
from .._framing.aws import AWS_FRAMES
from .._framing.frames import Event
from .._framing.sse import SSE
from .._json import Payload, dump
from ..dialects._registry import native_to
from ..dialects._spec import DialectSpec
from ..dialects._writing import DONE
from ._body import HealthyBody
from ._steps import LONGEST_WAIT, RESET, Repeat, Steps

_BLOCK_SIZE = 65536


def error(
    body: HealthyBody, *, dialect: DialectSpec, wording: Wording, last: Payload, done: bool
) -> Steps:
    native = native_to(body.content_type, dialect)
    write = native.error_frame if native.writer is None else native.writer.error
    frame = write(wording, last)
    return (frame, DONE) if done and body.content_type == SSE else (frame,)


def keep_alives(body: HealthyBody, *, every: float) -> Steps:
    beat = b": keep-alive\n\n" if body.content_type == SSE else body.framing().heartbeat
    return Repeat((beat, every), int(LONGEST_WAIT / every) + 1), RESET


def malformed(body: HealthyBody) -> Steps:
    return (body.encode(Event(data='{"broken": [')),)


def oversized(body: HealthyBody, *, size: int) -> Steps:
    if body.content_type == AWS_FRAMES:  # Its checksum needs all the bytes at once.
        return (body.encode(Event(data=dump({"padding": "x" * size}))),)
    frame = body.encode(Event(data='{"padding": "x"}'))
    opening, _, closing = frame.partition(b"x")
    blocks, rest = divmod(size, _BLOCK_SIZE)
    padding = Repeat((b"x" * _BLOCK_SIZE,), blocks)
    return opening, padding, b"x" * rest + closing
