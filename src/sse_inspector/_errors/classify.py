"""Ranking the evidence of an error. The rules themselves are in `rules`."""

import re
from collections.abc import Iterable
from functools import cache

from . import rules
from .failure import TRANSIENT, Category

_compile = cache(re.compile)  # On first use, to keep the import quick.


def classify(status: int | None, labels: list[str], text: str) -> Category:
    """The category of an error, from its status, its codes and types, and its lower-case text."""
    specific = generic = None
    for name in labels:
        words = name[-100:].lower().replace("_", " ")
        key = words.rpartition("#")[2].replace(" ", "").replace("-", "")  # AWS qualifies with "#".
        if key in rules.SPECIFIC_CODES:
            specific = specific or rules.SPECIFIC_CODES[key]
        elif key in rules.GENERIC_CODES:
            generic = generic or rules.GENERIC_CODES[key]
        text += "\n" + words  # A code that we have never seen is still a phrase.

    category = _first_match(rules.OVERRIDES, status, text)
    if category is None and specific not in TRANSIENT:
        category = specific
    # A daily cap often has the code of a rate limit, so a phrase may still overrule such a code.
    category = category or _first_match(rules.PHRASES, status, text)
    if category is None and status not in rules.NEVER_TRANSIENT:
        category = specific
    if category is None and status in rules.VAGUE:
        category = _first_match(rules.VAGUE_PHRASES, status, text)
    if category is None and status is not None:
        category = rules.STATUSES.get(status) or rules.STATUS_CLASSES[status // 100]
    if category is None:
        category = generic or _first_match(rules.LAST_PHRASES, status, text)
    return category or Category.UNKNOWN


def _first_match(table: Iterable[rules.Phrase], status: int | None, text: str) -> Category | None:
    for row in table:
        if row[0] in text:
            _, pattern, statuses, category = row
            applies = statuses is None or status in statuses
            if applies and (not pattern or _compile(pattern).search(text)):
                return category
    return None
