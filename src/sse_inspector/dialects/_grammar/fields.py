"""Tables of the fields that an event has, and checking an event against one.

A table maps each name to a kind: `str`, `int` (a count or an index), `float`, `bool`, `dict`,
`list`, a `Value`, another table, `[kind]` for a list, or `ByType`. A field is required, unless
its kind is wrapped in `optional`, `expected` or `advisory`. Null is the same as absent, and a field
that no table names may be anything.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import msgspec

from ..._json import Payload, as_text
from .notes import Notes, quoted
from .rules import Rule, Shared

Kind: TypeAlias = "type | Value | ByType | Fields | Sequence[Kind]"
Fields: TypeAlias = "Mapping[str, Kind | Field]"


class Value(msgspec.Struct, frozen=True):
    description: str
    fits: Callable[[Any], object]


class ByType(msgspec.Struct, frozen=True):
    """An object whose `type` chooses its table. One of an unknown type may hold anything."""

    tables: Mapping[str, Fields]


class Field(msgspec.Struct, frozen=True):
    kind: Kind
    if_missing: Rule | None = Shared.MISSING_FIELD
    if_wrong: Rule = Shared.WRONG_TYPE


def optional(kind: Kind) -> Field:
    """The official helper reads it if it is there."""
    return Field(kind, if_missing=None)


def expected(kind: Kind, *, is_read: bool = False) -> Field:
    """The API requires it. The official helper does without, though it may read what is there."""
    return Field(kind, Shared.SCHEMA, Shared.WRONG_TYPE if is_read else Shared.SCHEMA)


def advisory(kind: Kind) -> Field:
    """Neither the API nor the official helper needs it."""
    return Field(kind, None, Shared.SCHEMA)


def exactly(word: str) -> Value:
    return Value(f'"{word}"', lambda value: value == word)


NAME = Value("a string that is not empty", as_text)

_TYPES: dict[type, Value] = {
    str: Value("a string", lambda value: type(value) is str),
    int: Value("a whole number from 0 up", lambda value: type(value) is int and 0 <= value < 2**63),
    float: Value("a number", lambda value: type(value) in (int, float)),
    bool: Value("a boolean", lambda value: type(value) is bool),
    dict: Value("an object", lambda value: type(value) is dict),
    list: Value("an array", lambda value: type(value) is list),
}
_TYPED: Fields = {"type": NAME}


def check_fields(payload: Payload, fields: Fields, notes: Notes, path: str = "") -> None:
    for name, entry in fields.items():
        field = entry if isinstance(entry, Field) else Field(entry)
        value = payload.get(name)
        if value is not None:
            _check_value(value, field.kind, field.if_wrong, notes, path + name)
        elif field.if_missing is not None:
            state = "null" if name in payload else "missing"
            notes.add(field.if_missing, f"`{path}{name}` is {state}.")


def _check_value(value: Any, kind: Kind, if_wrong: Rule, notes: Notes, path: str) -> None:
    wanted = _outline_of(kind)
    if not wanted.fits(value):
        notes.add(if_wrong, f"`{path}` is {_described(value)}, not {wanted.description}.")
    elif isinstance(kind, dict):
        check_fields(value, kind, notes, f"{path}.")
    elif isinstance(kind, list):
        for item in value:
            _check_value(item, kind[0], if_wrong, notes, f"{path}[]")
    elif isinstance(kind, ByType):
        check_fields(value, kind.tables.get(as_text(value.get("type")), _TYPED), notes, f"{path}.")


def _outline_of(kind: Kind) -> Value:
    """What a value must be, whatever is inside it."""
    if isinstance(kind, type):
        return _TYPES[kind]
    if isinstance(kind, Value):
        return kind
    return _TYPES[list if isinstance(kind, list) else dict]


def _described(value: object) -> str:
    if type(value) is str:
        return f"the string {quoted(value)}"
    if type(value) in (int, float):
        return "a number" if 0 <= value < 2**63 else "a number out of range"  # type: ignore[operator]
    return "null" if value is None else _TYPES[type(value)].description
