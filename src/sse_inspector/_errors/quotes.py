"""The provider's own error, where a gateway quotes it in a message under another status."""

import re
from functools import cache

from .rules import statuses

_compile = cache(re.compile)  # On first use, to keep the import quick.

_LEAD = 250  # A gateway names the status early. Later, a number may be from an echoed prompt.
_MAX_LABELS = 6
_GATEWAY_WORDS = (
    "upstream",
    "provider",
    "backend",
    "error code: ",
    "last error",
    "litellm.",
    "]: ",
    "上游",
)
_STATUS = (
    r"(40[0-589]|41[0235]|42[249]|451|50[0-4]|52[0-49])"
    r"(?![\w/%]|[.,-]\d| (?:tokens|char|ms\b|sec|req))"  # With a unit, it is a quantity.
)
_REASON = (
    r"(?:bad (?:request|gateway)|unauthorized|payment required|forbidden|not found|unprocessable"
    r"|too many requests|internal server|service unavailable|gateway time)"
)
_NAMED = r"""(?:status|code|http|error|returned|responded with|返回|错误)[ :=(\["'\\]{1,5}"""
# 9router and Alibaba. An index such as messages[400] is no status.
_BRACKETED = r"(?<![\w\]])(?:\[|<(?=\d{3}>))"
_BEFORE_A_BODY = rf"(?<![\w.])(?=\d{{3}}\)?:? (?:- )?(?:{{|{_REASON}))"
_QUOTED_STATUS = rf"(?:{_NAMED}|{_BRACKETED}|{_BEFORE_A_BODY}){_STATUS}"
_QUOTED_LABEL = r"""["'](?:code|type|status|reason)\\?["']: ?\\?["']([a-z][\w.-]{2,60})"""


def may_quote(status: int | None, text: str) -> bool:
    """Whether an error with this status and lower-case text could be a gateway's wrapping."""
    if status in statuses.SOMETIMES_WRAPPING:
        for word in _GATEWAY_WORDS:
            if word in text:
                return True
    return status in statuses.WRAPPING


def quoted_status(status: int | None, text: str) -> int | None:
    """The first other status that `text` quotes, as in "upstream returned 400: ..."."""
    for match in _compile(_QUOTED_STATUS).finditer(text, 0, _LEAD):
        if int(match[1]) != status:
            return int(match[1])
    return None


def quoted_labels(text: str) -> list[str]:
    """The codes and types of an envelope that `text` quotes, as JSON or as Python prints it."""
    return _compile(_QUOTED_LABEL).findall(text)[:_MAX_LABELS] if "{" in text else []
