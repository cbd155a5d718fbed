"""How far an answer has come: what the meanings of its events add up to."""

from collections.abc import Callable

from msgspec.structs import replace

from .._answer import Answer, ToolCall
from .._errors.failure import Category
from .._errors.redaction import label
from .._report import IncompleteReason, Usage
from ..dialects import Meaning
from ..dialects._meaning import CallIndex
from ..dialects._registry import ending_of
from ..dialects._spec import DialectSpec, Ending, Stop
from .calls import Calls
from .keeper import Keeper, Text

_MAX_ID = 256
_MAX_CHOICES = 128  # Later ones count as one, which keeps memory flat.


class Progress:
    """It is also the listener that a dialect's `skim` talks to."""

    __slots__ = (
        *("_calls", "_choices", "_choices_with_calls", "_is_usage_final", "_keeper", "_last_part"),
        *("_recapped_length", "_usage", "finish_reason", "has_answer", "has_output"),
        *("has_provider_tool", "model", "on_text", "response_id", "text_length"),
    )

    def __init__(self, keep_answer: bool = False) -> None:
        self.has_output = False
        """Something has come that a replay would repeat."""
        self.has_answer = False
        """Some of it is of use: more than reasoning and whitespace."""
        self.has_provider_tool = False
        self.text_length = 0
        self.finish_reason: str | None = None
        self.response_id = ""
        self.model = ""
        self.on_text: Callable[[str], object] | None = None
        """Gets each piece of the first choice's text."""
        self._choices: dict[int, Ending] = {}
        self._choices_with_calls: tuple[int, ...] = ()
        self._calls: Calls | None = None
        self._keeper = Keeper() if keep_answer else None
        self._usage: Usage | None = None
        self._is_usage_final = False
        self._last_part = (-1, -1)  # The last part that was recapped,
        self._recapped_length = 0  # and how much text had come by then.

    # What has come

    @property
    def has_tool_call(self) -> bool:
        return bool(self._choices_with_calls)

    @property
    def is_flowing(self) -> bool:
        """The first choice is under way, so a piece of it changes no choice's state."""
        return self._choices.get(0) is Stop.NOT_YET and self.finish_reason is None

    @property
    def all_finished(self) -> bool:
        """The provisional end."""
        return bool(self._choices) and Stop.NOT_YET not in self._choices.values()

    @property
    def has_broken_call(self) -> bool:
        return self._calls is not None and self._calls.has_broken

    def is_another_response(self, response_id: str) -> bool:
        """Whether a start with this id would splice a second generation into the first."""
        has_both_ids = bool(response_id and self.response_id)
        return self.has_output and has_both_ids and response_id[:_MAX_ID] != self.response_id

    def incomplete_reason(self) -> IncompleteReason | None:
        """What is wrong with the answer, if it ends properly now. The provider's own word wins."""
        endings = self._choices.values()
        for ending in endings:
            if type(ending) is IncompleteReason:
                return ending
        if self.has_broken_call:
            return IncompleteReason.BROKEN_TOOL_CALL
        for choice, ending in self._choices.items():
            if ending is Stop.FOR_CALLS and choice not in self._choices_with_calls:
                return IncompleteReason.BROKEN_TOOL_CALL
        if not self.has_answer and Stop.AS_ASKED not in endings:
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
            ending = self._choices.get(0, Stop.NOT_YET)
            is_cut = type(ending) is not Stop
            has_finished = not is_cut and (has_ended or ending is not Stop.NOT_YET)
            calls = self._calls.records(has_finished=has_finished, is_cut=is_cut)
        return Answer(str(keeper.text), str(keeper.reasoning), str(keeper.refusal), calls)

    # Taking in the first choice's pieces

    def add_text(self, text: str) -> None:
        if not self.has_answer:
            self.has_output = True
            self.has_answer = not text.isspace()
        if self._keeper is not None:
            self._keeper.text.add(text)
        self.text_length += len(text)
        if self.on_text is not None:
            self.on_text(text)

    def add_reasoning(self, text: str) -> None:
        self.has_output = True
        if self._keeper is not None:
            self._keeper.reasoning.add(text)

    def add_arguments(self, index: CallIndex, piece: str) -> None:
        self._note_call(0).add_piece(0, index, piece)

    def end_call(self, index: CallIndex) -> None:
        if self._calls is not None:
            self._calls.end(0, index)

    def add_usage(self, usage: Usage) -> None:
        old = self._usage
        is_complete = old is None or (
            usage.input_tokens
            and usage.output_tokens
            and usage.cached_tokens >= old.cached_tokens
            and usage.cache_write_tokens >= old.cache_write_tokens
            and usage.reasoning_tokens >= old.reasoning_tokens
        )
        self._usage = usage if old is None or is_complete else _merged(old, usage)

    # Taking in any meaning

    def add(self, meaning: Meaning, dialect: DialectSpec | None) -> Category | None:
        """Returns a category if the meaning's finish reason is a failure."""
        choice = meaning.choice or 0
        if choice > _MAX_CHOICES:
            choice = _MAX_CHOICES
        if self._add_content(meaning, choice):
            self._reopen(choice)
        elif meaning.choice is not None or meaning.starts:
            self._choices.setdefault(choice, Stop.NOT_YET)
        failure = None
        if meaning.finish_reason or meaning.cut:
            failure = self._finish(meaning, choice, dialect)
        if meaning.usage is not None:
            self.add_usage(meaning.usage)
            self._is_usage_final = meaning.final or self.all_finished
        if meaning.response_id and (not self.response_id or meaning.starts):
            self.response_id = meaning.response_id[:_MAX_ID]
        if meaning.model and not self.model:
            self.model = meaning.model[:_MAX_ID]
        return failure

    def add_late(self, meaning: Meaning) -> None:
        """Take in a meaning that came after the verdict, and so can finish no choice."""
        if meaning.usage is not None:
            self.add_usage(meaning.usage)
        self._add_content(meaning, min(meaning.choice or 0, _MAX_CHOICES))

    def note_answer(self) -> None:
        """Part of an answer has come. What we cannot read counts too, since it may be one."""
        self.has_output = True
        self.has_answer = True

    def _add_content(self, meaning: Meaning, choice: int) -> bool:
        """Returns whether the meaning has any."""
        has_content = False
        if meaning.reasoning or meaning.thinking:
            has_content = True
            self.has_output = True
            if self._keeper is not None and choice == 0:
                _keep(self._keeper.reasoning, meaning.reasoning, meaning.repeats)
        if meaning.text or meaning.recap:
            has_content = True
            if choice != 0:
                self.has_output = True
                self.has_answer |= not (meaning.text or meaning.recap).isspace()
            elif meaning.text:
                self.add_text(meaning.text)
            else:
                self._add_recap(meaning)
        if meaning.output or meaning.refusal:
            has_content = True
            self.note_answer()
            if self._keeper is not None and choice == 0:
                _keep(self._keeper.refusal, meaning.refusal, meaning.repeats)
        if meaning.tool_call:
            has_content = True
            self._add_call(meaning, choice)
        if meaning.call_end is not None and self._calls is not None:
            self._calls.end(choice, meaning.call_end)
        return has_content

    def _add_recap(self, meaning: Meaning) -> None:
        """Hand on text that was never streamed, and never any that was."""
        part = meaning.recap_part
        if part is None:
            if self.text_length == meaning.recap_offset:
                self.add_text(meaning.recap)
        elif part > self._last_part:
            if self.text_length == self._recapped_length:
                self.add_text(meaning.recap)
            self._last_part = part
            self._recapped_length = self.text_length

    def _add_call(self, meaning: Meaning, choice: int) -> None:
        calls = self._note_call(choice)
        self.has_provider_tool |= meaning.provider_tool
        if meaning.call is not None:
            calls.add(choice, meaning.call, meaning.repeats)
        for index, piece in meaning.arguments:
            if piece:
                calls.add_piece(choice, index, piece)

    def _note_call(self, choice: int) -> Calls:
        if choice not in self._choices_with_calls:
            self._choices_with_calls += (choice,)
            self.note_answer()
        if self._calls is None:
            self._calls = Calls(self._keeper.budget if self._keeper else None)
        return self._calls

    def _reopen(self, choice: int) -> None:
        self._choices[choice] = Stop.NOT_YET
        if self.finish_reason is not None:
            self._is_usage_final = False
            if all(ending is Stop.NOT_YET for ending in self._choices.values()):
                self.finish_reason = None

    def _finish(
        self, meaning: Meaning, choice: int, dialect: DialectSpec | None
    ) -> Category | None:
        ending = _ending_in(meaning, dialect)
        if ending is Stop.NOT_YET:
            return None
        # A gateway's own "stop" must not hide a "length" that came before it.
        was_cut = IncompleteReason in map(type, self._choices.values())
        if meaning.finish_reason and (type(ending) is Category or not was_cut):
            self.finish_reason = label(meaning.finish_reason, 64)
        if type(self._choices.get(choice)) is not IncompleteReason:
            self._choices[choice] = ending
        return ending if type(ending) is Category else None


