"""What providers' codes, phrases and statuses mean. This file is data; `classify` ranks it."""

from collections.abc import Container

from .failure import Category as C

Statuses = Container[int | None]
Phrase = tuple[str, str, Statuses | None, C]


class Phrases:
    """A table of phrases, in which the first match wins."""

    def __init__(self, *rows: Phrase) -> None:
        self._rows = rows
        self._by_status: dict[int | None, list[tuple[str, str, C]]] = {}

    def at(self, status: int | None) -> list[tuple[str, str, C]]:
        """The word, pattern and category of each row that applies at this status."""
        if status not in self._by_status:
            self._by_status[status] = [
                (word, pattern, category)
                for word, pattern, only, category in self._rows
                if only is None or status in only
            ]
        return self._by_status[status]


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
_NOT_SHUT_OUT = _NOT_BUSY - {401, 402, 403}
_THROTTLED = frozenset((None, 429))
_FAULTS = frozenset((None, 500, 501, 502))  # What a gateway says when it wraps any other error.
_VAGUE = _FAULTS | {424, 498, 499}
_BLAMING = frozenset((None, 400, 422, 424))  # What some servers say of their own faults too.
_REFUSING = frozenset((None, 400, 403))  # What some say when they throttle.
_CAPPED = frozenset((None, 403, 429))  # What they say of a spent plan.
NEVER_TRANSIENT = frozenset((401, 402, 413))

# Under these statuses, an error that the body quotes decides (9router, LiteLLM, new-api).
WRAPPING = frozenset((None, 424, *range(500, 600)))
# These usually mean what they say, so the message must also speak as a gateway does.
SOMETIMES_WRAPPING = frozenset((400, 429))
GATEWAY_WORDS = ("upstream", "provider", "backend", "error code: ", "last error", "]: ", "上游")

STATUS_CLASSES = {3: C.ENDPOINT, 4: C.VALIDATION, 5: C.SERVER}
STATUSES = {
    401: C.AUTHENTICATION,
    402: C.QUOTA,
    403: C.PERMISSION,
    404: C.ENDPOINT,  # Unless a code or a phrase names a model or a resource.
    405: C.ENDPOINT,
    408: C.TIMEOUT,
    410: C.NOT_FOUND,  # A retired model (NVIDIA, GitHub Models).
    413: C.PAYLOAD_TOO_LARGE,
    429: C.RATE_LIMIT,
    451: C.PERMISSION,  # A region that is shut out, unless a filter is named.
    **dict.fromkeys((425, 502, 503, 504, 529), C.UPSTREAM),
    **dict.fromkeys((520, 521, 522, 523, 524), C.UPSTREAM),  # Cloudflare cannot reach the origin.
}

