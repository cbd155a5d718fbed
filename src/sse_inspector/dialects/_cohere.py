"""Cohere Chat, version 2."""

from collections.abc import Iterator

from .._json import as_object, as_text
from ._base import NOTHING, TOOL_CALL, Dialect, Meaning, Payload, kind_of, usage_in

_QUIET = ("message-start", "content-end", "citation-start", "citation-end", "debug")
_MARKED = ("message-start", "content-start", "content-delta", "tool-call-start", "message-end")


def _claims(name: str, payload: Payload) -> bool:
    return kind_of(name, payload) in _MARKED and type(payload.get("delta")) is dict


def _read(name: str, payload: Payload) -> Iterator[Meaning]:
    kind = kind_of(name, payload)
    delta = as_object(payload.get("delta"))
    message = as_object(delta.get("message"))
    if kind in ("content-start", "content-delta", "tool-plan-delta"):
        content = as_object(message.get("content"))
        reasoning = content.get("thinking") or message.get("tool_plan")
        yield Meaning(text=as_text(content.get("text")), output=bool(reasoning))
    elif kind.startswith("tool-call-"):
        yield TOOL_CALL
    elif kind in _QUIET:
        yield NOTHING
    elif kind == "message-end":
        usage = as_object(delta.get("usage"))
        counts = usage.get("tokens") or usage.get("billed_units")
        yield Meaning(
            usage=usage_in(counts, "input_tokens", "output_tokens"),
            finish_reason=as_text(delta.get("finish_reason")),
            final=True,
            error=delta if delta.get("error") else None,
        )


DIALECT = Dialect(name="cohere", read=_read, claims=_claims)
