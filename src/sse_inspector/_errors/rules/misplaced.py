"""Words for a cause that comes with no status, a vague one or the wrong one."""

from ..failure import Category as C
from .statuses import BLAMING, FAULTS, REFUSING, VAGUE, WRAPPING
from .table import phrase

_END = r"(?: has)?(?: occurred)?(?:\.|\n|$)"  # No complaint about the request follows.

MISPLACED = (
    # Throttling and overload (LiteLLM, OpenRouter, Groq, NVIDIA).
    phrase(C.RATE_LIMIT, "limit", r"rate[ -]?limit|(?:concurrency|request) limit", VAGUE),
    phrase(C.RATE_LIMIT, "too quickly", only=VAGUE),
    phrase(C.RATE_LIMIT, "too many", r"too many (?:concurrent )?(?:requests|tokens)", VAGUE),
    phrase(C.RATE_LIMIT, "throttl", only=VAGUE),
    phrase(C.RATE_LIMIT, "resourceexhausted", only=VAGUE),
    phrase(C.UPSTREAM, "overload", only=VAGUE),
    phrase(
        C.UPSTREAM,
        "capacity",
        r"\b(?:at|over|no|out of|insufficient) (?:\w+ )?capacity(?! field| param)"
        r"|capacity (?:exceed|reached)",
        VAGUE | BLAMING,
    ),
    # Under a 4xx, only words that a complaint about the request would not use (MiMo, GitHub).
    phrase(C.RATE_LIMIT, " limit ", r"(?:rate|concurrency) limit (?:exceeded|reached)", REFUSING),
    phrase(C.RATE_LIMIT, "too many", r"too many (?:concurrent )?requests(?! in | per )", REFUSING),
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
    phrase(
        C.UPSTREAM,
        "available",
        r"(?:service|server|endpoint|backend) (?:is )?(?:currently )?unavailable(?! (?:in|for) )"
        r"|no available (?:server|channel|account|worker|instance|backend|upstream)",
        BLAMING,
    ),
    phrase(
        C.UPSTREAM,
        "load",
        r"(?:is|are|currently) overloaded"
        r"|model (?:is |was )?(?:(?:un|re)loaded|(?:still )?loading)",
        BLAMING,
    ),
    phrase(
        C.UPSTREAM, "busy", r"(?:server|service|system|model)s? (?:is |are )?(?:too )?busy", BLAMING
    ),
    phrase(C.UPSTREAM, "maintenance", r"(?:under|down for|undergoing) maintenance", BLAMING),
    phrase(C.UPSTREAM, "later", r"(?:^|[.,;] )(?:please )?(?:try again|retry) later", {400}),
    phrase(C.TIMEOUT, "timed out", r"^(?:the )?(?:request|operation|inference) timed out", BLAMING),
    phrase(  # Unless the connection was to something that the request names.
        C.NETWORK,
        "connect",
        r"^(?![\s\S]*(?:image|download|file|mcp))[\s\S]*?connection (?:refused|reset)",
        {400},
    ),
    phrase(C.NETWORK, "failed to execute http request", only=BLAMING),  # Bifrost
    phrase(
        C.SERVER,
        "memory",
        r"(?:out of|insufficient|not enough|available) memory|memory (?:guard|(?:limit )?exceeded)",
        BLAMING,
    ),
    phrase(C.SERVER, "crashed", r"(?:model|runner|engine|server|worker|process)~crashed", BLAMING),
    phrase(C.SERVER, "nan", r"\bnan\b~(?:generation|logits)|(?:tensor|logits)~\bnan\b", BLAMING),
    phrase(C.NETWORK, "terminated", r"^terminated(?:\n|$)", BLAMING),  # Node's word for a cut.
    # A server's fault under a 4xx (Bedrock, TGI, Gemini, OpenAI).
    phrase(C.SERVER, "error", r"unexpected error|server error", {424}),
    phrase(C.SERVER, "server error", rf"(?:^|\n)(?:internal )?server error{_END}", {400}),
    phrase(C.SERVER, "internal error", rf"(?:^|\n)(?:an )?internal error{_END}", {400}),
    phrase(C.SERVER, " while processing your request.", r"^(?:an error|the server had)", {400}),
    phrase(C.SERVER, "operation was cancelled", only={499}),
    # A bad request that a server reports as its own fault (llama.cpp, Ollama, OpenRouter, new-api).
    phrase(C.VALIDATION, "support", r"(?:is|are|does) not support|unsupported param", FAULTS),
    phrase(
        C.VALIDATION,
        "invalid",
        r"invalid ?(?:param|argument|(?:text )?request(?! id| error))",
        FAULTS,
    ),
    phrase(C.VALIDATION, "param", r"(?:request|invalid) ?param(?:eter)?s? ?error", FAULTS),
    phrase(C.VALIDATION, "unmarshal", r"cannot unmarshal~request", FAULTS),
    phrase(C.VALIDATION, "required", r"field \S+ is required|error for \w*request", FAULTS),
    phrase(C.VALIDATION, "must alternate", only=FAULTS),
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
