"""What providers' codes, phrases and statuses mean. This file is data; `classify` ranks it."""

from collections.abc import Container

from .failure import Category as C

Statuses = Container[int | None]
Phrase = tuple[str, str, Statuses | None, C]


def _codes(*rows: tuple[C, str]) -> dict[str, C]:
    """Codes match whatever their case, underscores and hyphens."""
    return {name.lower().replace("_", ""): kind for kind, names in rows for name in names.split()}


def _phrase(category: C, word: str, pattern: str = "", only: Statuses | None = None) -> Phrase:
    """Text that holds `word`, a quick first test, and matches `pattern`, at `only` these statuses.

    In a pattern, `~` stands for a few words of the same sentence.
    """
    return word, pattern.replace("~", r"(?:[^.\n]|\.\S){0,80}?"), only, category


_ERRORS = frozenset((None, *range(400, 600)))
_NOT_429 = _ERRORS - {429}
_NOT_BUSY = _NOT_429 - {408, 503, 504, 529}  # For phrases too loose to overrule these statuses.
_THROTTLED = frozenset((None, 429))
_FAULTS = frozenset((None, 500, 501, 502))  # What a gateway says when it wraps any other error.
NEVER_TRANSIENT = frozenset((401, 402, 413))
VAGUE = frozenset((None, 500, 501, 502, 424, 498, 499))

STATUS_CLASSES = {3: C.ENDPOINT, 4: C.VALIDATION, 5: C.SERVER}
STATUSES = {
    401: C.AUTHENTICATION,
    402: C.QUOTA,
    403: C.PERMISSION,
    404: C.ENDPOINT,  # Unless a code or a phrase names a model or a resource.
    405: C.ENDPOINT,
    408: C.TIMEOUT,
    413: C.PAYLOAD_TOO_LARGE,
    429: C.RATE_LIMIT,
    **dict.fromkeys((425, 502, 503, 504, 529), C.UPSTREAM),
    **dict.fromkeys((520, 521, 522, 523, 524), C.UPSTREAM),  # Cloudflare cannot reach the origin.
}

# Where a vendor's own code or status misleads.
OVERRIDES = (
    _phrase(C.RATE_LIMIT, "in flight budget"),  # OpenRouter: a 402 that clears by itself.
    _phrase(C.RATE_LIMIT, "#token-limit"),  # DashScope calls its TPM limit insufficient_quota.
    _phrase(C.QUOTA, "free allocated quota"),  # DashScope
    _phrase(C.RATE_LIMIT, "allocated quota exceeded"),  # DashScope
    _phrase(C.QUOTA, "byday", only=_THROTTLED),  # GitHub Models
    # Gemini words every 429 as a spent quota; the quota's id tells them apart.
    _phrase(C.QUOTA, "perday", only=_THROTTLED),
    _phrase(C.QUOTA, "limit: 0", r"quota exceeded~limit: 0\b", _THROTTLED),
    _phrase(C.RATE_LIMIT, "perminute", only=_THROTTLED),
)

