"""The kinds of body that a response may have, and the verdict on one that is plain JSON."""

from enum import Enum, auto

from .._errors.envelopes import MAX_BODY_BYTES
from .._errors.failure import NOT_A_STREAM, Category, stream_failure
from .._json import NOT_JSON
from .keeper import MAX_ANSWER_BYTES
from .verdict import Verdict


class Body(Enum):
    """What a driver expects under a status of success."""

    STREAM = auto()
    JSON_ANSWER = auto()  # One object, from an endpoint that generates.
    JSON_RESULT = auto()  # One object that is read only if it is small enough to be an error.
    OTHER = auto()  # It is not read, and is complete if its bytes are.
    OTHER_STREAM = auto()  # It is not read, so nothing proves its end.


STREAM = Body.STREAM
BYTES_TO_KEEP = {Body.JSON_ANSWER: MAX_ANSWER_BYTES, Body.JSON_RESULT: MAX_BODY_BYTES}


def judge_json(kind: Body, body: bytes, payload: object, verdict: Verdict) -> None:
    """Give the verdict on a whole body that holds neither a known answer nor an error."""
    if payload is NOT_JSON and body.lstrip().startswith(b"{"):
        verdict.cut_short("The answer stopped in the middle of its JSON.")
    elif kind is not Body.JSON_ANSWER:
        verdict.end()
    elif not body.strip():
        verdict.cut_short("The answer is empty.")
    elif payload is NOT_JSON:
        verdict.fail(stream_failure(Category.SCHEMA, "The answer is not JSON.", NOT_A_STREAM))
    elif not payload:
        verdict.end_without_proof()
    else:
        verdict.end()
