"""What a status means by itself, and the sets of statuses at which a phrase counts."""

from ..failure import Category as C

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


ERRORS = frozenset((None, *range(400, 600)))
NOT_429 = ERRORS - {429}
NOT_BUSY = NOT_429 - {408, 503, 504, 529}  # For phrases too loose to overrule these statuses.
NOT_SHUT_OUT = NOT_BUSY - {401, 402, 403}
THROTTLED = frozenset((None, 429))
FAULTS = frozenset((None, 500, 501, 502))  # What a gateway says when it wraps any other error.
VAGUE = FAULTS | {424, 498, 499}
BLAMING = frozenset((None, 400, 422, 424))  # What some servers say of their own faults too.
REFUSING = frozenset((None, 400, 403))  # What some say when they throttle.
CAPPED = frozenset((None, 403, 429))  # What they say of a spent plan.
NEVER_TRANSIENT = frozenset((401, 402, 413))

# Under these statuses, an error that the body quotes decides (9router, LiteLLM, new-api).
WRAPPING = frozenset((None, 424, *range(500, 600)))
# These usually mean what they say, so the message must also speak as a gateway does.
SOMETIMES_WRAPPING = frozenset((400, 429))
