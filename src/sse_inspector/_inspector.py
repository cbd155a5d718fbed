"""Events to a verdict. This file owns the rules of how a stream ends."""

from collections.abc import Iterable
from typing import Any, TypedDict

from msgspec.structs import replace

from ._answer import Answer
from ._errors.envelopes import MAX_BODY_BYTES, carries_error, is_bare_error
from ._errors.failure import Category, Failure, stream_failure
from ._errors.headers import pick, request_id_in
from ._errors.normalize import normalize
from ._framing import BOM, MAX_EVENT_BYTES, STRAY, Chunk, Event, EventTooLarge, WireFramer, to_bytes
from ._json import DECODE_ERRORS, NOT_JSON, load
from ._options import check_count
from ._report import Outcome, Report
from ._signs import (
    ERROR_NAMES,
    KEEP_ALIVES,
    SPECIAL_NAMES,
    error_in_stray,
    is_keep_alive,
    opens_an_event,
)
from .dialects import Dialect, Meaning
from .dialects._base import NOTHING, Payload
from .dialects._registry import detect, resolve

OPEN = Outcome.OPEN  # Looking a member up costs as much as a call.
_OUTCOME_OF_EXCEPTION = {
    Category.ABORTED: Outcome.ABORTED,
    **dict.fromkeys(
        (Category.NETWORK, Category.TIMEOUT, Category.STREAM, Category.UNKNOWN), Outcome.TRUNCATED
    ),
}


class InspectOptions(TypedDict, total=False):
    """The options that every driver passes on to its inspector."""

    dialect: Dialect | str | None
    max_event_bytes: int
    include_provider_message: bool


def check_options(options: InspectOptions) -> None:
    """Fail at once on options that a driver would pass on only later."""
    if unknown := options.keys() - InspectOptions.__annotations__.keys():
        raise TypeError(f"{min(unknown)} is not an option here; replay and timers go in a Policy")
    Inspector(**options)