SPECIFIC_CODES = _codes(
    (C.AUTHENTICATION, "invalid_api_key invalid_authentication account_deactivated"),  # OpenAI
    (C.AUTHENTICATION, "API_KEY_INVALID API_KEY_EXPIRED ACCESS_TOKEN_EXPIRED"),  # Google
    (C.AUTHENTICATION, "UnrecognizedClientException ExpiredTokenException"),  # Bedrock
    (C.AUTHENTICATION, "InvalidSignatureException IncompleteSignature InvalidClientTokenId"),
    (C.AUTHENTICATION, "wrong_api_key expired_key token_not_found_in_db"),  # Cerebras, LiteLLM
    (C.PERMISSION, "unsupported_country_region_territory model_terms_required"),  # OpenAI, Groq
    (C.PERMISSION, "organization_restricted"),  # Groq
    (C.PERMISSION, "key_model_access_denied team_model_access_denied"),  # LiteLLM
    (C.QUOTA, "insufficient_quota billing_hard_limit_reached billing_not_active"),  # OpenAI
    (C.QUOTA, "usage_limit_reached usage_not_included"),  # OpenAI
    (C.QUOTA, "billing_error enforced_spend_limit_reached"),  # Anthropic
    (C.QUOTA, "budget_exceeded blocked_api_access BILLING_DISABLED"),  # LiteLLM, Groq, Google
    (C.QUOTA, "exceeded_current_quota_error"),  # Moonshot
    (C.QUOTA, "Arrearage AllocationQuota.FreeTierOnly PrepaidBillOverdue"),  # DashScope
    (C.QUOTA, "PostpaidBillOverdue"),  # DashScope
    (C.QUOTA, "openrouter_key_limit"),  # OpenRouter
    (C.CONTEXT_LENGTH, "context_length_exceeded exceed_context_size_error"),  # OpenAI, llama.cpp
    (C.CONTEXT_LENGTH, "too_many_prompt_tokens"),  # Perplexity
    (C.CONTENT_FILTER, "content_filter ResponsibleAIPolicyViolation"),  # Azure
    (C.CONTENT_FILTER, "content_policy_violation moderation_blocked bio_policy"),  # OpenAI
    (C.CONTENT_FILTER, "data_inspection_failed refusal"),  # DashScope, OpenRouter
    (C.NOT_FOUND, "model_not_found DeploymentNotFound unknown_model"),  # OpenAI, Azure
    (C.NOT_FOUND, "model_decommissioned invalid_model"),  # Groq, Mistral
    (C.NOT_FOUND, "model_not_available"),  # Together
    (C.NOT_FOUND, "previous_response_not_found"),  # OpenAI
    (C.NOT_FOUND, "ResourceNotFoundException"),  # Bedrock
    (C.ENDPOINT, "unknown_url UnknownOperationException"),  # OpenAI, Bedrock
    (C.PAYLOAD_TOO_LARGE, "request_too_large payload_too_large"),  # Anthropic, OpenRouter
    (C.RATE_LIMIT, "rate_limit_exceeded RateLimitReached too_many_requests"),  # OpenAI, Azure
    (C.RATE_LIMIT, "ThrottlingException ServiceQuotaExceededException"),  # Bedrock
    (C.RATE_LIMIT, "token_quota_exceeded request_quota_exceeded"),  # Cerebras
    (C.TIMEOUT, "ModelTimeoutException"),  # Bedrock
    (C.UPSTREAM, "overloaded_error server_is_overloaded"),  # Anthropic, OpenAI
    (C.UPSTREAM, "engine_overloaded_error over_capacity capacity_exceeded"),  # Moonshot, Groq
    (C.UPSTREAM, "ModelNotReadyException provider_unavailable"),  # Bedrock, OpenRouter
    (C.UPSTREAM, "no_capacity"),  # Azure
    (C.SERVER, "ModelStreamErrorException"),  # Bedrock
)

_OVER = (
    r"(?:exceed|overflow|too (?:long|large|many|big)|(?:larger|longer|greater|more) than(?! or))"
)
_SPENT = (
    r"(?:exceed|exhaust|reached|insufficient|not enough|too low|depleted|used up|r[au]n out"
    r"|overdue)"
)
_NEAR = r"(?: [\w'$.]+){0,4} "  # Within four words, and within one clause.
_ABSENT = (
    r"(?:not (?:be )?found|not exist|n't exist|decommissioned|retired|no longer (?:available|supp)"
    r"|(?:has been|was) (?:deprecated|removed))"
)
_KEY = r"api[-_ ]?(?:key|token)"
_WINDOW = r"\bcontext[ -]?(?:length|window|size|limit)"
_RESOURCE = (
    r"\b(?:models?|file|batch|deployment|engine|thread|assistant|run|item|entity|store|job|project"
    r"|conversation|container|cache\w*|endpoints|function|agent|session)\b"
)

