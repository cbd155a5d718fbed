"""Checks on configuration. Each error names the option."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import TypeVar

E = TypeVar("E", bound=StrEnum)


def check_seconds(name: str, value: object, *, optional: bool = False, zero: bool = False) -> None:
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise TypeError(f"{name} must be a number of seconds, not {type(value).__name__}")
    if not 0 <= value < float("inf") or (value == 0 and not zero):
        least = "0 or more" if zero else "above 0"
        raise ValueError(f"{name} must be finite and {least}, not {value}")


def check_count(name: str, value: object, least: int = 1, most: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if value < least or (most is not None and value > most):
        span = f"at least {least}" if most is None else f"from {least} to {most}"
        raise ValueError(f"{name} must be {span}, not {value}")


def check_type(name: str, value: object, kind: type, *, optional: bool = False) -> None:
    if not isinstance(value, kind) and not (optional and value is None):
        article = "an" if kind.__name__[0] in "AEIOUaeiou" else "a"
        raise TypeError(f"{name} must be {article} {kind.__name__}, not {type(value).__name__}")


def check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def check_header_text(name: str, value: str | None) -> None:
    """For text that goes into a header. The error leaves the value out: it may be a key."""
    check_type(name, value, str, optional=True)
    if value is not None and not (value.isascii() and value.isprintable()):
        raise ValueError(f"{name} must be printable ASCII, because it is sent in a header")
    if value is not None and value != value.strip():
        raise ValueError(f"{name} must not begin or end with a space")


def check_headers(headers: Mapping[str, str] | None) -> None:
    for name, value in (headers or {}).items():
        check_header_text("a name in headers", name)
        check_header_text(f"headers[{name!r}]", value)


def member(name: str, value: str, enum: type[E]) -> E:
    check_choice(name, value, list(enum))
    return enum(value)
