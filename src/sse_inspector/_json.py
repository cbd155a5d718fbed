"""JSON: reading it from the wire, where any field may hold any type, and writing records."""

import json
from typing import Any

import msgspec

NOT_JSON: Any = object()
DECODE_ERRORS = (msgspec.DecodeError, ValueError, RecursionError)

_decode = msgspec.json.Decoder().decode


class Record(msgspec.Struct, frozen=True):
    def to_dict(self) -> dict[str, Any]:
        """A JSON-ready copy that is safe to log."""
        return dict(msgspec.to_builtins(self))


def load(text: str | bytes) -> Any:
    """The value that Python's `json` reads from `text`, or `NOT_JSON`."""
    try:
        return _decode(text)
    except DECODE_ERRORS:
        pass
    try:
        return json.loads(text)  # Slower, but it reads NaN and lone surrogates, as the SDKs do.
    except DECODE_ERRORS:
        return NOT_JSON


def as_object(value: object) -> dict[str, Any]:
    return value if type(value) is dict else {}


def as_objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def as_text(value: object) -> str:
    return value if type(value) is str else ""


def as_count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 2**63 else None
