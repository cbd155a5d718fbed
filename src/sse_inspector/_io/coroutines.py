"""Logic is written once, as coroutines. Blocking code runs them with no event loop."""

from collections.abc import Coroutine
from typing import TypeVar

T = TypeVar("T")


def run_blocking(coroutine: Coroutine[object, None, T]) -> T:
    """Run a coroutine that never suspends, because all that it awaits is blocking code."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    coroutine.close()
    raise RuntimeError("blocking code awaited something that needs an event loop")
