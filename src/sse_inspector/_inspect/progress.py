"""How far an answer has come: the listener that every dialect tells what its events say."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from .._answer import Answer, ToolCall
from .._errors.failure import Category, Failure, stream_failure
from .._errors.redaction import name_label
from .._report import IncompleteReason, Usage
from ..dialects._listener import Call, CallIndex
from ..dialects._registry import ending_of
from ..dialects._spec import Ending, Stop
from .calls import Calls
from .keeper import Keeper, as_str
from .usage import merged

_MAX_ID = 256
_MAX_CHOICES = 128  # Later ones count as one, which keeps memory flat.
_OPEN = Stop.NOT_YET  # Looking a member up costs as much as a call.
_NORMAL = Stop.NORMAL
_FOR_CALLS = Stop.FOR_CALLS


class ProviderError(msgspec.Struct, frozen=True):
    envelope: object


class FinalEvent:
    pass


FINAL_EVENT = FinalEvent()
News = FinalEvent | ProviderError | Failure


class Progress:
    __slots__ = (
        *("_calls", "_choices_with_calls", "_first", "_has_other_output", "_is_answering"),
        *("_is_usage_final", "_keeper", "_last_part", "_others", "_recapped_length", "_usage"),
        *("finish_reason", "has_answer", "has_hosted_tool", "has_output", "_is_settled", "model"),
        *("_last_recap", "news", "on_text", "response_id", "text_length"),
    )

    def __init__(self, keep_answer: bool = False) -> None:
        self.has_output = False
        """Something has come that a replay would repeat."""
        self.has_answer = False
        """Some of it is of use: more than reasoning and whitespace."""
        self.has_hosted_tool = False
        self.text_length = 0
        self.finish_reason: str | None = None
        self.response_id: str | None = None
        self.model: str | None = None
        self.news: News | None = None
        """What the last event said that decides the verdict. The inspector takes it."""
        self.on_text: Callable[[str], object] | None = None
        """Gets each piece of the first choice's text."""
        self._is_settled = False
        self._first: Ending | None = None  # How the first choice stands, once it has been named,
        self._others: dict[int, Ending] | None = None  # and how the others do.
        self._has_other_output = False
        self._is_answering = False  # It is open and has an answer, so more text changes no state.
        self._choices_with_calls: tuple[int, ...] = ()
        self._calls: Calls | None = None
        self._keeper = Keeper() if keep_answer else None
        self._usage: Usage | None = None
        self._is_usage_final = False
        self._last_part = (-1, -1)  # The last part that was recapped,
        self._last_recap = 0  # a hash of its text,
        self._recapped_length = 0  # and how much of the answer all such parts account for.

    # What has come

    @property
    def has_tool_call(self) -> bool:
        return bool(self._choices_with_calls)

    @property
    def all_finished(self) -> bool:
        """The provisional end."""
        if self._others is None:
            return self._first is not None and self._first is not _OPEN
        return _OPEN not in self._endings().values()

    @property
    def is_unfinished_text(self) -> bool:
        """The answer is one text that has begun, and that its model has not ended."""
        is_plain = not (self._choices_with_calls or self._others or self._has_other_output)
        is_unfinished = self._first is _OPEN or type(self._first) is Category
        return is_plain and is_unfinished and self.has_answer

    @property
    def has_broken_call(self) -> bool:
        return self._calls is not None and self._calls.has_broken

    @property
    def is_inside_a_call(self) -> bool:
        """Unless a finish reason says otherwise, more of a call's arguments were to come."""
        return self._calls is not None and (self._calls.has_broken or self._calls.awaits_arguments)

    def incomplete_reason(self) -> IncompleteReason | None:
        """What is wrong with the answer, if it ends properly now. The provider's own word wins."""
        is_as_promised = self._first is _NORMAL or (
            self._first is _FOR_CALLS and self.has_tool_call
        )
        if is_as_promised and self.has_answer and not self._others:  # By far the commonest case.
            return IncompleteReason.BROKEN_TOOL_CALL if self.has_broken_call else None
        endings = self._endings()
        for ending in endings.values():
            if type(ending) is IncompleteReason:
                return ending
        if self.has_broken_call:
            return IncompleteReason.BROKEN_TOOL_CALL
        for choice, ending in endings.items():
            if ending is Stop.FOR_CALLS and choice not in self._choices_with_calls:
                return IncompleteReason.BROKEN_TOOL_CALL
        if not self.has_answer and Stop.AS_ASKED not in endings.values():
            return IncompleteReason.EMPTY
        return None

    def usage(self, has_ended: bool) -> Usage | None:
        if self._usage is None or has_ended or self._is_usage_final:
            return self._usage
        return replace(self._usage, final=False)

    def answer(self, has_ended: bool) -> Answer | None:
        keeper = self._keeper
        if keeper is None:
            return None
        calls: tuple[ToolCall, ...] = ()
        if self._calls is not None:
            ending = self._first or _OPEN
            is_cut = type(ending) is not Stop
            has_finished = not is_cut and (has_ended or ending is not _OPEN)
            calls = self._calls.records(has_finished=has_finished, is_cut=is_cut)
        return Answer(as_str(keeper.text), as_str(keeper.reasoning), as_str(keeper.refusal), calls)

    def pop_news(self) -> News | None:
        news = self.news
        self.news = None
        return news

    def settle(self) -> None:
        """The verdict has been given, so no choice opens or finishes any more."""
        self._is_settled = True

    def go_on(self) -> None:
        """Another attempt takes over. Each has its own verdict, and is billed by itself."""
        self._is_settled = False
        self._usage = None
        if type(self._first) is Category:
            self._note(0, is_answer=False)

    # Content

    def add_text(self, text: str | None, choice: int = 0) -> None:
        if not text:
            return
        if choice or not self._is_answering:
            self._note(choice, is_answer=not text.isspace())
            if choice:
                return
        if self._keeper is not None:
            self._keeper.add(self._keeper.text, text)
        self.text_length += len(text)
        if self.on_text is not None:
            self.on_text(text)

    def add_reasoning(self, text: str | None, choice: int = 0) -> None:
        if not text:
            return
        if choice or self._first is not _OPEN or not self.has_output:
            self._note(choice, is_answer=False)
        if self._keeper is not None and not choice:
            self._keeper.add(self._keeper.reasoning, text)

    def add_refusal(self, text: str | None, choice: int = 0) -> None:
        if text:
            self.note_output(choice)
            if self._keeper is not None and not choice:
                self._keeper.add(self._keeper.refusal, text)

    def note_reasoning(self) -> None:
        if self._first is not _OPEN or not self.has_output:
            self._note(0, is_answer=False)

    def note_output(self, choice: int = 0) -> None:
        self._has_other_output = True
        if choice or not self._is_answering:
            self._note(choice, is_answer=True)

    def note_unknown(self) -> None:
        """An event that we cannot read may be part of the answer, but it reopens no choice."""
        self.has_output = True
        self.has_answer = True

    def recap_part(self, text: str | None, part: tuple[int, int]) -> None:
        if not text or part <= self._last_part:
            return
        was_streamed = self.text_length > self._recapped_length
        is_renumbered = hash(text) == self._last_recap  # A gateway's events may not agree.
        if not (was_streamed or is_renumbered):
            self.add_text(text)
        self._last_part = part
        self._last_recap = hash(text)
        self._recapped_length = min(self._recapped_length + len(text), self.text_length)

    def recap_text(self, text: str | None, offset: int = 0) -> None:
        if self.text_length == offset:
            self.add_text(text)

    def recap_asides(self, reasoning: str | None, refusal: str | None) -> None:
        keeper = self._keeper
        if reasoning and not (keeper and keeper.reasoning):
            self.add_reasoning(reasoning)
        if refusal and not (keeper and keeper.refusal):
            self.add_refusal(refusal)

    def begin_step(self) -> None:
        if self._keeper is not None:
            self._keeper.mark()

    def withdraw_step(self) -> None:
        self._calls = None  # Those of earlier steps have been run.
        if self._keeper is not None:
            self._keeper.go_back_to_mark()

    # Tools

    def add_call(self, call: Call, choice: int = 0) -> None:
        self._calls_of(choice).add(call, choice)

    def add_arguments(self, index: CallIndex, piece: str | None, choice: int = 0) -> None:
        calls = self._calls
        if piece:
            if calls is None or choice or self._others or not self._is_answering:
                calls = self._calls_of(choice)
            calls.add_piece(index, piece, choice)

    def end_call(self, index: CallIndex, choice: int = 0) -> None:
        if self._calls is not None:
            self._calls.end(index, choice)

    def withdraw_call(self, index: CallIndex) -> None:
        self._calls_of(0).withdraw(index)

    def add_whole_call(
        self, id: str | None, name: str | None, arguments: object, choice: int = 0
    ) -> None:
        if self._keeper is None and type(arguments) is not str:  # There is nothing to judge.
            self.note_call(choice)
        else:
            self._calls_of(choice).add_whole(id, name, arguments, choice)

    def note_call(self, choice: int = 0) -> None:
        if choice or not self._is_answering:
            self._note(choice, is_answer=True)
            choice = min(choice, _MAX_CHOICES)
        if choice not in self._choices_with_calls:
            self._choices_with_calls += (choice,)

    def note_hosted_tool(self, index: CallIndex | None = None, choice: int = 0) -> None:
        self.has_hosted_tool = True
        if index is None:
            self.note_call(choice)
        else:
            self._calls_of(choice).ignore(index, choice)

    # The response

    def start(self, response_id: str | None, model: str | None) -> None:
        if self._is_settled:
            return
        is_another = response_id and self.response_id not in (None, response_id[:_MAX_ID])
        if is_another and self.has_output:
            message = "A second response began inside the first."
            self.news = self.news or stream_failure(Category.SCHEMA, message, "second_start")
            return
        self.response_id = None if response_id else self.response_id
        self.identify(response_id, model)

    def identify(self, response_id: str | None, model: str | None) -> None:
        if self.response_id is None and response_id:
            self.response_id = response_id[:_MAX_ID]
        if self.model is None and model:
            self.model = name_label(model[:_MAX_ID])

    def open_choice(self, choice: int) -> None:
        if self._is_settled:
            return
        if not choice:
            self._first = self._first or _OPEN
        elif min(choice, _MAX_CHOICES) not in (self._others or ()):
            self._set(choice, _OPEN)

    def finish(self, reason: str | None, choice: int = 0, native: str | None = None) -> None:
        if self._is_settled or not (reason or native):
            return
        reason = (reason or "")[:_MAX_ID]
        ending = ending_of(reason)
        if native and native != reason and ending is not _OPEN:
            ending = _more_exact(ending, ending_of(native[:_MAX_ID]))
        if ending is _OPEN:
            return
        if type(ending) is Category:
            message = "The provider ended the answer with a finish reason that is a failure."
            code = name_label((native or reason)[:_MAX_ID])
            self.news = self.news or stream_failure(ending, message, code)
        elif self.finish_reason is not None and self._is_cut():
            # A gateway's own "stop" must not hide a "length" that came before it.
            if type(self._endings().get(min(choice, _MAX_CHOICES))) is not IncompleteReason:
                self._set(choice, ending)
            return
        self.finish_reason = name_label(reason) if reason else self.finish_reason
        self._set(choice, ending)

    def add_usage(self, usage: Usage) -> None:
        old = self._usage
        self._usage = usage if old is None else merged(old, usage)
        self._is_usage_final = self.finish_reason is not None

    def fail(self, envelope: object) -> None:
        if type(self.news) is not ProviderError:
            self.news = ProviderError(envelope)

    def end(self) -> None:
        self.news = self.news or FINAL_EVENT

    # Choices

    def _note(self, choice: int, is_answer: bool) -> None:
        """Output has come for this choice, which opens it, or reopens it."""
        self.has_output = True
        self.has_answer = self.has_answer or is_answer
        if self._is_settled:
            return
        if choice:
            self._set(choice, _OPEN)
        else:
            self._first = _OPEN
            self._is_answering = self.has_answer
        if self.finish_reason is not None:
            self._is_usage_final = False
            if all(ending is _OPEN for ending in self._endings().values()):
                self.finish_reason = None

    def _set(self, choice: int, ending: Ending) -> None:
        if choice:
            self._others = self._others or {}
            self._others[min(choice, _MAX_CHOICES)] = ending
        else:
            self._first = ending
            self._is_answering = False

    def _endings(self) -> dict[int, Ending]:
        first = {} if self._first is None else {0: self._first}
        return first | self._others if self._others else first

    def _is_cut(self) -> bool:
        return IncompleteReason in map(type, self._endings().values())

    def _calls_of(self, choice: int) -> Calls:
        self.note_call(choice)
        if self._calls is None:
            self._calls = Calls(self._keeper)
        return self._calls


def _more_exact(ending: Ending, native: Ending) -> Ending:
    """A native reason wins where it says more: a cut, a failure or a stop sequence."""
    is_vague = type(ending) is Stop or ending is IncompleteReason.OTHER
    says_more = type(native) is not Stop or (native is Stop.AS_ASKED and type(ending) is Stop)
    return native if is_vague and says_more else ending
