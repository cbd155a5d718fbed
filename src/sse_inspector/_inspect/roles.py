"""What the inspector tells its drivers about each frame."""

from enum import IntEnum, auto


class Role(IntEnum):
    """Each driver has a table from this to what it does with the frame."""

    PAYLOAD = auto()
    FINAL = auto()  # The payload that ends the stream.
    IDLE = auto()  # A comment, a keep-alive, or `[DONE]`.
    NOISE = auto()  # Text that is no part of any event.
    PROVIDER_ERROR = auto()
    FOREIGN_ERROR = auto()  # An error event among events of no known dialect.
    UNREADABLE = auto()  # It is malformed or too large, or it claims an end that is none.
    TRAILER = auto()  # Payload after the final event.
    LATE_FAULT = auto()  # An error, or something unreadable, after the final event.


PAYLOAD = Role.PAYLOAD  # Looking a member up costs as much as a call.
IDLE = Role.IDLE
