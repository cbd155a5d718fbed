"""Arguments that come as values by JSON path, which is how Vertex streams them."""

import re
from typing import Any

from .._json import dump

_STEP = re.compile(r"\.([^.\[]+)|\['([^']*)'\]|\[(\d{1,9})\]")
_MAX_STEPS = 64


class _Pieces(list[str]):
    """A string that is still growing."""


class PatchedObject:
    __slots__ = ("_root",)

    def __init__(self) -> None:
        self._root: dict[str | int, Any] = {}  # An array is an object with numbers for keys.

    def patch(self, path: str, value: object) -> None:
        """Put `value` at a path such as `$.stops[0].city`. Strings at one path join."""
        steps = [
            int(index) if index else key or quoted for key, quoted, index in _STEP.findall(path)
        ]
        if not 0 < len(steps) <= _MAX_STEPS:
            return
        *parents, last = steps
        node = self._root
        for step in parents:
            if type(node.get(step)) is not dict:
                node[step] = {}
            node = node[step]
        if type(value) is not str:
            node[last] = value
        elif type(node.get(last)) is _Pieces:
            node[last].append(value)
        else:
            node[last] = _Pieces([value])

    def __str__(self) -> str:
        return dump(_plain(self._root))


def _plain(node: object) -> object:
    if type(node) is _Pieces:
        return "".join(node)
    if type(node) is not dict:
        return node
    if node and all(type(key) is int for key in node):
        return [_plain(node[key]) for key in sorted(node)]
    return {str(key): _plain(value) for key, value in node.items()}
