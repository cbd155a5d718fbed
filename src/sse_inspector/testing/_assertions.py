"""Asserting on a stream, and sweeping over its splits and cuts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing

from .._answer import ToolCall
from .._errors.redaction import label
from .._framing.frames import to_bytes
from .._inspect.inspector import Inspector
from .._io.source import Source
from .._json import NOT_JSON, load
from .._report import Report
from .._timeline import describe
from .._watch import Watch
from ._lint.driver import blocking_source, lint_source
from ._script import Script

_SHOWN_EVENTS = 30
_SHOWN_ARGUMENTS = 500

WantedCall = str | ToolCall | tuple[str, Mapping[str, object] | str]


def assert_stream(
    source: object,
    *,
    outcome: str | None = None,
    category: str | None = None,
    text: str | None = None,
    tool_calls: Sequence[WantedCall] | None = None,
    conforms: bool = False,
    **fields: object,
) -> Report:
    """Assert how a stream ended, and return its report. A failure shows the events.

    >>> body = Script("chat").tool_call("weather", {"city": "Bern"}).body
    >>> _ = assert_stream(body, tool_calls=[("weather", {"city": "Bern"})], conforms=True)

    `source` is bytes, an iterable of chunks, a response that is blocking or already read, or a
    `Script`. `outcome` is "completed" unless it or a `category` is given. `text` is the whole
    answer, and `tool_calls` are all of its calls: each a name and its arguments, a name alone, or a
    `ToolCall`. With `conforms`, `lint` must find no error. `fields` are any others of the report.
    """
    __tracebackhide__ = True
    if unknown := fields.keys() - set(Report.__struct_fields__):
        raise TypeError(f"a report has no field {min(unknown)!r}")
    if tool_calls is not None:
        _check_forms(tool_calls)
    recording = _Recording(blocking_source(source))
    report, answer = recording.play(keep_answer=tool_calls is not None or "answer" in fields)

    if outcome is None and category is None:
        outcome = "completed"
    named = {"outcome": outcome, "category": category, "text": text}
    wanted = {name: value for name, value in named.items() if value is not None} | fields
    problems = _field_problems(report, answer, wanted)
    if tool_calls is not None:
        problems += _call_problems(report.answer.tool_calls if report.answer else (), tool_calls)
    if conforms:
        problems += _lint_problems(recording)
    if problems:
        raise AssertionError("\n".join([*problems, "", *_timeline(recording, report)]))
    return report


class _Recording:
    """A source, and the bytes that have been read from it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.wire = bytearray()

    def play(self, keep_answer: bool) -> tuple[Report, str]:
        """Read the source as a client would. Returns the report and the text."""
        replay = Source(self._chunks(), None, self.source.status, self.source.headers)
        with closing(self.source), Watch(replay, False, {"keep_answer": keep_answer}) as stream:
            text = "".join(stream.text())
        return stream.report, text

    def _chunks(self) -> Iterator[bytes]:
        for chunk in map(to_bytes, self.source):
            self.wire += chunk
            yield chunk


def _field_problems(report: Report, text: str, wanted: Mapping[str, object]) -> list[str]:
    found = {name: getattr(report, name) for name in Report.__struct_fields__}
    found["outcome"] = str(report.outcome)
    found["category"] = report.failure and str(report.failure.category)
    found["text"] = text
    return [
        f"{name} is {found[name]!r}, not {value!r}"
        for name, value in wanted.items()
        if found[name] != value
    ]


def _check_forms(calls: object) -> None:
    if not isinstance(calls, list | tuple) or not all(map(_is_wanted_call, calls)):
        raise TypeError("tool_calls must be a list of (name, arguments) pairs, names or ToolCalls")


def _is_wanted_call(call: object) -> bool:
    if isinstance(call, list | tuple):
        return len(call) == 2 and isinstance(call[0], str)
    return isinstance(call, str | ToolCall)


def _call_problems(calls: Sequence[ToolCall], wanted: Sequence[WantedCall]) -> list[str]:
    if len(calls) == len(wanted) and all(map(_matches, calls, wanted)):
        return []
    return [f"tool_calls is {_shown(calls)}, not {_shown(wanted)}"]


def _matches(call: ToolCall, wanted: WantedCall) -> bool:
    """A name, with or without arguments, stands for a call that is whole."""
    if isinstance(wanted, ToolCall):
        is_same_call = (call.id, call.name, call.whole) == (wanted.id, wanted.name, wanted.whole)
        return is_same_call and _value_of(call.arguments) == _value_of(wanted.arguments)
    if isinstance(wanted, str):
        return call.whole and call.name == wanted
    name, arguments = wanted
    return call.whole and call.name == name and _value_of(call.arguments) == _value_of(arguments)


def _value_of(arguments: object) -> object:
    """JSON text is compared by its value, and a free-form tool's input as it is."""
    value = load(arguments) if isinstance(arguments, str) else NOT_JSON
    return arguments if value is NOT_JSON else value


def _shown(calls: Sequence[WantedCall]) -> str:
    return f"[{', '.join(map(_shown_call, calls))}]"


def _shown_call(call: WantedCall) -> str:
    if not isinstance(call, ToolCall):
        return repr(call)
    state = "" if call.whole else " (not whole)"
    return f"{label(call.name)}({label(call.arguments, _SHOWN_ARGUMENTS)}){state}"


def _lint_problems(recording: _Recording) -> list[str]:
    source = recording.source
    findings = lint_source(Source([recording.wire], None, source.status, source.headers))
    if all(finding.severity != "error" for finding in findings):
        return []
    return ["the stream does not conform:", *(f"  {finding}" for finding in findings)]


def _timeline(recording: _Recording, report: Report) -> list[str]:
    inspector = Inspector(status=recording.source.status, headers=recording.source.headers)
    events = inspector.feed(recording.wire) + inspector.flush()
    hidden = max(0, len(events) - _SHOWN_EVENTS)
    lines = [f"   … {hidden} earlier events"] if hidden else []
    for number, event in enumerate(events[hidden:], hidden + 1):
        lines.append(f"{number:>4}  {describe(event)}")
    ending = report.failure.message if report.failure else f"The stream is {report.outcome}."
    return [*lines, f" end  after {len(recording.wire)} bytes: {ending}"]


def every_split(script: Script) -> Iterator[list[bytes]]:
    """The script's body as two chunks, split at each byte in turn; then byte by byte."""
    body = script.body
    for at in range(1, len(body)):
        yield [body[:at], body[at:]]
    yield [body[at : at + 1] for at in range(len(body))]


def every_cut(script: Script, *, by: str = "byte") -> Iterator[Script]:
    """The script cut at each byte, or with `by="event"` at each event, before its answer is whole.

    Every one of them is a truncated stream.
    """
    if by not in ("byte", "event"):
        raise ValueError(f"by must be 'byte' or 'event', not {by!r}")
    healthy = script._healthy
    cuts = range(healthy.size_when_whole()) if by == "byte" else healthy.frame_starts_until_whole()
    return (script.cut(byte=cut) for cut in cuts)
