"""One response on its way to a caller: an inspector, timers, and what to hand on. No I/O."""
