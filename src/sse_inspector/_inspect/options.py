"""The options that every driver passes on to its inspector."""

from typing import TypedDict

from .._options import check_count, check_type
from ..dialects import Dialect
from ..dialects._registry import resolve


class InspectOptions(TypedDict, total=False):
    dialect: Dialect | str | None
    max_event_bytes: int
    include_provider_message: bool
    keep_answer: bool


def check_options(options: InspectOptions, advice: str = "") -> None:
    """Fail at once on options that a driver would pass on only later."""
    if not options:
        return
    if unknown := options.keys() - InspectOptions.__annotations__.keys():
        raise TypeError(f"{min(unknown)} is not an option here{advice}")
    if (dialect := options.get("dialect")) is not None:
        resolve(dialect)
    check_count("max_event_bytes", options.get("max_event_bytes", 1))
    check_type("keep_answer", options.get("keep_answer", False), bool)