# Each row is an idea, not one provider's sentence. The first match wins.
PHRASES = (
    # One request is over the whole limit, so waiting cannot help (OpenAI, Groq).
    _phrase(C.PAYLOAD_TOO_LARGE, "request too large"),
    # A filter (Azure, OpenAI, OpenRouter, Anthropic, Gemini, DeepSeek, DashScope, xAI, LiteLLM).
    _phrase(
        C.CONTENT_FILTER,
        "content",
        r"content ?(?:management |filtering |safety )?polic|content (?:exists risk|violates)"
        r"|(?:inappropriate|unsafe|sensitive|prohibited|harmful) ?content|content for safety"
        r"|(?:blocked|flagged|rejected|triggered)~content (?:filter|moderation)",
        _NOT_BUSY,
    ),
    _phrase(C.CONTENT_FILTER, "flagged", r"(?:was|been|is) flagged"),
    _phrase(C.CONTENT_FILTER, "safety", r"(?:blocked|rejected)~safety|safety system", _NOT_BUSY),
    _phrase(C.CONTENT_FILTER, "violat", r"violat~(?:guardrail|responsible ai|usage polic)"),
    _phrase(C.CONTENT_FILTER, "new_sensitive"),  # MiniMax
    # A spent balance or budget (Anthropic, DeepSeek, Hugging Face, LiteLLM, OpenRouter, xAI).
    _phrase(
        C.QUOTA,
        "credit",
        rf"{_SPENT}\w*{_NEAR}credits?\b|credits?{_NEAR}{_SPENT}|requires more credits"
        rf"|\b(?:no|out of|have any|used all){_NEAR}credits(?! were)",
        _ERRORS - {401},
    ),
    _phrase(
        C.QUOTA, "balance", rf"(?:{_SPENT}|negative)\w*{_NEAR}balance\b|balance{_NEAR}{_SPENT}"
    ),
    _phrase(C.QUOTA, "insufficient funds"),
    _phrase(
        C.QUOTA,
        "budget",
        r"^(?![\s\S]*(?:thinking|reasoning|token|retry|time)[ _.]?budget|[\s\S]*budget[ _]tokens)"
        rf"[\s\S]*?(?:budget~{_SPENT}|(?:{_SPENT}|over )~budget)",
        _NOT_BUSY | {429},
    ),
    _phrase(C.QUOTA, "spend", r"spend(?:ing)?[ -](?:limit|cap)"),
    _phrase(C.QUOTA, "usage", rf"{_SPENT}~usage limit|usage limit~{_SPENT}|extra usage"),
    _phrase(
        C.QUOTA, "billing", r"billing~(?:hard limit|not active|disabled|be enabled)|enable billing"
    ),
    _phrase(C.QUOTA, "expired", r"(?:plan|package|subscription|trial) has expired"),  # Zhipu
    _phrase(C.QUOTA, "key limit exceeded", only={403}),  # OpenRouter
    # Of a limit that clears in moments and one that lasts a day or more, the first named counts
    # (Groq, OpenAI, OpenRouter, Cerebras, Cloudflare, Cohere, Moonshot).
    _phrase(
        C.RATE_LIMIT, "min", r"^(?:(?!day|daily|month)[\s\S])*?(?:per[- _]|/ ?)min", _THROTTLED
    ),
    _phrase(C.QUOTA, "day", r"per[- ]day|/ ?day", _THROTTLED),
    _phrase(C.QUOTA, "pd ", r"\b[tr]pd\b", _THROTTLED),
    _phrase(
        C.QUOTA,
        "ly ",
        rf"(?:dai|week|month)ly{_NEAR}(?:limit|quota|allocation|allowance|cap\b)",
        _NOT_BUSY | {429},
    ),
    _phrase(C.QUOTA, "month", r"(?:per|/) ?month", _THROTTLED),
    _phrase(C.QUOTA, "quota exhausted"),  # Google's code for a quota of hours.
    _phrase(C.RATE_LIMIT, "resource exhausted", only=_THROTTLED),  # Google's for any other.
    _phrase(
        C.QUOTA,
        "quota",
        rf"exceeded your current quota|(?:insufficient|out of|no remaining){_NEAR}quota"
        rf"|quota{_NEAR}(?:exhausted|used up|not enough)",
    ),
    _phrase(C.QUOTA, "quota", rf"quota{_NEAR}{_SPENT}", {403}),  # watsonx
    # A bad limit is no overflow, though it is worded like one (Groq, Cohere, vLLM, Gemini).
    _phrase(
        C.VALIDATION, "less than or equal", r"max[ _](?:\w+_)?tokens`? must be less", {400, 422}
    ),
    _phrase(C.VALIDATION, "truncate_prompt_tokens", only={400}),
    _phrase(C.VALIDATION, "minimum input token", only={400}),
    # More input than the model takes.
    _phrase(
        C.CONTEXT_LENGTH,
        "context",
        rf"{_WINDOW}~(?:{_OVER}|\d|full|reached)|(?:{_OVER}|\bfit|reached|beyond)~{_WINDOW}"
        rf"|max(?:imum)? context|context (?:is )?{_OVER}|context_length_exceeded",
        _NOT_429,
    ),
    _phrase(
        C.CONTEXT_LENGTH,
        "too l",
        r"\b(?:prompt|inputs?|messages|conversation|tokens)\b(?![\[.'\"`])"
        r"~(?<!took )too (?:long|large)",
        _NOT_BUSY - {413},
    ),
    _phrase(
        C.CONTEXT_LENGTH,
        "token",
        rf"\b(?:input|prompt|total|request|message)s?\b~\btokens?\b~{_OVER}"
        rf"|\b(?:input|prompt)s?\b~{_OVER}~\btokens?\b|too many (?:\w+ )?tokens(?!, please wait)"
        r"|input token count|model token limit|tokens limit reached|tokens \+ `?max_new_tokens"
        r"|`inputs` must have less than",
        _NOT_BUSY,
    ),
    _phrase(
        C.CONTEXT_LENGTH,
        "length",
        rf"(?:prompt|input|sequence) length~{_OVER}|(?:prompt|input) exceeds~length"
        r"|max(?:imum)? (?:prompt|input|model|sequence) length|range of input length"
        r"|reduce the length of the (?:messages|prompt|input)",
        _NOT_429,
    ),
    _phrase(
        C.CONTEXT_LENGTH, "_len", rf"(?:{_OVER}|less than)~max_(?:model|seq)_len", _NOT_429
    ),  # vLLM
    _phrase(C.PAYLOAD_TOO_LARGE, "too large", r"(?:payload|entity|request body) (?:is )?too large"),
    _phrase(C.PAYLOAD_TOO_LARGE, "payload size exceeds"),  # Gemini
    # A bad key under a status other than 401 (xAI, Gemini, Bedrock, Baseten).
    _phrase(
        C.AUTHENTICATION,
        "api",
        rf"(?:invalid|incorrect|wrong|missing|expired|bad|no|malformed) (?:x-)?{_KEY}"
        rf"|{_KEY}(?: \S+){{0,3}} (?:not valid|invalid|expired|missing|incorrect|revoked|leaked"
        r"|not found)",
    ),
    _phrase(C.AUTHENTICATION, "security token", r"security token~(?:invalid|expired)"),
    _phrase(
        C.AUTHENTICATION,
        "authentic",
        r"authentication ?(?:fail|error)|not authenticated",
        _NOT_BUSY,
    ),
    # An account or a region that is shut out (Anthropic, Gemini).
    _phrase(
        C.PERMISSION,
        "been ",
        r"(?:organization|account) has been (?:disabled|suspended)",
        {None, 400, 412, 429},
    ),
    _phrase(C.PERMISSION, "location is not supported"),
    # No such route (LM Studio, Cloudflare, OpenAI, Express, llama.cpp, Azure).
    _phrase(C.ENDPOINT, "endpoint", r"(?:unexpected|unknown|no such) endpoint|endpoint not found"),
    _phrase(C.ENDPOINT, "route", r"no route for|route~not found"),
    _phrase(C.ENDPOINT, "url", r"(?:invalid|request(?:ed)?) url", {404}),
    _phrase(C.ENDPOINT, "cannot ", r"cannot (?:post|get) /"),
    _phrase(C.ENDPOINT, "not found", r"^(?:file|resource) not found\.?(?:\n|$)", {404}),
    # No such model; or a 404 that names anything but a page or a path.
    _phrase(
        C.NOT_FOUND,
        "model",
        rf"\bmodels?\b(?!'| returned)~{_ABSENT}|not a valid model|model identifier is invalid"
        r"|(?:no such|unknown|invalid|unavailable) model\b(?! (?:output|resp|param))"
        r"|(?:not|n't) find~model",
        _NOT_BUSY - {401, 402, 403},
    ),
    _phrase(C.NOT_FOUND, "", rf"(?<!/){_RESOURCE}|not exist|no such|no \w+ found", {404}),
    _phrase(
        C.NOT_FOUND,
        "not found",
        r"^(?![^\n]*\b(?:page|path|url|uri|404|error|api)\b)[a-z][^\n]* not found",
        {404},
    ),
    # Zhipu, DashScope and one-api answer in Chinese, and their numeric codes collide.
    _phrase(C.QUOTA, "余额不足"),  # The balance is too low.
    _phrase(C.QUOTA, "欠费"),  # In arrears.
    _phrase(C.QUOTA, "额度", r"额度~(?:不足|用尽)"),  # The quota is spent.
    _phrase(C.QUOTA, "使用上限"),  # The usage cap.
    _phrase(C.CONTEXT_LENGTH, "超长"),  # Too long.
    _phrase(C.CONTENT_FILTER, "敏感内容"),  # Sensitive content.
    _phrase(C.NOT_FOUND, "模型不存在"),  # No such model.
    _phrase(C.RATE_LIMIT, "过", r"(?:并发数|频率|访问量)过[高大]"),  # Too much traffic.
)

