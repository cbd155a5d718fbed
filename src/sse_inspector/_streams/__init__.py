"""Drivers for one stream: a monitor with no I/O, and the readers that feed it."""