class Inspector:
    """Tell whether a stream really finished. No bytes make it raise, and it keeps no output.

    >>> inspector = Inspector()
    >>> _ = inspector.feed(b'data: {"choices": [{"delta": {"content": "Hel"}}]}\\n\\n')
    >>> inspector.finish().outcome
    <Outcome.TRUNCATED: 'truncated'>
    """

    __slots__ = (
        *("_answer", "_body", "_bytes", "_dialect", "_events", "_failure", "_foreign", "_framer"),
        *("_headers", "_idle_events", "_outcome", "_quotes", "_saw_done", "_sealed", "_sink"),
        *("_skim", "_status", "_stopped", "_strays", "_wants_text", "_is_given"),
    )

    def __init__(
        self,
        *,
        dialect: Dialect | str | None = None,
        status: int = 200,
        headers: object = None,
        max_event_bytes: int = MAX_EVENT_BYTES,
        include_provider_message: bool = False,
    ) -> None:
        if status != 200:
            check_count("status", status, 100, 999)
        self._dialect = None if dialect is None else resolve(dialect)
        self._is_given = dialect is not None
        self._framer = WireFramer(max_event_bytes=max_event_bytes)
        self._answer = Answer()
        self._status, self._headers, self._quotes = status, headers, include_provider_message
        self._outcome = OPEN
        self._failure: Failure | None = None
        self._sealed: Report | None = None
        self._saw_done = False
        self._foreign = False  # Events of no known dialect have come.
        self._bytes = self._events = self._idle_events = self._strays = 0
        self._body = b""  # An error body, or what came in place of events.
        self._skim: Any = None  # The dialect's shortcut, while it is safe to take.
        self._stopped = self._has_error_status  # Bytes are no longer read as events.
        self._sink: list[Any] | None = None  # Drivers collect payload events here, or their text.
        self._wants_text = False

    def feed(self, chunk: Chunk) -> list[Event]:
        """Inspect the next bytes, and return the events that they complete."""
        if type(chunk) is not bytes:
            chunk = to_bytes(chunk)
        self._bytes += len(chunk)
        if self._stopped:
            if self._has_error_status:
                self._body += chunk[: MAX_BODY_BYTES - len(self._body)]
            return []
        try:
            events = self._framer.feed(chunk)
        except EventTooLarge as error:
            events = self._inspect(error.events)
            if not self._stopped:
                self._unreadable(str(error), "event_too_large")
                self._stopped = True
            return events
        return self._inspect(events) if events else events

    def feed_event(self, event: Any) -> None:
        """Inspect an event that another parser has framed: any object with `event` and `data`."""
        event = Event(event.event or "message", event.data or "")
        if self._has_error_status:
            self.feed(event.data)
        elif not self._stopped:
            self._inspect([event])

    def flush(self) -> list[Event]:
        """Take in a last event that lacks its blank line, if its data is whole."""
        framer = self._framer
        if self._stopped or not framer.tail:
            return []
        events = framer.preview()
        if (
            len(events) > 1
            and events[1].event == STRAY
            and opens_an_event(events[-1].data.strip().encode())
        ):
            events.pop()  # Half a field's name. Bedrock puts `event` after `data`.
        if not events and framer.tail.lstrip(BOM).startswith(b":"):
            framer.close_tail(b"")  # An unfinished comment is no part of an event.
        elif events and all(map(self._is_whole, events)):
            framer.close_tail(framer.missing_end())
            return self._inspect(events)
        return []

    def finish(self, exc: BaseException | None = None) -> Report:
        """The verdict, now that the bytes have stopped: at EOF, or because of `exc`."""
        if self._sealed is None:
            self.flush()
            self._conclude(None if exc is None else self._failure_of(exc))
        return self.report

    @property
    def report(self) -> Report:
        """A snapshot of the verdict so far."""
        if self._sealed is not None:
            return self._sealed
        outcome, failure, answer = self._outcome, self._failure, self._answer
        if self._has_error_status:
            outcome, failure = Outcome.FAILED, self._normalize(self._body, min(self._status, 599))
        return Report(
            outcome,
            None if self._dialect is None else self._dialect.name,
            answer.has_output,
            answer.has_tool_call,
            answer.finish_reason,
            self._saw_done,
            failure,
            answer.usage,
            (failure and failure.request_id) or self._request_id(),
            self._events,
            self._bytes,
        )

    def _inspect(self, events: list[Event]) -> list[Event]:
        """The hot loop: a routine event costs one call to the dialect."""
        kept = events
        for event in events:
            try:
                skim = self._skim
                said = skim(event.data) if skim and event.event not in SPECIAL_NAMES else None
            except DECODE_ERRORS:
                said = None
            text: str | None
            if type(said) is str:
                self._events += 1
                text = said
            elif said is not None:
                self._events += 1
                self._answer.add_details(said)
                text = said.text
            elif self._stopped:
                break
            elif (text := self._read(event)) is None:
                if event.event == STRAY and kept is events:
                    kept = [event for event in events if event.event != STRAY]
                continue
            if self._sink is not None:
                if not self._wants_text:
                    self._sink.append(event)
                elif text:
                    self._sink.append(text)
        return kept

    def _read(self, event: Event) -> str | None:
        """Take in any event. Returns its text, which may be empty, if it is payload."""
        name, data = event.event, event.data
        if name == STRAY:
            self._read_stray(data)
            return None
        self._events += 1
        text = None
        if name in ERROR_NAMES:
            text = self._read_data(name, data)
        elif data.startswith("[DONE]"):
            self._read_done()
        elif name not in KEEP_ALIVES and data and not data.isspace():
            text = self._read_data(name, data)
        if text is None:
            self._idle_events += 1
        dialect = self._dialect
        running = self._answer.flowing and self._outcome is OPEN and not self._stopped
        self._skim = dialect.skim if dialect and running else None
        return text

    def _read_data(self, name: str, data: str) -> str | None:
        payload = load(data)
        is_error = name in ERROR_NAMES or carries_error(payload)
        is_first = self._dialect is None and not self._foreign
        dialect = self._dialect
        meanings: list[Meaning] = []
        if type(payload) is dict:
            if not is_error and is_keep_alive(name, payload):
                return None
            dialect, meanings = self._interpret(name, payload)
            if not (meanings or is_error) and (dialect or is_first):
                is_error = is_bare_error(payload, out_of_place=not is_first)
            if dialect is None and "jsonrpc" in payload:
                self._foreign = True
        elif payload is NOT_JSON and not is_error:
            looks_like_json = is_first and name == "message" and data.lstrip().startswith("{")
            if dialect or looks_like_json:
                self._unreadable("An event's data is not valid JSON.", "malformed_json")
                return None

        if is_error:
            self._provider_error(data if payload is NOT_JSON else payload)
        else:
            self._dialect, self._foreign = dialect, dialect is None
            if not meanings:  # What we cannot read may be output.
                self._answer.has_output = True
        return self._apply(meanings, is_error)

    def _interpret(self, name: str, payload: Payload) -> tuple[Dialect | None, list[Meaning]]:
        dialect = self._dialect
        meanings = list(dialect.read(name, payload)) if dialect else []
        # A gateway may open with an empty chunk of another dialect, so only output settles it.
        undecided = dialect is None or not (self._is_given or self._answer.has_output)
        if not meanings and undecided and (found := detect(name, payload)):
            return found, list(found.read(name, payload))
        return dialect, meanings

    def _apply(self, meanings: Iterable[Meaning], is_error: bool) -> str | None:
        answer, text = self._answer, ""
        ended = self._outcome is not OPEN and not is_error
        for meaning in meanings:
            if meaning is NOTHING:
                continue
            if not meaning.choice:
                text += meaning.text or ("" if answer.has_output else meaning.recap)
            if ended:  # The verdict stands, but a replay would still repeat this.
                answer.has_output |= bool(meaning.text or meaning.output or meaning.tool_call)
                answer.add_details(meaning)
                continue
            failed = answer.add(meaning)
            if meaning.error is not None:
                self._provider_error(meaning.error)
            elif failed is not None:
                message = "The provider ended the answer with a finish reason that is a failure."
                self._fail(stream_failure(failed, message, answer.finish_reason), forward=True)
            elif meaning.final:
                self._settle(answer.outcome)
            if failed or meaning.error is not None:
                is_error = True
        return text if not is_error or text else None

    def _read_done(self) -> None:
        self._saw_done = True
        answer, dialect = self._answer, self._dialect
        if self._outcome is not OPEN:
            return
        if answer.all_finished or dialect is None:
            self._settle(answer.outcome)
        elif not dialect.ends_at_done:
            self._cut_short("[DONE] came before the stream's own end.")
        elif answer.has_unclosed_arguments:
            self._cut_short("[DONE] came in the middle of a tool call's arguments.")
        else:
            self._settle(answer.outcome)

    def _read_stray(self, text: str) -> None:
        self._strays += 1
        if (error := error_in_stray(text)) is not None:
            self._provider_error(error, forward=self._events > 0)
        elif not self._events:
            self._body += text[:MAX_BODY_BYTES].encode()
            if len(self._body) >= MAX_BODY_BYTES:
                self._reject_body()
                self._stopped = True

    def _is_whole(self, event: Event) -> bool:
        data = event.data.strip()
        if event.event == STRAY:
            return error_in_stray(data) is not None
        line_ended = self._framer.tail.endswith((b"\n", b"\r"))
        if event.event in ERROR_NAMES and data[:1] not in "{[":
            return line_ended  # Plain text.
        if data[-1:].isdigit() and not line_ended:
            return False  # Half a number is valid JSON too.
        return data.startswith("[DONE]") or load(data) is not NOT_JSON

    def _conclude(self, failure: Failure | None) -> None:
        """Give the verdict. `failure` is why the bytes stopped; None is a clean EOF."""
        tail = self._framer.tail
        if self._outcome is OPEN and not self._has_error_status:
            opening = bytes(tail[:MAX_BODY_BYTES]).removeprefix(BOM).strip()
            if not self._events and not opens_an_event(opening):
                self._body += opening
            if not self._events and self._body.strip() and failure is None:
                self._reject_body()
            elif failure is not None:
                self._settle(_OUTCOME_OF_EXCEPTION.get(failure.category, Outcome.FAILED), failure)
            elif opening and not opening.startswith(b"retry:"):
                self._cut_short("The stream stopped in the middle of an event.")
            elif self._answer.all_finished:
                self._settle(self._answer.outcome)
            elif self._foreign:
                self._settle(Outcome.UNVERIFIED)
            elif self._events > self._idle_events:
                self._cut_short("The stream stopped before its end.")
            else:
                self._cut_short("The stream ended before its first event.")
        self._sealed = self.report
        self._framer.close_tail(None)
        self._stopped, self._status, self._body, self._headers = True, 200, b"", None

    def _reject_body(self) -> None:
        """Fail a response that is no event stream, as the error that it holds if it holds one."""
        body = self._body.lstrip()
        failure = self._normalize(body) if body.startswith((b"{", b"[")) else None
        if failure is None or (
            failure.category is Category.UNKNOWN and not carries_error(load(body))
        ):
            kind = {b"<": "HTML", b"{": "JSON", b"[": "JSON"}.get(body[:1], "other data")
            message = f"The response is {kind}, not an event stream."
            failure = stream_failure(Category.SCHEMA, message, "not_a_stream")
        self._fail(failure)

    @property
    def _has_error_status(self) -> bool:
        return not 200 <= self._status < 300

    def _request_id(self) -> str | None:
        return None if self._headers is None else request_id_in(pick(self._headers))

    def _failure_of(self, exc: BaseException) -> Failure:
        return normalize(exc, include_provider_message=self._quotes)

    def _normalize(self, source: object, status: int | None = None) -> Failure:
        return normalize(
            source, status=status, headers=self._headers, include_provider_message=self._quotes
        )

    def _provider_error(self, envelope: object, *, forward: bool = True) -> None:
        # In a list, no envelope can pass itself off as a whole HTTP response.
        wrapped = envelope if type(envelope) is list else [envelope]
        self._fail(self._normalize(wrapped), forward=forward)

    def _unreadable(self, message: str, code: str) -> None:
        self._answer.has_output |= self._outcome is OPEN
        self._fail(stream_failure(Category.SCHEMA, message, code))

    def _cut_short(self, message: str) -> None:
        self._fail(stream_failure(Category.STREAM, message), Outcome.TRUNCATED)

    def _fail(
        self, failure: Failure, outcome: Outcome = Outcome.FAILED, *, forward: bool = False
    ) -> None:
        """Note a fault. Drivers stop here; `forward` says that the event is fit to pass on."""
        self._settle(outcome, failure)

    def _settle(self, outcome: Outcome, failure: Failure | None = None) -> None:
        """The first verdict stands, whatever follows."""
        if self._outcome is OPEN:
            if failure is not None and failure.request_id is None:
                failure = replace(failure, request_id=self._request_id())
            self._outcome, self._failure, self._skim = outcome, failure, None
