"""Asserting on a stream, and sweeping over its splits and cuts."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._framing.framer import EventTooLarge, Framer
from .._framing.frames import Event, to_bytes
from .._io.httpx_shapes import library_of
from .._io.source import source_of
from .._report import Report
from .._timeline import describe
from .._watch import watch
from ._script import Script

_SHOWN = 30


def assert_stream(
    source: object,
    *,
    outcome: str | None = None,
    category: str | None = None,
    text: str | None = None,
    **fields: object,
) -> Report:
    """Assert how a stream ended, and return its report. A failure shows the events.

    `source` is bytes, an iterable of chunks, or a response that is blocking or already read.
    `outcome` is "completed" unless it or a `category` is given. `text` is the whole answer;
    `fields` are any others of the report, such as `has_tool_call`.
    """
    __tracebackhide__ = True
    if unknown := fields.keys() - set(Report.__struct_fields__):
        raise TypeError(f"a report has no field {min(unknown)!r}")
    opened = source_of([source] if isinstance(source, str | bytes | bytearray) else source)
    if not opened.is_blocking:
        raise TypeError("read an async source first: `await response.aread()`, or list its chunks")
    wire = bytearray()

    def record(chunks: Any) -> Iterator[Any]:
        for chunk in chunks:
            wire.extend(to_bytes(chunk))
            yield chunk

    replay: Any = record(opened)
    if opened.response is not None:
        headers = {k: v for k, v in opened.response.headers.items() if k != "content-encoding"}
        replay = library_of(opened.response).Response(
            opened.status, headers=headers, content=replay
        )
    with watch(replay, raise_on_failure=False) as stream:
        answer = "".join(stream.text())
    opened.close()
    report = stream.report

    found = {name: getattr(report, name) for name in fields}
    found |= {"outcome": str(report.outcome), "text": answer}
    found["category"] = report.failure and str(report.failure.category)
    outcome = outcome or (None if category else "completed")
    named = {"outcome": outcome, "category": category, "text": text}
    wanted = {name: value for name, value in named.items() if value is not None} | fields
    wrong = [f"{k} is {found[k]!r}, not {v!r}" for k, v in wanted.items() if found[k] != v]
    if wrong:
        raise AssertionError("\n".join([*wrong, "", *_timeline(bytes(wire), report)]))
    return report


def _timeline(wire: bytes, report: Report) -> list[str]:
    events: list[Event] = []
    with suppress(EventTooLarge):
        events = Framer().feed(wire)
    first = max(0, len(events) - _SHOWN)
    lines = [f"   … {first} earlier events"] if first else []
    lines += (f"{n:>4}  {describe(event)}" for n, event in enumerate(events[first:], first + 1))
    ending = report.failure.message if report.failure else f"The stream is {report.outcome}."
    return [*lines, f" end  after {len(wire)} bytes: {ending}"]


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
