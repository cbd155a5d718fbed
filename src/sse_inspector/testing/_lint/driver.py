"""`lint`: feed a whole source to a linter."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from ..._framing.frames import Chunk, Frame
from ..._framing.sse import SSE
from ..._inspect.inspector import Inspector
from ..._io.source import Source, source_of
from .._script import Script
from .linter import Finding, Linter


def lint(source: object, dialect: str | None = None) -> list[Finding]:
    """Check a stream against the grammar of `chat`, `responses`, `anthropic` or `gemini`.

    >>> lint(Script("chat").text("Hi").body.replace(b"data: [DONE]", b""))[0].rule
    'no-done'

    `source` is bytes, an iterable of chunks, a response that is blocking or already read, or a
    `Script`. A cut is no finding, and nor is a provider's error: those are the verdict's business.
    """
    with closing(blocking_source(source)) as opened:
        return lint_source(opened, dialect)


def lint_source(
    source: Source, dialect: str | None = None, *, excuses_habits: bool = True
) -> list[Finding]:
    """Without `excuses_habits`, a stream gains nothing by looking like a provider's own."""
    linter = Linter(dialect, excuses_habits=excuses_habits)
    inspector = Inspector(status=source.status, headers=source.headers)  # It picks the framing.
    for chunk in _until_it_breaks(source):
        for frame in inspector.split(chunk, bare=False):
            assert isinstance(frame, Frame)
            linter.feed_frame(frame)
    framing = inspector.framing
    for frame in framing.flush():
        linter.feed_frame(frame, is_terminated=False)
    linter.feed_tail(framing)
    return linter.finish(is_sse=framing.content_type == SSE)


def blocking_source(given: object) -> Source:
    if isinstance(given, Script):
        return Source([given.body], None, given.status_code, given.headers)
    source = source_of([given] if isinstance(given, str | bytes | bytearray) else given)
    if not source.is_blocking:
        raise TypeError("read an async source first: `await response.aread()`, or list its chunks")
    return source


def _until_it_breaks(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    with suppress(Exception):  # A dropped connection is a cut.
        yield from chunks
