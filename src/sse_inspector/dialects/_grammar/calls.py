"""What holds for tool calls in every dialect."""

import json

from ..._json import NOT_JSON, load
from .notes import Notes, quoted
from .rules import Rule, Shared
from .texts import Digest, check_characters, digest_of

_LONGEST_HALF_TOKEN = len(r"\u123")


class Arguments:
    """The pieces of a call's arguments, until they are taken."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._data = bytearray()

    def add(self, piece: str) -> None:
        check_characters(piece, self._notes)
        data = piece.encode("utf-8", "replace")
        self._notes.count_bytes(len(data))
        self._data += data

    def take(self) -> str:
        text = self._data.decode()
        self._notes.count_bytes(-len(self._data))
        self._data = bytearray()
        return text


class CallLog:
    """The whole calls of one answer."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._ids: set[Digest] = set()
        self._contents: set[tuple[Digest, Digest]] = set()
        self._unfinished: dict[Rule, tuple[str, int]] = {}

    def __contains__(self, call: tuple[str, str]) -> bool:
        """Whether a call with this name and these arguments has come."""
        name, arguments = call
        return (digest_of(name), digest_of(arguments)) in self._contents

    def add(self, call_id: str, name: str, arguments: str, event: int | None = None) -> None:
        notes = self._notes
        notes.count_record()
        if call_id and digest_of(call_id) in self._ids:
            notes.add(Shared.CALL_TWICE, f"Two calls have the id {quoted(call_id)}.", event)
        elif (name, arguments) in self:
            problem = f"Two calls of {quoted(name)} have the same arguments."
            notes.add(Shared.SAME_CALL, problem, event)
        self._ids.add(digest_of(call_id))
        self._contents.add((digest_of(name), digest_of(arguments)))

    def check_json(self, name: str, arguments: str, event: int | None = None) -> None:
        """Arguments that only stop short are held against the stream in `check_all_whole`."""
        value = load(arguments)
        if type(value) is dict:
            return
        subject = f"The arguments of {quoted(name)}"
        if value is not NOT_JSON:
            self._notes.add(Shared.BROKEN_ARGUMENTS, f"{subject} are no JSON object.", event)
        elif not _stops_short(arguments):
            self._notes.add(Shared.BROKEN_ARGUMENTS, f"{subject} are not one JSON value.", event)
        else:
            rule = Shared.BROKEN_ARGUMENTS if arguments else Shared.NO_ARGUMENTS
            state = "stop short" if arguments else "are empty"
            self._unfinished.setdefault(rule, (f"{subject} {state}.", event or self._notes.event))

    def check_all_whole(self) -> None:
        """The answer has ended, and not at a limit."""
        for rule, (problem, event) in self._unfinished.items():
            self._notes.add(rule, problem, event)


def _stops_short(text: str) -> bool:
    """Whether more text could have made it a JSON object."""
    if not text.lstrip().startswith("{"):
        return not text.strip()
    try:
        json.loads(text)
    except json.JSONDecodeError as problem:
        is_at_end = len(text) - problem.pos <= _LONGEST_HALF_TOKEN and problem.msg != "Extra data"
        return is_at_end or problem.msg.startswith("Unterminated")
    except (ValueError, RecursionError):  # A huge number, or deep nesting.
        pass
    return False
