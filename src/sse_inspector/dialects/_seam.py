"""Where a continuation's text meets the text that the caller has."""

import re

# After "1" or "*", the same again is as likely to be the answer's next token as to be an echo.
_MAY_REPEAT = re.compile(r"[^\sA-Za-z]{1,3}")


class UnclearSeam(Exception):
    """Keeping the new text's start might repeat output, and dropping it might lose some."""


class Seam:
    """Hands on the new text with no echo of the old, and no doubled whitespace between them."""

    def __init__(self, text: str, *, prefill_has_gap: bool) -> None:
        """The gap is the whitespace that ends `text`. A model writes it again unless shown it."""
        self._echo = text.strip()
        self._indent = text[: len(text) - len(text.lstrip())]
        self._gap = text[len(text.rstrip()) :]
        self._prefill_has_gap = prefill_has_gap
        self._held: list[str] | None = []  # While all that has come could be an echo.
        self._matched = 0

    def join(self, piece: str) -> str:
        """What to hand on of this piece."""
        if self._held is not None:
            piece = self._without_echo(self._held, piece)
        return self._without_gap(piece) if self._gap else piece

    def flush(self) -> str:
        """What looked like the start of an echo, now that no more text will come."""
        if self._held is None:
            return ""
        held = "".join(self._held)
        self._note_no_echo()
        return self._without_gap(held)

    def _without_echo(self, held: list[str], piece: str) -> str:
        held.append(piece)
        if not self._matched:
            piece, self._indent = _without_common_start(piece, self._indent)
        expected = self._echo[self._matched : self._matched + len(piece)]
        if not piece.startswith(expected):
            self._note_no_echo()
            return "".join(held)
        self._matched += len(expected)
        if self._matched < len(self._echo):
            return ""
        if not self._gap and _MAY_REPEAT.fullmatch(self._echo):
            raise UnclearSeam
        self._held = None
        return piece[len(expected) :]

    def _note_no_echo(self) -> None:
        self._held = None
        if self._prefill_has_gap and self._gap != " ":  # More whitespace may then be meant.
            self._gap = ""

    def _without_gap(self, piece: str) -> str:
        piece, gap = _without_common_start(piece, self._gap)
        if gap and piece:
            # The model chose other whitespace. A line break counts; a space does not.
            piece = piece.removeprefix(" ")
            gap = ""
        self._gap = gap
        return piece


def _without_common_start(first: str, second: str) -> tuple[str, str]:
    size = 0
    while size < len(first) and first[size] == second[size : size + 1]:
        size += 1
    return first[size:], second[size:]
