"""What looks the same in every dialect: keep-alives, error events, and lines that are no event."""

from typing import Any

from ._errors.envelopes import carries_error, is_bare_error
from ._framing import BOM, STRAY
from ._json import as_text, load

KEEP_ALIVES = frozenset(
    spelling
    for name in ("ping", "keepalive", "keep-alive", "keep_alive", "heartbeat")
    for spelling in (name, name.upper(), name.title())
) | {"keepAlive"}
ERROR_NAMES = frozenset(("error", "Error", "ERROR"))
SPECIAL_NAMES = KEEP_ALIVES | ERROR_NAMES | {STRAY}
_FIELD_NAMES = (b"data", b"event", b"id", b"retry", BOM)


def is_keep_alive(name: str, payload: dict[str, Any]) -> bool:
    kind = as_text(payload.get("type")) or name  # OpenRouter sends "response.keep_alive".
    return kind.rpartition(".")[2] in KEEP_ALIVES or (not payload and name == "message")


def error_in_stray(text: str) -> object:
    """The error in lines that are no SSE field: llama.cpp's `error:`, or Gemini's bare JSON."""
    if text.startswith("error:"):
        return text.removeprefix("error:").strip()
    payload = load(text) if text.lstrip().startswith(("{", "[")) else None
    return (
        payload
        if carries_error(payload) or (type(payload) is dict and is_bare_error(payload))
        else None
    )


def opens_an_event(start: bytes) -> bool:
    """Whether these bytes could be the first of an SSE field."""
    field, colon, _ = start.partition(b":")
    return field in _FIELD_NAMES if colon else any(name.startswith(field) for name in _FIELD_NAMES)
