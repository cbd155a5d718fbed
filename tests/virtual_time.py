"""A clock that jumps ahead whenever everything is waiting for it, so that no test has to sleep.

It suits tests with no socket, thread or process, since those take real time.
"""

import asyncio
import selectors

import trio.testing


class VirtualClock:
    def __init__(self):
        self._trio = trio.testing.MockClock(autojump_threshold=0)

    def now(self):
        return self._trio.current_time()

    def sleep(self, seconds):
        """Also how a test blocks the event loop."""
        self._trio.jump(seconds)

    def backend(self, name):
        """The value for anyio's `anyio_backend` fixture."""
        return name, {"clock": self._trio} if name == "trio" else {"loop_factory": self._new_loop}

    def _new_loop(self):
        clock = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                clock.sleep(timeout or 0)
                return super().select(None if timeout is None else 0)

        loop = asyncio.SelectorEventLoop(Selector())
        loop.time = self.now
        return loop
