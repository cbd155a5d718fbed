"""What a dialect is: the little that a user gives, and all that a built-in one knows."""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto

import msgspec

from .._errors.failure import Category
from .._errors.wording import Wording
from .._framing.frames import encode_json
from .._framing.sse import SSE
from .._json import Payload
from .._report import IncompleteReason
from ._listener import Listener
from ._meaning import Meaning
from ._reading import EventReader, Skim
from ._recovery import Continuation, Resumption
from ._writing import Writer

LINGER = 0.5


class Dialect(msgspec.Struct, frozen=True, kw_only=True):
    """How to read one API's events. A dialect keeps no state; only the inspector does.

    `read(name, payload)` gets each event whose data is a JSON object, and yields its meanings.
    An event with none is one that cannot be read, and so counts as output.
    """

    name: str
    read: Callable[[str, Payload], Iterable[Meaning]]
    ends_at_done: bool = False
    """Whether `[DONE]` ends the stream with no finish reason before it."""


class Stop(Enum):
    """Finish reasons that neither cut the answer nor fail it."""

    NOT_YET = auto()  # A placeholder, sent where there is no finish reason.
    NORMAL = auto()
    FOR_CALLS = auto()  # It promises a tool call.
    AS_ASKED = auto()  # At a stop sequence, say. The answer may rightly be empty.


Ending = Stop | IncompleteReason | Category


def error_body(wording: Wording) -> Payload:
    return {"type": "error", "error": wording.fields()}


def error_frame(wording: Wording, last: Payload) -> bytes:
    """The event that the openai and anthropic SDKs raise on."""
    return encode_json(error_body(wording), "error")


class DialectSpec(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that the library knows about one API."""

    name: str

    # Reading.
    reader: EventReader
    skims: Mapping[str, Skim] = {}
    """Shortcuts for the commonest events, by their name. They must agree with `reader`."""
    claims: Callable[[str, Payload], bool] = lambda name, payload: False
    """Whether an event shows a stream to be of this dialect."""
    has_common_names: bool = False
    """Any application might name an event as its first is named, so the next must fit too."""
    carries_application_data: bool = False
    """Its events hold whatever an application likes, so an `error` field inside one is no error."""
    read_whole: Callable[[Payload, Listener], bool] = lambda payload, listener: False
    """Reads an answer that was not streamed. False if it is not of this dialect."""
    ends_at_done: bool = False
    endings: Mapping[str, Ending] = {}
    """What each finish reason says, by its lower-case name."""
    content_type: str = SSE
    linger: float = LINGER
    """Seconds to wait for events that may follow the final one."""

    # Requests.
    endpoint: str | None = None
    """A pattern for the end of the paths that generate."""
    stream_endpoint: str | None = None
    """A pattern for those among them that stream without `"stream": true`."""
    has_common_paths: bool = False
    """Any application might have such a path, so the path alone proves nothing."""

    # Telling a client of a failure.
    error_body: Callable[[Wording], Payload] = error_body
    error_frame: Callable[[Wording, Payload], bytes] = error_frame
    """It also gets the last event that the client has, with the `response_id` added."""
    raises_on_error_frame: bool = True
    """False if the dialect's own client notices only a dropped connection."""
    other_clients: Mapping[str, "DialectSpec"] = {}
    """By a word in their user agent: clients that need to be told in another way."""

    # Recovering after output.
    resumption: Resumption | None = None
    continuation: Continuation | None = None

    writer: Writer | None = None
    grammar: str | None = None
    """The module that has its `GRAMMAR`. Only lint imports it."""
