"""Amazon's binary event stream, which Bedrock answers in.

A frame is a prelude, headers, a payload, and a CRC32 of all that. The prelude is the frame's
length, the headers' length, and a CRC32 of those two, so a length can be trusted at once.
"""

import struct
from functools import lru_cache
from zlib import crc32

import msgspec

from .._json import DECODE_ERRORS, as_object, dump, load
from .frames import Chunk, Event, Flaw, Frame, to_bytes, too_large

AWS_FRAMES = "application/vnd.amazon.eventstream"

_PRELUDE = struct.Struct(">III")
_LENGTHS = struct.Struct(">II")
_CRC = struct.Struct(">I")
_SMALLEST = _PRELUDE.size + _CRC.size
_MAX_HEADERS = 128 * 1024
_MAX_REMEMBERED_HEADERS = 512
_BYTES = 6
_STRING = 7
_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # By type, for all but those two.

_BAD_CHECKSUM = Flaw("A frame's checksum is wrong.", "bad_checksum")
_BAD_FRAME = Flaw("A frame's headers or lengths are not valid.", "malformed_frame")


class _Invoked(msgspec.Struct):
    """The payload of an invoke `chunk`: the model's own event, in base64."""

    content: bytes = msgspec.field(name="bytes")


_decode_invoked = msgspec.json.Decoder(_Invoked).decode


def encode_frame(headers: dict[str, str], payload: bytes) -> bytes:
    fields = b""
    for name, text in headers.items():
        value = text.encode()
        fields += (
            bytes([len(name)]) + name.encode() + struct.pack(">BH", _STRING, len(value)) + value
        )
    lengths = _LENGTHS.pack(_SMALLEST + len(fields) + len(payload), len(fields))
    frame = lengths + _CRC.pack(crc32(lengths)) + fields + payload
    return frame + _CRC.pack(crc32(frame))


def encode_exception(kind: str, payload: object) -> bytes:
    headers = {
        ":exception-type": kind,
        ":content-type": "application/json",
        ":message-type": "exception",
    }
    return encode_frame(headers, dump(payload).encode())


def _encode_event(event: Event) -> bytes:
    headers = {
        ":event-type": event.event,
        ":content-type": "application/json",
        ":message-type": "event",
    }
    payload = event.data.encode("utf-8", "backslashreplace")
    if event.event == "chunk":
        payload = msgspec.json.encode(_Invoked(payload))
    return encode_frame(headers, payload)


class AwsFraming:
    __slots__ = ("_limit", "_needed", "_tail", "byte_count")

    content_type = AWS_FRAMES
    heartbeat = _encode_event(Event("heartbeat", "{}"))  # AWS's clients skip an unknown event.
    is_mid_line = False
    stray_tail = ""
    encode = staticmethod(_encode_event)

    def __init__(self, limit: int) -> None:
        self.byte_count = 0
        self._limit = limit
        self._tail = bytearray()
        self._needed = _PRELUDE.size  # How long the tail must be before it is worth a look.

    @property
    def tail(self) -> bytes:
        return bytes(self._tail)

    @property
    def is_mid_frame(self) -> bool:
        return bool(self._tail)

    def sole_event(self, chunk: Chunk) -> Event | None:
        return None

    def split(self, chunk: Chunk, bare: bool = False) -> list[Frame]:
        data = to_bytes(chunk)
        self.byte_count += len(data)
        if self._tail:
            self._tail += data
            if len(self._tail) < self._needed:
                return []
            data = self.tail
        frames = []
        start = 0
        self._needed = _PRELUDE.size
        while len(data) - start >= _PRELUDE.size:
            size, headers_size, checksum = _PRELUDE.unpack_from(data, start)
            if crc32(data[start : start + _LENGTHS.size]) != checksum:
                frame = Frame(b"", flaw=_BAD_CHECKSUM)
            elif size > self._limit:
                frame = Frame(b"", flaw=too_large(self._limit))
            elif headers_size > _MAX_HEADERS or headers_size > size - _SMALLEST:
                frame = Frame(b"", flaw=_BAD_FRAME)
            elif len(data) - start < size:
                self._needed = size
                break
            else:
                frame = _read_frame(data[start : start + size], headers_size)
            frames.append(frame)
            start = len(data) if frame.flaw else start + size
        self._tail = bytearray(data[start:])
        return frames

    def flush(self) -> list[Frame]:
        return []


def _read_frame(wire: bytes, headers_size: int) -> Frame:
    if crc32(wire[: -_CRC.size]) != int.from_bytes(wire[-_CRC.size :]):
        return Frame(b"", flaw=_BAD_CHECKSUM)
    payload_at = _PRELUDE.size + headers_size
    read_headers = _remembered_headers if headers_size <= _MAX_REMEMBERED_HEADERS else _headers_in
    headers = read_headers(wire[_PRELUDE.size : payload_at])
    if headers is None:
        return Frame(b"", flaw=_BAD_FRAME)
    payload = wire[payload_at : -_CRC.size]
    if headers.get(":message-type") in ("exception", "error"):
        return Frame(wire, _error_event(headers, payload))
    name = headers.get(":event-type") or "message"
    if name == "chunk":
        try:
            payload = _decode_invoked(payload).content
        except DECODE_ERRORS:
            if "bytes" in as_object(load(payload)):
                return Frame(b"", flaw=_BAD_FRAME)
    return Frame(wire, Event(name, payload.decode("utf-8", "replace")))


def _error_event(headers: dict[str, str], payload: bytes) -> Event:
    """The same error as an SSE stream would have it."""
    error = {
        "message": headers.get(":error-message"),
        **as_object(load(payload)),
        "type": headers.get(":exception-type") or headers.get(":error-code"),
    }
    return Event("error", dump(error))


def _headers_in(data: bytes) -> dict[str, str] | None:
    """Those whose values are strings. None if the bytes are no valid headers."""
    headers = {}
    at = 0
    while at < len(data):
        type_at = at + 1 + data[at]
        if type_at >= len(data):
            return None
        name = data[at + 1 : type_at].decode("utf-8", "replace")
        kind = data[type_at]
        at = type_at + 1
        if kind in (_BYTES, _STRING):
            size = int.from_bytes(data[at : at + 2])
            at += 2
        elif kind in _VALUE_SIZES:
            size = _VALUE_SIZES[kind]
        else:
            return None
        if kind == _STRING:
            headers[name] = data[at : at + size].decode("utf-8", "replace")
        at += size
    return headers if at == len(data) else None


_remembered_headers = lru_cache(maxsize=64)(_headers_in)  # A stream repeats a few sets of them.
