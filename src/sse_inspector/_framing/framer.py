"""The SSE parser on its own, for callers who want events and no verdict."""

from .._options import check_count
from .frames import MAX_EVENT_BYTES, Chunk, Event
from .sse import SseFraming


class EventTooLarge(ValueError):
    """An event passed `max_event_bytes`. `events` holds those that the chunk completed first."""

    def __init__(self, message: str, events: list[Event] | None = None) -> None:
        super().__init__(message)
        self.events = events or []


class Framer:
    """Split a byte stream into server-sent events, however it is chunked.

    >>> Framer().feed(b"data: hello\\n\\ndata: wor")
    [Event(event='message', data='hello', id='')]
    """

    __slots__ = ("_framing",)

    def __init__(self, *, max_event_bytes: int = MAX_EVENT_BYTES) -> None:
        if max_event_bytes is not MAX_EVENT_BYTES:
            check_count("max_event_bytes", max_event_bytes)
        self._framing = SseFraming(max_event_bytes)

    @property
    def retry(self) -> int | None:
        """The last valid `retry:` value, in milliseconds."""
        return self._framing.retry

    def feed(self, chunk: Chunk) -> list[Event]:
        """The events that this chunk completes."""
        event = self._framing.sole_event(chunk)
        if event is not None:
            return [event]
        events = []
        for frame in self._framing.split(chunk, True):
            if type(frame) is Event:
                events.append(frame)
            elif frame.flaw is not None:
                raise EventTooLarge(frame.flaw.message, events)
            elif frame.event is not None:
                events.append(frame.event)
        return events
