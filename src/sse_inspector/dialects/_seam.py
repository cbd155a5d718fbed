"""Where a continuation's text meets the text that the caller has."""

import re

# After "1" or "*", the same again is as likely to be the answer's next token as to be an echo.
_MAY_REPEAT = re.compile(r"[^\sA-Za-z]{1,3}")
# A text with this many different characters does not come twice in a row by chance.
_DISTINCTIVE = 8
_MAX_RESTATED = 400
_WORD_START = re.compile(r"(?<=\s)\S")


class UnclearSeam(Exception):
    """Keeping the new text's start might repeat output, and dropping it might lose some."""


class Seam:
    """Hands on the new text with no echo of the old, and no doubled whitespace between them."""

    def __init__(self, text: str, *, prefill_has_gap: bool, may_restate: bool) -> None:
        """The gap is the whitespace that ends `text`. A model writes it again unless shown it.

        A model that begins a new turn `may_restate` its last words, which is an echo too.
        """
        self._words = text.strip()
        self._indent = text[: len(text) - len(text.lstrip())]
        self._gap = text[len(text.rstrip()) :]
        self._prefill_has_gap = prefill_has_gap
        self._is_distinctive = _is_distinctive(self._words)
        self._echoes = [self._words, *(_endings_of(self._words) if may_restate else ())]
        self._held: list[str] = []  # The new text, while it could be one of those echoes.
        self._matched = 0  # How much of it there is, after any whitespace,
        self._echo_length = 0  # and the longest echo that it holds in full.
        self._has_begun = False  # Some of the new text has been laid against the gap.

    def join(self, piece: str) -> str:
        """What to hand on of this piece."""
        if not self._echoes:
            return self._without_gap(piece)
        self._held.append(piece)
        self._match(piece)
        return "" if self._echoes else self._release()

    def flush(self) -> str:
        """What looked like the start of an echo, now that no more text will come."""
        return self._release() if self._echoes else ""

    def _match(self, piece: str) -> None:
        """Keep the echoes that the new text could still turn out to be."""
        if not self._matched and self._is_distinctive:
            piece = piece.lstrip()
        elif not self._matched:  # "very" and then " very good" is no echo.
            piece, self._indent = _without_common_start(piece, self._indent)
        start = self._matched
        self._matched += len(piece)
        fitting = [echo for echo in self._echoes if piece.startswith(echo[start : self._matched])]
        self._echoes = [echo for echo in fitting if len(echo) > self._matched]
        for echo in fitting:
            if len(echo) <= self._matched:
                self._echo_length = max(self._echo_length, len(echo))

    def _release(self) -> str:
        self._echoes = []
        held = "".join(self._held)
        if self._echo_length:
            if not self._gap and _MAY_REPEAT.fullmatch(self._words):
                raise UnclearSeam
            whitespace_length = len(held) - self._matched
            held = held[whitespace_length + self._echo_length :]
        elif self._prefill_has_gap and self._gap != " ":  # More whitespace may then be meant.
            self._gap = ""
        return self._without_gap(held)

    def _without_gap(self, piece: str) -> str:
        if piece and not self._has_begun:
            self._has_begun = True
            if piece.startswith(("  ", "\t")):  # An indent: it goes on in the gap's last line.
                self._gap = self._gap.rpartition("\n")[2]
        piece, gap = _without_common_start(piece, self._gap)
        if gap and piece:
            # The model chose other whitespace. A line break counts; a space does not.
            piece = piece.removeprefix(" ")
            gap = ""
        self._gap = gap
        return piece


def _is_distinctive(text: str) -> bool:
    return len(set(text)) >= _DISTINCTIVE


def _endings_of(text: str) -> list[str]:
    """The last words of a text, from each word on."""
    tail = text[-_MAX_RESTATED:]
    endings = (tail[word.start() :] for word in _WORD_START.finditer(tail))
    return list(filter(_is_distinctive, endings))


def _without_common_start(first: str, second: str) -> tuple[str, str]:
    size = 0
    while size < len(first) and first[size] == second[size : size + 1]:
        size += 1
    return first[size:], second[size:]
