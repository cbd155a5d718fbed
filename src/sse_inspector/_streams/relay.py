"""The gate of a gateway."""

from collections.abc import Sequence

from .._framing import Event
from .error_frames import error_frame
from .gate import Gate


class RelayGate(Gate):
    """Hands on whole events, and ends any failure with one error frame of our own."""

    forwards_errors = False
    released_output = False  # Unlike `has_output`, not set by an event that is withheld.

    def _read(self, event: Event) -> str | None:
        text = super()._read(event)
        self.released_output |= self._answer.has_output and not self._stopped
        return text

    def _pass(self) -> Sequence[bytes]:
        items = Gate._pass(self)
        if self.over and (failure := self.report.failure) is not None:
            return (*items, error_frame(failure, self.report.dialect))
        return items
