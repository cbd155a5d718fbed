"""What a dialect needs so that a broken stream can be resumed or continued."""

from collections.abc import Callable, Iterable
from typing import Protocol

import msgspec

from .._json import Payload, as_objects
from ._seam import Seam


class Resumption(msgspec.Struct, frozen=True, kw_only=True):
    """How to read on in a background job, with `GET {endpoint}/{id}?stream=true`."""

    field: str
    """Where an event has its cursor."""
    parameter: str
    """The query parameter that takes the last cursor."""
    is_numbered: bool = False
    """Cursors are rising numbers, and not opaque ids."""


class Splicer(Protocol):
    """Rewrites a continuation's events, so that they go on from those that the caller has."""

    def splice(self, payload: Payload) -> Iterable[Payload]: ...

    def flush(self) -> Iterable[Payload]:
        """What is still held, when `[DONE]` comes."""


class Continuation(msgspec.Struct, frozen=True, kw_only=True):
    """How to ask for the rest of a text in a new request."""

    allows: Callable[[Payload], bool]
    """Whether a request's answer is one plain text."""
    add_answer: Callable[[Payload, str, Payload], Payload]
    """A request with the text so far as the model's turn, and these extra fields in that turn."""
    add_question: Callable[[Payload, str], Payload]
    """A request with a user's turn added."""
    splicer: Callable[[Payload, Seam], Splicer | None]
    """It gets the last event that the caller has. None if no text can follow that one."""
    turns: str = "messages"
    """The field of a request that lists its turns."""

    def ends_with_a_question(self, body: Payload) -> bool:
        turns = as_objects(body.get(self.turns))
        return bool(turns) and turns[-1].get("role") == "user"


def add_assistant_message(body: Payload, text: str, fields: Payload) -> Payload:
    messages = list(body["messages"])
    last = messages[-1] if messages and type(messages[-1]) is dict else {}
    if last.get("role") == "assistant" and type(last.get("content")) is str:  # Its own prefill.
        own = messages.pop()["content"]
        fields = {**last, **fields}
        text = text if text.startswith(own) else own + text
    return {**body, "messages": [*messages, {**fields, "role": "assistant", "content": text}]}


def add_user_message(body: Payload, prompt: str) -> Payload:
    return {**body, "messages": [*body["messages"], {"role": "user", "content": prompt}]}
