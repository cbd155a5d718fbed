"""Checking a stream against its dialect's grammar. `driver` has `lint`, which reads a source."""

from .linter import Finding, Linter

__all__ = ["Finding", "Linter"]
