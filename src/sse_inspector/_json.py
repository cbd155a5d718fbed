"""JSON: reading it from the wire, where any field may hold any type, and writing records."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

Payload = dict[str, Any]

NOT_JSON = object()
DECODE_ERRORS = (msgspec.DecodeError, ValueError, RecursionError)

_decode = msgspec.json.Decoder().decode
_validate = msgspec.json.Decoder(msgspec.Raw).decode


class Record(msgspec.Struct, frozen=True):
    def to_dict(self) -> Payload:
        """A JSON-ready copy that is safe to log."""
        return dict(msgspec.to_builtins(self))


def load(text: str | bytes | bytearray) -> Any:
    """The value that Python's `json` reads from `text`, or `NOT_JSON`."""
    try:
        return _decode(text)
    except DECODE_ERRORS:
        return _load_leniently(text)


def _load_leniently(text: str | bytes | bytearray) -> Any:
    try:
        return json.loads(text)  # Slower, but it reads NaN and lone surrogates, as the SDKs do.
    except DECODE_ERRORS:
        return NOT_JSON


def is_json(text: str | bytes | bytearray) -> bool:
    try:
        _validate(text)  # It builds no value.
    except DECODE_ERRORS:
        return _load_leniently(text) is not NOT_JSON
    return True


def dump(value: object) -> str:
    """JSON on one line, which is valid UTF-8 even if the wire gave us half a surrogate pair."""
    try:
        text = json.dumps(value, ensure_ascii=False)
    except RecursionError:  # The decoder goes a little deeper than the encoder.
        return "null"
    return text.encode("utf-8", "backslashreplace").decode()


def as_object(value: object) -> Payload:
    return value if type(value) is dict else {}


def as_objects(value: object) -> Sequence[Payload]:
    if type(value) is not list:
        return ()
    for item in value:
        if type(item) is not dict:
            return [item for item in value if type(item) is dict]
    return value


def as_text(value: object) -> str:
    return value if type(value) is str else ""


def as_count(value: object) -> int | None:
    if type(value) is float and value.is_integer():  # Cohere types its counts as floats.
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**63 else None
