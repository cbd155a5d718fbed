"""Which of upstream's headers a client gets."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from .._options import check_header_text

# They describe upstream's connection or body, and would be false of ours.
_NEVER = frozenset(
    (
        *("alt-svc", "connection", "date", "keep-alive", "proxy-authenticate", "server", "te"),
        *("trailer", "transfer-encoding", "upgrade"),
        *("content-encoding", "content-length", "content-type"),
    )
)
_ONLY_BY_NAME = frozenset(("set-cookie",))  # The gateway's own session with upstream.
_FIELD = re.compile(r"[!#$%&'*+.^`|~\w-]+: [\t -~]*", re.ASCII)


def checked_patterns(patterns: Iterable[str]) -> tuple[str, ...]:
    if isinstance(patterns, str):
        raise TypeError("forward_headers must be a list of names or globs, not one string")
    patterns = tuple(patterns)
    for pattern in patterns:
        check_header_text("a name in forward_headers", pattern)
    return tuple(pattern.lower() for pattern in patterns)


def forwarded(headers: Any, patterns: tuple[str, ...]) -> list[tuple[str, str]]:
    """`headers` are those of a response of httpx, httpx2 or aiohttp, or None."""
    if headers is None:
        return []
    pairs = headers.multi_items() if hasattr(headers, "multi_items") else headers.items()
    return [
        (name.lower(), value)
        for name, value in pairs
        if _is_wanted(name.lower(), patterns) and _FIELD.fullmatch(f"{name}: {value}")
    ]


def _is_wanted(name: str, patterns: tuple[str, ...]) -> bool:
    if name in _ONLY_BY_NAME:
        return name in patterns
    return name not in _NEVER and any(fnmatchcase(name, pattern) for pattern in patterns)
