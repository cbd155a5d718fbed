"""Keeping an answer's text, within a bound."""

MAX_ANSWER_BYTES = 64 * 1024 * 1024


class AnswerTooLarge(Exception):
    """The answer that is being kept has passed `MAX_ANSWER_BYTES`."""


class Budget:
    """The bytes that are held for one answer."""

    __slots__ = ("_used",)

    def __init__(self) -> None:
        self._used = 0

    def spend(self, size: int) -> None:
        if self._used + size > MAX_ANSWER_BYTES:
            raise AnswerTooLarge
        self._used += size

    def refund(self, size: int) -> None:
        self._used -= size


class Text:
    """Text that grows piece by piece. As UTF-8, a piece costs nothing beyond its own bytes."""

    __slots__ = ("_budget", "data")

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.data = bytearray()

    def add(self, piece: str) -> None:
        data = piece.encode("utf-8", "surrogatepass")
        self._budget.spend(len(data))
        self.data += data

    def equals(self, text: str) -> bool:
        return self.data == text.encode("utf-8", "surrogatepass")

    def clear(self) -> None:
        self._budget.refund(len(self.data))
        self.data = bytearray()

    def __str__(self) -> str:
        return self.data.decode("utf-8", "surrogatepass")


class Keeper:
    """The first choice's text, reasoning and refusal. Its calls are kept by `Calls`."""

    __slots__ = ("budget", "reasoning", "refusal", "text")

    def __init__(self) -> None:
        self.budget = Budget()
        self.text = Text(self.budget)
        self.reasoning = Text(self.budget)
        self.refusal = Text(self.budget)
