"""The rules of how a stream ends: what each frame does to the verdict, and what stopping does."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec.structs import replace

from .._errors.envelopes import MAX_BODY_BYTES
from .._errors.failure import Category, Failure, stream_failure
from .._errors.redaction import label
from .._framing.choice import FRAMINGS, framing_by_first_byte
from .._framing.frames import MAX_EVENT_BYTES, Chunk, Event, Frame, Framing, to_bytes
from .._framing.sse import SseFraming
from .._framing.unframed import Unframed
from .._json import DECODE_ERRORS, as_object, load
from .._options import check_count, check_type
from .._report import Outcome, Report
from ..dialects import Dialect
from ..dialects._reading import EventReader, Skim
from ..dialects._registry import resolve
from ..dialects._spec import DialectSpec
from .bodies import BYTES_TO_KEEP, STREAM, Body, judge_json
from .head import Head
from .interpreter import DONE, KEEP_ALIVE, READ, SPECIAL_NAMES, Interpreter, Sign, error_in_stray
from .keeper import AnswerTooLarge
from .progress import Progress, ProviderError
from .roles import IDLE, PAYLOAD, Role
from .verdict import ENDED, OPEN, Verdict

_NO_HEAD = Head(200, None, includes_provider_message=False)
_NO_SKIMS: Mapping[str, Skim] = {}


class ParsedEvent(Protocol):
    """An event of any SSE parser."""

    @property
    def event(self) -> str | None: ...
    @property
    def data(self) -> str | None: ...


class Inspector:
    """Tell whether a stream really finished. No bytes make it raise.

    >>> inspector = Inspector()
    >>> _ = inspector.feed(b'data: {"choices": [{"delta": {"content": "Hel"}}]}\\n\\n')
    >>> inspector.finish().outcome
    <Outcome.TRUNCATED: 'truncated'>

    Its public face is `feed`, `feed_event`, `flush`, `finish` and `report`. The library's drivers
    take the same steps one at a time, with `framing` and `read_frame`.
    """

    __slots__ = (
        *("_body", "_event_count", "_final_report", "_interpreter", "_limit", "_reader"),
        *("_skims", "_stray", "framing", "head", "progress", "saw_done", "verdict"),
    )

    def __init__(
        self,
        *,
        dialect: Dialect | DialectSpec | str | None = None,
        status: int = 200,
        headers: object = None,
        max_event_bytes: int = MAX_EVENT_BYTES,
        include_provider_message: bool = False,
        keep_answer: bool = False,
    ) -> None:
        if max_event_bytes is not MAX_EVENT_BYTES:
            check_count("max_event_bytes", max_event_bytes)
        if keep_answer is not False:
            check_type("keep_answer", keep_answer, bool)
        self.framing: Framing = SseFraming(max_event_bytes)
        self.progress = Progress(keep_answer)
        self.verdict = Verdict()
        self.head = Head(200, None, True) if include_provider_message else _NO_HEAD
        self.saw_done = False
        self._interpreter = Interpreter(None if dialect is None else resolve(dialect))
        self._limit = max_event_bytes
        self._body = STREAM
        # Two shortcuts, from when the dialect is known until the verdict.
        self._skims = _NO_SKIMS
        self._reader: EventReader | None = None
        self._event_count = 0
        self._stray = ""  # What has come in place of events.
        self._final_report: Report | None = None
        if status != 200 or headers is not None:
            check_count("status", status, 100, 999)
            self.read_head(status, headers)

    def feed(self, chunk: Chunk) -> list[Event]:
        """Inspect the next bytes, and return the events that they complete."""
        event = self.framing.sole_event(chunk)
        if event is not None:
            self.read_event(event)
            return [event]
        frames = self.split(chunk, True)
        return self._read_all(frames) if frames else []

    def feed_event(self, event: ParsedEvent) -> None:
        """Inspect an event that another parser has framed: any object with `event` and `data`."""
        if type(self.framing) is Unframed:
            self.feed(event.data or "")
        else:
            self.read_event(Event(event.event or "message", event.data or ""))

    def flush(self) -> list[Event]:
        """Take in a last event that lacks its blank line, if its data is whole."""
        return self._read_all(self.framing.flush())

    def finish(self, exc: BaseException | None = None) -> Report:
        """The verdict, now that the bytes have stopped: at EOF, or because of `exc`."""
        if self._final_report is None:
            if self.framing.tail:
                self.flush()
            if self.verdict.phase is OPEN:
                self._conclude(exc)
            self.verdict.close()
            self._final_report = self.report
            self._stop_reading()
        return self._final_report

    @property
    def report(self) -> Report:
        """A snapshot of the verdict so far."""
        if self._final_report is not None:
            return self._final_report
        progress = self.progress
        dialect = self._interpreter.dialect
        outcome = self.verdict.outcome
        failure = self.verdict.failure
        if failure is None and self.head.is_error:
            outcome = Outcome.FAILED
            failure = self.head.failure_of_status(self.framing.tail)
        request_id = self.head.request_id
        if failure is not None:
            request_id = failure.request_id or request_id
            failure = replace(failure, request_id=request_id)
        has_ended = failure is None and self.verdict.phase is not OPEN
        return Report(
            outcome,
            dialect.name if dialect else None,
            progress.has_output,
            progress.has_tool_call,
            progress.finish_reason,
            self.saw_done,
            failure,
            progress.usage(has_ended),
            request_id,
            self._event_count,
            self.framing.byte_count,
            incomplete_reason=self.verdict.incomplete_reason,
            response_id=label(progress.response_id) if progress.response_id else None,
            model=progress.model,
            answer=progress.answer(has_ended),
        )

    # For the drivers

    @property
    def dialect(self) -> DialectSpec | None:
        return self._interpreter.dialect

    @property
    def is_foreign(self) -> bool:
        return self._interpreter.is_foreign

    @property
    def keeps_no_more(self) -> bool:
        """Further bytes would only be counted."""
        return type(self.framing) is Unframed and self.framing.is_full

    def read_head(self, status: int, headers: object, body: Body = STREAM) -> None:
        """Take in the status and the headers, before any bytes."""
        self.head = Head(status, headers, self.head.includes_provider_message, body is STREAM)
        self._body = body
        if self.head.is_error:
            self.framing = Unframed(MAX_BODY_BYTES)
        elif body is not STREAM:
            self.framing = Unframed(BYTES_TO_KEEP.get(body, 0))
        elif self.head.content_type in FRAMINGS:
            self._use(FRAMINGS[self.head.content_type](self._limit))

    def take_over(self, earlier: "Inspector") -> None:
        """Go on with the answer that an earlier attempt left unfinished."""
        self.progress = earlier.progress
        self.progress.go_on()
        self._interpreter = Interpreter(earlier.dialect)

    def expect_any_events(self) -> None:
        """A subscription or JSON-RPC: until a dialect shows, its data may be anything."""
        self._interpreter.is_foreign = self._interpreter.dialect is None

    def drop_unread(self) -> None:
        """The consumer has gone, so what is not yet in a frame never will be."""
        if not self.head.is_error:
            self._stop_reading()

    def split(self, chunk: Chunk, bare: bool) -> Sequence[Frame | Event]:
        """As `Framing.split`. If no header has named the framing, the first byte does."""
        if not self.framing.byte_count and self._is_framing_a_guess():
            self._use(framing_by_first_byte(to_bytes(chunk), self._limit) or self.framing)
        return self.framing.split(chunk, bare)

    def read_frame(self, frame: Frame) -> Role:
        event = frame.event
        if frame.stray and (role := self._read_stray(frame.stray)) is not Role.NOISE:
            if event is not None:
                self.read_event(event)
            return role
        if event is not None:
            return self.read_event(event)
        if frame.flaw is not None:
            self._stop_reading()
            return self._reject(frame.flaw.message, frame.flaw.code)
        return Role.NOISE if frame.stray else IDLE

    def read_event(self, event: Event) -> Role:
        self._event_count += 1
        progress = self.progress
        name = event.event
        data = event.data
        skim = self._skims.get(name)
        try:
            try:
                is_read = skim is not None and skim(data, progress)
            except DECODE_ERRORS:
                is_read = False
            # An event that fits its dialect's shape is no error, and no keep-alive.
            if not is_read and self._reader and name not in SPECIAL_NAMES and data != "[DONE]":
                is_read = self._reader.read_data(name, data, progress)
            if is_read:
                return PAYLOAD if progress.news is None else self._take_news()
            return self._read_sign(self._interpreter.interpret(event, progress))
        except AnswerTooLarge:
            return self._reject("The answer is larger than 64 MiB.", "answer_too_large")

    # While the bytes come

    def _is_framing_a_guess(self) -> bool:
        return type(self.framing) is SseFraming and self.head.content_type not in FRAMINGS

    def _use(self, framing: Framing) -> None:
        self.framing = framing
        self._interpreter.may_be_a_log = type(framing) is not SseFraming

    def _read_all(self, frames: Sequence[Frame | Event]) -> list[Event]:
        events = []
        read_event = self.read_event
        for frame in frames:
            if type(frame) is Event:
                read_event(frame)
                events.append(frame)
                continue
            self.read_frame(frame)
            if frame.event is not None:
                events.append(frame.event)
            if type(self.framing) is Unframed:
                break
        return events

    def _read_sign(self, sign: Sign) -> Role:
        if sign is DONE:
            return self._read_done()
        if sign is KEEP_ALIVE:
            return IDLE
        if sign is not READ:
            if sign is Sign.MALFORMED:
                return self._reject("An event's data is not valid JSON.", "malformed_json")
            self.progress.note_unknown()
        if self.progress.news is not None:
            return self._take_news()
        if self.verdict.phase is OPEN:
            self._choose_shortcuts()
        return Role.TRAILER if self.verdict.phase is ENDED else PAYLOAD

    def _choose_shortcuts(self) -> None:
        dialect = self._interpreter.dialect
        if dialect is None or not dialect.reader.is_typed:
            self._drop_shortcuts()
        elif not dialect.skims or self.progress.response_id or self.progress.has_output:
            self._skims = dialect.skims
            self._reader = dialect.reader

    def _drop_shortcuts(self) -> None:
        self._skims = _NO_SKIMS
        self._reader = None

    def _take_news(self) -> Role:
        """The event has ended the stream, one way or the other."""
        news = self.progress.pop_news()
        if type(news) is ProviderError:
            return self._fail(self.head.failure_of_envelope(news.envelope))
        if type(news) is Failure:
            role = self._fail(news)
            return Role.UNREADABLE if news.category is Category.SCHEMA else role
        if self.verdict.phase is not OPEN:
            return Role.TRAILER if self.verdict.phase is ENDED else PAYLOAD
        self._end()
        return Role.FINAL

    def _end(self) -> None:
        self.verdict.end(self.progress.incomplete_reason())
        self._settle()

    def _settle(self) -> None:
        self.progress.settle()
        self._drop_shortcuts()

    def _read_done(self) -> Role:
        self.saw_done = True
        if self.verdict.phase is not OPEN:
            return IDLE
        problem = self._interpreter.problem_with_done(self.progress)
        if problem is not None:
            self.verdict.cut_short(problem)
            self._settle()
            return Role.UNREADABLE
        self._end()
        return IDLE

    def _read_stray(self, text: str) -> Role:
        envelope = error_in_stray(text)
        if envelope is not None:
            role = self._fail(self.head.failure_of_envelope(envelope))
            is_in_a_stream = self._event_count > 0
            return role if is_in_a_stream else Role.UNREADABLE
        if not self._event_count:
            self._stray += text[:MAX_BODY_BYTES]
            if len(self._stray) >= MAX_BODY_BYTES:
                self.verdict.fail(self.head.failure_of_text(self._stray.lstrip()))
                self._stop_reading()
                return Role.UNREADABLE
        return Role.NOISE

    def _fail(self, failure: Failure) -> Role:
        """The provider says that it has failed."""
        if self.verdict.phase is ENDED:
            return Role.LATE_FAULT
        self.verdict.fail(failure)
        self._settle()
        return Role.FOREIGN_ERROR if self._interpreter.is_foreign else Role.PROVIDER_ERROR

    def _reject(self, message: str, code: str) -> Role:
        """Something came that we cannot take. It may have been output."""
        if self.verdict.phase is ENDED:
            return Role.LATE_FAULT
        if self.verdict.phase is OPEN:
            self.progress.note_unknown()
        self.verdict.fail(stream_failure(Category.SCHEMA, message, code))
        self._settle()
        return Role.UNREADABLE

    def _stop_reading(self) -> None:
        self.framing = Unframed(0, self.framing.byte_count, self.framing.content_type)

    # When the bytes stop

    def _conclude(self, exc: BaseException | None) -> None:
        verdict = self.verdict
        if self.head.is_error:
            verdict.fail(self.head.failure_of_status(self.framing.tail))
        elif exc is not None:
            verdict.interrupt(self.head.failure_of_exception(exc))
        elif self._body is STREAM:
            self._conclude_stream()
        elif self._body is Body.OTHER_STREAM:
            verdict.end_without_proof()
        else:
            self._conclude_json(self.framing.tail)

    def _conclude_stream(self) -> None:
        verdict = self.verdict
        if not self._event_count and (text := (self._stray + self.framing.stray_tail).strip()):
            verdict.fail(self.head.failure_of_text(text))
        elif self.framing.is_mid_frame:
            verdict.cut_short("The stream stopped in the middle of an event.")
        elif self.progress.all_finished:
            verdict.end(self.progress.incomplete_reason())
        elif self._interpreter.is_foreign:
            verdict.end_without_proof()
        elif self._event_count:
            verdict.cut_short("The stream stopped before its end.")
        else:
            verdict.cut_short("The stream ended before its first event.")

    def _conclude_json(self, body: bytes) -> None:
        """An answer that was not streamed is read as one event that says it all."""
        if self._body is not Body.OTHER and len(body) == self.framing.byte_count:
            payload = load(body)
            must_answer = self._body is Body.JSON_ANSWER
            if self._interpreter.interpret_whole(as_object(payload), self.progress, must_answer):
                self._take_news()
            else:
                judge_json(self._body, body, payload, self.verdict)
        self.verdict.end()
