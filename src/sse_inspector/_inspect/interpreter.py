"""What one event is: the signs that all dialects share, and then its own dialect's meanings."""

from enum import Enum, auto

from .._errors.envelopes import carries_error, is_bare_error
from .._framing.frames import Event
from .._json import NOT_JSON, Payload, as_object, as_text, load
from ..dialects._registry import BUILT_IN, detect, opened_by
from ..dialects._spec import DialectSpec
from .progress import Progress

KEEP_ALIVE_NAMES = frozenset(
    spelling
    for name in ("ping", "keepalive", "keep-alive", "keep_alive", "heartbeat")
    for spelling in (name, name.upper(), name.title())
) | {"keepAlive"}
ERROR_NAMES = frozenset(("error", "Error", "ERROR"))
SPECIAL_NAMES = KEEP_ALIVE_NAMES | ERROR_NAMES


class Sign(Enum):
    """What an event turned out to be."""

    READ = auto()  # The listener has been told.
    KEEP_ALIVE = auto()
    DONE = auto()
    MALFORMED = auto()
    UNKNOWN = auto()


# Looking a member up costs as much as a call.
READ = Sign.READ
KEEP_ALIVE = Sign.KEEP_ALIVE
DONE = Sign.DONE


class Interpreter:
    """Knows which dialect a stream speaks, and finds out if it was not told."""

    __slots__ = ("_is_given", "dialect", "is_foreign", "may_be_a_log")

    def __init__(self, dialect: DialectSpec | None) -> None:
        self.dialect = dialect
        self.is_foreign = False
        """The stream is of no known dialect, so its data need not be JSON."""
        self.may_be_a_log = False
        """Its format is one that logs use too, and those are full of other things' errors."""
        self._is_given = dialect is not None

    def interpret(self, event: Event, progress: Progress) -> Sign:
        """The general path, for any event at all."""
        name = event.event
        data = event.data
        if name not in ERROR_NAMES:
            if data.startswith("[DONE]"):
                return DONE
            if name in KEEP_ALIVE_NAMES or not data or data.isspace():
                return KEEP_ALIVE
            if self.dialect is None and self._read_opening(name, data, progress):
                return READ
        payload = load(data)
        if name in ERROR_NAMES or (carries_error(payload) and self._is_its_own_error(payload)):
            self._read_error(name, data if payload is NOT_JSON else payload, progress)
            return READ
        if type(payload) is dict:
            return self._interpret_object(name, payload, progress)
        if payload is NOT_JSON and self._must_be_json(event):
            return Sign.MALFORMED
        return self._unknown()

    def interpret_whole(self, payload: Payload, progress: Progress, must_answer: bool) -> bool:
        """An answer that was not streamed. Returns whether it is one, or an error."""
        if carries_error(payload):
            progress.fail(payload)
        for dialect in BUILT_IN.values() if self.dialect is None else [self.dialect]:
            if dialect.read_whole(payload, progress):
                self.dialect = dialect
                progress.end()
                return True
        if is_bare_error(payload, out_of_place=must_answer):
            progress.fail(payload)
        return progress.news is not None

    def problem_with_done(self, progress: Progress) -> str | None:
        """Why a `[DONE]` at this point is no proper end, if it is none."""
        if progress.all_finished:
            return None
        if self.dialect is not None and not self.dialect.ends_at_done:
            return "[DONE] came before the stream's own end."
        if progress.is_inside_a_call:
            return "[DONE] came in the middle of a tool call's arguments."
        if not progress.has_output and progress.finish_reason is None:
            return "[DONE] came before any output or finish reason."
        return None

    def _read_opening(self, name: str, data: str, progress: Progress) -> bool:
        dialect = opened_by(data)
        if dialect is None or not dialect.reader.read_data(name, data, progress):
            return False
        self.dialect = dialect
        self.is_foreign = False
        return True

    def _interpret_object(self, name: str, payload: Payload, progress: Progress) -> Sign:
        dialect = self.dialect
        if is_keep_alive(name, payload):
            return KEEP_ALIVE
        if dialect is not None and dialect.reader.read_payload(name, payload, progress):
            return READ
        # A gateway may open with an empty chunk of another dialect, so only output settles it.
        if dialect is None or not (self._is_given or progress.has_output):
            found = detect(name, payload)
            if found is not None and found.reader.read_payload(name, payload, progress):
                self.dialect = found
                self.is_foreign = False
                return READ
            if dialect is not None and dialect.has_common_names:
                self.dialect = None
        is_log = self.is_foreign or (self.may_be_a_log and dialect is None)
        if not is_log and is_bare_error(payload, out_of_place=dialect is not None):
            progress.fail(payload)
            return READ
        return self._unknown()

    def _read_error(self, name: str, envelope: object, progress: Progress) -> None:
        """The error, and whatever else its event says. An error alone shows no dialect."""
        progress.fail(envelope)
        if type(envelope) is dict:
            if dialect := self.dialect or detect(name, envelope):
                dialect.reader.read_payload(name, envelope, progress)
            self.is_foreign |= dialect is None and "jsonrpc" in envelope

    def _is_its_own_error(self, envelope: object) -> bool:
        """Whether an error in an event is the stream's failure, and not just its content."""
        payload = as_object(envelope)
        if self.dialect is None and self.may_be_a_log:
            return not self.is_foreign and next(iter(payload), None) == "error"
        if self.dialect is not None and self.dialect.carries_application_data:
            return payload.get("type") in (None, "error")
        return True

    def _must_be_json(self, event: Event) -> bool:
        if self.dialect is not None:
            return True
        return not self.is_foreign and event.event == "message" and event.data.lstrip()[:1] == "{"

    def _unknown(self) -> Sign:
        self.is_foreign = self.dialect is None
        return Sign.UNKNOWN


def is_keep_alive(name: str, payload: Payload) -> bool:
    if "type" in payload:
        name = as_text(payload["type"]) or name
    elif name == "message":
        return not payload
    return name.rpartition(".")[2] in KEEP_ALIVE_NAMES  # OpenRouter sends "response.keep_alive".


def error_in_stray(text: str) -> object:
    """The error in lines that are no SSE field: llama.cpp's `error:`, or Gemini's bare JSON."""
    if text.startswith("error:"):
        return text.removeprefix("error:").strip()
    if not text.lstrip().startswith(("{", "[")):
        return None
    payload = load(text)
    is_error = carries_error(payload) or (type(payload) is dict and is_bare_error(payload))
    return payload if is_error else None
