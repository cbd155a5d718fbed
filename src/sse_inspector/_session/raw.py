"""Two ways to hand chunks on as they came, while a session judges them."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Protocol

from .._framing.frames import Chunk, to_bytes
from . import forwarding
from .session import Items, Session


class ChunkSink(Protocol):
    """What a reader gives its chunks to: a session, or one of the wrappers below."""

    @property
    def is_over(self) -> bool: ...
    def take(self, chunk: Chunk) -> Items: ...
    def end(self, exc: Exception | None = None) -> Items: ...
    def leave(self, exc: BaseException) -> None: ...


class _AroundASession:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.is_over = False

    def end(self, exc: Exception | None = None) -> Items:
        self.is_over = True
        self._session.end(exc)
        return ()

    def leave(self, exc: BaseException) -> None:
        self.is_over = True
        self._session.leave(exc)


class UpToTheFault(_AroundASession):
    """Hands on each chunk, half events included, and nothing after a frame that fails."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        session.use(forwarding.CHUNKS)
        self._size = 0  # Of the chunks so far,
        self._framed_size = 0  # and of the frames in them.

    def take(self, chunk: Chunk) -> Items:
        session = self._session
        if type(chunk) is not bytes:
            chunk = to_bytes(chunk)
        for wire in session.take(chunk):
            self._framed_size += len(wire)
        if session.is_over:
            self.is_over = True
            end = self._framed_size + len(session.last_frame or b"")
            chunk = chunk[: max(end - self._size, 0)]
        self._size += len(chunk)
        return (chunk,) if chunk and not session.inspector.head.is_error else ()


class Untouched(_AroundASession):
    """Hands on every chunk, still compressed, whatever it says. `decode` is for the session."""

    def __init__(self, session: Session, decode: Callable[[bytes], Iterable[bytes]] | None) -> None:
        super().__init__(session)
        session.use(forwarding.UNTOUCHED)
        self._decode = decode

    def take(self, chunk: Chunk) -> Items:
        if self.is_over:
            return ()
        if not self._session.is_over:
            self._inspect(to_bytes(chunk))
        return (chunk,)

    def _inspect(self, chunk: bytes) -> None:
        session = self._session
        pieces = iter([chunk] if self._decode is None else self._decode(chunk))
        while not session.is_over:
            try:
                piece = next(pieces)
            except StopIteration:
                return
            except Exception as exc:  # The caller's own decoder will say so too.
                session.end(exc)
                return
            deque(session.take(piece), maxlen=0)
            if session.inspector.keeps_no_more:  # So nothing more need be unpacked.
                self._decode = None
                return
