"""What a guarded request leaves in its extensions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .._io.attempts import Tally

if TYPE_CHECKING:
    import httpx

TRAIL = "sse_inspector.trail"

Origin = tuple[str, str, int | None]


@dataclass(slots=True, repr=False)
class Trail:
    """It holds no key and no prompt."""

    tally: Tally
    request_id: int
    """The `id` of the request object. A redirect's next hop is another, with the same trail."""
    origin: Origin
    was_redirected: bool = False
    credentials: dict[str, int] = field(default_factory=dict)
    """The headers that were meant for `origin` alone, each with a hash of its value."""
    stops_sdk_retries: bool = False
    repeat_failure: Callable[[], httpx.Response] | None = None
    """Gives the last error response again, or raises the last error again."""
