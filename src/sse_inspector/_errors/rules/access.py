"""Words for a bad key, or for an account that is shut out."""

from ..failure import Category as C
from .statuses import FAULTS, NOT_BUSY, NOT_SHUT_OUT
from .table import after, phrase

_KEY = r"api[-_ ]?(?:key|token)"
_HOLDER = r"(?:(?:this|your|the) )?(?:organization|account|team|project|workspace|(?:api )?key)\b"
_TOKEN = after(" token", "access", "auth", "authentication", "bearer", "refresh", "security")

ACCESS = (
    # A bad key under a status other than 401 (xAI, Gemini, Bedrock, Baseten).
    phrase(
        C.AUTHENTICATION,
        "api",
        rf"(?:invalid|incorrect|wrong|missing|expired|bad|no|malformed) (?:x-)?{_KEY}"
        rf"|{_KEY}(?: \S+){{0,3}} (?:not valid|invalid|expired|missing|incorrect|revoked|leaked"
        r"|not found|not set|not configured|not provided)",
    ),
    phrase(C.AUTHENTICATION, "invalid token", r"^invalid token\.?(?:\n|$)", FAULTS | {403}),
    phrase(C.AUTHENTICATION, "credentials", r"(?:no|missing|invalid|bad) credentials", NOT_BUSY),
    phrase(C.AUTHENTICATION, "token", rf"{_TOKEN}~(?:expired|revoked|invalid)"),
    phrase(
        C.AUTHENTICATION,
        "authentic",
        r"authentication ?(?:fail|error)|not authenticated",
        NOT_BUSY,
    ),
    phrase(
        C.AUTHENTICATION,
        "authoriz",
        r"missing~authorization header|^unauthorized\.?(?:\n|$)",
        NOT_SHUT_OUT,
    ),
    # An account or a region that is shut out (Anthropic, Gemini).
    phrase(
        C.PERMISSION,
        "been ",
        r"(?:organization|account) has been (?:disabled|suspended|banned|blocked)",
        {None, 400, 412, 429},
    ),
    phrase(C.PERMISSION, "location is not supported"),
    # A model that the plan leaves out (MiniMax, Zhipu).
    phrase(
        C.PERMISSION,
        "plan",
        r"\bplan (?:does not|doesn't|not) (?:yet )?(?:include|cover|support|allow)"
        r"|not (?:included |available )?(?:in|on) (?:your |the )?(?:current )?plan\b",
        FAULTS | {429},
    ),
    phrase(
        C.PERMISSION,
        "countr",
        r"unsupported countr|not (?:available|supported) in your countr",
        NOT_BUSY,
    ),
    phrase(C.PERMISSION, "must be verified", r"(?:organization|account) must", NOT_BUSY),
    phrase(C.PERMISSION, "have access", r"^you do(?: not|n't) have access", {400}),
    phrase(C.PERMISSION, "not allowed for", rf"not allowed for {_HOLDER}", NOT_BUSY),
)
