"""OpenAI Chat Completions and legacy completions, and the many APIs that copy them."""

from msgspec.structs import replace

from ..._errors.failure import Category
from ..._errors.wording import Wording
from ..._framing.frames import encode_json
from ..._json import Payload, as_text
from ..._report import IncompleteReason
from .._spec import DialectSpec, Ending, Stop
from . import reader
from .continuation import CONTINUATION
from .skims import SKIMS
from .writer import WRITER

_ENDINGS: dict[str, Ending] = {
    # OpenAI
    "stop": Stop.NORMAL,
    "tool_calls": Stop.FOR_CALLS,
    "function_call": Stop.FOR_CALLS,
    "length": IncompleteReason.TOKEN_LIMIT,
    "content_filter": IncompleteReason.CONTENT_FILTER,
    # Gateways
    "null": Stop.NOT_YET,
    "none": Stop.NOT_YET,
    "max_length": IncompleteReason.TOKEN_LIMIT,
    "context_length_exceeded": IncompleteReason.TOKEN_LIMIT,
    "function_call_filter": IncompleteReason.BROKEN_TOOL_CALL,  # Gemini's chat API
    "error": Category.SERVER,  # OpenRouter, Mistral
    "aborted": Category.SERVER,
    "server_error": Category.SERVER,
    # Mistral
    "model_length": IncompleteReason.TOKEN_LIMIT,
    # vLLM, SGLang
    "repetition": IncompleteReason.OTHER,
    "abort": Category.SERVER,
    # watsonx
    "not_finished": Stop.NOT_YET,
    "token_limit": IncompleteReason.TOKEN_LIMIT,
    "time_limit": IncompleteReason.OTHER,
    # Zhipu
    "sensitive": IncompleteReason.CONTENT_FILTER,
    "network_error": Category.UPSTREAM,
    # DeepSeek
    "insufficient_system_resource": Category.UPSTREAM,
}


def _mistral_error_frame(wording: Wording, last: Payload) -> bytes:
    """Mistral's SDK rejects whatever is no chunk, and hands this one on without raising."""
    choice = {"index": 0, "delta": {}, "finish_reason": "error"}
    head = {"id": as_text(last.get("id")), "model": as_text(last.get("model"))}
    return encode_json({**head, "choices": [choice], "error": wording.fields()})


_CHAT = DialectSpec(
    name="chat",
    reader=reader.READER,
    claims=reader.claims,
    skims=SKIMS,
    read_whole=reader.read_whole,
    endings=_ENDINGS,
    ends_at_done=True,
    endpoint="/completions",
    continuation=CONTINUATION,
    writer=WRITER,
    grammar=f"{__name__}.checker",
)
_FOR_MISTRAL = replace(_CHAT, error_frame=_mistral_error_frame, raises_on_error_frame=False)

DIALECT = replace(_CHAT, other_clients={"mistral-client": _FOR_MISTRAL})
