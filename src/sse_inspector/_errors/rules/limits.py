"""Words that tell a spent balance, plan or daily cap from a rate limit that clears in moments."""

from ..failure import Category as C
from .statuses import CAPPED, ERRORS, NOT_BUSY, THROTTLED
from .table import NEAR, SPENT, phrase

_CAP = r"(?:limit|quota|allowance|allocation|cap\b)"
_PLANS = ("plan", "subscription", "trial", "free", "session", "premium", "individual")
_SET_BY_OWNER = ("cost", "credit", "inference")
_PLAN_CAP = (
    rf"\b(?:{'|'.join(_PLANS + _SET_BY_OWNER)})"
    rf"(?: (?:tier|usage|token|requests?|model))* {_CAP}"
)
_SPENT_PLAN = rf"(?:{SPENT}|\bhit|\bused)\w*{NEAR}{_PLAN_CAP}|{_PLAN_CAP}\w*{NEAR}{SPENT}"
_NO_RATE = r"^(?![\s\S]*(?:rate[ -]?limit|too many req))[\s\S]*?"
_NOT_BRIEF = (  # No word of a rate, or of a wait of moments.
    r"^(?![\s\S]*(?:rate[ -]?limit|too many|throttl|burst|bucket|parallel|\bqp[sm]\b"
    r"|quota metric|check quota|googleapis|second|minute"
    r"|\d ?(?:m?s|m)\b|shortly|moment|again later))[\s\S]*?"
)
_WINDOW = r"(?:hour|day|week|month|\b\d\d?[hd])"
_GOODS = r"(?:tokens|points|messages|funds|coins|compute units)\b"
_BEFORE_ANY_DAY = r"^(?:(?!day|daily|week|month)[\s\S])*?"

# Where a vendor's own code or status misleads.
OVERRIDES = (
    phrase(C.RATE_LIMIT, "in flight budget"),  # OpenRouter: a 402 that clears by itself.
    phrase(C.RATE_LIMIT, "#token-limit"),  # DashScope calls its TPM limit insufficient_quota.
    phrase(C.QUOTA, "allocated quota", rf"(?:free|{_WINDOW}) allocated"),  # DashScope
    phrase(C.RATE_LIMIT, "allocated quota exceeded"),  # DashScope
    phrase(C.QUOTA, "byday", only=THROTTLED),  # GitHub Models
    # Gemini words every 429 as a spent quota; the quota's id tells them apart.
    phrase(C.QUOTA, "perday", only=THROTTLED),
    phrase(C.QUOTA, "limit: 0", r"quota exceeded~limit: 0\b", THROTTLED),
    phrase(C.RATE_LIMIT, "perminute", only=THROTTLED),
)


