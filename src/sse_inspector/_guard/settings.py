"""What a guard was told, and what one request or one block of code overrides."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from .._inspect.options import InspectOptions, check_options
from .._io.reporting import OnReport, check_callback
from .._options import check_header_text, check_type
from .._retry.health import Health
from .._retry.policy import Policy, require_safe_replay
from ..continuation import ContinueWith
from .upstream import Upstream

POLICY = "sse_inspector.policy"
REPLAYABLE = "sse_inspector.replayable"


@dataclass(slots=True, kw_only=True, repr=False)
class Settings:
    policy: Policy
    upstreams: tuple[Upstream, ...]
    on_report: OnReport | None
    continue_with: ContinueWith | None
    observe: bool
    feature: str | None
    options: InspectOptions
    health: Health[Upstream] = field(default_factory=Health)

    def __post_init__(self) -> None:
        check_type("policy", self.policy, Policy)
        check_type("observe", self.observe, bool)
        check_header_text("feature", self.feature)
        check_callback(self.on_report)
        if self.continue_with is not None:
            if not callable(self.continue_with):
                raise TypeError("continue_with must be a function, such as continuation.prefill()")
            require_safe_replay(self.policy, "continue_with")
        check_options(self.options, "; replay and timers go in a Policy")


def checked_upstreams(upstreams: Iterable[Upstream]) -> tuple[Upstream, ...]:
    check_type("upstreams", upstreams, Iterable)
    checked = tuple(upstreams)
    for upstream in checked:
        check_type("each of upstreams", upstream, Upstream)
    return checked
