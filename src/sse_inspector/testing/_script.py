"""A script: one HTTP response, built step by step and then played as bytes and pauses."""

import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from io import BytesIO
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple, Self

from msgspec.structs import replace

from .._capture import UnreadableCapture, read_capture
from .._errors.wording import Wording
from .._framing.choice import FRAMINGS
from .._framing.frames import MAX_EVENT_BYTES, Frame, to_bytes
from .._inspect.inspector import Inspector
from .._options import check_count, check_header_text, check_seconds, check_type
from .._report import Outcome
from ..dialects._registry import BUILT_IN
from ..dialects._writing import DONE, Draft, Part, PartKind

LONGEST_WAIT = 60.0  # Even an endless fault ends, with a reset, so that no test hangs for ever.
RESET = None

Step = bytes | float | None  # Bytes to send, seconds to wait, or RESET.
Position = int | str

_PLACES = ("start", "before_output", "after_output", "before_end", "after_end")
WRITERS = {name: spec.writer for name, spec in BUILT_IN.items() if spec.writer is not None}
# The status, then the names that Anthropic and OpenAI give it.
_ERRORS = {
    "overloaded": (503, "overloaded_error", "server_is_overloaded"),
    "server": (500, "api_error", "server_error"),
    "rate_limit": (429, "rate_limit_error", "rate_limit_exceeded"),
    "quota": (402, "billing_error", "insufficient_quota"),
    "authentication": (401, "authentication_error", "invalid_api_key"),
    "validation": (400, "invalid_request_error", "invalid_request_error"),
}


class _Fault(NamedTuple):
    offset: int  # Into the healthy body.
    steps: tuple[tuple[tuple[Step, ...], int], ...]  # Runs of steps, each with its repeat count.
    goes_on: bool


