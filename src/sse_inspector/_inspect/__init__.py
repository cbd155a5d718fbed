"""Frames to a verdict, with no I/O and no clock."""
