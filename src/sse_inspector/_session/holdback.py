"""Holding the start of a stream back, so that a failure in it can be retried unseen."""

from .._inspect.keeper import MAX_ANSWER_BYTES
from .._inspect.progress import Progress
from .._retry.policy import HoldUntil

_MAX_PREAMBLE_BYTES = 4 * 1024 * 1024


class HoldBack:
    """With `until=None` it holds nothing."""

    __slots__ = ("_held", "_max_bytes", "_preamble_size", "is_holding", "until")

    def __init__(self, until: HoldUntil | None = None, max_bytes: int | None = None) -> None:
        self.until = until
        self.is_holding = until is not None
        if max_bytes is None:
            max_bytes = _MAX_PREAMBLE_BYTES if until is HoldUntil.OUTPUT else MAX_ANSWER_BYTES
        self._max_bytes = max_bytes
        self._held = bytearray()
        self._preamble_size = 0

    def add(self, wire: bytes, progress: Progress) -> None:
        self._held += wire
        if not progress.has_output:
            self._preamble_size = len(self._held)
        self.check(progress)

    def check(self, progress: Progress) -> None:
        """Stop holding if what we waited for has come, or if holding is of no more use."""
        if (
            (self.until is HoldUntil.OUTPUT and progress.has_output)
            or (self.until is HoldUntil.ANSWER and progress.has_answer)
            or progress.has_hosted_tool  # It may have acted, so there will be no retry.
            or len(self._held) > self._max_bytes
        ):
            self.is_holding = False

    def discard_output(self) -> None:
        del self._held[self._preamble_size :]

    def peek(self) -> bytes:
        return bytes(self._held)

    def release(self) -> bytes:
        """What has been held. From now on the caller has seen this attempt."""
        held = self.peek()
        self._held = bytearray()
        self.is_holding = False
        return held
