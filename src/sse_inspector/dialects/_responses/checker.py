"""Checking a Responses stream against its grammar."""

from ..._json import Payload, as_count, as_object, as_objects, as_text
from .._grammar.fields import NAME, check_fields
from .._grammar.lines import OpenAiLines
from .._grammar.notes import Notes, quoted
from .._grammar.rules import Shared
from .._grammar.spec import Grammar
from .._reading import kind_of
from .grammar import ENDS, EVENTS, FLOWS, HABITS, OTHER_SUBJECTS, PART_LISTS, Responses
from .output import Output

_RUNNING = ("queued", "in_progress")
_MAX_ENDS = 2  # Each is compared with all the items, so more would take quadratic time.


class _Opening:
    """A stream begins with `response.created`, unless it resumes a background response."""

    def __init__(self, notes: Notes) -> None:
        self.is_created = False
        self._notes = notes
        self._early: tuple[str, int] | None = None  # What came first instead, and when.
        self._first_number: int | None = None
        self._may_be_resumed: bool | None = None  # Until an event has the response.

    def read(self, kind: str, event: Payload) -> None:
        if kind == "response.created":
            if self.is_created:
                self._notes.add(Responses.START_TWICE, "`response.created` comes again.")
            self._report_early()
            self.is_created = True
        elif not self.is_created:
            self._read_early(kind, event)

    def close(self) -> None:
        if not self.is_created and not self.is_resumed:
            self._report_early()

    @property
    def is_resumed(self) -> bool:
        return not self.is_created and self._first_number != 0 and self._may_be_resumed is not False

    def _read_early(self, kind: str, event: Payload) -> None:
        self._early = self._early or (quoted(kind), self._notes.event)
        if self._first_number is None and kind.startswith("response."):
            self._first_number = as_count(event.get("sequence_number")) or 0
        if response := as_object(event.get("response")):
            # Where only the first event is missing, it takes more to show that it was meant.
            self._may_be_resumed = bool(response.get("background", self._first_number != 1))

    def _report_early(self) -> None:
        if self._early is not None:
            kind, event = self._early
            self._notes.add(Responses.NO_START, f"{kind} comes before `response.created`.", event)


class _Checker:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._opening = _Opening(notes)
        self._output = Output(notes)
        self._id = ""
        self._number: int | None = None
        self._may_skip_numbers = False
        self._end_count = 0

    @property
    def has_ended(self) -> bool:
        return self._end_count > 0

    def read(self, name: str, event: Payload) -> None:
        kind = kind_of(name, event)
        if kind == "response.failed":
            self._notes.is_closed = True
        if kind.startswith("codex."):  # Its rate limits and metadata, which may come first.
            return
        self._opening.read(kind, event)
        self._output.is_from_start = not self._opening.is_resumed
        if kind == "keepalive":  # It has a number of its own, which may or may not count.
            self._may_skip_numbers = True
        elif kind in EVENTS or OTHER_SUBJECTS.fullmatch(kind):
            self._check_frame(name, kind, event)
            self._read_known(kind, event)
        else:
            self._may_skip_numbers = True
            self._notes.add(Shared.UNKNOWN_EVENT, f"An event has the unknown type {quoted(kind)}.")
            if kind == "response.done" and not self.has_ended:  # The Realtime API's name.
                self._notes.add(Responses.WRONG_END, "The stream ends with `response.done`.")

    def read_done(self) -> None:
        if self.has_ended:
            self._notes.add(Shared.STRAY_DONE, "This dialect has no `[DONE]`.")
        else:
            self._notes.add(Responses.WRONG_END, "`[DONE]` comes before the final event.")
        self.close()
        self._notes.is_closed = True

    def close(self) -> None:
        self._opening.close()

    def _check_frame(self, name: str, kind: str, event: Payload) -> None:
        notes = self._notes
        if name == "message":
            notes.add(Responses.EVENT_NAME, "An event has no `event:` line.")
        elif name != kind:
            notes.add(Responses.EVENT_NAME, f"{quoted(kind)} has the event name {quoted(name)}.")
        if self.has_ended:
            rule = Shared.END_TWICE if kind in ENDS else Responses.AFTER_END
            notes.add(rule, f"{quoted(kind)} comes after the final event.")
        self._check_number(event.get("sequence_number"))
        check_fields(event, {"type": NAME}, notes)

    def _check_number(self, given: object) -> None:
        number = as_count(given)
        last = self._number
        problem = None
        if number is None:
            problem = "An event has no valid `sequence_number`."
        elif last is not None and number <= last:
            problem = "`sequence_number` does not rise."
        elif last is not None and number > last + 1 and not self._may_skip_numbers:
            problem = "`sequence_number` skips a number."
        if problem is not None:
            self._notes.add(Responses.SEQUENCE_NUMBER, problem)
        self._number = number
        self._may_skip_numbers = False

    def _read_known(self, kind: str, event: Payload) -> None:
        output = self._output
        if kind not in EVENTS:
            output.item_for(kind, event, "", is_needed=False)
            return
        check_fields(event, EVENTS[kind], self._notes, f"{kind}: ")
        subject, _, step = kind.removeprefix("response.").partition(".")
        if subject in FLOWS:
            self._read_flow(kind, subject, step, event)
        elif subject in PART_LISTS:
            self._read_part(kind, subject, step, event)
        elif step == "done":
            output.end(event)
        elif step == "added" and (item := as_object(event.get("item"))):
            output.add(as_count(event.get("output_index")), item)
        elif response := as_object(event.get("response")):
            self._read_response(kind, response)
        if kind in ENDS:
            self._end_count += 1

    def _read_flow(self, kind: str, name: str, step: str, event: Payload) -> None:
        flow = FLOWS[name]
        is_needed = flow.is_followed and (step == "delta" or bool(flow.parts))
        item = self._output.item_for(kind, event, flow.item, is_needed)
        if item is not None:
            read = item.add_delta if step == "delta" else item.end_flow
            read(name, flow, event)

    def _read_part(self, kind: str, name: str, step: str, event: Payload) -> None:
        is_needed = kind == "response.content_part.added"
        item = self._output.item_for(kind, event, "", is_needed)
        if item is not None:
            read = item.add_part if step == "added" else item.end_part
            read(name, event)

    def _read_response(self, kind: str, response: Payload) -> None:
        response_id = as_text(response.get("id"))
        if self._id and response_id not in ("", self._id):
            self._notes.add(Responses.ID_CHANGED, f"The id is no longer {quoted(self._id)}.")
        output = response.get("output")
        if kind == "response.created" and not self._id:
            for index, item in enumerate(as_objects(output)):
                self._output.add(index, item)
        self._id = self._id or response_id
        self._check_status(kind, as_text(response.get("status")))
        if kind in ENDS and response.get("usage") is None:
            self._notes.add(Shared.NO_USAGE, "The final response has no `usage`.")
        if kind == "response.completed" and self._end_count < _MAX_ENDS:
            self._output.check_completed(as_objects(output) if type(output) is list else None)

    def _check_status(self, kind: str, status: str) -> None:
        fits = kind == f"response.{status}" if kind in ENDS else status in _RUNNING
        if status and not fits:
            rule = Responses.NOT_FINAL if status in _RUNNING else Responses.STATUS
            self._notes.add(rule, f"`{kind}` has the status {quoted(status)}.")


GRAMMAR = Grammar(
    rules=Responses,
    checker=_Checker,
    habits=HABITS,
    sse_rules={Responses.EVENT_NAME},
    line_checker=OpenAiLines,
)
