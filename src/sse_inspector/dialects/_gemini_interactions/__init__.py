"""Gemini Interactions."""

from ..._errors.failure import Category
from ..._report import IncompleteReason
from .._recovery import Resumption
from .._spec import DialectSpec, Ending, Stop
from . import reader
from .writer import WRITER, event

_ENDINGS: dict[str, Ending] = {
    "completed": Stop.NORMAL,
    "idle": Stop.NORMAL,
    "requires_action": Stop.FOR_CALLS,
    "incomplete": IncompleteReason.OTHER,
    "budget_exceeded": IncompleteReason.TOKEN_LIMIT,
    "requires_continuation": IncompleteReason.PAUSED,
    "in_progress": IncompleteReason.PAUSED,
    "queued": IncompleteReason.PAUSED,
    "cancelled": IncompleteReason.OTHER,
    "failed": Category.SERVER,
}

DIALECT = DialectSpec(
    name="gemini_interactions",
    reader=reader.READER,
    claims=reader.claims,
    read_whole=reader.read_whole,
    endings=_ENDINGS,
    endpoint=r"/v\d\w*(?:/projects/[^/]+/locations/[^/]+)?/interactions",
    error_frame=lambda wording, last: event("error", error=wording.fields()),
    raises_on_error_frame=False,
    resumption=Resumption(field="event_id", parameter="last_event_id"),
    writer=WRITER,
)
