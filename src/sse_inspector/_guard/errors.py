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
    """What to raise after a last attempt. An untouched body raises only if its bytes broke off."""
    session = exchange.session
    cause = exchange.pop_cause()
    if exchange.was_left:
        return library.ReadError("The response was closed during a read.")
    if session.last_frame is not None and not is_untouched:
        cause = None  # The stream had failed before its connection did.
    if cause is not None and not isinstance(cause, Interruption):
        return cause if is_untouched or report.failure is not None else None
    if report.failure is None or (cause is None and (is_untouched or session.is_tolerated)):
        return None
    return _make(
        library.__name__, "ReadTimeout" if isinstance(cause, Expired) else "ReadError", report
    )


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
