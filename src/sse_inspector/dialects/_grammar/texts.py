"""Following a text that comes in pieces, without keeping it."""

import re
from zlib import crc32

import msgspec

from .notes import Notes
from .rules import Shared

_SURROGATE = re.compile("[\ud800-\udfff]")
_MIN_ECHO = 5  # A shorter text may well come twice by chance.
_MIN_VARIETY = 4  # And so may one of fewer different characters, such as a ruled line.


class Digest(msgspec.Struct, frozen=True):
    length: int = 0
    checksum: int = 0

    def plus(self, piece: str) -> "Digest":
        data = piece.encode("utf-8", "surrogatepass")
        return Digest(self.length + len(piece), crc32(data, self.checksum))

    def begins(self, text: str) -> bool:
        return len(text) >= self.length and digest_of(text[: self.length]) == self


def digest_of(text: str) -> Digest:
    return Digest().plus(text)


def check_characters(piece: str, notes: Notes) -> None:
    if not piece.isascii() and _SURROGATE.search(piece):
        notes.add(Shared.HALF_CHARACTER, "A piece holds half of a surrogate pair.")


class Prose:
    """Notices a text whose pieces are no increments.

    One repeat may be the model's own. It is taken for the stream's if every piece holds all the
    text so far, if the last one does, or if every piece comes twice.
    """

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._whole = Digest()
        self._last_piece = Digest()
        self._piece_count = 0
        self._is_cumulative = True
        self._is_doubled = True
        self._repeat: tuple[str, int] | None = None  # What to say, if no more text comes.

    @property
    def is_empty(self) -> bool:
        return not self._piece_count

    def add(self, piece: str) -> None:
        if not piece:
            return
        check_characters(piece, self._notes)
        digest = digest_of(piece)
        if self._piece_count:
            problem = self._repeat_in(piece, is_same=digest == self._last_piece)
            self._repeat = (problem, self._notes.event) if problem else None
        self._piece_count += 1
        self._whole = self._whole.plus(piece)
        self._last_piece = digest

    def close(self) -> None:
        if self._repeat is not None:
            self._notes.add(Shared.TEXT_REPEATED, *self._repeat)

    def _repeat_in(self, piece: str, is_same: bool) -> str | None:
        is_second_of_pair = self._piece_count % 2 == 1
        self._is_doubled = self._is_doubled and is_same == is_second_of_pair
        self._is_cumulative = self._is_cumulative and self._extends_last_piece(piece)
        if self._is_doubled and is_same and self._piece_count > 1:
            return "Every piece comes twice." if self._whole.length > 2 * _MIN_ECHO else None
        is_echo = self._is_cumulative or self._is_recap(piece)
        has_enough_before = self._piece_count > 1 or self._whole.length >= _MIN_ECHO
        if is_echo and has_enough_before and _is_varied(piece):
            return "A piece repeats all the text that came before it."
        if is_same and len(piece) >= _MIN_ECHO and _is_varied(piece):
            self._notes.add(Shared.PIECE_TWICE, "A piece of text comes twice in a row.")
        return None

    def _extends_last_piece(self, piece: str) -> bool:
        last = self._last_piece
        if len(piece) == last.length:
            return self._piece_count > 1 and last.begins(piece)
        # If what is new starts as the piece does, a model may be writing one line many times.
        return last.begins(piece) and not piece.startswith(piece[last.length :][:_MIN_ECHO])

    def _is_recap(self, piece: str) -> bool:
        # A model that says a thing twice puts a space or a line break between.
        may_be_meant = self._piece_count == 1 and piece != piece.strip()
        return len(piece) == self._whole.length and not may_be_meant and self._whole.begins(piece)


def _is_varied(piece: str) -> bool:
    return len(set(piece)) >= _MIN_VARIETY
