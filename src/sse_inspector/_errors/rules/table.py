"""How a phrase is written, and how a table of them is searched."""

import re
from collections.abc import Container
from functools import cache

from ..failure import Category

Statuses = Container[int | None]
Phrase = tuple[str, str, Statuses | None, Category]

NEAR = r"(?: [\w'$.]+){0,4} "  # Within four words, and within one clause.
SPENT = (
    r"(?:exceed|exhaust|reached|insufficient|not enough|too low|depleted|used up|r[au]n out"
    r"|overdue)"
)

_compile = cache(re.compile)  # On first use, to keep the import quick.


def phrase(
    category: Category, word: str, pattern: str = "", only: Statuses | None = None
) -> Phrase:
    """Text that holds `word`, a quick first test, and matches `pattern`, at `only` these statuses.

    In a pattern, `~` stands for a few words of the same sentence.
    """
    return word, pattern.replace("~", r"(?:[^.\n]|\.\S){0,80}?"), only, category


def after(word: str, *leads: str) -> str:
    """A pattern for `word` after any of `leads`. `re` finds one that begins with a word sooner."""
    return f"{word}(?:{'|'.join(f'(?<={lead}{word})' for lead in leads)})"


class Phrases:
    """A table of phrases, in which the first match wins."""

    def __init__(self, *rows: Phrase) -> None:
        self._rows = rows
        self._by_status: dict[int | None, list[Phrase]] = {}

    def match(self, status: int | None, text: str) -> Category | None:
        """The category of the first row that applies at this status and fits this text."""
        rows = self._by_status.get(status)
        if rows is None:
            rows = [row for row in self._rows if row[2] is None or status in row[2]]
            self._by_status[status] = rows
        for row in rows:
            if row[0] in text:  # Most rows stop here, and unpacking each would cost more than this.
                _, pattern, _, category = row
                if not pattern or _compile(pattern).search(text):
                    return category
        return None
