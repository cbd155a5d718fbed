"""Keeping an answer's text, within a bound."""

MAX_ANSWER_BYTES = 64 * 1024 * 1024


class AnswerTooLarge(Exception):
    """The answer that is being kept has passed `MAX_ANSWER_BYTES`."""


class Keeper:
    """The first choice's text, reasoning and refusal. Its calls are kept by `Calls`.

    They are held as UTF-8, where a piece costs nothing beyond its own bytes.
    """

    __slots__ = ("_mark", "reasoning", "refusal", "size", "text")

    def __init__(self) -> None:
        self.size = 0
        """With the calls' arguments."""
        self.text = bytearray()
        self.reasoning = bytearray()
        self.refusal = bytearray()
        self._mark = (0, 0)

    def add(self, kept: bytearray, piece: str) -> None:
        try:
            data = piece.encode()
        except UnicodeEncodeError:  # A piece may hold half a surrogate pair.
            data = piece.encode("utf-8", "surrogatepass")
        size = self.size + len(data)
        if size > MAX_ANSWER_BYTES:
            raise AnswerTooLarge
        self.size = size
        kept += data

    def clear(self, kept: bytearray) -> None:
        self.size -= len(kept)
        kept.clear()

    def mark(self) -> None:
        self._mark = (len(self.text), len(self.reasoning))

    def go_back_to_mark(self) -> None:
        for kept, length in zip((self.text, self.reasoning), self._mark, strict=True):
            self.size -= len(kept) - length
            del kept[length:]


def as_str(kept: bytearray) -> str:
    return kept.decode("utf-8", "surrogatepass")
