"""Where a checker writes down the rules that a stream breaks."""

import msgspec

from ..._errors.redaction import label
from .rules import Rule

_MAX_PER_RULE = 5  # So no rule crowds out another.
_MAX_KEPT_BYTES = 64 * 1024 * 1024
_RECORD_BYTES = 1024  # About what a record costs, beside its text.


class TooMuchToKeep(Exception):
    pass


class Note(msgspec.Struct, frozen=True):
    rule: Rule
    event: int
    problem: str


class Notes:
    def __init__(self) -> None:
        self.event = 0
        """The number of the event that is being read."""
        self.is_closed = False
        """Nothing more is held against the stream, because its provider has failed, say."""
        self._by_rule: dict[Rule, dict[str, int]] = {}
        self._kept_bytes = 0

    def add(self, rule: Rule, problem: str, event: int | None = None) -> None:
        """A problem that comes again is noted only where it came first."""
        problems = self._by_rule.setdefault(rule, {})
        if len(problems) < _MAX_PER_RULE and not self.is_closed:
            problems.setdefault(problem, event or self.event or 1)

    def all(self) -> list[Note]:
        notes = [
            Note(rule, event, problem)
            for rule, problems in self._by_rule.items()
            for problem, event in problems.items()
        ]
        return sorted(notes, key=lambda note: note.event)

    def count_record(self, *texts: str) -> None:
        """Call it for each block, item or call that is remembered, so that memory has a bound."""
        self.count_bytes(_RECORD_BYTES + sum(map(len, texts)))

    def count_bytes(self, size: int) -> None:
        self._kept_bytes += size
        if self._kept_bytes > _MAX_KEPT_BYTES:
            raise TooMuchToKeep


def quoted(text: str) -> str:
    """Wire text, for a message."""
    return f'"{label(text, 60)}"'
