"""Gemini and Vertex `streamGenerateContent`. It has no final event, only finish reasons."""

from ..._errors.wording import Wording
from ..._framing.frames import encode_json
from ..._json import Payload
from ..._report import IncompleteReason
from .._spec import DialectSpec, Ending, Stop
from . import reader
from .continuation import CONTINUATION
from .skims import SKIMS
from .writer import WRITER

_FILTERS = (
    *("safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "jailbreak"),
    *("image_safety", "image_prohibited_content", "image_recitation", "model_armor"),
    *("escalation", "pup_limited_disabled"),
)
_ENDINGS: dict[str, Ending] = {
    "finish_reason_unspecified": Stop.NOT_YET,
    "stop": Stop.NORMAL,
    "max_tokens": IncompleteReason.TOKEN_LIMIT,
    "continuation": IncompleteReason.PAUSED,
    **dict.fromkeys(_FILTERS, IncompleteReason.CONTENT_FILTER),
    "malformed_function_call": IncompleteReason.BROKEN_TOOL_CALL,
    "unexpected_tool_call": IncompleteReason.BROKEN_TOOL_CALL,
    "too_many_tool_calls": IncompleteReason.OTHER,
    "missing_thought_signature": IncompleteReason.OTHER,
    "malformed_response": IncompleteReason.OTHER,
    "no_image": IncompleteReason.OTHER,
    "image_other": IncompleteReason.OTHER,
    "blocked_reason_unspecified": IncompleteReason.OTHER,
    "other": IncompleteReason.OTHER,
}


def _error_body(wording: Wording) -> Payload:
    """google-genai needs `error` first, and a numeric code."""
    google = {"code": wording.status, "status": wording.google_status, "reason": wording.code}
    return {"error": {**wording.fields(), **google}}


DIALECT = DialectSpec(
    name="gemini",
    reader=reader.READER,
    skims=SKIMS,
    claims=reader.claims,
    read_whole=reader.read_whole,
    endings=_ENDINGS,
    endpoint=":generateContent|:streamGenerateContent",
    stream_endpoint=":streamGenerateContent",
    error_body=_error_body,
    error_frame=lambda wording, last: encode_json(_error_body(wording)),
    continuation=CONTINUATION,
    writer=WRITER,
    grammar=f"{__name__}.checker",
)
