"""The built-in dialects. A new one is a module beside this file, and a row in `BUILT_IN`."""

import re
from functools import lru_cache

from .._json import Payload
from .._options import check_choice
from . import (
    _ag_ui,
    _ai_sdk,
    _anthropic,
    _bedrock_converse,
    _chat,
    _cohere,
    _gemini,
    _gemini_interactions,
    _ollama,
    _openai_media,
    _responses,
)
from ._listener import Listener
from ._meaning import tell
from ._reading import EventReader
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
        _bedrock_converse.DIALECT,
        _ollama.DIALECT,
        _openai_media.DIALECT,
        _ai_sdk.DIALECT,
        _ag_ui.DIALECT,
    )
}

WRITERS = {name: spec.writer for name, spec in BUILT_IN.items() if spec.writer is not None}

# For errors in no known dialect.
GENERIC = DialectSpec(name="", reader=EventReader(Payload, lambda name, payload, listener: False))

# One table, because gateways pass one provider's finish reasons on in another's dialect.
ENDINGS = {reason: ending for spec in BUILT_IN.values() for reason, ending in spec.endings.items()}

_OPENINGS = re.compile(
    "|".join(
        f"(?P<{name}>{spec.reader.opening})"
        for name, spec in BUILT_IN.items()
        if spec.reader.opening
    )
)


def resolve(dialect: Dialect | DialectSpec | str) -> DialectSpec:
    """The spec of a `dialect=` option."""
    if isinstance(dialect, str):
        check_choice("dialect", dialect, BUILT_IN)
        return BUILT_IN[dialect]
    if isinstance(dialect, DialectSpec):
        return dialect
    if not isinstance(dialect, Dialect):
        raise TypeError(f"dialect must be a name or a Dialect, not {type(dialect).__name__}")

    def read(name: str, payload: Payload, listener: Listener) -> bool:
        meanings = list(dialect.read(name, payload))
        for meaning in meanings:
            tell(meaning, listener)
        return bool(meanings)

    reader = EventReader(Payload, read, is_typed=False)
    return DialectSpec(name=dialect.name, reader=reader, ends_at_done=dialect.ends_at_done)


def opened_by(data: str) -> DialectSpec | None:
    """Shortcut to `detect`, for a first event as the providers themselves write it."""
    match = _OPENINGS.match(data)
    return BUILT_IN[match.lastgroup] if match and match.lastgroup else None


def detect(name: str, payload: Payload) -> DialectSpec | None:
    for spec in BUILT_IN.values():
        if spec.claims(name, payload):
            return spec
    return None


@lru_cache(maxsize=256)
def served_at(path: str) -> DialectSpec | None:
    """The dialect that generates at this path."""
    for spec in BUILT_IN.values():
        if spec.endpoint and re.search(rf"(?:{spec.endpoint})/?$", path):
            return spec
    return None


def native_to(content_type: str, dialect: DialectSpec) -> DialectSpec:
    """Whose errors a stream has. Inside Bedrock's frames they are Bedrock's, whatever the model."""
    candidates = (dialect, GENERIC, *BUILT_IN.values())
    return next((spec for spec in candidates if spec.content_type == content_type), dialect)


def always_streams(spec: DialectSpec | None, path: str) -> bool:
    """Whether this endpoint of the dialect streams without being asked to."""
    return bool(
        spec and spec.stream_endpoint and re.search(rf"(?:{spec.stream_endpoint})/?$", path)
    )


@lru_cache(maxsize=256)
def ending_of(finish_reason: str) -> Ending:
    """What a finish reason says. One that we have never seen is a normal end."""
    name = finish_reason.partition(":")[0].lower()  # Gemini's chat API: "content_filter: SAFETY".
    return ENDINGS.get(name, Stop.NORMAL)
