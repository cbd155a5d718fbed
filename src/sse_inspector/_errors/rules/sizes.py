"""Words for a request that is too large for the model or the server."""

from ..failure import Category as C
from .statuses import NOT_429, NOT_BUSY
from .table import phrase

_OVER = (
    r"(?:exceed|overflow|too (?:long|large|many|big)|(?:larger|longer|greater|more) than(?! or))"
)
_WINDOW = r"\bcontext[ -]?(?:length|window|size|limit)"

SIZES = (
    # A bad limit is no overflow, though it is worded like one (Groq, Cohere, vLLM, Gemini).
    phrase(
        C.VALIDATION,
        "token",
        r"max[ _](?:\w+_)?tokens`? must be less than or equal|truncate_prompt_tokens"
        r"|minimum input token",
        {400, 422},
    ),
    # More input than the model takes.
    phrase(
        C.CONTEXT_LENGTH,
        "context",
        rf"{_WINDOW}~(?:{_OVER}|\d|full|reached)|(?:{_OVER}|\bfit|reached|beyond)~{_WINDOW}"
        rf"|max(?:imum)? context|context (?:is )?{_OVER}|context_length_exceeded"
        r"|needs \d+ context tokens",
        NOT_429,
    ),
    phrase(
        C.CONTEXT_LENGTH,
        "too l",
        r"\b(?:prompt|inputs?|messages|conversation|tokens)\b(?![\[.'\"`])"
        r"~(?<!took )too (?:long|large)",
        NOT_BUSY - {413},
    ),
    phrase(
        C.CONTEXT_LENGTH,
        "token",
        rf"\b(?:input|prompt|total|request|message)s?\b~\btokens?\b~{_OVER}"
        rf"|\b(?:input|prompt)s?\b~{_OVER}~\btokens?\b|too many (?:\w+ )?tokens(?!, please wait)"
        r"|input token count|model token limit|tokens limit reached|tokens \+ `?max_new_tokens"
        r"|`inputs` must have less than"
        rf"|\btokens in (?:the |your )?(?:request|prompt|input)~{_OVER}"
        rf"|requested token count~{_OVER}"
        r"|(?<!output )token limit (?:is )?exceeded(?! the)"
        r"|max(?:imum)? tokens (?:of \d+ )?exceeded"
        r"|(?:prompt|input) (?:has|is|contains) \d+ tokens~(?:limit|maximum)",
        NOT_BUSY,
    ),
    phrase(
        C.CONTEXT_LENGTH,
        "length",
        rf"(?:prompt|input|sequence|input content) length~{_OVER}|(?:prompt|input) exceeds~length"
        r"|max(?:imum)? (?:prompt|input|model|sequence) length|range of input length"
        r"|reduce the length of the (?:messages|prompt|input)",
        NOT_429,
    ),
    # A server's own name for the limit (vLLM, llama.cpp, Bedrock).
    phrase(C.CONTEXT_LENGTH, "_len", rf"(?:{_OVER}|less than)~max_(?:model|seq)_len", NOT_429),
    phrase(C.CONTEXT_LENGTH, "n_ctx", rf"(?:>|{_OVER})~n_ctx", NOT_BUSY),
    phrase(C.CONTEXT_LENGTH, "total text bytes", only=NOT_BUSY),
    # More bytes than the server takes.
    phrase(C.PAYLOAD_TOO_LARGE, "too large", r"(?:payload|entity|request body) (?:is )?too large"),
    phrase(C.PAYLOAD_TOO_LARGE, "payload size exceeds"),  # Gemini
)
