"""What every framing gives: frames, each with its own bytes and the event that they hold."""

import json
from collections.abc import Sequence
from typing import Any, Protocol, final

import msgspec

from .._json import NOT_JSON, dump, load

MAX_EVENT_BYTES = 64 * 1024 * 1024

Chunk = bytes | bytearray | memoryview | str


@final
class Event(msgspec.Struct, frozen=True, gc=False):
    """One event of a stream."""

    event: str = "message"
    data: str = ""
    id: str = ""

    def json(self) -> Any:
        """The decoded `data`. Raises `json.JSONDecodeError` if it is not JSON."""
        value = load(self.data)
        return json.loads(self.data) if value is NOT_JSON else value

    def encode(self) -> bytes:
        """The event as server-sent bytes. No text in it can start another field or event.

        >>> Event("note", "two\\nlines").encode()
        b'event: note\\ndata: two\\ndata: lines\\n\\n'
        """
        head = ""
        if self.event != "message":
            head += _field("event", self.event)
        if self.id:
            head += _field("id", self.id)
        data = self.data
        if "\n" in data or "\r" in data:
            data = data.replace("\r\n", "\n").replace("\r", "\n").replace("\n", "\ndata: ")
        return f"{head}data: {data}\n\n".encode("utf-8", "backslashreplace")


def _field(name: str, value: str) -> str:
    if "\n" in value or "\r" in value:
        raise ValueError(f"an event's {name} field cannot hold a line break")
    return f"{name}: {value}\n"


def encode_json(payload: object, name: str = "message") -> bytes:
    """A server-sent event whose data is `payload`."""
    return Event(name, dump(payload)).encode()


class Flaw(msgspec.Struct, frozen=True):
    """Why a framing can read no further."""

    message: str
    code: str


def too_large(limit: int) -> Flaw:
    return Flaw(f"An event is larger than max_event_bytes ({limit:,}).", "event_too_large")


@final
class Frame(msgspec.Struct, gc=False):
    """A run of bytes that belong together. A stream's frames, joined, are the stream."""

    wire: bytes
    event: Event | None = None
    """None for what only keeps a connection alive, such as a comment."""
    stray: str = ""
    """Text that has no place in the format, such as a proxy's page or a bare JSON error."""
    flaw: Flaw | None = None


class Framing(Protocol):
    """Splits one stream into frames, however it is chunked. No bytes make it raise."""

    @property
    def byte_count(self) -> int: ...

    @property
    def content_type(self) -> str: ...

    @property
    def heartbeat(self) -> bytes:
        """What may be sent between two frames, and is ignored by every client."""

    @property
    def tail(self) -> bytes:
        """The bytes that are in no frame yet."""

    @property
    def is_mid_frame(self) -> bool:
        """Whether a stream that stopped here would lose part of an event."""

    @property
    def is_mid_line(self) -> bool:
        """Whether it would be broken even for a client that knows no dialect."""

    @property
    def stray_tail(self) -> str:
        """The tail as text, if no event could begin that way."""

    def encode(self, event: Event) -> bytes:
        """One frame that holds the event."""

    def sole_event(self, chunk: Chunk) -> Event | None:
        """Shortcut: take a chunk that is exactly one plain event. Any other is left for `split`."""

    def split(self, chunk: Chunk, bare: bool = False) -> Sequence[Frame | Event]:
        """The frames that this chunk completes. A frame with a flaw is the last one ever.

        With `bare` the caller has no use for bytes, so a frame may be just its event.
        """

    def flush(self) -> list[Frame]:
        """A last frame that lacks only its terminator, with that added."""


def to_bytes(chunk: Chunk) -> bytes:
    if isinstance(chunk, bytes):
        return chunk
    if isinstance(chunk, str):
        return chunk.encode("utf-8", "surrogatepass")
    try:
        return memoryview(chunk).tobytes()
    except TypeError:
        raise TypeError(f"a chunk must be bytes or str, not {type(chunk).__name__}") from None
