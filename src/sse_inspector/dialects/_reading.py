"""What the readers of several dialects share."""

from .._json import Payload, as_count, as_text, dump
from ._meaning import Call, Meaning


def kind_of(name: str, payload: Payload, key: str = "type") -> str:
    """An event's type. Gateways drop either the `event:` line or the field."""
    kind = payload.get(key)
    return kind if kind and type(kind) is str else name


def count(counts: object, key: str) -> int:
    """A token count that is 0 unless it is given."""
    value = counts.get(key) if type(counts) is dict else None
    return (as_count(value) or 0) if value else 0


def plus(total: object, extra: int) -> int | None:
    """A provider's total, with what the provider leaves out of it."""
    given = as_count(total)
    return (given or 0) + extra if extra else given


def arguments_text(arguments: object) -> str:
    """A call's arguments as text, whether they came as that or as an object."""
    if type(arguments) is str:
        return arguments
    return dump(arguments) if arguments else ""


def whole_call(
    call_id: object, name: object, arguments: object, choice: int | None = None
) -> Meaning:
    """A call that is complete in one event."""
    call = Call(None, as_text(call_id), as_text(name), whole_arguments=arguments_text(arguments))
    return Meaning(tool_call=True, call=call, choice=choice)
