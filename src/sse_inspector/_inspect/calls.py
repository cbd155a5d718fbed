"""Following tool calls, to tell whether their arguments are whole."""

from .._answer import ToolCall
from .._json import dump, is_json
from ..dialects._listener import Call, CallIndex, CallKind
from .keeper import MAX_ANSWER_BYTES, AnswerTooLarge, Keeper, as_str
from .patches import PatchedObject

_MAX_FOLLOWED = 64  # Open at once, unless they are being kept.
_MAX_PARSES = 8  # Of one call before its end, so that time stays linear.
_MAX_NAME = 1024
_RECORD_BYTES = 400  # About what keeping a call or a patch costs, beside its text.
_BEFORE_A_VALUE = (b":", b"[")
_FUNCTION = CallKind.FUNCTION


class _FollowedCall:
    __slots__ = (
        *("arguments", "choice", "has_ended", "id", "is_function", "is_given_whole", "is_kept"),
        *("has_many_ids", "name", "parses_left", "patched"),
    )

    def __init__(self, choice: int, is_function: bool, is_kept: bool) -> None:
        self.choice = choice
        self.is_function = is_function
        self.is_kept = is_kept
        self.id = ""
        self.has_many_ids = False
        self.name = ""
        self.arguments = bytearray()
        self.patched: PatchedObject | None = None
        self.is_given_whole = False
        """The arguments came in one go. If pieces follow, that was only a placeholder."""
        self.has_ended = False
        self.parses_left = _MAX_PARSES

    @property
    def is_broken(self) -> bool:
        """Whether its arguments would not parse, if no more came. Having none is fine."""
        if self.patched is not None:
            return not self.has_ended
        arguments = self.arguments
        if not self.is_function or not arguments:
            return False
        return not (is_json(arguments) or arguments.isspace())

    @property
    def is_only_announced(self) -> bool:
        return self.is_function and not (self.arguments or self.is_given_whole or self.has_ended)

    def has_whole_object(self) -> bool:
        if not self.parses_left or not self.arguments[-16:].rstrip().endswith(b"}"):
            return False
        self.parses_left -= 1
        return is_json(self.arguments)

    def is_followed_by(self, call: Call) -> bool:
        """Whether `call`, under the same index, is another call. Some providers reuse one."""
        if not call.name or not self.name:
            return False
        if self.has_ended:
            return True
        piece = (call.piece or "").lstrip()
        opens_arguments = piece.startswith("{") or type(call.arguments) is dict
        if call.id and self.id and call.id != self.id:
            if call.name != self.name:
                return True
            # Some give each piece a new id, so the arguments must fit a new call too.
            if self.has_many_ids or self.arguments[-16:].rstrip().endswith(_BEFORE_A_VALUE):
                return opens_arguments and self.has_whole_object()
            return opens_arguments or not piece
        if not self.arguments and not self.is_given_whole:
            return call.name != self.name and opens_arguments  # Or else, more of the name.
        if call.name == self.name:
            is_sent_twice = bool(call.id) and self.arguments == piece.encode("utf-8", "replace")
            if is_sent_twice or not opens_arguments:
                return False
        return self.is_given_whole or self.has_whole_object()

    def is_summed_up_by(self, call: Call) -> bool:
        """Whether `call`, under the same index, is this one. A gateway may mint its id anew."""
        if not (call.id and self.id) or call.id == self.id:
            return True
        return call.name == self.name and call.arguments == as_str(self.arguments)

    def as_record(self, has_ended: bool) -> ToolCall:
        if self.patched is not None:
            return ToolCall(self.id, self.name, str(self.patched), self.has_ended)
        arguments = as_str(self.arguments)
        if not self.is_function:
            return ToolCall(self.id, self.name, arguments, has_ended)
        if not arguments.strip():
            return ToolCall(self.id, self.name, "{}" if has_ended else arguments, has_ended)
        # Nothing can follow an object's last brace, so that is an end too.
        is_placeholder = self.is_given_whole and arguments == "{}"
        has_ended = has_ended or (arguments.rstrip().endswith("}") and not is_placeholder)
        return ToolCall(self.id, self.name, arguments, has_ended and not self.is_broken)


