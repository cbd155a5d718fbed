"""What the guard raises: a `StreamFailed` that is also the client library's own error.

An SDK then wraps it as it does a reset or a timeout, so an application's handlers go on working.
"""

from functools import cache
from importlib import import_module

from .._io.exchange import Exchange
from .._io.httpx_shapes import Library
from .._report import Report, StreamFailed
from .._session.timers import Expired, Interruption


def error_of(
    exchange: Exchange, report: Report, library: Library, *, is_untouched: bool
) -> Exception | None:
    """What to raise after a last attempt, if anything."""
    session = exchange.session
    cause = exchange.pop_cause()
    if exchange.was_left:
        return library.ReadError("The response was closed during a read.")
    if is_untouched and not isinstance(cause, Interruption):
        return cause  # As with no guard, it raises only if its bytes broke off.
    if report.failure is None:
        return None
    has_failed_at_a_frame = session.last_frame is not None and not is_untouched
    if cause is None or has_failed_at_a_frame:
        return None if session.fails_quietly else _make(library.__name__, "ReadError", report)
    if not isinstance(cause, Interruption):
        return cause  # The library's own error.
    base_name = "ReadTimeout" if isinstance(cause, Expired) else "ReadError"
    return _make(library.__name__, base_name, report)


def _make(library_name: str, base_name: str, report: Report) -> StreamFailed:
    return _class_for(library_name, base_name)(report)


@cache
def _class_for(library_name: str, base_name: str) -> type[StreamFailed]:
    def reduce(error: StreamFailed) -> tuple[object, ...]:
        """A pickle leaves out the request, which the library attaches to its errors."""
        return _make, (library_name, base_name, error.report)

    base = getattr(import_module(library_name), base_name)
    members = {"__module__": "sse_inspector", "__reduce__": reduce, "_request": None}
    return type("StreamFailed", (StreamFailed, base), members)
