"""Ranking the evidence of an error. The rules themselves are in `rules`."""

import re
from functools import cache

from . import rules
from .failure import TRANSIENT, Category
from .quotes import may_quote, quoted_labels, quoted_status

_compile = cache(re.compile)  # On first use, to keep the import quick.


def classify(status: int | None, inner: int | None, labels: list[str], text: str) -> Category:
    """The category of an error, from its status, its codes and types, and its lower-case text.

    `inner` is the status in the innermost envelope, which a gateway may have wrapped in its own.
    """
    passed_on = None
    if may_quote(status, text):
        labels = labels + quoted_labels(text)
        passed_on = _passed_on_status(status, inner, text)
    status = passed_on or status
    specific = generic = None
    for name in labels:
        words = name[-100:].lower().replace("_", " ")
        key = words.rpartition("#")[2].replace(" ", "").replace("-", "")  # AWS qualifies with "#".
        specific = specific or rules.SPECIFIC_CODES.get(key)
        generic = generic or rules.GENERIC_CODES.get(key)
        text += "\n" + words  # A code that we have never seen is still a phrase.

    category = _first_match(rules.OVERRIDES, status, text)
    if category is None and specific not in TRANSIENT:
        category = specific
    # A daily cap often has the code of a rate limit, so a phrase may still overrule such a code.
    category = category or _first_match(rules.PHRASES, status, text)
    if category is None and not text.isascii():
        category = _first_match(rules.CHINESE_PHRASES, status, text)
    # Beside a status that was passed on, a transient code is only the gateway's own wrapping.
    if category is None and not passed_on and status not in rules.NEVER_TRANSIENT:
        category = specific
    category = category or _first_match(rules.MISPLACED_PHRASES, status, text)
    if category is not None:
        return category
    if status is not None:
        return rules.STATUSES.get(status) or rules.STATUS_CLASSES[status // 100]
    return generic or _first_match(rules.LAST_PHRASES, status, text) or Category.UNKNOWN


def _passed_on_status(status: int | None, inner: int | None, text: str) -> int | None:
    """The provider's own status where a gateway answers with another."""
    if inner is not None and inner != status and status in rules.WRAPPING:
        return inner
    return quoted_status(status, text)


def _first_match(table: rules.Phrases, status: int | None, text: str) -> Category | None:
    for row in table.at(status):
        if row[0] in text:  # Most rows stop here, and unpacking each would cost more than this.
            _, pattern, category = row
            if not pattern or _compile(pattern).search(text):
                return category
    return None
