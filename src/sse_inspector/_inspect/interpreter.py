"""What one event is: the signs that all dialects share, and then its own dialect's meanings."""

from collections.abc import Sequence
from enum import Enum, auto

from .._errors.envelopes import carries_error, is_bare_error
from .._framing.frames import Event
from .._json import NOT_JSON, Payload, as_text, load
from ..dialects import Meaning
from ..dialects._registry import detect
from ..dialects._spec import DialectSpec

KEEP_ALIVE_NAMES = frozenset(
    spelling
    for name in ("ping", "keepalive", "keep-alive", "keep_alive", "heartbeat")
    for spelling in (name, name.upper(), name.title())
) | {"keepAlive"}
ERROR_NAMES = frozenset(("error", "Error", "ERROR"))
SPECIAL_NAMES = KEEP_ALIVE_NAMES | ERROR_NAMES


class Sign(Enum):
    """An event that has no meanings."""

    KEEP_ALIVE = auto()
    DONE = auto()
    MALFORMED = auto()
    UNKNOWN = auto()


class Interpreter:
    """Knows which dialect a stream speaks, and finds out if it was not told."""

    __slots__ = ("_is_given", "dialect", "is_foreign")

    def __init__(self, dialect: DialectSpec | None) -> None:
        self.dialect = dialect
        self.is_foreign = False
        """The stream is of no known dialect, so its data need not be JSON."""
        self._is_given = dialect is not None

    def interpret(self, event: Event, has_output: bool) -> Sequence[Meaning] | Sign:
        name = event.event
        data = event.data
        if name not in ERROR_NAMES:
            if data.startswith("[DONE]"):
                return Sign.DONE
            if name in KEEP_ALIVE_NAMES or not data or data.isspace():
                return Sign.KEEP_ALIVE
        payload = load(data)
        if name in ERROR_NAMES or carries_error(payload):
            return self._read_error(name, data if payload is NOT_JSON else payload)
        if type(payload) is dict:
            return self.interpret_object(name, payload, has_output)
        if payload is NOT_JSON and self._must_be_json(event):
            return Sign.MALFORMED
        return self._unknown()

    def interpret_object(
        self, name: str, payload: Payload, has_output: bool
    ) -> Sequence[Meaning] | Sign:
        dialect = self.dialect
        if _is_keep_alive(name, payload):
            return Sign.KEEP_ALIVE
        if dialect is not None and (meanings := dialect.read(name, payload)):
            return meanings
        # A gateway may open with an empty chunk of another dialect, so only output settles it.
        if dialect is None or not (self._is_given or has_output):
            found = detect(name, payload)
            if found is not None and (meanings := found.read(name, payload)):
                self.dialect = found
                self.is_foreign = False
                return meanings
        if not self.is_foreign and is_bare_error(payload, out_of_place=dialect is not None):
            return [Meaning(error=payload)]
        return self._unknown()

    def _read_error(self, name: str, envelope: object) -> list[Meaning]:
        """The error, and whatever else its event says. An error alone shows no dialect."""
        meanings = [Meaning(error=[] if envelope is None else envelope)]
        if type(envelope) is dict:
            if dialect := self.dialect or detect(name, envelope):
                meanings += dialect.read(name, envelope)
            self.is_foreign |= dialect is None and "jsonrpc" in envelope
        return meanings

    def _must_be_json(self, event: Event) -> bool:
        if self.dialect is not None:
            return True
        return not self.is_foreign and event.event == "message" and event.data.lstrip()[:1] == "{"

    def _unknown(self) -> Sign:
        self.is_foreign = self.dialect is None
        return Sign.UNKNOWN


def _is_keep_alive(name: str, payload: Payload) -> bool:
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
