"""Did an LLM stream really finish, what went wrong, and is it safe to send again?"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._answer import Answer, ToolCall
from ._errors.failure import Category, Failure, FailureSource
from ._errors.headers import extract_request_id, get_header, parse_retry_after
from ._errors.normalize import normalize
from ._errors.redaction import redact
from ._errors.sanitize import sanitize
from ._framing.framer import EventTooLarge, Framer
from ._framing.frames import Event
from ._report import (
    Action,
    Attempt,
    AttemptKind,
    Decision,
    IncompleteReason,
    Outcome,
    Reason,
    Report,
    StreamFailed,
    Usage,
)
from ._retry.decision import decide_retry
from ._retry.policy import HoldUntil, Jitter, Policy, Replay

__all__ = [
    "Action",
    "Answer",
    "Attempt",
    "AttemptKind",
    "Category",
    "Decision",
    "Event",
    "EventTooLarge",
    "Failure",
    "FailureSource",
    "Framer",
    "GuardTransport",
    "HoldUntil",
    "IncompleteReason",
    "Inspector",
    "Jitter",
    "Outcome",
    "Policy",
    "Reason",
    "Replay",
    "Report",
    "RequestRefused",
    "StreamFailed",
    "ToolCall",
    "Upstream",
    "Usage",
    "Watch",
    "decide_retry",
    "extract_request_id",
    "get_header",
    "guard",
    "normalize",
    "normalize_response",
    "parse_retry_after",
    "redact",
    "report_of",
    "sanitize",
    "scope",
    "watch",
]

if TYPE_CHECKING:
    from ._guard.finding import report_of
    from ._guard.peek import normalize_response
    from ._guard.scopes import scope
    from ._guard.transport import GuardTransport, guard
    from ._guard.upstream import RequestRefused, Upstream
    from ._inspect.inspector import Inspector
    from ._watch import Watch, watch
else:
    # These need the dialects, or asyncio and anyio too, which are slow to import.
    _AT_FIRST_USE = {
        "GuardTransport": "._guard.transport",
        "Inspector": "._inspect.inspector",
        "RequestRefused": "._guard.upstream",
        "Upstream": "._guard.upstream",
        "Watch": "._watch",
        "guard": "._guard.transport",
        "normalize_response": "._guard.peek",
        "report_of": "._guard.finding",
        "scope": "._guard.scopes",
        "watch": "._watch",
    }

    def __getattr__(name: str) -> object:
        if name not in _AT_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_AT_FIRST_USE[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return __all__
