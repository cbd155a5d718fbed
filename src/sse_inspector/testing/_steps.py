"""What a script comes down to: bytes to send, seconds to wait, and resets."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat

import msgspec

from .._errors.wording import Wording
from ._body import HealthyBody

LONGEST_WAIT = 60.0  # Even an endless fault ends, with a reset, so that no test hangs for ever.
RESET = None

Step = bytes | float | None


class Repeat(msgspec.Struct, frozen=True):
    """Steps that are taken many times, and so are not written out."""

    steps: tuple[Step, ...]
    times: int


Steps = tuple[Step | Repeat, ...]


class Fault(msgspec.Struct, frozen=True):
    offset: int
    """Into the healthy body."""
    steps_for: Callable[[HealthyBody], Steps]
    """What it sends, in the framing of the body that it is put into."""
    goes_on: bool = False
    """Whether the rest of the healthy body follows."""
    error: Wording | None = None
    """What its error event says."""
    is_stream_only: bool = False
    """It is left out of an answer that is not streamed."""


class Delivery(msgspec.Struct, frozen=True):
    """How the bytes are sent."""

    slice_size: int = 0
    delay: float = 0.0
    crlf: bool = False
    gzip: bool = False


def with_faults(body: HealthyBody, faults: Sequence[Fault]) -> Iterator[Step]:
    """The frames of a healthy body, and each fault at its place, which may be inside a frame."""
    pending = list(faults)
    offset = 0
    frames = (frame.wire for frame in body.frames)
    for frame in chain(frames, [b""]):
        end = offset + len(frame)
        while pending and (pending[0].offset < end or not frame):
            fault = pending.pop(0)
            if before := frame[: fault.offset - offset]:
                yield before
            yield from _unrolled(fault.steps_for(body))
            if not fault.goes_on:
                return
            frame = frame[len(before) :]
            offset += len(before)
        if frame:
            yield frame
        offset = end


def with_crlf(steps: Iterable[Step]) -> Iterator[Step]:
    for step in steps:
        yield re.sub(rb"\r?\n", b"\r\n", step) if isinstance(step, bytes) else step


def delivered(steps: Iterable[Step], delivery: Delivery) -> Iterator[Step]:
    """The steps after compression, slicing and delay."""
    packer = zlib.compressobj(wbits=31)
    for step in steps:
        if not isinstance(step, bytes):
            yield step
            continue
        data = packer.compress(step) + packer.flush(zlib.Z_SYNC_FLUSH) if delivery.gzip else step
        size = delivery.slice_size or len(data)
        for start in range(0, len(data), size):
            if delivery.delay:
                yield delivery.delay
            yield data[start : start + size]
    if delivery.gzip:
        yield packer.flush()


def _unrolled(steps: Iterable[Step | Repeat]) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, Repeat):
            yield from chain.from_iterable(repeat(step.steps, step.times))
        else:
            yield step