# For errors whose status is missing or says little. The first match wins.
VAGUE_PHRASES = (
    _phrase(C.RATE_LIMIT, "limit", r"rate[ -]?limit|concurrency limit"),
    _phrase(C.RATE_LIMIT, "too many", r"too many (?:concurrent )?(?:requests|tokens)"),
    _phrase(C.RATE_LIMIT, "throttl"),
    _phrase(C.UPSTREAM, "overload"),
    _phrase(C.UPSTREAM, "capacity", r"(?:at|over|no|out of|insufficient) capacity|capacity exceed"),
    # A server's fault under a 4xx (Bedrock, TGI, Gemini).
    _phrase(C.SERVER, "error", r"unexpected error|server error", {424}),
    _phrase(C.SERVER, "operation was cancelled", only={499}),
    # A bad request that a server reports as its own fault (llama.cpp, Ollama, OpenRouter).
    _phrase(C.VALIDATION, "support", r"(?:is|are|does) not support|unsupported param", _FAULTS),
    _phrase(C.VALIDATION, "invalid", r"invalid ?(?:parameter|argument)", _FAULTS),
    _phrase(C.VALIDATION, "badrequesterror", only=_FAULTS),  # LiteLLM
)

# These count only when there is no status at all, as in most errors inside a stream.
GENERIC_CODES = _codes(
    (C.AUTHENTICATION, "authentication_error authentication auth_error unauthorized"),
    (C.AUTHENTICATION, "UNAUTHENTICATED"),  # Google
    (C.PERMISSION, "permission_error PERMISSION_DENIED forbidden AccessDeniedException"),
    (C.QUOTA, "payment_required quota_exceeded"),
    (C.VALIDATION, "invalid_request_error invalid_request BadRequestError bad_request"),
    (C.VALIDATION, "INVALID_ARGUMENT FAILED_PRECONDITION OUT_OF_RANGE"),  # Google
    (C.VALIDATION, "validation validation_error ValidationException"),  # TGI, Bedrock
    (C.VALIDATION, "invalid_prompt invalid_value invalid_image tool_use_failed"),  # OpenAI, Groq
    (C.NOT_FOUND, "not_found_error NOT_FOUND"),
    (C.RATE_LIMIT, "rate_limit_error rate_limited slow_down RESOURCE_EXHAUSTED"),
    (C.TIMEOUT, "timeout timeout_error request_timeout DEADLINE_EXCEEDED"),
    (C.UPSTREAM, "UNAVAILABLE unavailable_error service_unavailable service_unavailable_error"),
    (C.UPSTREAM, "ServiceUnavailableException upstream_error bad_gateway gateway_timeout"),
    (C.SERVER, "server_error api_error INTERNAL internal_error internal_server_error"),
    (C.SERVER, "InternalServerException"),  # Bedrock
)

