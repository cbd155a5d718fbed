"""Ranking the evidence of an error. The rules themselves are in `rules`."""

from . import rules
from .failure import TRANSIENT, Category
from .quotes import may_quote, quoted_labels, quoted_status
from .rules import codes, statuses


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
        specific = specific or codes.SPECIFIC_CODES.get(key)
        generic = generic or codes.GENERIC_CODES.get(key)
        text += "\n" + words  # A code that we have never seen is still a phrase.

    category = rules.OVERRIDES.match(status, text)
    if category is None and specific not in TRANSIENT:
        category = specific
    # A daily cap often has the code of a rate limit, so a phrase may still overrule such a code.
    category = category or rules.CAUSES.match(status, text)
    if category is None and not text.isascii():
        category = rules.CHINESE.match(status, text)
    # Beside a status that was passed on, a transient code is only the gateway's own wrapping.
    if category is None and not passed_on and status not in statuses.NEVER_TRANSIENT:
        category = specific
    category = category or rules.MISPLACED.match(status, text)
    if category is not None:
        return category
    if status is not None:
        return statuses.STATUSES.get(status) or statuses.STATUS_CLASSES[status // 100]
    return generic or rules.LAST_RESORT.match(status, text) or Category.UNKNOWN


def _passed_on_status(status: int | None, inner: int | None, text: str) -> int | None:
    """The provider's own status where a gateway answers with another."""
    if inner is not None and inner != status and status in statuses.WRAPPING:
        return inner
    return quoted_status(status, text)
