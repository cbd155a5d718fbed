"""The built-in dialects. A new one is a module beside this file, and a row in `BUILT_IN`."""

import re
from collections.abc import Sequence
from functools import lru_cache

from .._json import Payload
from . import _anthropic, _chat, _cohere, _gemini, _gemini_interactions, _responses
from ._meaning import Meaning
from ._spec import Dialect, DialectSpec, Ending, Stop

# In the order of detection.
BUILT_IN: dict[str, DialectSpec] = {
    spec.name: spec
    for spec in (
        _chat.DIALECT,
        _responses.DIALECT,
        _anthropic.DIALECT,
        _gemini.DIALECT,
        _gemini_interactions.DIALECT,
        _cohere.DIALECT,
    )
}

GENERIC = DialectSpec(name="", read=lambda name, payload: ())  # For errors in no known dialect.

# Gateways pass one provider's finish reasons on in another's dialect.
_ANY_ENDINGS = {
    reason: ending
    for spec in reversed(BUILT_IN.values())
    for reason, ending in spec.endings.items()
}


def resolve(dialect: Dialect | str) -> DialectSpec:
    """The spec of a `dialect=` option."""
    if isinstance(dialect, str):
        if dialect not in BUILT_IN:
            raise ValueError(f"dialect must be one of {', '.join(BUILT_IN)}, not {dialect!r}")
        return BUILT_IN[dialect]
    if isinstance(dialect, DialectSpec):
        return dialect
    if not isinstance(dialect, Dialect):
        raise TypeError(f"dialect must be a name or a Dialect, not {type(dialect).__name__}")
    read = dialect.read
    return DialectSpec(
        name=dialect.name,
        read=lambda name, payload: list(read(name, payload)),
        ends_at_done=dialect.ends_at_done,
    )


def detect(name: str, payload: Payload) -> DialectSpec | None:
    for spec in BUILT_IN.values():
        if spec.claims(name, payload):
            return spec
    return None


def read_whole(
    payload: Payload, given: DialectSpec | None
) -> tuple[DialectSpec | None, Sequence[Meaning]]:
    """The dialect and the meanings of an answer that was not streamed."""
    for spec in BUILT_IN.values() if given is None else [given]:
        if meanings := spec.read_whole(payload):
            return spec, meanings
    return None, ()


@lru_cache(maxsize=256)
def served_at(path: str) -> DialectSpec | None:
    """The dialect that generates at this path."""
    for spec in BUILT_IN.values():
        if spec.endpoint and re.search(rf"(?:{spec.endpoint})/?$", path):
            return spec
    return None


def always_streams(spec: DialectSpec | None, path: str) -> bool:
    """Whether this endpoint of the dialect streams without being asked to."""
    return bool(
        spec and spec.stream_endpoint and re.search(rf"(?:{spec.stream_endpoint})/?$", path)
    )


def ending_of(finish_reason: str, spec: DialectSpec | None) -> Ending:
    """What a finish reason says. One that we have never seen is a normal end."""
    name = finish_reason.partition(":")[0].lower()  # Gemini's chat API: "content_filter: SAFETY".
    own = spec.endings.get(name) if spec else None
    return own or _ANY_ENDINGS.get(name, Stop.NORMAL)
