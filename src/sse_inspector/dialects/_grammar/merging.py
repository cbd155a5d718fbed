"""Following how openai's chat helper merges deltas, to find the lists that make it raise.

It merges every field at any depth, even one that it does not know. It appends to a list of plain
values, and finds an entry of any other list by its `index`. Only the outline is kept here.
"""

from typing import Any, TypeAlias

from ..._json import Payload, as_objects
from .notes import Notes

_MAX_DEPTH = 32
_ENTRY_BYTES = 256  # About what the outline of one value costs.
_REPLACED_FIELDS = ("index", "type")  # The helper overwrites these.
_PLAIN_TYPES = (str, int, float, bool)

Outline: TypeAlias = "dict[str, Outline] | _List | None"  # None stands for any other value.


class _List:
    def __init__(self) -> None:
        self.plain_count = 0
        self.entries: list[Outline] = []
        """Empty for as long as the list has only plain values, which are merely counted."""


class Merger:
    """The deltas of one object, such as a message or a call."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._outline: dict[str, Outline] = {}
        self._refused: list[str] = []

    def add(self, delta: Payload) -> list[str]:
        """Returns the paths of the lists that the helper cannot merge."""
        self._refused = []
        self._merge_object(self._outline, delta, ())
        return self._refused

    def _merge_object(
        self, outline: dict[str, Outline], delta: Payload, path: tuple[str, ...]
    ) -> None:
        if len(path) >= _MAX_DEPTH:
            return
        for name, value in delta.items():
            if value is None or name in _REPLACED_FIELDS:
                continue
            if name not in outline:
                self._notes.count_record(name)
                if not _has_indices(value):
                    outline[name] = self._outline_of(value, len(path))
                    continue
                outline[name] = _List()
            earlier = outline[name]
            if isinstance(earlier, dict) and type(value) is dict:
                self._merge_object(earlier, value, (*path, name))
            elif isinstance(earlier, _List) and type(value) is list:
                self._merge_list(earlier, value, (*path, name))

    def _merge_list(self, outline: _List, entries: list[Any], path: tuple[str, ...]) -> None:
        is_appended = outline.plain_count > 0 or not _has_indices(entries)
        if is_appended and not outline.entries:
            self._append(outline, entries, len(path))
        elif not all(self._merge_entry(outline, entry, path) for entry in entries):
            self._refused.append(".".join(path))

    def _merge_entry(self, outline: _List, entry: Any, path: tuple[str, ...]) -> bool:
        index = entry.get("index") if type(entry) is dict else None
        if not isinstance(index, int):
            return False
        if not -len(outline.entries) <= index < len(outline.entries):
            self._append(outline, [entry], len(path))
            return True
        earlier = outline.entries[index]
        if not isinstance(earlier, dict):
            return False
        self._merge_object(earlier, entry, path)
        return True

    def _append(self, outline: _List, entries: list[Any], depth: int) -> None:
        if all(type(entry) in _PLAIN_TYPES for entry in entries):
            outline.plain_count += len(entries)
            return
        self._notes.count_bytes(_ENTRY_BYTES * (outline.plain_count + len(entries)))
        outline.entries += [None] * outline.plain_count
        outline.entries += [self._outline_of(entry, depth) for entry in entries]
        outline.plain_count = 0

    def _outline_of(self, value: Any, depth: int) -> Outline:
        if depth >= _MAX_DEPTH:
            return None
        if type(value) is list:
            outline = _List()
            self._append(outline, value, depth + 1)
            return outline
        if type(value) is not dict:
            return None
        fields = {name: inner for name, inner in value.items() if inner is not None}
        self._notes.count_bytes(sum(_ENTRY_BYTES + len(name) for name in fields))
        return {name: self._outline_of(inner, depth + 1) for name, inner in fields.items()}


def _has_indices(value: object) -> bool:
    return any("index" in entry for entry in as_objects(value))
