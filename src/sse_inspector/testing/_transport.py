"""Playing scripts with no socket: as a transport for httpx and httpx2, or under respx."""

from collections.abc import AsyncIterator, Iterator
from functools import cache
from math import inf
from typing import Any, Self

import anyio

from .._io import interrupts
from .._io.httpx_shapes import library_of
from ._playbook import Playbook, RecordedRequest
from ._script import Script

_AnyTransport: Any = object  # See `GuardTransport`.


class ScriptedTransport(Playbook, _AnyTransport):  # type: ignore[misc]
    """A transport for httpx and httpx2, async or blocking, that really streams.

    client = httpx.AsyncClient(transport=ScriptedTransport(script))
    respx.post(url).mock(side_effect=ScriptedTransport(script).side_effect)
    """

    def side_effect(self, request: Any) -> Any:
        """The next response, for respx."""
        target = request.url.raw_path.decode()
        record = RecordedRequest(request.method, target, dict(request.headers), request.content)
        script, library = self._script_for(record), library_of(request)
        timeout = request.extensions.get("timeout", {}).get("read") or inf
        stream = _stream_class(library)(script, record, library, timeout)
        return library.Response(script.status_code, headers=script.headers, stream=stream)

    def handle_request(self, request: Any) -> Any:
        request.read()
        return self.side_effect(request)

    async def handle_async_request(self, request: Any) -> Any:
        await request.aread()
        return self.side_effect(request)

    def __enter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    def close(self, *exc_info: object) -> None:
        pass

    async def aclose(self, *exc_info: object) -> None:
        pass

    __exit__, __aexit__ = close, aclose


class _Playback:
    def __init__(
        self, script: Script, record: RecordedRequest, library: Any, timeout: float
    ) -> None:
        self._record = record
        self._steps = self._play(script, library, timeout)

    def _play(self, script: Script, library: Any, timeout: float) -> Iterator[bytes | float]:
        for step in script._steps():
            if step is None:
                self._record.finished = True
                raise library.ReadError("The script reset the connection.")
            if isinstance(step, float) and step > timeout:
                yield float(timeout)
                raise library.ReadTimeout("The script stalled past the read timeout.")
            yield step
        self._record.finished = True

    def __iter__(self) -> Iterator[bytes]:
        for step in self._steps:
            if isinstance(step, bytes):
                yield step
            else:
                interrupts.sleep(step)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        await anyio.lowlevel.checkpoint()
        for step in self._steps:
            if isinstance(step, bytes):
                return step
            await anyio.sleep(step)
        raise StopAsyncIteration

    def close(self) -> None:
        if not self._record.finished:
            self._record.hung_up = self._record.finished = True

    async def aclose(self) -> None:
        self.close()


@cache
def _stream_class(library: Any) -> type:
    return type("ScriptedStream", (_Playback, library.AsyncByteStream, library.SyncByteStream), {})
