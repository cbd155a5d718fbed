"""What the events of each API mean. Pass your own `Dialect` wherever `dialect=` is accepted."""

from ._base import Dialect, Meaning

__all__ = ["Dialect", "Meaning"]
