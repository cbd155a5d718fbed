"""Following tool calls, to tell whether their arguments are whole."""

from .._answer import ToolCall
from .._json import is_json
from ..dialects._meaning import Call, CallIndex, CallKind
from .keeper import AnswerTooLarge, Budget, Text
from .patches import PatchedObject

_MAX_FOLLOWED = 64  # Unless they are being kept.
_MAX_PARSES = 8  # Of one call before its end, so that time stays linear.
_CALL_BYTES = 400  # About what following a call costs, beside its text.
_MAX_NAME = 1024


class _FollowedCall:
    __slots__ = (
        *("_arguments", "_is_given_whole", "_parses_left", "_patched", "choice", "has_ended", "id"),
        *("is_kept", "kind", "name"),
    )

    def __init__(self, choice: int, kind: CallKind, budget: Budget, is_kept: bool) -> None:
        self.choice = choice
        self.kind = kind
        self.is_kept = is_kept
        self.id = ""
        self.name = ""
        self.has_ended = False
        self._arguments = Text(budget)
        self._is_given_whole = False
        self._parses_left = _MAX_PARSES
        self._patched: PatchedObject | None = None

    @property
    def is_broken(self) -> bool:
        """Whether its arguments would not parse, if no more came. Having none is fine."""
        if self.kind is not CallKind.FUNCTION:
            return False
        if self._patched is not None:
            return not self.has_ended
        data = self._arguments.data
        return bool(data) and not data.isspace() and not is_json(data)

    def add_piece(self, piece: str) -> None:
        if self.kind is CallKind.HOSTED:
            return
        if self._is_given_whole:  # It was only a placeholder.
            self._is_given_whole = False
            self._arguments.clear()
        self.has_ended = False
        self._arguments.add(piece)

    def set_arguments(self, whole: str) -> None:
        self._arguments.clear()
        self._arguments.add(whole)
        self._is_given_whole = True

    def add_patch(self, path: str, value: object) -> None:
        if self._patched is None:
            self._patched = PatchedObject()
        if self.is_kept:
            self._patched.patch(path, value)

    def end(self) -> None:
        self.has_ended = True
        if not self.is_kept and self._has_whole_object():
            self._arguments.clear()
            self._arguments.add("{}")  # As good as they were, for judging whatever follows.

    def forget(self) -> None:
        self._arguments.clear()

    def is_followed_by(self, call: Call) -> bool:
        """Whether `call`, under the same index, is another call. Some providers reuse one."""
        if not call.name or not self.name:
            return False
        if self.has_ended:
            return True
        piece = call.first_piece.lstrip()
        opens_arguments = piece.startswith("{")
        if call.id and self.id and call.id != self.id:
            # Others give each piece a new id.
            return call.name != self.name or opens_arguments or not piece
        if not self._arguments.data:
            return call.name != self.name and opens_arguments  # Or else, more of the name.
        if call.name == self.name:
            is_sent_twice = bool(call.id) and self._arguments.equals(call.first_piece)
            if is_sent_twice or not opens_arguments:
                return False
        return self._has_whole_object()

    def as_record(self, has_ended: bool) -> ToolCall:
        arguments = str(self._patched or self._arguments)
        if self.kind is CallKind.FREE_FORM:
            return ToolCall(self.id, self.name, arguments, has_ended)
        if self._patched is not None:
            return ToolCall(self.id, self.name, arguments, self.has_ended)
        if not arguments.strip():
            return ToolCall(self.id, self.name, "{}" if has_ended else arguments, has_ended)
        # Nothing can follow an object's last brace, so that is an end too.
        has_ended = has_ended or (arguments.rstrip().endswith("}") and not self._is_placeholder())
        return ToolCall(self.id, self.name, arguments, has_ended and not self.is_broken)

    def _is_placeholder(self) -> bool:
        return self._is_given_whole and self._arguments.equals("{}")

    def _has_whole_object(self) -> bool:
        if not self._parses_left or not self._arguments.data[-16:].rstrip().endswith(b"}"):
            return False
        self._parses_left -= 1
        return is_json(self._arguments.data)


