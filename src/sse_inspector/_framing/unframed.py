"""A body that is no stream: an error's, a JSON answer, or one that is not read at all."""

from .frames import Chunk, Event, Frame, to_bytes


class Unframed:
    """Counts bytes, keeps the first `limit` of them, and gives no frames."""

    __slots__ = ("_kept", "_limit", "byte_count", "content_type")

    heartbeat = b"\n"
    is_mid_frame = False
    is_mid_line = False
    stray_tail = ""
    encode = staticmethod(Event.encode)

    def __init__(self, limit: int = 0, byte_count: int = 0, content_type: str = "") -> None:
        """It may take over from another framing, whose count and type it then keeps."""
        self.content_type = content_type
        self.byte_count = byte_count
        self._limit = limit
        self._kept = bytearray()

    @property
    def tail(self) -> bytes:
        return bytes(self._kept)

    @property
    def is_full(self) -> bool:
        return self.byte_count > self._limit

    def sole_event(self, chunk: Chunk) -> Event | None:
        return None

    def split(self, chunk: Chunk, bare: bool = False) -> list[Frame]:
        chunk = to_bytes(chunk)
        self.byte_count += len(chunk)
        self._kept += chunk[: self._limit - len(self._kept)]
        return []

    def flush(self) -> list[Frame]:
        return []
