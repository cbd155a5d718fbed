"""Normalizing an error response whose body has not been read."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Any

from .. import _clock
from .._errors.envelopes import MAX_BODY_BYTES
from .._errors.failure import Failure
from .._errors.normalize import normalize
from .._inspect.bodies import Body
from .._inspect.options import InspectOptions
from .._io.attempts import Attempts, NextStep, Tally
from .._io.exchange import Exchange
from .._io.httpx_shapes import library_of
from .._io.readers import AsyncReader, BlockingReader
from .._io.source import httpx_source
from .._options import check_count, check_seconds
from .._report import AttemptKind, Report
from .._retry.policy import DEFAULT_POLICY, HoldUntil
from .._session.holdback import HoldBack
from .._session.timers import ERROR_BODY_TIMEOUT
from .errors import error_of
from .reading import read_untouched
from .streams import as_stream

if TYPE_CHECKING:
    import httpx


async def normalize_response(
    response: Any,
    *,
    max_bytes: int = MAX_BODY_BYTES,
    timeout: float = ERROR_BODY_TIMEOUT,
    include_provider_message: bool = False,
) -> Failure | None:
    """The failure of an httpx or httpx2 response, or None for a 2xx. The body stays readable.

    It reads about `max_bytes` at most, for at most `timeout` seconds. After a timeout the body
    gives what was read and then raises `ReadTimeout`.
    """
    check_count("max_bytes", max_bytes)
    check_seconds("timeout", timeout)
    library = library_of(response)
    if response.is_success:
        return None
    if response.is_stream_consumed or response.is_closed:
        return normalize(response, include_provider_message=include_provider_message)
    stream = response.stream
    reader_type = AsyncReader if hasattr(stream, "__aiter__") else BlockingReader
    options = InspectOptions(include_provider_message=include_provider_message)
    peek = _Peek(response, max_bytes, timeout)
    attempts = Attempts(peek, Tally(DEFAULT_POLICY), reader_type, options, on_report=None)
    await attempts.start()
    session = attempts.current.session
    session.timers.allow(inf, _clock.now())
    response.stream = as_stream(attempts, library, stream, is_blocking=reader_type.is_blocking)
    return session.report.failure


class _Peek:
    """The sender of a request that has been sent already."""

    def __init__(self, response: httpx.Response, max_bytes: int, timeout: float) -> None:
        self._library = library_of(response)
        self._source = httpx_source(response, owner=response.stream)
        self._max_bytes = max_bytes
        self._timeout = timeout

    async def send(self, exchange: Exchange) -> bool:
        read_untouched(exchange, self._source, Body.STREAM, link=None)
        exchange.hold = HoldBack(HoldUntil.END, self._max_bytes)
        exchange.session.timers.allow(self._timeout, _clock.now())
        return False

    def review(self, exchange: Exchange, report: Report) -> NextStep:
        return NextStep(is_replayable=False)

    def prepare(self, exchange: Exchange, kind: AttemptKind) -> bool:
        return False

    def error(self, exchange: Exchange, report: Report) -> Exception | None:
        return error_of(exchange, report, self._library, is_untouched=True)
