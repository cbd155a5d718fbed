"""OpenAI Responses."""

from ..._errors.failure import Category
from ..._errors.wording import Wording
from ..._json import Payload
from ..._report import IncompleteReason
from .._recovery import Resumption
from .._spec import DialectSpec, Ending, Stop
from .._writing import typed_event
from . import reader
from .skims import SKIMS
from .writer import WRITER, number_after

_ENDINGS: dict[str, Ending] = {
    # A response's status
    "completed": Stop.NORMAL,
    "incomplete": IncompleteReason.OTHER,
    "cancelled": IncompleteReason.OTHER,
    "failed": Category.SERVER,
    # Why it is incomplete
    "max_output_tokens": IncompleteReason.TOKEN_LIMIT,
    "content_filter": IncompleteReason.CONTENT_FILTER,
    "max_messages": IncompleteReason.OTHER,
    "steered": IncompleteReason.OTHER,
    "reasoning_deadline_exceeded": IncompleteReason.OTHER,
}


def _error_frame(wording: Wording, last: Payload) -> bytes:
    """Codex reads only `response.failed`. The openai SDK and Vercel's read only `error`."""
    code = "server_is_overloaded" if wording.type == "overloaded_error" else wording.code
    fields = {**wording.fields(), "code": code}
    number = number_after(last)

    def failed(number: int) -> bytes:
        ending = {"status": "failed", "output": [], "error": fields}
        response = {"id": last["response_id"], "object": "response", **ending}
        return typed_event("response.failed", sequence_number=number, response=response)

    def error(number: int) -> bytes:
        flat = {"code": code, "message": wording.message, "param": wording.param}
        return typed_event("error", sequence_number=number, **flat, error=fields)

    # Before `response.created`, openai's stream helper would trip over any other event.
    return failed(number) + error(number + 1) if last.get("response_id") else error(number)


DIALECT = DialectSpec(
    name="responses",
    reader=reader.READER,
    skims=SKIMS,
    claims=reader.claims,
    read_whole=reader.read_whole,
    endings=_ENDINGS,
    endpoint="/responses",
    error_frame=_error_frame,
    resumption=Resumption(field="sequence_number", parameter="starting_after", is_numbered=True),
    writer=WRITER,
    grammar=f"{__name__}.checker",
)
