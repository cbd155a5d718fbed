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
    """Notices pieces that are no increments: each has all the text so far, or the last one has."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._whole = Digest()
        self._last_piece = Digest()
        self._piece_count = 0
        self._is_cumulative = True
        self._echo_event = 0  # Set while the last piece is an echo.

    @property
    def is_empty(self) -> bool:
        return not self._piece_count

    def add(self, piece: str) -> None:
        if not piece:
            return
        check_characters(piece, self._notes)
        if self._piece_count:
            self._is_cumulative = self._is_cumulative and self._extends_last_piece(piece)
            is_echo = self._is_cumulative or self._is_recap(piece)
            self._echo_event = self._notes.event if is_echo and self._is_telling(piece) else 0
        self._piece_count += 1
        self._whole = self._whole.plus(piece)
        self._last_piece = digest_of(piece)

    def close(self) -> None:
        if self._echo_event:
            problem = "A piece repeats all the text that came before it."
            self._notes.add(Shared.TEXT_REPEATED, problem, self._echo_event)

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

    def _is_telling(self, piece: str) -> bool:
        has_enough_before = self._piece_count > 1 or self._whole.length >= _MIN_ECHO
        return has_enough_before and len(set(piece)) >= _MIN_VARIETY
