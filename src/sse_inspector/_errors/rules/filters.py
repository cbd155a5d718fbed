"""Words for a prompt or an answer that a content filter stopped."""

from ..failure import Category as C
from .statuses import NOT_BUSY
from .table import phrase

FILTERS = (
    # A filter (Azure, OpenAI, OpenRouter, Anthropic, Gemini, DeepSeek, DashScope, xAI, LiteLLM).
    phrase(
        C.CONTENT_FILTER,
        "content",
        r"content ?(?:management |filtering |safety )?polic|content (?:exists risk|violates)"
        r"|(?:inappropriate|unsafe|sensitive|prohibited|harmful) ?content|content for safety"
        r"|(?:blocked|flagged|rejected|triggered)~content (?:filter|moderation)",
        NOT_BUSY,
    ),
    phrase(C.CONTENT_FILTER, "flagged", r"(?:was|been|is) flagged"),
    phrase(C.CONTENT_FILTER, "safety", r"(?:blocked|rejected)~safety|safety system", NOT_BUSY),
    phrase(C.CONTENT_FILTER, "violat", r"violat~(?:guardrail|responsible ai|usage polic)"),
    phrase(C.CONTENT_FILTER, "new_sensitive"),  # MiniMax
)
