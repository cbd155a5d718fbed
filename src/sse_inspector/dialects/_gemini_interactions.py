"""Gemini Interactions. Its beta named steps "content" and its end "interaction.complete"."""

from collections.abc import Iterator

from .._json import as_object, as_text
from ._base import NOTHING, Dialect, Meaning, Payload, kind_of, usage_in

_NOT_OUTPUT = ("type", "signature", "annotations", "id")


def _claims(name: str, payload: Payload) -> bool:
    kind = kind_of(name, payload, "event_type")
    if kind.startswith("interaction."):
        return "interaction" in payload or "interaction_id" in payload
    return kind in ("step.start", "step.delta") and "index" in payload


def _read(name: str, payload: Payload) -> Iterator[Meaning]:
    subject, _, step = kind_of(name, payload, "event_type").partition(".")
    if subject == "interaction" and step in ("completed", "complete", "failed"):
        interaction = as_object(payload.get("interaction"))
        status = as_text(interaction.get("status")) or step
        yield Meaning(
            usage=usage_in(interaction.get("usage"), "total_input_tokens", "total_output_tokens"),
            finish_reason=status,
            final=True,
            cut=status in ("incomplete", "cancelled", "budget_exceeded"),
            error=payload if status == "failed" else None,
        )
    elif subject == "interaction":
        yield NOTHING
    elif subject in ("step", "content"):
        body = as_object(payload.get("delta") or payload.get(subject))
        kind = as_text(body.get("type"))
        yield Meaning(
            text=as_text(body.get("text")) if kind == "text" else "",
            output=any(value for key, value in body.items() if key not in _NOT_OUTPUT),
            tool_call=kind.endswith(("_call", "_result")),
        )


DIALECT = Dialect(name="gemini_interactions", read=_read, claims=_claims)