# The last resort, for bare text.
LAST_PHRASES = (
    _phrase(C.TIMEOUT, "time", r"timed out|\btime-?out\b"),
    _phrase(C.TIMEOUT, "deadline exceeded"),  # Go
    _phrase(C.UPSTREAM, "unavailable", r"(?:service|temporarily|currently) unavailable"),
    _phrase(C.UPSTREAM, "bad gateway"),
    _phrase(C.UPSTREAM, "busy", r"(?:server|service|system|model) (?:is )?(?:too )?busy"),
    _phrase(C.NETWORK, "connection", r"connection (?:was )?(?:reset|closed|lost|refused|error)"),
    _phrase(
        C.SERVER,
        "error",
        r"(?:internal|server) error|server had an error|error occurred while processing",
    ),
    _phrase(C.AUTHENTICATION, "authorized", r"(?:un|not )authorized"),
    _phrase(C.QUOTA, "quota", rf"quota~{_SPENT}|{_SPENT}~quota"),
    _phrase(C.VALIDATION, "validation error"),  # TGI
    _phrase(
        C.VALIDATION, "\ninvalid ", r"\ninvalid (?!upstream|response|model output)"
    ),  # OpenAI's invalid_* codes
    _phrase(C.VALIDATION, "unknown parameter"),
)