class Calls:
    """The calls of all choices. Given a keeper's budget, it keeps those of the first."""

    __slots__ = ("_budget", "_by_id", "_by_index", "_followed", "_had_broken", "_is_lost", "_keeps")

    def __init__(self, budget: Budget | None) -> None:
        self._keeps = budget is not None
        self._budget = budget or Budget()
        self._followed: list[_FollowedCall] = []
        self._by_index: dict[tuple[int, CallIndex | None], _FollowedCall] = {}
        self._by_id: dict[str, _FollowedCall] = {}
        self._had_broken = False
        self._is_lost = False  # There was too much to follow, so nothing is held against a call.

    @property
    def has_broken(self) -> bool:
        if self._is_lost:
            return False
        return self._had_broken or any(call.is_broken for call in self._followed)

    def add(self, choice: int, call: Call, repeats: bool) -> None:
        try:
            followed = self._find(choice, call, repeats) or self._follow(choice, call.kind)
            self._by_index[choice, call.index] = followed
            self._update(followed, call, repeats)
        except AnswerTooLarge:
            self._overflow()

    def add_piece(self, choice: int, index: CallIndex, piece: str) -> None:
        followed = self._by_index.get((choice, index))
        if followed is None:
            self.add(choice, Call(index, first_piece=piece), repeats=False)
            return
        try:
            followed.add_piece(piece)
        except AnswerTooLarge:
            self._overflow()

    def end(self, choice: int, index: CallIndex) -> None:
        if followed := self._by_index.get((choice, index)):
            followed.end()

    def records(self, *, has_finished: bool, is_cut: bool) -> tuple[ToolCall, ...]:
        kept = [call for call in self._followed if call.is_kept]
        records = [call.as_record(call.has_ended or has_finished) for call in kept]
        if is_cut and kept:  # A provider that hits its limit still closes the block.
            records[-1] = kept[-1].as_record(False)
        return tuple(records)

    def _find(self, choice: int, call: Call, repeats: bool) -> _FollowedCall | None:
        if call.index is None:
            return self._by_id.get(call.id) if repeats else None
        current = self._by_index.get((choice, call.index))
        if call.id and (current is None or current.id != call.id) and (repeats or not call.name):
            known = self._by_id.get(call.id)
            if known is not None and known.choice == choice:
                return known
        if current is None or CallKind.HOSTED in (current.kind, call.kind):
            return None
        if repeats:
            return current if current.id in ("", call.id) else None
        return None if current.is_followed_by(call) else current

    def _follow(self, choice: int, kind: CallKind) -> _FollowedCall:
        if self._keeps:
            self._budget.spend(_CALL_BYTES)
        elif len(self._followed) == _MAX_FOLLOWED:
            self._forget_the_oldest()
        is_kept = self._keeps and choice == 0 and kind is not CallKind.HOSTED
        followed = _FollowedCall(choice, kind, self._budget, is_kept)
        self._followed.append(followed)
        return followed

    def _update(self, followed: _FollowedCall, call: Call, repeats: bool) -> None:
        if call.id and not followed.id:
            followed.id = call.id[:_MAX_NAME]
            self._by_id[followed.id] = followed
        if call.name and call.name != followed.name:
            followed.name = (call.name if repeats else followed.name + call.name)[:_MAX_NAME]
        if call.whole_arguments:
            followed.set_arguments(call.whole_arguments)
        if call.first_piece:
            followed.add_piece(call.first_piece)
        for path, value in call.patches:
            if followed.is_kept:
                self._budget.spend(_CALL_BYTES + len(path) + len(str(value)))
            followed.add_patch(path, value)
        if call.index is None:
            followed.end()

    def _forget_the_oldest(self) -> None:
        oldest = self._followed.pop(0)
        if oldest.is_broken:
            self._had_broken |= oldest.has_ended
            self._is_lost |= not oldest.has_ended
        oldest.forget()
        self._by_id.pop(oldest.id, None)
        self._by_index = {key: call for key, call in self._by_index.items() if call is not oldest}

    def _overflow(self) -> None:
        if self._keeps:
            raise AnswerTooLarge
        self._is_lost = True
        for call in self._followed:
            call.forget()