class Calls:
    """The calls of all choices. Given a keeper, it keeps those of the first."""

    __slots__ = ("_by_id", "_by_index", "_followed", "_had_broken", "_is_lost", "_keeps", "_store")

    def __init__(self, keeper: Keeper | None) -> None:
        self._keeps = keeper is not None
        self._store = keeper or Keeper()
        self._followed: list[_FollowedCall] = []
        self._by_index: dict[tuple[int, CallIndex], _FollowedCall | None] = {}  # None if hosted.
        self._by_id: dict[str, _FollowedCall] = {}
        self._had_broken = False
        self._is_lost = False  # There was too much to follow, so nothing is held against a call.

    @property
    def has_broken(self) -> bool:
        if self._is_lost:
            return False
        for call in self._followed:
            if call.is_broken:
                return True
        return self._had_broken

    @property
    def awaits_arguments(self) -> bool:
        """The latest call has only been announced."""
        return bool(self._followed) and self._followed[-1].is_only_announced

    def add(self, call: Call, choice: int) -> None:
        followed = self._find(call, choice) or self._follow(choice, call.kind is _FUNCTION)
        self._place(choice, call.index, followed)
        if call.id and not followed.id:
            followed.id = call.id[:_MAX_NAME]
            self._by_id[followed.id] = followed
        elif call.id and call.id[:_MAX_NAME] != followed.id:
            followed.has_many_ids = True
        if call.name and call.name != followed.name:
            followed.name = (call.name if call.repeats else followed.name + call.name)[:_MAX_NAME]
        if call.arguments:
            self._set_arguments(followed, call.arguments)
        if call.piece:
            self.add_piece(call.index, call.piece, choice)
        for path, value in call.patches:
            self._add_patch(followed, path, value)

    def add_whole(
        self, call_id: str | None, name: str | None, arguments: object, choice: int
    ) -> None:
        followed = self._follow(choice, is_function=True)
        followed.id = (call_id or "")[:_MAX_NAME]
        followed.name = (name or "")[:_MAX_NAME]
        followed.has_ended = True
        if arguments:
            self._set_arguments(followed, arguments)

    def add_piece(self, index: CallIndex, piece: str, choice: int) -> None:
        try:
            followed = self._by_index[choice, index]
        except KeyError:
            self.add(Call(index, piece=piece), choice)
            return
        if followed is None:
            return
        if followed.is_given_whole or followed.has_ended:
            self._reopen(followed)
        try:
            self._store.add(followed.arguments, piece)
        except AnswerTooLarge:
            self._overflow()

    def ignore(self, index: CallIndex, choice: int) -> None:
        """What comes under this index is a hosted tool's."""
        self._place(choice, index, None)

    def withdraw(self, index: CallIndex) -> None:
        if followed := self._by_index.get((0, index)) or self._by_id.get(str(index)):
            self._store.clear(followed.arguments)
            followed.is_kept = False

    def end(self, index: CallIndex, choice: int) -> None:
        followed = self._by_index.get((choice, index))
        if followed is None:
            self._by_index.pop((choice, index), None)  # A hosted tool's.
        elif not followed.has_ended:
            followed.has_ended = True
            if not followed.is_kept and followed.has_whole_object():
                self._store.clear(followed.arguments)
                self._store.add(followed.arguments, "{}")  # As good, for judging what may follow.

    def records(self, *, has_finished: bool, is_cut: bool) -> tuple[ToolCall, ...]:
        kept = [call for call in self._followed if call.is_kept]
        records = [call.as_record(call.has_ended or has_finished) for call in kept]
        if is_cut and kept:  # A provider that hits its limit still closes the block.
            records[-1] = kept[-1].as_record(False)
        return tuple(records)

    def _find(self, call: Call, choice: int) -> _FollowedCall | None:
        current = self._by_index.get((choice, call.index))
        is_elsewhere = call.id and (current is None or current.id != call.id)
        if call.id and is_elsewhere and (call.repeats or not call.name):
            known = self._by_id.get(call.id)
            if known is not None and known.choice == choice:
                return known
        if current is None:
            return None
        if call.repeats:
            return current if current.is_summed_up_by(call) else None
        return None if current.is_followed_by(call) else current

    def _follow(self, choice: int, is_function: bool) -> _FollowedCall:
        if self._keeps:
            self._spend(_RECORD_BYTES)
        elif self._followed:
            self._make_room()
        followed = _FollowedCall(choice, is_function, is_kept=self._keeps and choice == 0)
        self._followed.append(followed)
        return followed

    def _make_room(self) -> None:
        """A new call begins, so forget the one before it, if that is over."""
        latest = self._followed[-1]
        if latest.has_ended:
            self._had_broken = self._had_broken or latest.is_broken
            self._forget(latest)
        elif latest.has_whole_object():
            self._forget(latest)
        elif len(self._followed) == _MAX_FOLLOWED:
            oldest = self._followed[0]
            if oldest.is_broken:
                self._had_broken |= oldest.has_ended
                self._is_lost |= not oldest.has_ended
            self._forget(oldest)

    def _place(self, choice: int, index: CallIndex, followed: _FollowedCall | None) -> None:
        if (choice, index) not in self._by_index:
            if self._keeps:
                self._spend(_RECORD_BYTES)
            elif len(self._by_index) == _MAX_FOLLOWED:
                del self._by_index[next(iter(self._by_index))]
        self._by_index[choice, index] = followed

    def _set_arguments(self, followed: _FollowedCall, arguments: object) -> None:
        self._store.clear(followed.arguments)
        followed.is_given_whole = True
        if type(arguments) is str or followed.is_kept:  # An object is whole, or it would be none.
            text = arguments if type(arguments) is str else dump(arguments)
            try:
                self._store.add(followed.arguments, text)
            except AnswerTooLarge:
                self._overflow()

    def _reopen(self, followed: _FollowedCall) -> None:
        followed.has_ended = False
        if followed.is_given_whole:
            followed.is_given_whole = False
            self._store.clear(followed.arguments)

    def _add_patch(self, followed: _FollowedCall, path: str, value: object) -> None:
        followed.patched = followed.patched or PatchedObject()
        if followed.is_kept:
            self._spend(_RECORD_BYTES + len(path) + len(str(value)))
            followed.patched.patch(path, value)

    def _spend(self, size: int) -> None:
        self._store.size += size
        if self._store.size > MAX_ANSWER_BYTES:
            raise AnswerTooLarge

    def _forget(self, followed: _FollowedCall) -> None:
        self._followed.remove(followed)
        self._by_index = {key: call for key, call in self._by_index.items() if call is not followed}
        self._store.clear(followed.arguments)
        self._by_id.pop(followed.id, None)

    def _overflow(self) -> None:
        if self._keeps:
            raise AnswerTooLarge
        self._is_lost = True
        for followed in self._followed:
            self._store.clear(followed.arguments)
