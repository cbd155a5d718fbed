"""A gateway's `transform`, between upstream's events and the client's bytes."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import cast

from .._framing.frames import Event
from .._framing.sse import SSE
from .._inspect.inspector import Inspector
from .._inspect.verdict import ENDED, OPEN
from .._io.readers import Reader
from .._report import StreamFailed
from .._session.session import Session
from ..dialects._writing import DONE

Transform = Callable[[AsyncIterator[Event]], AsyncIterator[Event]]


class TransformStoppedEarly(Exception):
    """The transform returned before upstream's end, and had written no end of its own."""


class Transformed:
    """The transform sees only payload events. The end, and any error, stay ours to write."""

    def __init__(self, transform: Transform, upstream: Session, content_type: str) -> None:
        self.output = Inspector(headers={"content-type": content_type})
        """Reads what the client is sent, which may be in another dialect than upstream's."""
        self.last_event: Event | None = None
        self.has_own_end = False
        """It ended the answer properly, and left upstream before that had."""
        self._transform = transform
        self._upstream = upstream
        self._wrote_done = False
        self._error: Exception | None = None

    async def frames(self, reader: Reader) -> AsyncGenerator[bytes, None]:
        try:
            async with aclosing(self._upstream_events(reader)) as events:
                results = cast(AsyncGenerator[Event, None], self._transform(events))
                async with aclosing(results):
                    async for event in results:
                        if wire := self._encode(event):
                            yield wire
        except Exception as exc:
            self._error = exc
            return
        await self._conclude(reader)
        if self._needs_done():
            yield DONE

    def pop_error(self) -> Exception | None:
        """What the transform raised. If it were kept, it would make a reference cycle."""
        error = self._error
        self._error = None
        return error

    @property
    def _has_upstream_failed(self) -> bool:
        return self._upstream.inspector.verdict.failure is not None

    async def _upstream_events(self, reader: Reader) -> AsyncGenerator[Event, None]:
        """A failure is raised, so that the transform cannot take it for the end."""
        while not self._upstream.is_over:
            for event in await reader.read():
                yield event
        if self._has_upstream_failed:
            raise StreamFailed(self._upstream.report)

    def _encode(self, event: Event) -> bytes:
        if type(event) is not Event:
            raise TypeError(f"a transform must yield events, not {type(event).__name__}")
        if event.data == "[DONE]":
            self._wrote_done = True
            return b""
        wire = self.output.framing.encode(event)
        self.output.feed(wire)
        if self._has_upstream_failed and _has_ended(self.output):
            return b""  # It would pass the failure off as a success.
        self.last_event = event
        return wire

    async def _conclude(self, reader: Reader) -> None:
        """The transform has returned, perhaps without reading all of upstream."""
        upstream = self._upstream
        if upstream.is_over:
            return
        if _has_ended(upstream.inspector):  # What is left may hold the usage.
            while not upstream.is_over:
                list(await reader.read())
        elif _has_ended(self.output) or self._wrote_done:
            self.has_own_end = True
        else:
            self._error = TransformStoppedEarly()

    def _needs_done(self) -> bool:
        if self._error or self._has_upstream_failed or self.output.framing.content_type != SSE:
            return False
        upstream = self._upstream.inspector
        dialect = self.output.dialect
        if dialect is None or (dialect is upstream.dialect and not self.has_own_end):
            return self._wrote_done or upstream.saw_done
        return self._wrote_done or dialect.ends_at_done


def _has_ended(inspector: Inspector) -> bool:
    phase = inspector.verdict.phase
    return phase is ENDED or (phase is OPEN and inspector.progress.all_finished)
