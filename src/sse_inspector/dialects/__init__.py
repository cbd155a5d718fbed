"""What the events of each API mean. Pass your own `Dialect` wherever `dialect=` is accepted."""

from ._meaning import Meaning
from ._spec import Dialect

__all__ = ["Dialect", "Meaning"]
