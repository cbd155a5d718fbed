"""Undoing a `Content-Encoding` a bounded piece at a time. httpx would unpack a bomb all at once."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Protocol

from .._errors.failure import Category, stream_failure
from .._session.timers import Interruption

_PIECE = 1024 * 1024
_INPUT_STEP = 16 * 1024  # What follows a member is copied, so many small ones need small inputs.
_ZSTANDARD_STEP = 256  # It has no limit on its output, but this much gives 8 MiB at most.


class _Member(Protocol):
    """One compressed unit. A body may be several in a row."""

    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def unpack(self, data: bytes) -> Iterator[bytes]: ...


class Decoder:
    def __init__(self, stages: list["_Stage"], error: type[Exception]) -> None:
        self._stages = stages
        self._error = error

    def decode(self, chunk: bytes) -> Iterator[bytes]:
        pieces: Iterable[bytes] = (chunk,)
        for stage in self._stages:
            pieces = stage.decode(pieces)
        try:
            yield from filter(None, pieces)
        except Exception as error:  # Each codec has a class of its own.
            raise self._error(str(error)) from error

    def finish(self) -> None:
        if any(stage.is_mid_member for stage in self._stages):
            message = "The stream stopped in the middle of its compressed data."
            raise Interruption(stream_failure(Category.STREAM, message))


def decoder_for(content_encoding: str, error: type[Exception]) -> Decoder | None:
    """None if there is nothing to undo. As in httpx, an encoding that we lack is left as it is."""
    if not content_encoding:
        return None
    names = (name.strip().lower() for name in reversed(content_encoding.split(",")))
    stages = [_Stage(start) for name in names if (start := _codec(name))]
    return Decoder(stages, error) if stages else None


class _Stage:
    """One encoding."""

    def __init__(self, start: Callable[[bytes], _Member]) -> None:
        self._start = start
        self._member: _Member | None = None

    @property
    def is_mid_member(self) -> bool:
        return self._member is not None

    def decode(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            for start in range(0, len(chunk), _INPUT_STEP):
                yield from self._decode(chunk[start : start + _INPUT_STEP])

    def _decode(self, data: bytes) -> Iterator[bytes]:
        while data:
            member = self._member = self._member or self._start(data)
            yield from member.unpack(data)
            if not member.eof:
                return
            data = member.unused_data.lstrip(b"\0")  # gzip may be padded.
            self._member = None


class _Wrapper:
    def __init__(self, decompressor: Any) -> None:
        self._decompressor = decompressor

    @property
    def eof(self) -> bool:
        return bool(self._decompressor.eof)

    @property
    def unused_data(self) -> bytes:
        return bytes(self._decompressor.unused_data)


class _Zlib(_Wrapper):
    def unpack(self, data: bytes) -> Iterator[bytes]:
        while piece := self._decompressor.decompress(data, _PIECE):
            yield piece
            if self.eof:
                return
            data = self._decompressor.unconsumed_tail


class _Zstd(_Wrapper):
    def unpack(self, data: bytes) -> Iterator[bytes]:
        yield self._decompressor.decompress(data, _PIECE)
        while not (self.eof or self._decompressor.needs_input):
            yield self._decompressor.decompress(b"", _PIECE)


class _Zstandard(_Wrapper):
    _unread = b""

    @property
    def unused_data(self) -> bytes:
        return super().unused_data + self._unread

    def unpack(self, data: bytes) -> Iterator[bytes]:
        output = bytearray()
        for start in range(0, len(data), _ZSTANDARD_STEP):
            output += self._decompressor.decompress(data[start : start + _ZSTANDARD_STEP])
            if self.eof:
                self._unread = data[start + _ZSTANDARD_STEP :]
                break
            if len(output) >= _PIECE:
                yield bytes(output)
                output.clear()
        yield bytes(output)


class _Brotli(_Wrapper):
    unused_data = b""

    @property
    def eof(self) -> bool:
        return bool(self._decompressor.is_finished())

    def unpack(self, data: bytes) -> Iterator[bytes]:
        # Before version 1.2 it has no limit on its output.
        has_limit = hasattr(self._decompressor, "can_accept_more_data")
        limit = {"output_buffer_limit": _PIECE} if has_limit else {}
        while piece := self._decompressor.process(data, **limit):
            yield piece
            if self.eof:
                return
            data = b""


def _deflate(opening: bytes) -> _Member:
    has_header = opening[0] & 0x0F == zlib.DEFLATED  # Some servers leave it out.
    return _Zlib(zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS))


def _codec(name: str) -> Callable[[bytes], _Member] | None:
    """It uses the packages that make httpx and httpx2 ask for the encoding."""
    if name == "gzip":
        return lambda opening: _Zlib(zlib.decompressobj(zlib.MAX_WBITS | 16))
    if name == "deflate":
        return _deflate
    if name == "br" and (brotli := _installed("brotli", "brotlicffi")):
        return lambda opening: _Brotli(brotli.Decompressor())
    if name == "zstd" and (zstd := _installed("compression.zstd", "backports.zstd")):
        return lambda opening: _Zstd(zstd.ZstdDecompressor())
    if name == "zstd" and (zstandard := _installed("zstandard")):
        return lambda opening: _Zstandard(zstandard.ZstdDecompressor().decompressobj())
    return None


@cache
def _installed(*names: str) -> ModuleType | None:
    for name in names:
        try:
            return import_module(name)
        except ImportError:
            continue
    return None
