"""The clock that the drivers hand to their timers. Tests put one here that needs no waiting."""

import time

now = time.monotonic
sleep = time.sleep