def _ending_in(meaning: Meaning, dialect: DialectSpec | None) -> Ending:
    ending = ending_of(meaning.finish_reason, dialect)
    if type(ending) is not Stop:
        return ending
    if meaning.cut:
        return IncompleteReason.OTHER
    if meaning.native_finish_reason and ending is not Stop.NOT_YET:
        native = ending_of(meaning.native_finish_reason, dialect)
        if type(native) is not Stop or native is Stop.AS_ASKED:
            return native
    return ending


def _keep(kept: Text, text: str, repeats: bool) -> None:
    if not (repeats and kept.data):
        kept.add(text)


def _merged(old: Usage, new: Usage) -> Usage:
    """Counts are cumulative, and one that is missing or 0 means "as before"."""
    cached = new.cached_tokens or old.cached_tokens
    written = new.cache_write_tokens or old.cache_write_tokens
    input_tokens = new.input_tokens or old.input_tokens
    if input_tokens is None:
        input_tokens = new.input_tokens
    elif cached + written > new.cached_tokens + new.cache_write_tokens:
        # Anthropic may repeat its input without the cache's share of it.
        input_tokens = max(input_tokens, old.input_tokens or 0)
    output_tokens = new.output_tokens or old.output_tokens
    if output_tokens is None:
        output_tokens = new.output_tokens
    reasoning = new.reasoning_tokens or old.reasoning_tokens
    return Usage(input_tokens, output_tokens, cached, written, reasoning)
