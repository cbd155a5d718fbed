"""The gate of a gateway."""

from collections.abc import Sequence

from .._errors.failure import Failure
from .._framing import Event
from .._report import Outcome
from .error_frames import error_frame
from .gate import Gate


class RelayGate(Gate):
    """Hands on whole events, and ends any failure with one error frame of our own."""

    released_output = False  # Unlike `has_output`, not set by an event that is withheld.

    def _read(self, event: Event) -> str | None:
        text = super()._read(event)
        self.released_output |= self._answer.has_output and not self._stopped
        return text

    def _pass(self) -> Sequence[bytes]:
        items = Gate._pass(self)
        if self.over and (failure := self.report.failure) is not None:
            in_a_comment = bool(items) and items[-1][-1:] not in b"\r\n"
            return (*items, b"\n" * in_a_comment + error_frame(failure, self.report.dialect))
        return items

    def _fail(
        self, failure: Failure, outcome: Outcome = Outcome.FAILED, *, forward: bool = False
    ) -> None:
        """Upstream's error text never passes, not even after a proper end."""
        super()._fail(failure, outcome)
        self._stopped = True
