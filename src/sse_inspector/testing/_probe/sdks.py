"""What each dialect's official Python SDK does with a response. No SDK is imported for that.

A row describes the plain iterator, which notices least. For Responses that matters: it hands on
`response.failed`, and an `error` event with no `error` field, as it does any other event. So does
the stream helper, whose `get_final_response` alone raises, as it would for any cut.

tests/test_probe_sdks.py holds each row against the real SDK.
"""

from collections.abc import Callable, Iterator
from enum import Enum

import msgspec

from ..._framing.choice import media_type
from ..._framing.frames import Event
from ..._framing.sse import SSE
from ..._json import as_object, is_json, load
from . import sdk_parsers


class Ending(Enum):
    """Why a client stopped reading, in a scorecard's words."""

    OPEN = "nothing more"
    EOF = "a clean EOF"
    DONE = "[DONE]"
    DROPPED = "a dropped connection"
    ERROR_STATUS = "an error status"
    WRONG_TYPE = "a content type that the SDK refuses"
    ERROR_EVENT = "an error event"
    UNREADABLE = "data that the SDK fails to parse"

    @property
    def returns(self) -> bool:
        return self in (Ending.EOF, Ending.DONE)

    @property
    def raises(self) -> bool:
        return not self.returns and self is not Ending.OPEN


class Sdk(msgspec.Struct, frozen=True):
    """The tests on an event are made in the order of these fields."""

    name: str
    parse: Callable[[bytes, bool], Iterator[Event]]
    content_type: str | None = None
    """The only one that it reads a stream from, if it looks at all."""
    takes_json: bool = False
    """It takes any `application/json` for an answer that was not streamed, even an error."""
    stops_at_done: bool = False
    """It then never sees an error, or a dropped connection, that comes after `[DONE]`."""
    is_error: Callable[[Event], bool] = lambda event: False
    skips: Callable[[Event], bool] = lambda event: False
    can_read: Callable[[Event], bool] = lambda event: True


def _has_error_field(event: Event) -> bool:
    return bool(as_object(load(event.data)).get("error"))


def _opens_with_error_field(event: Event) -> bool:
    return list(as_object(load(event.data)))[:1] == ["error"]


def _is_named_error(event: Event) -> bool:
    return event.event == "error"


def _is_unnamed_or_empty(event: Event) -> bool:
    return event.event in ("", "ping") or not event.data


def _is_json(event: Event) -> bool:
    return is_json(event.data)


def _is_json_but_no_number(event: Event) -> bool:
    return is_json(event.data) and not isinstance(load(event.data), int | float)


def _is_not_json(event: Event) -> bool:
    return not is_json(event.data)


def _has_message(event: Event) -> bool:
    return "role" in as_object(as_object(load(event.data)).get("message"))


_OPENAI = Sdk(
    "openai",
    sdk_parsers.strict_sse,
    stops_at_done=True,
    is_error=_has_error_field,
    can_read=_is_json,
)
SDKS = {
    "chat": _OPENAI,
    "responses": _OPENAI,
    "anthropic": Sdk(
        "anthropic",
        sdk_parsers.strict_sse,
        is_error=_is_named_error,
        skips=_is_unnamed_or_empty,
        can_read=_is_json,
    ),
    "gemini": Sdk(
        "google-genai",
        sdk_parsers.data_or_bare_json,
        is_error=_opens_with_error_field,
        can_read=_is_json_but_no_number,
    ),
    "gemini_interactions": Sdk(
        "google-genai",
        sdk_parsers.sse_to_the_last_byte,
        content_type=SSE,
        takes_json=True,
        stops_at_done=True,
        skips=_is_not_json,
    ),
    "cohere": Sdk(
        "cohere",
        sdk_parsers.sse_of_any_bytes,
        content_type=SSE,
        stops_at_done=True,
        skips=_is_not_json,
    ),
    "bedrock_converse": Sdk(
        "botocore",
        sdk_parsers.aws_frames,
        is_error=_is_named_error,
        skips=_is_not_json,
    ),
    "ollama": Sdk(
        "ollama",
        sdk_parsers.json_lines,
        is_error=_has_error_field,
        can_read=_has_message,
    ),
}


class Reply(msgspec.Struct):
    """A gateway's response, as far as it has come."""

    status: int | None = None
    headers: dict[str, str] = {}
    body: bytes = b""
    connection: Ending = Ending.OPEN
    """Or `EOF`, or `DROPPED`."""


def read_as(sdk: Sdk, reply: Reply) -> tuple[list[Event], Ending]:
    """The events that the SDK would hand to an application, and why it would then stop."""
    events: list[Event] = []
    if reply.status is None:
        return events, reply.connection
    if reply.status >= 400:
        return events, Ending.ERROR_STATUS
    content_type = media_type(reply.headers.get("content-type", ""))
    if sdk.takes_json and content_type == "application/json" and is_json(reply.body):
        return events, reply.connection
    if sdk.content_type not in (None, content_type):
        return events, Ending.WRONG_TYPE
    try:
        for event in sdk.parse(reply.body, reply.connection is Ending.EOF):
            if sdk.stops_at_done and event.data.startswith("[DONE]"):
                return [*events, event], Ending.DONE
            if sdk.is_error(event):
                return events, Ending.ERROR_EVENT
            if sdk.skips(event):
                continue
            if not sdk.can_read(event):
                return events, Ending.UNREADABLE
            events.append(event)
    except ValueError:
        return events, Ending.UNREADABLE
    return events, reply.connection
