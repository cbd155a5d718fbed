"""A script: one HTTP response, built step by step and then played as bytes and pauses."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from .._capture import UnreadableCapture, read_capture
from .._errors.wording import Wording
from .._framing.aws import AWS_FRAMES
from .._framing.frames import MAX_EVENT_BYTES, Event, to_bytes
from .._inspect.inspector import Inspector
from .._json import dump
from .._options import check_choice, check_count, check_header_text, check_seconds, check_type
from ..dialects._registry import BUILT_IN, WRITERS, native_to
from ..dialects._writing import Draft, Part, PartKind, Variant
from . import _faults
from ._body import HealthyBody, Position, written
from ._steps import (
    LONGEST_WAIT,
    RESET,
    Delivery,
    Fault,
    Step,
    Steps,
    delivered,
    with_crlf,
    with_faults,
)

# The status, then the names that Anthropic and OpenAI give it.
_ERRORS = {
    "overloaded": (503, "overloaded_error", "server_is_overloaded"),
    "server": (500, "api_error", "server_error"),
    "rate_limit": (429, "rate_limit_error", "rate_limit_exceeded"),
    "quota": (402, "billing_error", "insufficient_quota"),
    "authentication": (401, "authentication_error", "invalid_api_key"),
    "validation": (400, "invalid_request_error", "invalid_request_error"),
}
# These describe how a capture's body once travelled, which is not how it is played.
_NOT_REPLAYED = frozenset(
    ("connection", "content-encoding", "content-length", "keep-alive", "transfer-encoding")
)


class Script:
    """One response. Each method returns a new script: first the answer, then the faults.

    >>> script = Script("anthropic").text("Hello", " there").cut(at="after_output")
    >>> script.body.endswith(b'"Hello"}}\\n\\n')
    True

    A fault's `at` is a number of events, or "start", "before_output", "after_output" (after the
    first output), "before_end" or "after_end".
    """

    def __init__(self, dialect: str = "chat") -> None:
        check_choice("dialect", dialect, WRITERS)
        self.dialect = dialect
        self.status_code = 200
        self.headers = {"content-type": BUILT_IN[dialect].content_type}
        self._draft: Draft | None = Draft()
        self._healthy = written(Draft(), BUILT_IN[dialect])
        self._variant: Variant | None = None
        self._faults: tuple[Fault, ...] = ()
        self._delivery = Delivery()

    @classmethod
    def load(cls, capture: bytes | str | os.PathLike[str]) -> Self:
        """A recorded response, from bytes or a file, with its status and headers if it has any."""
        saved = capture if isinstance(capture, bytes) else Path(capture).read_bytes()
        try:
            status, fields, chunks = read_capture(BytesIO(saved))
            wire = b"".join(chunks)
        except UnreadableCapture as problem:
            raise ValueError(f"the capture {problem}") from None
        headers = _to_replay(fields)
        if status != 200:
            script = cls.status(status, wire)
            return script._with(headers={**script.headers, **headers})
        inspector = Inspector(headers=headers)
        inspector.feed(wire)
        inspector.flush()
        content_type = inspector.framing.content_type
        return cls()._with(
            dialect=inspector.report.dialect or "chat",
            headers={"content-type": content_type, **headers},
            _draft=None,
            _healthy=HealthyBody(wire, content_type),
        )

    @classmethod
    def status(cls, status: int, body: object = None, *, retry_after: float | None = None) -> Self:
        """A response that is no stream. `body` is text, bytes, or a value to send as JSON."""
        check_count("status", status, 200, 599)
        check_seconds("retry_after", retry_after, optional=True, zero=True)
        if body is None:
            body = {"error": {"message": f"Scripted status {status}."}} if status >= 400 else b""
        if isinstance(body, str | bytes):
            wire = to_bytes(body)
            headers = {"content-type": "text/html" if wire.startswith(b"<") else "text/plain"}
        else:
            wire = json.dumps(body).encode()
            headers = {"content-type": "application/json"}
        if retry_after is not None:
            headers["retry-after"] = f"{retry_after:g}"
        healthy = HealthyBody(wire)
        return cls()._with(status_code=status, headers=headers, _draft=None, _healthy=healthy)

    @classmethod
    def html(cls) -> Self:
        """A web page under 200, as a misrouted proxy sends."""
        return cls.status(200, "<!doctype html>\n<title>Sign in</title>\n\n<p>Sign in.</p>\n")

    # The answer

    def text(self, *pieces: str) -> Self:
        """Answer text, one event for each piece."""
        return self._add(Part(PartKind.TEXT, pieces))

    def reasoning(self, *pieces: str) -> Self:
        return self._add(Part(PartKind.REASONING, pieces))

    def tool_call(self, name: str, arguments: Mapping[str, Any]) -> Self:
        """A function call, with its arguments in two events where the dialect can split them."""
        check_type("arguments", arguments, Mapping)
        text = json.dumps(dict(arguments), ensure_ascii=False)
        middle = len(text) // 2
        return self._add(Part(PartKind.CALL, (text[:middle], text[middle:]), name))

    def event(self, name: str | None, data: object, *, at: Position | None = None) -> Self:
        """Any event: after the output so far, or at `at`. `data` is text, or is sent as JSON."""
        check_type("name", name, str, optional=True)
        event = Event(name or "message", data if isinstance(data, str) else dump(data))
        self._healthy.encode(event)  # A name that cannot be sent raises now, not when played.
        if at is not None or self._draft is None or self._faults:
            at = "before_end" if at is None else at
            return self._fault(
                at, lambda body: (body.encode(event),), goes_on=True, is_stream_only=True
            )
        extra = (len(self._draft.parts), event)
        return self._redraft(extras=(*self._draft.extras, extra))

    def usage(self, input_tokens: int, output_tokens: int) -> Self:
        check_count("input_tokens", input_tokens, 0)
        check_count("output_tokens", output_tokens, 0)
        return self._redraft(input_tokens=input_tokens, output_tokens=output_tokens)

    def token_limit(self) -> Self:
        """End properly, but at the token limit."""
        return self._redraft(token_limit=True)

    # Faults

    def cut(self, *, at: Position = "after_output", byte: int | None = None) -> Self:
        """End cleanly at `at`, or after `byte` bytes of the healthy body."""
        return self._fault(at, lambda body: (), byte=byte)

    def reset(self, *, at: Position = "after_output", byte: int | None = None) -> Self:
        """Drop the connection at `at`, or after `byte` bytes."""
        return self._fault(at, lambda body: (RESET,), byte=byte)

    def error(
        self,
        kind: str = "overloaded",
        *,
        at: Position = "after_output",
        message: str = "A scripted error.",
        done: bool = False,
    ) -> Self:
        """Send the dialect's error event and end; with `done`, after a misleading `[DONE]`."""
        check_choice("kind", kind, _ERRORS)
        wording = Wording(*_ERRORS[kind], message)
        last = self._healthy.last_payload_before(self._healthy.offset_of(at))
        dialect = BUILT_IN[self.dialect]
        steps_for = partial(_faults.error, dialect=dialect, wording=wording, last=last, done=done)
        return self._fault(at, steps_for, error=wording)

    def stall(self, *, at: Position = "after_output", seconds: float | None = None) -> Self:
        """Go silent until the client leaves; or, with `seconds`, for that long and then go on."""
        check_seconds("seconds", seconds, optional=True)
        if seconds is None:
            return self._fault(at, lambda body: (LONGEST_WAIT, RESET))
        return self._fault(at, lambda body: (float(seconds),), goes_on=True)

    def keep_alives(self, *, at: Position = "after_output", every: float = 0.02) -> Self:
        """Send nothing but comments, or what the wire has for them, until the client leaves."""
        check_seconds("every", every)
        return self._fault(at, partial(_faults.keep_alives, every=float(every)))

    def malformed(self, *, at: Position = "after_output") -> Self:
        """Put in an event whose JSON is broken, and go on."""
        return self._fault(at, _faults.malformed, goes_on=True)

    def oversized(self, *, at: Position = "after_output", size: int = MAX_EVENT_BYTES) -> Self:
        """Put in an event of just over `size` bytes, and go on."""
        check_count("size", size)
        return self._fault(at, partial(_faults.oversized, size=size), goes_on=True)

    # How it is sent

    def sliced(self, size: int) -> Self:
        """Send each event in chunks of `size` bytes."""
        check_count("size", size)
        return self._deliver(slice_size=size)

    def delayed(self, seconds: float) -> Self:
        """Wait before each chunk."""
        check_seconds("seconds", seconds, zero=True)
        return self._deliver(delay=float(seconds))

    def crlf(self) -> Self:
        if self._healthy.content_type == AWS_FRAMES:
            raise ValueError("crlf is impossible: Bedrock's frames are binary, and have no lines")
        return self._deliver(crlf=True)

    def gzip(self) -> Self:
        return self._deliver(gzip=True).header("content-encoding", "gzip")

    def header(self, name: str, value: str) -> Self:
        check_header_text("name", name)
        check_header_text("value", value)
        return self._with(headers={**self.headers, name.lower(): value})

    @property
    def body(self) -> bytes:
        """All the bytes that it sends, before compression."""
        return b"".join(step for step in self._plain_steps() if isinstance(step, bytes))

    # For the servers

    def _steps(self) -> Iterator[Step]:
        """What to do, in order. Lazy, so that an endless or huge response takes no memory."""
        return delivered(self._plain_steps(), self._delivery)

    def _rewritten(self, variant: Variant) -> Self:
        """The same answer in another form, with its faults at the same places."""
        if self._draft is None:
            return self
        usual = self._healthy
        healthy = written(self._draft, BUILT_IN[self.dialect], variant)
        faults = tuple(
            replace(fault, offset=usual.same_place_in(healthy, fault.offset))
            for fault in self._faults
        )
        script = self._with(_variant=variant, _healthy=healthy, _faults=faults)
        if self.headers["content-type"] == usual.content_type:  # Otherwise it is wrong on purpose.
            script = script.header("content-type", healthy.content_type)
        if healthy.content_type == AWS_FRAMES:
            script = script._deliver(crlf=False)  # Binary frames have no lines.
        return script

    def _unstreamed(self) -> Self:
        """The same answer as JSON. An error becomes a status; any other fault comes half way."""
        if self._draft is None:
            return self
        answer = (self._variant or WRITERS[self.dialect]).whole(self._draft)
        error = next((fault.error for fault in self._faults if fault.error), None)
        if error is not None:
            native = native_to(self._healthy.content_type, BUILT_IN[self.dialect])
            script = self.status(error.status, native.error_body(error))
        else:
            script = self.status(200, answer)
            size = len(script.body)
            offsets = {0: 0, len(self._healthy.wire): size}
            faults = (
                replace(fault, offset=offsets.get(fault.offset, size // 2))
                for fault in self._faults
                if not fault.is_stream_only
            )
            script = script._with(_faults=tuple(faults))
        headers = {**self.headers, **script.headers}
        return script._with(dialect=self.dialect, headers=headers, _delivery=self._delivery)

    def _plain_steps(self) -> Iterator[Step]:
        steps = with_faults(self._healthy, self._faults)
        return with_crlf(steps) if self._delivery.crlf else steps

    def _with(self, **changes: object) -> Self:
        script = copy(self)
        vars(script).update(changes)
        return script

    def _deliver(self, **changes: object) -> Self:
        return self._with(_delivery=replace(self._delivery, **changes))

    def _add(self, part: Part) -> Self:
        if not part.pieces or not all(isinstance(piece, str) and piece for piece in part.pieces):
            kind = part.kind.name.lower()
            raise ValueError(f"{kind} needs one or more strings, none of them empty")
        return self._redraft(parts=(*self._draft.parts, part) if self._draft else ())

    def _redraft(self, **changes: object) -> Self:
        if self._draft is None:
            raise ValueError("a capture or a status has a fixed body: only faults can be added")
        if self._faults:
            raise ValueError("build the whole answer first, then add faults")
        draft = replace(self._draft, **changes)
        return self._with(_draft=draft, _healthy=written(draft, BUILT_IN[self.dialect]))

    def _fault(
        self,
        at: Position,
        steps_for: Callable[[HealthyBody], Steps],
        *,
        byte: int | None = None,
        **traits: Any,
    ) -> Self:
        if byte is not None:
            check_count("byte", byte, 0, len(self._healthy.wire))
        offset = self._healthy.offset_of(at) if byte is None else byte
        fault = Fault(offset, steps_for, **traits)
        faults = sorted((*self._faults, fault), key=lambda each: each.offset)
        if not all(earlier.goes_on for earlier in faults[:-1]):
            raise ValueError("one of these faults can never happen: another ends the stream first")
        return self._with(_faults=tuple(faults))


def _to_replay(fields: list[tuple[bytes, bytes]]) -> dict[str, str]:
    """A capture's headers, without those that no server could send again."""
    headers = {}
    for raw_name, raw_value in fields:
        name = raw_name.decode("latin-1").strip().lower()
        value = raw_value.decode("latin-1").strip()
        is_valid = re.fullmatch(r"[\w.-]+", name, re.ASCII) and re.fullmatch(r"[ -~]*", value)
        if is_valid and name not in _NOT_REPLAYED:
            headers[name] = value
    return headers
