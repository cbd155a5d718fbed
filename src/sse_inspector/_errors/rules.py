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
_NOT_401 = _ERRORS - {401}
_THROTTLED = frozenset((None, 429))
_FAULTS = frozenset((None, 500, 501, 502))  # What a gateway says when it wraps any other error.
NEVER_TRANSIENT = frozenset((401, 402, 413))
VAGUE = frozenset((None, 500, 501, 502, 498))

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

_OVER = r"(?:exceed|too (?:long|large|many|big)|(?:larger|longer|greater|more) than|overflow)"
_SPENT = r"(?:exceed|exhaust|reach|insufficient|not enough|too low|depleted|used up|ru?a?n out)"
_ABSENT = (
    r"(?:not (?:be )?found|not exist|n't exist|decommissioned|retired|no longer (?:available|supp)"
    r"|(?:has been|was) (?:deprecated|removed))"
)
_KEY = r"api[-_ ]?(?:key|token)"
_RESOURCE = (
    r"\b(?:models?|file|batch|deployment|engine|response|thread|assistant|run|item|entity"
    r"|store|conversation|container|job|project|cache\w*|endpoints|function|agent|session)\b"
)

# Each row is an idea, not one provider's sentence. The first match wins.
PHRASES = (
    # One request is over the whole limit, so waiting cannot help (OpenAI, Groq).
    _phrase(C.PAYLOAD_TOO_LARGE, "request too large"),
    # A spent balance or budget (Anthropic, DeepSeek, Hugging Face, LiteLLM, OpenRouter, xAI).
    _phrase(
        C.QUOTA,
        "credit",
        rf"{_SPENT}~credits?\b|credits?\b~{_SPENT}|(?:no|out of|n't have any|used all)~credits"
        r"|requires more credits",
        _NOT_401,
    ),
    _phrase(C.QUOTA, "balance", rf"(?:{_SPENT}|negative)~\bbalance\b|\bbalance\b~{_SPENT}"),
    _phrase(C.QUOTA, "insufficient funds"),
    _phrase(
        C.QUOTA,
        "budget",
        r"^(?![\s\S]*(?:thinking|reasoning|token|retry)[ _.]?budget|[\s\S]*budget[ _]tokens)"
        rf"[\s\S]*?(?:budget~{_SPENT}|(?:{_SPENT}|over )~budget)",
    ),
    _phrase(C.QUOTA, "spend", r"spend(?:ing)?[ -](?:limit|cap)"),
    _phrase(C.QUOTA, "usage limit", rf"{_SPENT}~usage limit|usage limit~{_SPENT}"),
    _phrase(C.QUOTA, "billing", r"billing~(?:hard limit|not active|disabled|be enabled)"),
    _phrase(C.QUOTA, "key limit exceeded", only={403}),  # OpenRouter
    # A cap that lasts a day or more (Groq, OpenAI, OpenRouter, Cloudflare, Cohere).
    _phrase(C.QUOTA, "day", r"per[- ]day|/ ?day", _THROTTLED),
    _phrase(C.QUOTA, "ly ", r"(?:dai|week|month)ly~(?:limit|quota|allocation|allowance|cap\b)"),
    _phrase(C.QUOTA, "month", r"(?:per|/) ?month", _THROTTLED),
    # A limit that clears in moments, whatever else the text says of quotas or tokens.
    _phrase(C.RATE_LIMIT, "min", r"per[- _]min|/ ?min", _THROTTLED),
    _phrase(C.RATE_LIMIT, "resource exhausted", only=_THROTTLED),  # Google
    _phrase(
        C.QUOTA,
        "quota",
        r"exceeded your current quota|(?:insufficient|out of|no remaining)~quota"
        r"|quota~(?:exhausted|used up|not enough)",
    ),
    # A bad output limit is no overflow, though it is worded like one (Groq, Cohere, vLLM).
    _phrase(
        C.VALIDATION, "less than or equal", r"max[ _](?:\w+_)?tokens`? must be less", {400, 422}
    ),
    _phrase(C.VALIDATION, "truncate_prompt_tokens", only={400}),
    # More input than the model takes.
    _phrase(
        C.CONTEXT_LENGTH,
        "context",
        r"context[ _-]?(?:length|window|size|limit)|max(?:imum)? context|context overflow"
        rf"|context (?:is )?{_OVER}",
        _NOT_429,
    ),
    _phrase(
        C.CONTEXT_LENGTH,
        "too l",
        r"\b(?:prompt|inputs?|messages|conversation|tokens)\b(?![\[.'\"`])~too (?:long|large)",
        _NOT_429 - {413},
    ),
    _phrase(
        C.CONTEXT_LENGTH,
        "token",
        rf"\b(?:input|prompt|total|request|message)s?\b~\btokens?\b~{_OVER}"
        rf"|\b(?:input|prompt)s?\b~{_OVER}~\btokens?\b|too many (?:\w+ )?tokens(?!, please wait)"
        r"|input token count|model token limit|tokens limit reached|tokens \+ `?max_new_tokens"
        r"|`inputs` must have less than",
        _NOT_429,
    ),
    _phrase(
        C.CONTEXT_LENGTH,
        "length",
        rf"(?:prompt|input|sequence) length~{_OVER}|max(?:imum)? (?:prompt|input|model|sequence) "
        r"length|range of input length|reduce the length of the (?:messages|prompt|input)",
        _NOT_429,
    ),
    _phrase(C.CONTEXT_LENGTH, "max_", rf"{_OVER}~max_(?:model|seq)_len", _NOT_429),  # vLLM
    _phrase(C.PAYLOAD_TOO_LARGE, "too large", r"(?:payload|entity|body) (?:is )?too large"),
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
    _phrase(C.AUTHENTICATION, "authentic", r"authentication ?(?:fail|error)|not authenticated"),
    # An account or a region that is shut out (Anthropic, Gemini).
    _phrase(
        C.PERMISSION,
        "been ",
        r"(?:organization|account) has been (?:disabled|suspended)",
        {None, 400, 412, 429},
    ),
    _phrase(C.PERMISSION, "location is not supported"),
    # A filter (Azure, OpenAI, OpenRouter, Anthropic, DeepSeek, DashScope, Moonshot, Zhipu).
    _phrase(
        C.CONTENT_FILTER,
        "content",
        r"content ?(?:management |filtering |safety )?polic|content exists risk"
        r"|(?:inappropriate|unsafe|sensitive|prohibited|harmful) content"
        r"|(?:blocked|flagged|rejected|triggered)~content (?:filter|moderation)",
    ),
    _phrase(C.CONTENT_FILTER, "new_sensitive"),  # MiniMax
    _phrase(C.CONTENT_FILTER, "flagged", r"(?:was|been|is) flagged"),
    _phrase(C.CONTENT_FILTER, "safety", r"(?:blocked|rejected)~safety|safety system"),
    # No such route (LM Studio, Cloudflare, OpenAI, Express), or no such model or resource.
    _phrase(C.ENDPOINT, "endpoint", r"(?:unexpected|unknown|no such) endpoint"),
    _phrase(C.ENDPOINT, "route", r"no route for|route~not found"),
    _phrase(C.ENDPOINT, "url", r"(?:invalid|request(?:ed)?) url", {404}),
    _phrase(C.ENDPOINT, "cannot ", r"cannot (?:post|get) /"),
    _phrase(
        C.NOT_FOUND,
        "model",
        rf"\bmodels?\b~{_ABSENT}|(?:no such|unknown|invalid) model\b(?! (?:output|resp|param))"
        r"|not a valid model|model identifier is invalid|(?:not|n't) find~model",
        _NOT_401 - {402, 403, 429, 503},
    ),
    _phrase(
        C.ENDPOINT, "file not found", r"^file not found$|^file not found\n", {404}
    ),  # llama.cpp
    _phrase(C.NOT_FOUND, "", rf"(?<!/){_RESOURCE}|not exist|no such|no \w+ found", {404}),
    # Zhipu, DashScope and one-api answer in Chinese, and their numeric codes collide.
    _phrase(C.QUOTA, "余额不足"),  # The balance is too low.
    _phrase(C.QUOTA, "欠费"),  # In arrears.
    _phrase(C.QUOTA, "额度", r"额度~(?:不足|用尽)"),  # The quota is spent.
    _phrase(C.QUOTA, "使用上限"),  # The usage cap.
    _phrase(C.CONTEXT_LENGTH, "超长"),  # Too long.
    _phrase(C.CONTENT_FILTER, "敏感内容"),  # Sensitive content.
    _phrase(C.NOT_FOUND, "模型不存在"),  # No such model.
    _phrase(C.RATE_LIMIT, "过高", r"(?:并发数|频率)过高"),  # Concurrency or rate is too high.
)

