"""The built-in dialects."""

from . import _anthropic, _chat, _cohere, _gemini, _gemini_interactions, _responses
from ._base import Dialect, Payload

BUILT_IN: dict[str, Dialect] = {
    module.DIALECT.name: module.DIALECT
    for module in (_chat, _responses, _anthropic, _gemini, _gemini_interactions, _cohere)
}


def resolve(dialect: Dialect | str) -> Dialect:
    if isinstance(dialect, Dialect):
        return dialect
    if not isinstance(dialect, str):
        raise TypeError(f"dialect must be a name or a Dialect, not {type(dialect).__name__}")
    if dialect not in BUILT_IN:
        raise ValueError(f"dialect must be one of {', '.join(BUILT_IN)}, not {dialect!r}")
    return BUILT_IN[dialect]


def detect(name: str, payload: Payload) -> Dialect | None:
    for dialect in BUILT_IN.values():
        if dialect.claims(name, payload):
            return dialect
    return None
