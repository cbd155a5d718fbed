"""Words for a bad key, or for an account that is shut out."""

from ..failure import Category as C
from .statuses import NOT_BUSY
from .table import phrase

_KEY = r"api[-_ ]?(?:key|token)"

ACCESS = (
    # A bad key under a status other than 401 (xAI, Gemini, Bedrock, Baseten).
    phrase(
        C.AUTHENTICATION,
        "api",
        rf"(?:invalid|incorrect|wrong|missing|expired|bad|no|malformed) (?:x-)?{_KEY}"
        rf"|{_KEY}(?: \S+){{0,3}} (?:not valid|invalid|expired|missing|incorrect|revoked|leaked"
        r"|not found)",
    ),
    phrase(C.AUTHENTICATION, "credentials", r"(?:no|missing|invalid|bad) credentials", NOT_BUSY),
    phrase(C.AUTHENTICATION, "token", r"(?:access|auth|oauth|bearer) token~(?:expired|revoked)"),
    phrase(C.AUTHENTICATION, "security token", r"security token~(?:invalid|expired)"),
    phrase(
        C.AUTHENTICATION,
        "authentic",
        r"authentication ?(?:fail|error)|not authenticated",
        NOT_BUSY,
    ),
    # An account or a region that is shut out (Anthropic, Gemini).
    phrase(
        C.PERMISSION,
        "been ",
        r"(?:organization|account) has been (?:disabled|suspended)",
        {None, 400, 412, 429},
    ),
    phrase(C.PERMISSION, "location is not supported"),
)
