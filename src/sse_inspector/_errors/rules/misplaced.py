"""Words for a cause that comes with no status, a vague one or the wrong one."""

from ..failure import Category as C
from .statuses import BLAMING, FAULTS, REFUSING, VAGUE, WRAPPING
from .table import phrase

MISPLACED = (
    # Throttling and overload (LiteLLM, OpenRouter, Groq, NVIDIA).
    phrase(C.RATE_LIMIT, "limit", r"rate[ -]?limit|(?:concurrency|request) limit", VAGUE),
    phrase(C.RATE_LIMIT, "too many", r"too many (?:concurrent )?(?:requests|tokens)", VAGUE),
    phrase(C.RATE_LIMIT, "throttl", only=VAGUE),
    phrase(C.RATE_LIMIT, "resourceexhausted", only=VAGUE),
    phrase(C.UPSTREAM, "overload", only=VAGUE),
    phrase(
        C.UPSTREAM,
        "capacity",
        r"(?:at|over|no|out of|insufficient) capacity|capacity exceed",
        VAGUE,
    ),
    # Under a 4xx, only words that a complaint about the request would not use (MiMo, GitHub).
    phrase(C.RATE_LIMIT, "rate limit", r"rate limit (?:exceeded|reached)", REFUSING),
    phrase(C.RATE_LIMIT, "too many requests", r"too many requests(?! in | per )", REFUSING),
    phrase(C.RATE_LIMIT, "frequen", r"too frequent|high[- ]frequency~requests", REFUSING),
    # An outage that is blamed on the request (NVIDIA, OpenCode, Cloudflare, LM Studio).
    phrase(C.UPSTREAM, "degraded", r"degraded (?:function|state)|is degraded", BLAMING),
    phrase(
        C.UPSTREAM,
        "upstream",
        r"upstream (?:\w+ )?(?:failed|unavailable|unreachable|timed out)\.?(?:\n|$)"
        r"|no healthy upstream|upstream connect error",
        BLAMING,
    ),
    phrase(C.UPSTREAM, "response from", r"(?:failed to get|no) (?:a )?response from", BLAMING),
    phrase(C.UPSTREAM, "temporarily", r"temporarily (?:unavailable|unable|down)", BLAMING),
    phrase(C.UPSTREAM, "overloaded", r"(?:is|are|currently) overloaded", BLAMING),
    phrase(C.UPSTREAM, "loaded", r"model (?:is |was )?(?:un|re)loaded", BLAMING),
    phrase(C.SERVER, "crashed", r"(?:model|runner|engine|server|worker|process)~crashed", BLAMING),
    phrase(C.NETWORK, "terminated", r"^terminated(?:\n|$)", BLAMING),  # Node's word for a cut.
    # A server's fault under a 4xx (Bedrock, TGI, Gemini).
    phrase(C.SERVER, "error", r"unexpected error|server error", {424}),
    phrase(C.SERVER, "operation was cancelled", only={499}),
    # A bad request that a server reports as its own fault (llama.cpp, Ollama, OpenRouter).
    phrase(C.VALIDATION, "support", r"(?:is|are|does) not support|unsupported param", FAULTS),
    phrase(C.VALIDATION, "invalid", r"invalid ?(?:parameter|argument)", FAULTS),
    phrase(C.VALIDATION, "badrequesterror", only=FAULTS),  # LiteLLM
    phrase(C.VALIDATION, "invalid_request_error", only=WRAPPING),  # Quoted, with no status.
    phrase(C.VALIDATION, "unknown parameter", only=FAULTS),
    phrase(C.VALIDATION, "jinja", only=FAULTS),  # The chat template refuses the messages.
    phrase(C.VALIDATION, " requires --", only=FAULTS),  # The server lacks a flag.
    # A refusal that a gateway reports as a fault (Bedrock, Vertex).
    phrase(C.PERMISSION, "denied", r"(?:access|permission) ?(?:is )?denied", {None, 502}),
    # Bedrock's wrapper for a model's error, where `originalStatusCode` says no more.
    phrase(C.SERVER, "errorexception", r"model(?:stream)?errorexception", {None, 424}),
)
