"""A script's healthy body: its frames, and the places between them that faults are put at."""

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, takewhile
from operator import eq

from msgspec.structs import replace

from .._framing.aws import AWS_FRAMES
from .._framing.choice import FRAMINGS
from .._framing.frames import Event, Frame, Framing
from .._framing.sse import SSE
from .._inspect.inspector import Inspector
from .._json import Payload, as_object, load
from .._options import check_count
from .._report import Outcome
from ..dialects._registry import WRITERS
from ..dialects._spec import DialectSpec
from ..dialects._writing import Draft, Part, PartKind, Variant

Position = int | str

_PLACES = ("start", "before_output", "after_output", "before_end", "after_end")


class HealthyBody:
    def __init__(self, wire: bytes, content_type: str = SSE, event_name: str | None = None) -> None:
        self.wire = wire
        self.content_type = content_type
        self._event_name = event_name

    def framing(self) -> Framing:
        return FRAMINGS[self.content_type](len(self.wire) + 1)

    def encode(self, event: Event) -> bytes:
        """A frame that fits in among this body's own."""
        return self.framing().encode(replace(event, event=self._event_name or event.event))

    @cached_property
    def frames(self) -> list[Frame]:
        """Whatever is no frame comes last, so that they add up to the body."""
        frames = [frame for frame in self.framing().split(self.wire) if isinstance(frame, Frame)]
        rest = self.wire[sum(len(frame.wire) for frame in frames) :]
        return [frame for frame in (*frames, Frame(rest)) if frame.wire]

    def offset_of(self, at: Position) -> int:
        if not isinstance(at, str):
            ends = [0, *(end for frame, end in self._with_ends() if frame.event is not None)]
            check_count("at", at, 0, len(ends) - 1)
            return ends[at]
        if at not in _PLACES:
            raise ValueError(f"at must be a number or one of {', '.join(_PLACES)}, not {at!r}")
        if at not in self._places:
            lacking = "end" if at == "before_end" else "output"
            raise ValueError(f"at={at!r} is impossible: this script has no {lacking}")
        return self._places[at]

    def same_place_in(self, other: "HealthyBody", offset: int) -> int:
        """The offset that is as far through the same frame of another form of this body."""
        other_start = 0
        for frame, other_frame in zip(self.frames, other.frames, strict=True):
            if offset < len(frame.wire):
                return other_start + offset * len(other_frame.wire) // len(frame.wire)
            offset -= len(frame.wire)
            other_start += len(other_frame.wire)
        return other_start

    def last_payload_before(self, offset: int) -> Payload:
        events = [frame.event for frame, end in self._with_ends() if end <= offset and frame.event]
        return as_object(load(events[-1].data)) if events else {}

    def frame_starts_until_whole(self) -> list[int]:
        """The offset of each frame, up to and with the one that makes the answer whole."""
        last = self.offset_of("before_end")
        return [0, *(end for _, end in self._with_ends() if end <= last)]

    def size_when_whole(self) -> int:
        """How many bytes prove the end. A last line of text does so before its line end."""
        start = self.offset_of("before_end")
        frame = next(frame.wire for frame, end in self._with_ends() if end > start)
        if self.content_type == AWS_FRAMES:
            return start + len(frame)
        data_at = max(frame.rfind(b"data:"), 0) if self.content_type == SSE else 0
        return start + data_at + len(frame[data_at:].splitlines()[0])

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {"start": 0, "after_end": len(self.wire)}
        inspector = self._inspector()
        for frame, end in self._with_ends():
            start = end - len(frame.wire)
            inspector.feed(frame.wire)
            report = inspector.report
            has_ended = report.finish_reason is not None or report.outcome is not Outcome.OPEN
            if report.has_output or has_ended:
                places.setdefault("before_output", start)
            if report.has_output:
                places.setdefault("after_output", end)
            if has_ended:
                places.setdefault("before_end", start)
        return places

    def _with_ends(self) -> Iterator[tuple[Frame, int]]:
        ends = accumulate(len(frame.wire) for frame in self.frames)
        return zip(self.frames, ends, strict=True)

    def _inspector(self) -> Inspector:
        return Inspector(headers={"content-type": self.content_type})


def written(draft: Draft, dialect: DialectSpec, variant: Variant | None = None) -> HealthyBody:
    writer = WRITERS[dialect.name]
    form = variant or Variant(stream=writer.stream, whole=writer.whole)
    stream = form.stream
    empty = HealthyBody(b"", form.content_type or dialect.content_type, form.event_name)
    frames = list(stream(draft))
    for part_count, event in reversed(draft.extras):
        # A part begins at the first frame that an answer without it does not have.
        parts = draft.parts[:part_count]
        without = stream(replace(draft, parts=parts))
        longer = stream(replace(draft, parts=(*parts, Part(PartKind.TEXT, ("more",)))))
        same = sum(1 for _ in takewhile(bool, map(eq, without, longer)))
        frames.insert(same, empty.encode(event))
    return HealthyBody(b"".join(frames), empty.content_type, form.event_name)
