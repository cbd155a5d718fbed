"""What each driver does with each kind of frame."""

from collections.abc import Mapping
from enum import Enum, auto

import msgspec

from .._inspect.roles import Role


class Step(Enum):
    FORWARD = auto()
    DROP = auto()
    LAST = auto()  # Stop, and hand this frame on if no other attempt takes over.
    STOP = auto()  # Stop, without this frame.


class Form(Enum):
    """What the caller gets."""

    EVENTS = auto()
    TEXT = auto()
    FRAMES = auto()  # The bytes of whole frames.


class Forwarding(msgspec.Struct, frozen=True):
    form: Form
    steps: Mapping[Role, Step] = {}
    """For the frames that are not simply forwarded."""
    is_passive: bool = False
    """Never give up on an error's body, or on a connection that stays open after the end."""


GUARD = Forwarding(
    Form.FRAMES,
    {
        Role.NOISE: Step.DROP,
        Role.PROVIDER_ERROR: Step.LAST,  # So that the SDK raises its own error.
        Role.UNREADABLE: Step.STOP,
    },
)
FEED = Forwarding(Form.FRAMES, {Role.PROVIDER_ERROR: Step.LAST, Role.UNREADABLE: Step.STOP})
RETRYING = Forwarding(Form.FRAMES, {**GUARD.steps, Role.FOREIGN_ERROR: Step.LAST})
UNTOUCHED = Forwarding(Form.FRAMES, is_passive=True)

# Upstream's error text never passes. The relay puts a frame of its own in its place.
RELAY = Forwarding(
    Form.FRAMES,
    {
        Role.NOISE: Step.DROP,
        Role.PROVIDER_ERROR: Step.STOP,
        Role.FOREIGN_ERROR: Step.STOP,
        Role.UNREADABLE: Step.STOP,
        Role.LATE_FAULT: Step.STOP,
    },
)

EVENTS = Forwarding(Form.EVENTS, {**RELAY.steps, Role.IDLE: Step.DROP, Role.LATE_FAULT: Step.DROP})
TEXT = Forwarding(Form.TEXT, EVENTS.steps)
CHUNKS = Forwarding(
    Form.FRAMES,
    {Role.PROVIDER_ERROR: Step.LAST, Role.FOREIGN_ERROR: Step.LAST, Role.UNREADABLE: Step.LAST},
)
