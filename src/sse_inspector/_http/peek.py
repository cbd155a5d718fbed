"""Normalizing an error response whose body has not been read."""

from time import monotonic
from typing import Any

from .._errors.envelopes import MAX_BODY_BYTES
from .._errors.failure import Failure
from .._errors.normalize import normalize
from .._inspector import InspectOptions
from .._options import check_count, check_seconds
from .._streams.monitor import ERROR_BODY_TIMEOUT, Timers
from .._streams.readers import AsyncReader, BlockingReader
from .._streams.source import library_of
from .bodies import Tee, as_stream, beneath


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
    if library_of(response) is None:
        raise TypeError(f"expected an httpx or httpx2 response, not {type(response).__name__}")
    if response.is_success:
        return None
    if response.is_stream_consumed or response.is_closed:
        return normalize(response, include_provider_message=include_provider_message)
    source = beneath(response)
    options = InspectOptions(include_provider_message=include_provider_message)
    tee = Tee(Timers(monotonic()), source.status, source.headers, options)
    tee.attach(source)
    tee.hold(timeout, max_bytes)
    kind = AsyncReader if hasattr(source.chunks, "__aiter__") else BlockingReader
    response.stream = as_stream(kind, source, tee)
    await response.stream.prime()
    return tee.report.failure