# For errors whose status is missing or says little. The first match wins.
VAGUE_PHRASES = (
    _phrase(C.RATE_LIMIT, "limit", r"rate[ -]?limit|concurrency limit"),
    _phrase(C.RATE_LIMIT, "too many", r"too many (?:concurrent )?(?:requests|tokens)"),
    _phrase(C.RATE_LIMIT, "throttl"),
    _phrase(C.UPSTREAM, "overload"),
    _phrase(C.UPSTREAM, "capacity", r"(?:at|over|no|out of|insufficient) capacity|capacity exceed"),
    # A bad request that a server reports as its own fault (llama.cpp, Ollama, OpenRouter).
    _phrase(C.VALIDATION, "support", r"(?:is|are|does) not support|\bunsupported\b", _FAULTS),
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
    _phrase(C.UPSTREAM, "unavailable", r"(?:service|temporarily|currently) unavailable"),
    _phrase(C.UPSTREAM, "bad gateway"),
    _phrase(C.UPSTREAM, "busy", r"(?:server|service|system|model) (?:is )?(?:too )?busy"),
    _phrase(C.NETWORK, "connection", r"connection (?:was )?(?:reset|closed|lost|refused|error)"),
    _phrase(C.SERVER, "error", r"internal (?:server )?error|server had an error"),
    _phrase(C.AUTHENTICATION, "authorized", r"(?:un|not )authorized"),
    _phrase(C.QUOTA, "quota", rf"quota~{_SPENT}|{_SPENT}~quota"),
    _phrase(C.VALIDATION, "validation error"),  # TGI
    _phrase(
        C.VALIDATION, "\ninvalid ", r"\ninvalid (?!upstream|response)"
    ),  # OpenAI's invalid_* codes
    _phrase(C.VALIDATION, "unknown parameter"),
)
