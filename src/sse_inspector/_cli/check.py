"""`sse-inspector check`: find the captures, judge each response in them, and print the results."""

from __future__ import annotations

import json
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from io import BufferedIOBase, UnsupportedOperation
from typing import TYPE_CHECKING, cast

from .._capture import Response, UnreadableCapture, chunks_of, read_responses
from .._capture.gemini_array import with_array_as_events
from .._framing.frames import Event, Frame
from .._framing.sse import BOM, SSE
from .._inspect.bodies import Body
from .._inspect.inspector import Inspector
from .._report import Outcome
from .._timeline import Timeline
from .main import complain
from .results import result_lines

if TYPE_CHECKING:
    from ..testing._lint import Finding


def run(arguments: Namespace) -> int:
    if not arguments.files and sys.stdin.isatty():
        return complain("give a capture file, or pipe one in: curl -N ... | sse-inspector check")
    return max(_check_path(path, arguments) for path in arguments.files or ["-"])


def _check_path(path: str, arguments: Namespace) -> int:
    if path == "-" or not os.path.isdir(path):
        return _check_file(path, arguments, was_named=True)
    unlisted: list[OSError] = []
    files = _files_in(path, unlisted.append)
    statuses = [_check_file(file, arguments, was_named=False) for file in files]
    statuses += (_cannot_read(problem.filename, problem) for problem in unlisted)
    return max(statuses) if statuses else complain(f"{path} is a directory with no captures in it")


def _files_in(directory: str, on_error: Callable[[OSError], None]) -> list[str]:
    """All but hidden files, Markdown notes, and pipes or devices, which might never end."""
    files = []
    for parent, directories, names in os.walk(directory, onerror=on_error):
        directories[:] = [name for name in directories if not name.startswith(".")]
        for name in names:
            path = os.path.join(parent, name)
            is_special = os.path.exists(path) and not os.path.isfile(path)
            if not (name.startswith(".") or name.lower().endswith(".md") or is_special):
                files.append(path)
    return sorted(files, key=lambda path: path.split(os.sep))


def _check_file(path: str, arguments: Namespace, *, was_named: bool) -> int:
    name = "standard input" if path == "-" else path
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            capture = _Capture(cast(BufferedIOBase, file), name, was_named)
            responses = read_responses(capture.chunks())
            return max(_check_response(response, capture, arguments) for response in responses)
    except UnreadableCapture as problem:
        return complain(f"{name} {problem}")
    except BrokenPipeError:
        raise
    except OSError as problem:
        return _cannot_read(name, problem)


def _cannot_read(name: str, problem: OSError) -> int:
    return complain(f"cannot read {name}: {problem.strerror}")


class _Capture:
    """An open file. A live one, such as a pipe, gives its bytes as a server sends them."""

    def __init__(self, file: BufferedIOBase, name: str, was_named: bool) -> None:
        self.name = name
        self.was_named = was_named
        self.interrupt: KeyboardInterrupt | None = None
        self._file = file
        try:
            self._is_live = not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        except UnsupportedOperation:
            self._is_live = False
        self.timeline = Timeline(self._is_live)

    def chunks(self) -> Iterator[bytes]:
        try:
            yield from chunks_of(self._file)
        except KeyboardInterrupt as interrupt:
            self.stop(interrupt)

    def stop(self, interrupt: KeyboardInterrupt) -> None:
        """Whoever gives up on a stalled stream wants its verdict. Otherwise Ctrl-C means quit."""
        if not self._is_live:
            raise interrupt
        self.interrupt = interrupt


class _LintingInspector:
    """Takes an inspector's steps, and shows each frame to a linter as well."""

    def __init__(self, inspector: Inspector, dialect: str | None) -> None:
        from ..testing._lint import Linter  # The test harness is slow to import.

        self._inspector = inspector
        self._linter = Linter(dialect)

    def feed(self, chunk: bytes) -> list[Event]:
        return self._read(self._inspector.split(chunk, bare=False))

    def flush(self) -> list[Event]:
        """A missing last newline is no finding here, since saving a capture often loses it."""
        framing = self._inspector.framing
        events = self._read(framing.flush())
        self._linter.feed_tail(framing)
        return events

    def findings(self, is_dump: bool) -> list[Finding]:
        found = self._linter.finish(is_sse=self._inspector.framing.content_type == SSE)
        return [finding for finding in found if not (is_dump and finding.rule == "no-done")]

    def _read(self, frames: Iterable[Frame | Event]) -> list[Event]:
        events = []
        for frame in frames:
            assert isinstance(frame, Frame)
            self._inspector.read_frame(frame)
            if frame.wire != BOM:  # In a capture, that is more likely an editor's than a server's.
                self._linter.feed_frame(frame)
            if frame.event is not None:
                events.append(frame.event)
        return events


def _check_response(response: Response, capture: _Capture, arguments: Namespace) -> int:
    name = capture.name if response.entry is None else f"{capture.name}, entry {response.entry}"
    try:
        response = with_array_as_events(response)
    except UnreadableCapture as problem:
        return complain(f"{name} {problem}")
    inspector = Inspector(
        dialect=arguments.dialect,
        max_event_bytes=arguments.max_event_bytes,
        include_provider_message=arguments.include_provider_message,
    )
    body = Body.STREAM if response.is_stream else Body.JSON_ANSWER
    inspector.read_head(response.status, response.headers, body)
    linting = _LintingInspector(inspector, arguments.dialect) if arguments.lint else None
    try:
        for events in _events_of(response, linting or inspector):
            for event in events if arguments.timeline else ():
                print(capture.timeline.line(event), file=sys.stderr if arguments.json else None)
    except KeyboardInterrupt as interrupt:
        capture.stop(interrupt)
    except UnreadableCapture as problem:
        return complain(f"{name} {problem}")
    report = inspector.finish(capture.interrupt)
    findings = linting.findings(response.is_dump) if linting else []

    if arguments.json:
        fields = report.to_dict()
        if response.entry is not None or not capture.was_named:
            fields["source"] = name  # The arguments alone would not tell which result this is.
        if linting:
            fields["findings"] = [finding.to_dict() for finding in findings]
        print(json.dumps(fields))
    else:
        print("\n".join(result_lines(name, report, findings, was_streamed=response.is_stream)))
    passes = report.outcome == Outcome.COMPLETED if arguments.strict else not report.failure
    return int(not passes or any(finding.severity == "error" for finding in findings))


def _events_of(response: Response, reader: Inspector | _LintingInspector) -> Iterator[list[Event]]:
    yield from map(reader.feed, response.chunks)
    yield reader.flush()