# Where a vendor's own code or status misleads.
OVERRIDES = Phrases(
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
    (C.PERMISSION, "data_residency_mismatch"),  # OpenAI
    (C.PERMISSION, "organization_restricted"),  # Groq
    (C.PERMISSION, "key_model_access_denied team_model_access_denied"),  # LiteLLM
    (C.QUOTA, "insufficient_quota billing_hard_limit_reached billing_not_active"),  # OpenAI
    (C.QUOTA, "usage_limit_reached usage_not_included"),  # OpenAI
    (C.QUOTA, "credit_balance_exhausted organization_usage_limit_exceeded"),  # Codex
    (C.QUOTA, "organization_spend_limit_exceeded project_spend_limit_exceeded"),  # Codex
    (C.QUOTA, "SetLimitExceeded AccountQuotaExceeded AccountOverdueError"),  # Volcengine
    (C.QUOTA, "GoUsageLimitError FreeUsageLimitError CreditsError"),  # OpenCode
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
    (C.CONTENT_FILTER, "cyber_policy misalignment_policy_violation"),  # OpenAI, Codex
    (C.CONTENT_FILTER, "image_content_policy_violation"),  # OpenAI
    (C.CONTENT_FILTER, "data_inspection_failed refusal"),  # DashScope, OpenRouter
    (C.CONTENT_FILTER, "censorship_blocked"),  # StepFun
    (C.NOT_FOUND, "model_not_found DeploymentNotFound unknown_model"),  # OpenAI, Azure
    (C.NOT_FOUND, "model_decommissioned invalid_model"),  # Groq, Mistral
    (C.NOT_FOUND, "model_not_available model_not_supported"),  # Together, Copilot
    (C.NOT_FOUND, "previous_response_not_found"),  # OpenAI
    (C.NOT_FOUND, "ResourceNotFoundException"),  # Bedrock
    (C.ENDPOINT, "unknown_url UnknownOperationException"),  # OpenAI, Bedrock
    (C.PAYLOAD_TOO_LARGE, "request_too_large payload_too_large"),  # Anthropic, OpenRouter
    (C.RATE_LIMIT, "rate_limit_exceeded RateLimitReached too_many_requests"),  # OpenAI, Azure
    (C.RATE_LIMIT, "ThrottlingException ServiceQuotaExceededException"),  # Bedrock
    (C.RATE_LIMIT, "token_quota_exceeded request_quota_exceeded"),  # Cerebras
    (C.TIMEOUT, "ModelTimeoutException vector_store_timeout"),  # Bedrock, OpenAI
    (C.UPSTREAM, "overloaded_error server_is_overloaded"),  # Anthropic, OpenAI
    (C.UPSTREAM, "engine_overloaded_error over_capacity capacity_exceeded"),  # Moonshot, Groq
    (C.UPSTREAM, "ModelNotReadyException provider_unavailable"),  # Bedrock, OpenRouter
    (C.UPSTREAM, "no_capacity flex_unavailable"),  # Azure, OpenAI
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
    r"|(?:has been|was) (?:deprecated|removed|discontinued|shut down)|end of life)"
)
_CAP = r"(?:limit|quota|allowance|allocation|cap\b)"
_PLANS = ("plan", "subscription", "trial", "free", "session", "premium", "individual")
_SET_BY_OWNER = ("cost", "credit", "inference")
_PLAN_CAP = (
    rf"\b(?:{'|'.join(_PLANS + _SET_BY_OWNER)})"
    rf"(?: (?:tier|usage|token|requests?|model))* {_CAP}"
)
_SPENT_PLAN = rf"(?:{_SPENT}|\bhit|\bused)\w*{_NEAR}{_PLAN_CAP}|{_PLAN_CAP}\w*{_NEAR}{_SPENT}"
_NO_RATE = r"^(?![\s\S]*rate[ -]?limit)[\s\S]*?"
_BEFORE_ANY_DAY = r"^(?:(?!day|daily|week|month)[\s\S])*?"
_CUT = (
    r"(?:ended|closed|cut|terminated|interrupt|disconnect|incomplete|truncated|abort|broke|stall"
    r"|dropped|reset|fail|error)"
)
_DIED = r"(?:terminated|stopped|no longer running|died|dead|exit|killed)"
_KEY = r"api[-_ ]?(?:key|token)"
_WINDOW = r"\bcontext[ -]?(?:length|window|size|limit)"
_RESOURCE = (
    r"\b(?:models?|file|batch|deployment|engine|thread|assistant|run|item|entity|store|job|project"
    r"|conversation|container|cache\w*|endpoints|function|agent|session)\b"
)

