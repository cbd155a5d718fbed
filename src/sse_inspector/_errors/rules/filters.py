"""Words for a prompt or an answer that a content filter stopped."""

from ..failure import Category as C
from .statuses import NOT_BUSY
from .table import after, phrase

_BAD = ("inappropriate", "unsafe", "sensitive", "prohibited", "harmful")
_BAD_CONTENT = after("content", *_BAD, *(f"{word}[ _]" for word in _BAD))

# Azure, OpenAI, OpenRouter, Anthropic, Gemini, DeepSeek, DashScope, xAI, LiteLLM.
FILTERS = (
    phrase(
        C.CONTENT_FILTER,
        "content",
        r"content ?(?:(?:management |filtering |safety )?polic|exists risk|violates|for safety)",
        NOT_BUSY,
    ),
    phrase(C.CONTENT_FILTER, "content", _BAD_CONTENT, NOT_BUSY),
    phrase(
        C.CONTENT_FILTER,
        "content filter",
        r"(?:blocked|flagged|rejected|triggered)~content filter",
        NOT_BUSY,
    ),
    phrase(
        C.CONTENT_FILTER,
        "moderation",
        r"(?:blocked|flagged|rejected|triggered|failed|not pass)~moderation",
        NOT_BUSY,
    ),
    phrase(C.CONTENT_FILTER, "flagged", r"(?:was|been|is) flagged"),
    phrase(
        C.CONTENT_FILTER,
        "safety",
        r"(?:blocked|rejected)~safety(?! guard\b| cap| margin)|safety system",
        NOT_BUSY,
    ),
    phrase(C.CONTENT_FILTER, "violat", r"violat~(?:guardrail|responsible ai|usage polic)"),
    phrase(C.CONTENT_FILTER, "guardrail", r"blocked by~guardrail", NOT_BUSY),
    phrase(C.CONTENT_FILTER, "high risk", r"rejected~high risk"),  # Moonshot
    # MiniMax, new-api
    phrase(C.CONTENT_FILTER, "sensitive", r"new_sensitive|(?<!-)sensitive[ _]word"),
)