class Script:
    """One response. Each method returns a new script: first the answer, then the faults.

    >>> script = Script("anthropic").text("Hello", " there").cut(at="after_output")
    >>> script.body.endswith(b'"Hello"}}\\n\\n')
    True

    A fault's `at` is a number of events, or "start", "before_output", "after_output" (after the
    first output), "before_end" or "after_end".
    """

    def __init__(self, dialect: str = "chat") -> None:
        if dialect not in WRITERS:
            raise ValueError(f"dialect must be one of {', '.join(WRITERS)}, not {dialect!r}")
        self.dialect = dialect
        self.status_code = 200
        self.headers = {"content-type": "text/event-stream"}
        self._draft: Draft | None = Draft()
        self._wire = b"".join(WRITERS[dialect].stream(Draft()))
        self._faults: tuple[_Fault, ...] = ()
        self._slice = 0
        self._delay = 0.0
        self._crlf = self._gzip = False

    @classmethod
    def load(cls, capture: bytes | str | os.PathLike[str]) -> Self:
        """A recorded response, from bytes or a file. Of `curl -i` headers it keeps the status."""
        saved = capture if isinstance(capture, bytes) else Path(capture).read_bytes()
        try:
            status, _, chunks = read_capture(BytesIO(saved))
        except UnreadableCapture as problem:
            raise ValueError(f"the capture {problem}") from None
        wire = b"".join(chunks)
        if status != 200:
            return cls.status(status, wire)
        inspector = Inspector()
        inspector.feed(wire)
        return cls(inspector.report.dialect or "chat")._with(_draft=None, _wire=wire)

    @classmethod
    def status(cls, status: int, body: object = None, *, retry_after: float | None = None) -> Self:
        """A response that is no stream. `body` is text, bytes, or a value to send as JSON."""
        check_count("status", status, 200, 599)
        check_seconds("retry_after", retry_after, optional=True, zero=True)
        if body is None:
            body = {"error": {"message": f"Scripted status {status}."}} if status >= 400 else b""
        if isinstance(body, str | bytes):
            wire = to_bytes(body)
            kind = "text/html" if wire.startswith(b"<") else "text/plain"
        else:
            wire, kind = json.dumps(body).encode(), "application/json"
        delay = {} if retry_after is None else {"retry-after": f"{retry_after:g}"}
        headers = {"content-type": kind, **delay}
        return cls()._with(_draft=None, _wire=wire, status_code=status, headers=headers)

    @classmethod
    def html(cls) -> Self:
        """A web page under 200, as a misrouted proxy sends."""
        return cls.status(200, "<!doctype html>\n<title>Sign in</title>\n\n<p>Sign in.</p>\n")

    def text(self, *pieces: str) -> Self:
        """Answer text, one event for each piece."""
        return self._add(Part(PartKind.TEXT, pieces))

    def reasoning(self, *pieces: str) -> Self:
        return self._add(Part(PartKind.REASONING, pieces))

    def tool_call(self, name: str, arguments: Mapping[str, Any]) -> Self:
        """A function call, with its arguments in two events where the dialect can split them."""
        check_type("arguments", arguments, Mapping)
        text = json.dumps(dict(arguments), ensure_ascii=False)
        return self._add(
            Part(PartKind.CALL, (text[: len(text) // 2], text[len(text) // 2 :]), name)
        )

    def usage(self, input_tokens: int, output_tokens: int) -> Self:
        check_count("input_tokens", input_tokens, 0)
        check_count("output_tokens", output_tokens, 0)
        return self._redraft(input_tokens=input_tokens, output_tokens=output_tokens)

    def token_limit(self) -> Self:
        """End properly, but at the token limit."""
        return self._redraft(token_limit=True)

    def cut(self, *, at: Position = "after_output", byte: int | None = None) -> Self:
        """End cleanly at `at`, or after `byte` bytes of the healthy body."""
        return self._fault(at, byte=byte)

    def reset(self, *, at: Position = "after_output", byte: int | None = None) -> Self:
        """Drop the connection at `at`, or after `byte` bytes."""
        return self._fault(at, ((RESET,), 1), byte=byte)

    def error(
        self,
        kind: str = "overloaded",
        *,
        at: Position = "after_output",
        message: str = "A scripted error.",
        done: bool = False,
    ) -> Self:
        """Send the dialect's error event and end; with `done`, after a misleading `[DONE]`."""
        if kind not in _ERRORS:
            raise ValueError(f"kind must be one of {', '.join(_ERRORS)}, not {kind!r}")
        return self._fault(
            at,
            ((WRITERS[self.dialect].error(Wording(*_ERRORS[kind], message)),), 1),
            ((DONE,), done),
        )

    def stall(self, *, at: Position = "after_output", seconds: float | None = None) -> Self:
        """Go silent until the client leaves; or, with `seconds`, for that long and then go on."""
        check_seconds("seconds", seconds, optional=True)
        if seconds is None:
            return self._fault(at, ((LONGEST_WAIT, RESET), 1))
        return self._fault(at, ((float(seconds),), 1), goes_on=True)

    def keep_alives(self, *, at: Position = "after_output", every: float = 0.02) -> Self:
        """Send nothing but comments until the client leaves."""
        check_seconds("every", every)
        beats = (b": keep-alive\n\n", float(every)), int(LONGEST_WAIT / every) + 1
        return self._fault(at, beats, ((RESET,), 1))

    def malformed(self, *, at: Position = "after_output") -> Self:
        """Put in an event whose JSON is broken, and go on."""
        return self._fault(at, ((b'data: {"broken": [\n\n',), 1), goes_on=True)

    def oversized(self, *, at: Position = "after_output", size: int = MAX_EVENT_BYTES) -> Self:
        """Put in an event of just over `size` bytes, and go on."""
        check_count("size", size)
        blocks, rest = divmod(size, 65536)
        opening, closing = b'data: {"padding": "', b"x" * rest + b'"}\n\n'
        runs = ((opening,), 1), ((b"x" * 65536,), blocks), ((closing,), 1)
        return self._fault(at, *runs, goes_on=True)

    def sliced(self, size: int) -> Self:
        """Send each event in chunks of `size` bytes."""
        check_count("size", size)
        return self._with(_slice=size)

    def delayed(self, seconds: float) -> Self:
        """Wait before each chunk."""
        check_seconds("seconds", seconds, zero=True)
        return self._with(_delay=float(seconds))

    def crlf(self) -> Self:
        return self._with(_crlf=True)

    def gzip(self) -> Self:
        return self._with(_gzip=True).header("content-encoding", "gzip")

    def header(self, name: str, value: str) -> Self:
        check_header_text("name", name)
        check_header_text("value", value)
        return self._with(headers={**self.headers, name.lower(): value})

    @property
    def body(self) -> bytes:
        """All the bytes that it sends, before compression."""
        return b"".join(step for step in self._plain_steps() if isinstance(step, bytes))

    def _steps(self) -> Iterator[Step]:
        """What to do, in order. Lazy, so that an endless or huge response takes no memory."""
        packer = zlib.compressobj(wbits=31)
        for step in self._plain_steps():
            if not isinstance(step, bytes):
                yield step
                continue
            data = packer.compress(step) + packer.flush(zlib.Z_SYNC_FLUSH) if self._gzip else step
            size = self._slice or len(data)
            for start in range(0, len(data), size):
                if self._delay:
                    yield self._delay
                yield data[start : start + size]
        if self._gzip:
            yield packer.flush()

    def _plain_steps(self) -> Iterator[Step]:
        runs: list[Iterable[Step]] = []
        sent = 0
        for fault in (*self._faults, _Fault(len(self._wire), (), False)):
            runs.append(self._frames(self._wire[sent : fault.offset]))
            runs += (chain.from_iterable(repeat(*run)) for run in fault.steps)
            sent = fault.offset
            if not fault.goes_on:
                break
        for step in chain.from_iterable(runs):
            yield (
                re.sub(rb"\r?\n", b"\r\n", step) if self._crlf and isinstance(step, bytes) else step
            )

    def _frames(self, wire: bytes) -> list[bytes]:
        """Part of the body, frame by frame."""
        framing = FRAMINGS[BUILT_IN[self.dialect].content_type](len(wire) + 1)
        frames = [frame.wire for frame in framing.split(wire) if isinstance(frame, Frame)]
        return [*frames, framing.tail] if framing.tail else frames

    def _with(self, **changes: Any) -> Self:
        script = copy(self)
        vars(script).update(changes)
        return script

    def _add(self, part: Part) -> Self:
        if not part.pieces or not all(isinstance(piece, str) and piece for piece in part.pieces):
            raise ValueError(
                f"{part.kind.name.lower()} needs one or more strings, none of them empty"
            )
        return self._redraft(parts=(*self._draft.parts, part) if self._draft else ())

    def _redraft(self, **changes: Any) -> Self:
        if self._draft is None:
            raise ValueError("a capture or a status has a fixed body: only faults can be added")
        if self._faults:
            raise ValueError("build the whole answer first, then add faults")
        draft = replace(self._draft, **changes)
        return self._with(_draft=draft, _wire=b"".join(WRITERS[self.dialect].stream(draft)))

    def _fault(
        self,
        at: Position,
        *steps: tuple[tuple[Step, ...], int],
        byte: int | None = None,
        goes_on: bool = False,
    ) -> Self:
        if byte is not None:
            check_count("byte", byte, 0, len(self._wire))
        fault = _Fault(self._offset(at) if byte is None else byte, steps, goes_on)
        faults = sorted((*self._faults, fault), key=lambda each: each.offset)
        if not all(earlier.goes_on for earlier in faults[:-1]):
            raise ValueError("one of these faults can never happen: another ends the stream first")
        return self._with(_faults=tuple(faults))

    def _offset(self, at: Position) -> int:
        if isinstance(at, str) and at not in _PLACES:
            raise ValueError(f"at must be a number or one of {', '.join(_PLACES)}, not {at!r}")
        places = {"start": 0, "after_end": len(self._wire)}
        ends, offset, inspector = [0], 0, Inspector()
        for block in self._frames(self._wire):
            start, offset = offset, offset + len(block)
            ends += [offset] * len(inspector.feed(block))
            report = inspector.report
            ended = report.finish_reason is not None or report.outcome != Outcome.OPEN
            if report.has_output or ended:
                places.setdefault("before_output", start)
            if report.has_output:
                places.setdefault("after_output", offset)
            if ended:
                places.setdefault("before_end", start)
        if not isinstance(at, str):
            check_count("at", at, 0, len(ends) - 1)
            return ends[at]
        if at not in places:
            lacking = "end" if at == "before_end" else "output"
            raise ValueError(f"at={at!r} is impossible: this script has no {lacking}")
        return places[at]