# Each row is an idea, not one provider's sentence.
PHRASES = Phrases(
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
    _phrase(
        C.QUOTA, "usage", rf"(?:{_SPENT}|\bhit )~usage {_CAP}|usage {_CAP}~{_SPENT}|extra usage"
    ),
    _phrase(
        C.QUOTA,
        "billing",
        r"billing~(?:hard limit|not active|disabled|be enabled)|enable billing"
        r"|billing (?:limit|cycle|period)",
    ),
    _phrase(C.QUOTA, "expired", r"(?:plan|package|subscription|trial) has expired"),  # Zhipu
    _phrase(C.QUOTA, "key limit exceeded", only={403}),  # OpenRouter
    # Of a limit that clears in moments and one that lasts a day or more, the first named counts
    # (Groq, OpenAI, OpenRouter, Cerebras, Cloudflare, Cohere, Moonshot).
    _phrase(C.RATE_LIMIT, "min", rf"{_BEFORE_ANY_DAY}(?:per[- _]|/ ?)min", _THROTTLED),
    _phrase(C.RATE_LIMIT, "per second", rf"{_BEFORE_ANY_DAY}per second", _THROTTLED),
    _phrase(C.RATE_LIMIT, "concurren", rf"{_BEFORE_ANY_DAY}concurren", _THROTTLED),
    _phrase(C.RATE_LIMIT, "pm", rf"{_BEFORE_ANY_DAY}\b[rt]pm\b", _THROTTLED),
    _phrase(C.QUOTA, "day", r"per[- ]day|/ ?day|today's|for (?:today|the day)", _THROTTLED),
    _phrase(C.QUOTA, "pd ", r"\b[tr]pd\b", _THROTTLED),
    _phrase(
        C.QUOTA,
        "ly ",
        rf"(?:dai|week|month)ly{_NEAR}{_CAP}",
        _NOT_BUSY | {429},
    ),
    _phrase(C.QUOTA, "daily", rf"{_CAP}~daily", _CAPPED),
    _phrase(C.QUOTA, "month", r"(?:per|/|this|next) ?month", _THROTTLED),
    _phrase(C.QUOTA, "week", r"(?:per|/|this|next) ?week", _THROTTLED),
    # A plan's window of hours, or a reset that is hours away (MiniMax, Zhipu, Google, Copilot).
    _phrase(C.QUOTA, "hour", rf"\b(?:[2-9]|\d\d|five)[- ]hours?{_NEAR}{_CAP}", _CAPPED),
    _phrase(C.QUOTA, "reset", r"resets? (?:in|after) \W?[1-9]\d* ?[hd]", _THROTTLED),
    # A cap that comes with a plan, or that the owner set (Volcengine, Kimi, Cursor, Ollama).
    *(_phrase(C.QUOTA, f"{word} ", _SPENT_PLAN, _CAPPED) for word in _PLANS + _SET_BY_OWNER),
    _phrase(C.QUOTA, "allowance", only=_CAPPED),
    _phrase(C.QUOTA, "paused", r"(?:service|account|key|project)~paused", _CAPPED),
    # A plea for money, unless it only advertises a higher rate (Zhipu, Moonshot; Vercel).
    _phrase(C.QUOTA, "top", rf"{_NO_RATE}\btop[- ]up\b", _CAPPED),
    _phrase(C.QUOTA, "recharge", _NO_RATE, _CAPPED),
    _phrase(C.QUOTA, "credits", rf"{_NO_RATE}(?:add|buy|purchase) (?:\w+ )?credits", _CAPPED),
    _phrase(C.QUOTA, "quota exhausted"),  # Google's code for a quota of hours.
    _phrase(C.RATE_LIMIT, "resource exhausted", only=_THROTTLED),  # Google's for any other.
    _phrase(
        C.QUOTA,
        "quota",
        rf"exceeded your current quota|(?:insufficient|out of|have no|no remaining){_NEAR}quota"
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
        rf"|max(?:imum)? context|context (?:is )?{_OVER}|context_length_exceeded"
        r"|needs \d+ context tokens",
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
    _phrase(C.AUTHENTICATION, "credentials", r"(?:no|missing|invalid|bad) credentials", _NOT_BUSY),
    _phrase(C.AUTHENTICATION, "token", r"(?:access|auth|oauth|bearer) token~(?:expired|revoked)"),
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
    _phrase(C.ENDPOINT, "is paused", "endpoint is paused"),  # Hugging Face
    _phrase(C.ENDPOINT, "route", r"no route for|route~not found"),
    _phrase(C.ENDPOINT, "url", r"(?:invalid|request(?:ed)?) url", {404}),
    _phrase(C.ENDPOINT, "cannot ", r"cannot (?:post|get) /"),
    _phrase(C.ENDPOINT, "not found", r"^(?:file|resource) not found\.?(?:\n|$)", {404}),
    # No such model; or a 404 that names anything but a page or a path.
    _phrase(
        C.NOT_FOUND,
        "model",
        rf"model(?<!\wmodel)s?\b(?!'| returned)(?:~{_ABSENT}| identifier is invalid"
        r"| (?:\S+ )?is not (?:available|supported)(?:\.|$|\n| for this| when using))",
        _NOT_SHUT_OUT,
    ),
    _phrase(
        C.NOT_FOUND,
        " model",
        r"(?:no such|unknown|invalid|unavailable|unsupported|not a valid) model\b"
        r"(?! (?:output|resp|param))",
        _NOT_SHUT_OUT,
    ),
    _phrase(C.NOT_FOUND, "t find", r"(?:not|n't) find~model", _NOT_SHUT_OUT),
    _phrase(C.NOT_FOUND, "", rf"(?<!/){_RESOURCE}|not exist|no such|no \w+ found", {404}),
    _phrase(
        C.NOT_FOUND,
        "not found",
        r"^(?![^\n]*\b(?:page|path|url|uri|404|error|api)\b)[a-z][^\n]* not found",
        {404},
    ),
)

# Zhipu, DashScope and one-api answer in Chinese, and their numeric codes collide.
CHINESE_PHRASES = Phrases(
    _phrase(C.QUOTA, "余额不足"),  # The balance is too low.
    _phrase(C.QUOTA, "欠费"),  # In arrears.
    _phrase(C.QUOTA, "额度", r"额度~(?:不足|用尽|用完|耗尽|失败)"),  # The quota is spent.
    _phrase(C.QUOTA, "使用上限"),  # The usage cap.
    _phrase(
        C.QUOTA, "限", r"(?:今日|每日|每周|每月|本月|套餐)~(?:上限|限额)", _CAPPED
    ),  # A plan's cap.
    _phrase(C.QUOTA, "套餐", r"套餐~(?:到期|过期)"),  # The plan has expired.
    _phrase(C.CONTEXT_LENGTH, "超长"),  # Too long.
    _phrase(C.CONTENT_FILTER, "敏感内容"),  # Sensitive content.
    _phrase(C.NOT_FOUND, "模型不存在"),  # No such model.
    _phrase(C.RATE_LIMIT, "过", r"(?:并发数|频率|访问量)过[高大]"),  # Too much traffic.
)

# Causes that come with no status, a vague one or the wrong one.
MISPLACED_PHRASES = Phrases(
    # Throttling and overload (LiteLLM, OpenRouter, Groq, NVIDIA).
    _phrase(C.RATE_LIMIT, "limit", r"rate[ -]?limit|(?:concurrency|request) limit", _VAGUE),
    _phrase(C.RATE_LIMIT, "too many", r"too many (?:concurrent )?(?:requests|tokens)", _VAGUE),
    _phrase(C.RATE_LIMIT, "throttl", only=_VAGUE),
    _phrase(C.RATE_LIMIT, "resourceexhausted", only=_VAGUE),
    _phrase(C.UPSTREAM, "overload", only=_VAGUE),
    _phrase(
        C.UPSTREAM,
        "capacity",
        r"(?:at|over|no|out of|insufficient) capacity|capacity exceed",
        _VAGUE,
    ),
    # Under a 4xx, only words that a complaint about the request would not use (MiMo, GitHub).
    _phrase(C.RATE_LIMIT, "rate limit", r"rate limit (?:exceeded|reached)", _REFUSING),
    _phrase(C.RATE_LIMIT, "too many requests", r"too many requests(?! in | per )", _REFUSING),
    _phrase(C.RATE_LIMIT, "frequen", r"too frequent|high[- ]frequency~requests", _REFUSING),
    # An outage that is blamed on the request (NVIDIA, OpenCode, Cloudflare, LM Studio).
    _phrase(C.UPSTREAM, "degraded", r"degraded (?:function|state)|is degraded", _BLAMING),
    _phrase(
        C.UPSTREAM,
        "upstream",
        r"upstream (?:\w+ )?(?:failed|unavailable|unreachable|timed out)\.?(?:\n|$)"
        r"|no healthy upstream|upstream connect error",
        _BLAMING,
    ),
    _phrase(C.UPSTREAM, "response from", r"(?:failed to get|no) (?:a )?response from", _BLAMING),
    _phrase(C.UPSTREAM, "temporarily", r"temporarily (?:unavailable|unable|down)", _BLAMING),
    _phrase(C.UPSTREAM, "overloaded", r"(?:is|are|currently) overloaded", _BLAMING),
    _phrase(C.UPSTREAM, "loaded", r"model (?:is |was )?(?:un|re)loaded", _BLAMING),
    _phrase(
        C.SERVER, "crashed", r"(?:model|runner|engine|server|worker|process)~crashed", _BLAMING
    ),
    _phrase(C.NETWORK, "terminated", r"^terminated(?:\n|$)", _BLAMING),  # Node's word for a cut.
    # A server's fault under a 4xx (Bedrock, TGI, Gemini).
    _phrase(C.SERVER, "error", r"unexpected error|server error", {424}),
    _phrase(C.SERVER, "operation was cancelled", only={499}),
    # A bad request that a server reports as its own fault (llama.cpp, Ollama, OpenRouter).
    _phrase(C.VALIDATION, "support", r"(?:is|are|does) not support|unsupported param", _FAULTS),
    _phrase(C.VALIDATION, "invalid", r"invalid ?(?:parameter|argument)", _FAULTS),
    _phrase(C.VALIDATION, "badrequesterror", only=_FAULTS),  # LiteLLM
    _phrase(C.VALIDATION, "invalid_request_error", only=WRAPPING),  # Quoted, with no status.
    _phrase(C.VALIDATION, "unknown parameter", only=_FAULTS),
    _phrase(C.VALIDATION, "jinja", only=_FAULTS),  # The chat template refuses the messages.
    _phrase(C.VALIDATION, " requires --", only=_FAULTS),  # The server lacks a flag.
    # A refusal that a gateway reports as a fault (Bedrock, Vertex).
    _phrase(C.PERMISSION, "denied", r"(?:access|permission) ?(?:is )?denied", {None, 502}),
    # Bedrock's wrapper for a model's error, where `originalStatusCode` says no more.
    _phrase(C.SERVER, "errorexception", r"model(?:stream)?errorexception", {None, 424}),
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
    (C.VALIDATION, "invalid_image_format invalid_base64_image invalid_image_url"),  # OpenAI
    (C.VALIDATION, "invalid_image_mode image_too_large image_too_small image_file_too_large"),
    (C.VALIDATION, "image_parse_error unsupported_image_media_type empty_image_file"),
    (C.VALIDATION, "failed_to_download_image image_file_not_found"),
    (C.NOT_FOUND, "not_found_error NOT_FOUND"),
    (C.RATE_LIMIT, "rate_limit_error rate_limited slow_down RESOURCE_EXHAUSTED"),
    (C.TIMEOUT, "timeout timeout_error request_timeout DEADLINE_EXCEEDED"),
    (C.UPSTREAM, "UNAVAILABLE unavailable_error service_unavailable service_unavailable_error"),
    (C.UPSTREAM, "ServiceUnavailableException upstream_error bad_gateway gateway_timeout"),
    (C.SERVER, "server_error api_error INTERNAL internal_error internal_server_error"),
    (C.SERVER, "InternalServerException"),  # Bedrock
)

# The last resort, for text with no status and no code that we know. Only errors inside a stream
# get here, so each row can be looser than those above.
LAST_PHRASES = Phrases(
    _phrase(C.TIMEOUT, "time", r"timed ?out|\btime-?out\b|timeouterror|respond in time"),
    _phrase(C.TIMEOUT, "deadline", r"deadline ?exceeded"),  # Go
    _phrase(C.TIMEOUT, "too long", r"(?:took|taking) too long"),
    # No room for the request (routers, vLLM, SGLang, Gemini).
    _phrase(C.UPSTREAM, "available", rf"unavailable|\bno available|\bno{_NEAR}available"),
    _phrase(C.UPSTREAM, "bad gateway"),
    _phrase(C.UPSTREAM, "busy"),
    _phrase(C.UPSTREAM, "queue", r"queue (?:is )?full"),
    _phrase(C.UPSTREAM, "high ", r"high (?:demand|load|traffic)"),
    _phrase(C.UPSTREAM, "", r"(?:is|still) loading|loading model|shutting down|restarting"),
    # A gateway's own connection to the provider, in the words of Node, Go, Rust and Python.
    _phrase(
        C.NETWORK, "connect", rf"connection ?(?:\w+ )?(?:{_CUT}|lost|refused)|(?:not|to) connect"
    ),
    _phrase(C.NETWORK, "", r"socket hang up|fetch failed|other side closed|broken pipe|\beof\b"),
    _phrase(C.NETWORK, "", r"\be(?:connreset|connrefused|pipe|notfound)\b|peer closed|unreachable"),
    _phrase(
        C.NETWORK, "error", r"(?:network|transport|read|protocol) ?error|error (?:send|read)ing"
    ),
    # A model that died (Ollama, llama.cpp, vLLM, LM Studio).
    _phrase(C.SERVER, "", rf"(?:runner|process|engine|worker)~{_DIED}"),
    _phrase(C.SERVER, "", r"out of memory|more system memory|while running the model|enginecore"),
    _phrase(C.SERVER, " to ", r"(?:failed|unable) to (?:load|allocate|generate|decode)"),
    _phrase(C.SERVER, "error", r"(?:internal|server|unexpected|cuda|rocm|compute) ?error"),
    _phrase(C.SERVER, "error", r"server had an error|error occurred (?:while|during)"),
    # The caller's fault (OpenAI, TGI, Groq, Ollama).
    _phrase(C.AUTHENTICATION, "authorized", r"(?:un|not )authorized"),
    _phrase(C.PERMISSION, "", r"forbidden|(?:not|n't) have (?:access|permission)"),
    _phrase(C.QUOTA, "quota", rf"quota~{_SPENT}|{_SPENT}~quota"),
    _phrase(C.QUOTA, "payment required"),
    _phrase(C.VALIDATION, "validation", r"validation (?:error|failed)"),
    _phrase(C.VALIDATION, "invalid ", r"(?:^|\n)invalid (?!upstream|response|model output)"),
    _phrase(C.VALIDATION, "", r"bad request|malformed request|is required|must (?:be|have|not)"),
    # Output that the server could not parse, which another try may mend (Ollama, llama.cpp).
    _phrase(C.SERVER, "pars", r"(?:error parsing|failed to parse) (?:\w+ )?(?:tool|output|input)"),
    _phrase(C.SERVER, "", r"xml syntax error|(?:returned|produced|generated) (?:an )?invalid"),
    # A gateway's word for a cut (GoModel, Codex, LiteLLM).
    _phrase(C.STREAM, "stream", rf"(?<!up)stream(?:ing)?{_NEAR}{_CUT}|{_CUT}\w*{_NEAR}stream"),
    _phrase(
        C.STREAM, "", r"mid-?stream|disconnected|premature|(?:ended|closed) (?:before|without)"
    ),
    _phrase(C.UPSTREAM, "", rf"(?:upstream|provider|backend){_NEAR}{_CUT}|empty response"),
    # The provider owns the fault, or expects another try to work (OpenAI, Codex, Bedrock).
    _phrase(
        C.SERVER, "", r"something went wrong|(?:generation|inference|prediction)[ -](?:fail|error)"
    ),
    _phrase(C.SERVER, "try", r"try again (?:later|shortly|in)|retry later|try your request"),
    _phrase(C.SERVER, "please retry"),
    _phrase(C.SERVER, "unknown error", r"unknown error~\(1000\)"),  # MiniMax's own fault.
    _phrase(C.RATE_LIMIT, "", r"频繁|限流|速率限制"),  # Too frequent; throttled (Zhipu, new-api).
    _phrase(C.UPSTREAM, "", r"繁忙|负载|稍后[再重]试"),  # Busy; loaded; try later.
)