LIMITS = (
    # One request is over the whole limit, so waiting cannot help (OpenAI, Groq).
    phrase(C.PAYLOAD_TOO_LARGE, "request too large"),
    # A spent balance or budget (Anthropic, DeepSeek, Hugging Face, LiteLLM, OpenRouter, xAI).
    phrase(
        C.QUOTA,
        "credit",
        rf"{SPENT}\w*{NEAR}credits?\b|credits?{NEAR}{SPENT}|requires more credits"
        rf"|\b(?:no|out of|have any|used all){NEAR}credits(?! were)",
        ERRORS - {401},
    ),
    phrase(C.QUOTA, "balance", rf"(?:{SPENT}|negative)\w*{NEAR}balance\b|balance{NEAR}{SPENT}"),
    phrase(C.QUOTA, "funds", rf"insufficient{NEAR}funds"),
    phrase(
        C.QUOTA,
        "budget",
        r"^(?![\s\S]*(?:thinking|reasoning|token|retry|time)[ _.]?budget|[\s\S]*budget[ _]tokens)"
        rf"[\s\S]*?(?:budget~{SPENT}|(?:{SPENT}|over )~budget)",
        NOT_BUSY | {429},
    ),
    phrase(C.QUOTA, "spend", r"spend(?:ing)?[ -](?:limit|cap)"),
    phrase(
        C.QUOTA,
        "usage",
        rf"(?:{SPENT}|\bhit )~usage {_CAP}|usage {_CAP}~{SPENT}|extra usage"
        rf"|\b(?:free|included|plan|api) usage(?: is| has been)? {SPENT}|out of (?:\w+ )?usage",
    ),
    phrase(
        C.QUOTA,
        "billing",
        r"billing~(?:hard limit|not active|disabled|be enabled)|enable billing"
        r"|billing (?:limit|cycle|period|issue|problem)|check your billing",
    ),
    # A bill that is not paid, or a plan that has lapsed (Ollama, DashScope, Zhipu, Volcengine).
    phrase(C.QUOTA, "payment", r"payment (?:\w+ )?(?:past due|overdue|failed)"),
    phrase(C.QUOTA, "payment method", _NO_RATE, CAPPED),
    phrase(
        C.QUOTA,
        "account",
        r"good standing|arrears|unpaid (?:bill|invoice)|past due",
        NOT_BUSY | {429},
    ),
    phrase(
        C.QUOTA,
        "expired",
        r"(?:plan|package|subscription|trial|promotion)(?: period)? (?:has |is )?expired",
    ),
    phrase(
        C.QUOTA,
        "subscription",
        r"subscription (?:has |is )?(?:ended|lapsed|inactive|not active|cancel)"
        r"|no (?:active|valid) (?:\w+ )?subscription",
    ),
    phrase(C.QUOTA, "key limit exceeded", only={403}),  # OpenRouter
    # Of a limit that clears in moments and one that lasts a day or more, the first named counts
    # (Groq, OpenAI, OpenRouter, Cerebras, Cloudflare, Cohere, Moonshot).
    phrase(C.RATE_LIMIT, "min", rf"{_BEFORE_ANY_DAY}(?:per[- _]|/ ?)min", THROTTLED),
    phrase(C.RATE_LIMIT, "per second", rf"{_BEFORE_ANY_DAY}per second", THROTTLED),
    phrase(C.RATE_LIMIT, "concurren", rf"{_BEFORE_ANY_DAY}concurren", THROTTLED),
    phrase(C.RATE_LIMIT, "pm", rf"{_BEFORE_ANY_DAY}\b[rt]pm\b", THROTTLED),
    phrase(C.QUOTA, "day", r"per[- ]day|/ ?day|today's|for (?:today|the day)", THROTTLED),
    phrase(C.QUOTA, "pd ", r"\b[tr]pd\b", THROTTLED),
    phrase(C.QUOTA, "ly ", rf"(?:dai|week|month)ly{NEAR}{_CAP}", NOT_BUSY | {429}),
    phrase(C.QUOTA, "daily", rf"{_CAP}~daily|daily{NEAR}{SPENT}", CAPPED),
    phrase(C.QUOTA, "month", r"(?:per|/|this|next) ?month", THROTTLED),
    phrase(C.QUOTA, "week", r"(?:per|/|this|next) ?week", THROTTLED),
    # A plan's window of hours, or a reset that is hours away (MiniMax, Zhipu, Google, Copilot).
    phrase(C.QUOTA, "hour", rf"\b(?:[2-9]|\d\d|five)[- ]hours?{NEAR}{_CAP}", CAPPED),
    phrase(C.QUOTA, "quota", rf"{_WINDOW} (?:\w+ )?quota", CAPPED),
    phrase(C.QUOTA, "window", r"\b(?:[2-9]|\d\d)[- ]?(?:h|hours?|d|days?) (?:\w+ )?window", CAPPED),
    phrase(
        C.QUOTA,
        "reset",
        r"resets? (?:in|after) \W?[1-9]\d* ?[hd]"
        r"|resets? (?:at |on )?(?:midnight|\d\d?(?::\d\d)? ?[ap]m)",
        THROTTLED,
    ),
    phrase(C.QUOTA, "again in", r"again in \W?(?:[2-9]|\d\d+) ?h|again in \d+ ?d", THROTTLED),
    phrase(C.QUOTA, "tomorrow", only=THROTTLED),
    # A cap that comes with a plan, or that the owner set (Volcengine, Kimi, Cursor, Ollama).
    *(phrase(C.QUOTA, f"{word} ", _SPENT_PLAN, CAPPED) for word in _PLANS + _SET_BY_OWNER),
    phrase(C.QUOTA, "allowance", only=CAPPED),
    phrase(C.QUOTA, "paused", r"(?:service|account|key|project)~paused", CAPPED),
    # A plea for money, unless it only advertises a higher rate (Zhipu, Moonshot; Vercel).
    phrase(C.QUOTA, "top", rf"{_NO_RATE}\btop[- ]up\b", CAPPED),
    phrase(C.QUOTA, "recharge", _NO_RATE, CAPPED),
    phrase(C.QUOTA, "credits", rf"{_NO_RATE}(?:add|buy|purchase) (?:\w+ )?credits", CAPPED),
    phrase(C.QUOTA, "subscribe", rf"{_NOT_BRIEF}subscribe (?:to|for|now)", THROTTLED),
    phrase(C.QUOTA, "funds", rf"{_NO_RATE}add (?:\w+ )?funds", CAPPED),
    phrase(
        C.QUOTA, " to continue", rf"{_NOT_BRIEF}(?:upgrade|subscribe|purchase)~to cont", THROTTLED
    ),
    phrase(
        C.QUOTA,
        "",
        rf"{_NOT_BRIEF}(?:insufficient|not enough|r[au]n out of|used (?:up )?all){NEAR}{_GOODS}",
        {429},
    ),
    phrase(C.QUOTA, "quota exhausted", only=THROTTLED),  # Google's code for a quota of hours.
    phrase(C.RATE_LIMIT, "resource exhausted", only=THROTTLED),  # Google's for any other.
    phrase(
        C.QUOTA,
        "quota",
        rf"exceeded your current quota|(?:insufficient|out of|have no|no remaining){NEAR}quota"
        rf"|quota{NEAR}(?:exhausted|used up|not enough)",
    ),
    phrase(C.QUOTA, "quota", rf"quota{NEAR}{SPENT}", {403}),  # watsonx
    # A quota that is spent, where nothing says that it is one of moments (Copilot, gateways).
    phrase(C.QUOTA, "quota", rf"{_NOT_BRIEF}(?:quota{NEAR}{SPENT}|{SPENT}\w*{NEAR}quota)", {429}),
)
