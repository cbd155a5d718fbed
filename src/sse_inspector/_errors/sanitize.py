"""A bounded, JSON-ready copy of any value, with secrets masked."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from .redaction import MASK, is_secret_name, label, redact

_MAX_DEPTH = 8
_MAX_NODES = 1000
_MAX_ITEMS = 100
_MORE = "[TRUNCATED]"


class Confidential:
    """The base of records that hold a user's content. A copy for a log names only their class."""

    __slots__ = ()


def sanitize(value: object) -> Any:
    """A copy of `value` to log. It never raises, and calls no property, `repr` or `str`.

    >>> sanitize({"api_key": "abc", "tries": (1, 2)})
    {'api_key': '[REDACTED]', 'tries': [1, 2]}
    """
    return _Copier().copy(value)


class _Copier:
    def __init__(self) -> None:
        self._nodes = 0
        self._path: list[int] = []

    def copy(self, value: Any) -> Any:
        self._nodes += 1
        kind = type(value)  # `isinstance` would run a `__class__` property.
        if value is None or kind is bool:
            return value
        if issubclass(kind, int):
            return int.__int__(value) if int.bit_length(value) <= 64 else "[HUGE NUMBER]"
        if issubclass(kind, float):
            return float.__float__(value) if math.isfinite(value) else float.__repr__(value)
        if issubclass(kind, str | bytes | bytearray):
            return redact(value).encode("utf-8", "replace").decode()
        if issubclass(kind, Confidential):
            return {"class": kind.__name__}
        if id(value) in self._path:
            return "[CYCLE]"
        if len(self._path) >= _MAX_DEPTH:
            return _MORE
        self._path.append(id(value))
        try:
            if issubclass(kind, Mapping):
                return self._pairs(value.items())
            if issubclass(kind, list | tuple | set | frozenset | deque):
                return self._items(value)
            return {"class": label(kind.__name__), **self._pairs(_stored_fields(value))}
        except Exception:
            return "[UNREADABLE]"
        finally:
            self._path.pop()

    def _items(self, values: Iterable[object]) -> list[Any]:
        items = list(islice(values, _MAX_ITEMS + 1))
        if len(items) == 2 and type(items[0]) in (str, bytes) and is_secret_name(_key(items[0])):
            return [_key(items[0]), MASK]  # A header, as a pair.
        copies: list[Any] = []
        for item in items:
            if len(copies) == _MAX_ITEMS or self._nodes >= _MAX_NODES:
                return [*copies, _MORE]
            copies.append(self.copy(item))
        return copies

    def _pairs(self, pairs: Iterable[tuple[object, object]]) -> dict[str, Any]:
        copies: dict[str, Any] = {}
        for count, (key, value) in enumerate(pairs):
            if count == _MAX_ITEMS or self._nodes >= _MAX_NODES:
                return {**copies, _MORE: True}
            name = _key(key)
            secret = is_secret_name(key if type(key) is str else name)
            copies[name] = self.copy(MASK if secret else value)
        return copies


def _key(key: Any) -> str:
    is_number = type(key) is int and key.bit_length() <= 64
    return str(key) if is_number else label(key if type(key) is str else redact(key))


def _stored_fields(value: Any) -> Iterator[tuple[str, object]]:
    """The public attributes that an object stores, read without running any code of its own."""
    if issubclass(type(value), BaseException):
        yield "args", vars(BaseException)["args"].__get__(value)
    for base in type(value).__mro__:
        for name, slot in vars(base).items():
            if name == "__dict__" and type(slot) in (GetSetDescriptorType, MemberDescriptorType):
                stored = slot.__get__(value).items()
                yield from (pair for pair in stored if not pair[0].startswith("_"))
            elif type(slot) is MemberDescriptorType and not name.startswith("_"):
                try:
                    yield name, slot.__get__(value)
                except AttributeError:  # An empty slot.
                    continue
