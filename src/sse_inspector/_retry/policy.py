"""What the caller allows."""

from dataclasses import dataclass
from enum import StrEnum

from .._options import check_count, check_header_text, check_seconds, check_type, member


class Replay(StrEnum):
    """What the caller declares about sending a request twice."""

    UNKNOWN = "unknown"
    UNSAFE = "unsafe"
    STATUS = "status"
    SAFE = "safe"


class Jitter(StrEnum):
    FULL = "full"
    NONE = "none"


class HoldUntil(StrEnum):
    """How much of a stream is held back, so that a failure in it can be retried unseen."""

    OUTPUT = "output"
    ANSWER = "answer"
    END = "end"


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """When a request may be sent again, and how long it may take. Times are in seconds.

    >>> Policy(replay="safe", deadline=600, idle_timeout=60).max_attempts
    3
    """

    replay: Replay | str = Replay.UNKNOWN
    max_attempts: int = 3
    base_delay: float = 0.5
    max_delay: float = 10.0
    jitter: Jitter | str = Jitter.FULL
    max_retry_after: float = 60.0
    max_elapsed: float | None = None
    deadline: float | None = None
    first_output_timeout: float | None = None
    idle_timeout: float | None = None
    hold_until: HoldUntil | str = HoldUntil.OUTPUT
    retry_incomplete: bool = False
    resume: bool = False
    cooldown: float = 30.0
    id: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "replay", member("replay", self.replay, Replay))
        object.__setattr__(self, "jitter", member("jitter", self.jitter, Jitter))
        object.__setattr__(self, "hold_until", member("hold_until", self.hold_until, HoldUntil))
        check_count("max_attempts", self.max_attempts, 1, 5)
        for name in ("base_delay", "max_delay", "max_retry_after", "cooldown"):
            check_seconds(name, getattr(self, name), zero=True)
        check_seconds("max_elapsed", self.max_elapsed, optional=True, zero=True)
        for name in ("deadline", "first_output_timeout", "idle_timeout"):
            check_seconds(name, getattr(self, name), optional=True)
        check_type("retry_incomplete", self.retry_incomplete, bool)
        check_type("resume", self.resume, bool)
        check_header_text("id", self.id)
        if self.hold_until is not HoldUntil.OUTPUT:
            require_safe_replay(self, f'hold_until="{self.hold_until}"')
        if self.retry_incomplete:
            require_safe_replay(self, "retry_incomplete")


def require_safe_replay(policy: Policy, option: str) -> None:
    if policy.replay is not Replay.SAFE:
        raise ValueError(f'{option} sends a request again, so it needs Policy(replay="safe")')


DEFAULT_POLICY = Policy()
