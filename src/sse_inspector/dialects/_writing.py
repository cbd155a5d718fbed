"""What a dialect needs in order to write an answer, for scripts and for the probe."""

from collections.abc import Callable, Iterable
from enum import Enum, auto

import msgspec

from .._errors.wording import Wording
from .._framing.frames import Event, encode_json
from .._json import Payload

MODEL = "scripted"
DONE = b"data: [DONE]\n\n"


class PartKind(Enum):
    TEXT = auto()
    REASONING = auto()
    CALL = auto()


class Part(msgspec.Struct, frozen=True):
    kind: PartKind
    pieces: tuple[str, ...]
    name: str = ""

    @property
    def whole(self) -> str:
        return "".join(self.pieces)


class Draft(msgspec.Struct, frozen=True):
    """An answer, before it is put into any dialect."""

    parts: tuple[Part, ...] = ()
    input_tokens: int = 5
    output_tokens: int = 7
    token_limit: bool = False
    extras: tuple[tuple[int, Event], ...] = ()
    """Events of the author's own, each with the number of parts that come before it."""

    @property
    def calls(self) -> list[Part]:
        return [part for part in self.parts if part.kind is PartKind.CALL]

    def joined(self, kind: PartKind) -> str:
        return "".join(part.whole for part in self.parts if part.kind is kind)

    def finish_reason(self, stop: str, calls: str, limit: str) -> str:
        if self.token_limit:
            return limit
        return calls if self.calls else stop

    def counts(self, input_key: str, output_key: str, total_key: str = "") -> Payload:
        counts = {input_key: self.input_tokens, output_key: self.output_tokens}
        if total_key:
            counts[total_key] = self.input_tokens + self.output_tokens
        return counts


class Variant(msgspec.Struct, frozen=True, kw_only=True):
    """Another form of a dialect's answer, which some endpoint or request calls for."""

    stream: Callable[[Draft], Iterable[bytes]]
    """It gives one frame for each of the usual stream's, so that a fault keeps its place."""
    whole: Callable[[Draft], Payload]
    content_type: str | None = None
    """None if it is the dialect's own."""
    event_name: str | None = None
    """The name that every event has, if the endpoint wraps them all alike."""
    is_opt_in: bool = False
    """Tests rely on the usual bytes for such a request, so only `sse_provider` sends this."""


class Writer(msgspec.Struct, frozen=True, kw_only=True):
    stream: Callable[[Draft], Iterable[bytes]]
    whole: Callable[[Draft], Payload]
    """The same answer, for a request that asks for no stream."""
    error: Callable[[Wording, Payload], bytes]
    """An error event, as the provider itself sends it. It also gets the event before it."""
    path: str
    """Where to ask for a stream. `{model}` stands for the model's name."""
    request: Callable[[str, str], Payload]
    """The body that asks for a stream, given a model and a prompt."""
    variant_for: Callable[[str, Payload], Variant | None] = lambda path, body: None
    """The form that a request calls for, given its path and body. None for the usual one."""


def typed_event(kind: str, **fields: object) -> bytes:
    """An event that gives its type both as its name and as a field."""
    return encode_json({"type": kind, **fields}, kind)


def messages_request(model: str, prompt: str) -> Payload:
    messages = [{"role": "user", "content": prompt}]
    return {"model": model, "stream": True, "max_tokens": 1024, "messages": messages}


def input_request(model: str, prompt: str) -> Payload:
    return {"model": model, "stream": True, "input": prompt}
