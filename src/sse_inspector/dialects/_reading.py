"""Decoding an event into a dialect's own structs, however odd its fields are."""

from collections.abc import Callable
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from .._json import DECODE_ERRORS, Payload
from ._listener import Listener

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]

Skim = Callable[[str, Listener], bool]
"""Reads the data of a routine event, and decodes no more of it than it must.

For any other event it tells nothing, and returns False or raises one of `DECODE_ERRORS`.
"""

_UNFIT = object()


class Shape(msgspec.Struct, gc=False):
    """Part of an event. Each field has a default. With none, it shows only that a part is there."""


class _WithoutError(Shape, gc=False):
    error: None = None


class _MiniMaxStatus(Shape, gc=False):
    status_code: Literal[0] = 0


class TaggedEvent(Shape, gc=False):
    """An event of the one `type` that a subclass gives as its `tag`. Otherwise as `EventShape`."""

    error: None = None
    event_type: None = None
    object: Literal["chat.completion.chunk", "chat.completion", "text_completion", "", None] = None
    data: _WithoutError | None = None
    response: _WithoutError | None = None
    x_groq: _WithoutError | None = None
    base_resp: _MiniMaxStatus | None = None


class EventShape(TaggedEvent, gc=False):
    """A whole event. It fails to decode wherever `carries_error` could be true of it.

    A subclass that gives one of these fields another type must leave errors unread.
    """

    type: None = None


class EventReader:
    """`read(name, event, listener)` tells the listener what an event of this shape says.

    For an event that it does not know, it tells nothing and returns False.
    """

    __slots__ = ("_decode", "_shape", "is_typed", "opening", "read")

    def __init__(
        self,
        shape: Any,
        read: Callable[[str, Any, Listener], bool],
        *,
        is_typed: bool = True,
        opening: str | None = None,
    ) -> None:
        self.opening = opening
        """A shortcut: the pattern of a first event that the dialect's `claims` is sure to take."""
        self.read = read
        self.is_typed = is_typed
        """False if the shape is a plain dict, so that decoding does not rule out an error."""
        self._decode = msgspec.json.Decoder(shape).decode
        self._shape = shape

    def read_data(self, name: str, data: str, listener: Listener) -> bool:
        """Shortcut to `read_payload`. It is also False if any field has an unexpected type."""
        read = self.read  # Python finds these faster as attributes than as methods.
        decode = self._decode
        try:
            return read(name, decode(data), listener)
        except DECODE_ERRORS:
            return False

    def read_payload(self, name: str, payload: Payload, listener: Listener) -> bool:
        event = leniently(payload, self._shape) if self.is_typed else payload
        return self.read(name, event, listener)


def leniently(value: object, kind: Any) -> Any:
    """`value` as a `kind`, without the fields and items that do not fit."""
    try:
        return msgspec.convert(value, kind)
    except DECODE_ERRORS:
        pass
    for option in get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,):
        if option is str and type(value) is str:  # Half a surrogate pair.
            return value
        if get_origin(option) is list and type(value) is list:
            items = (leniently(item, get_args(option)[0]) for item in value)
            return [item for item in items if item is not _UNFIT]
        if isinstance(option, type) and issubclass(option, Shape) and type(value) is dict:
            fields = {
                field.name: leniently(value[field.encode_name], field.type)
                for field in _fields_of(option)
                if field.encode_name in value
            }
            return option(**{name: each for name, each in fields.items() if each is not _UNFIT})
    return _UNFIT


_fields_of = cache(msgspec.structs.fields)


def kind_of(name: str, payload: Payload, key: str = "type") -> str:
    """An event's type. Gateways drop either the `event:` line or the field."""
    kind = payload.get(key)
    return kind if kind and type(kind) is str else name


def plus(total: int | None, extra: int | None) -> int | None:
    """A provider's total, with what the provider leaves out of it."""
    return (total or 0) + extra if extra else total
