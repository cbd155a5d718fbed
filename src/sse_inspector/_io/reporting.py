"""Telling the application: through `on_report`, and in the log."""

import logging
import traceback
from collections.abc import Awaitable, Callable
from inspect import isawaitable, iscoroutinefunction

import anyio

from .._report import Report

log = logging.getLogger("sse_inspector")

OnReport = Callable[[Report], object]


def check_callback(on_report: OnReport | None, *, is_blocking: bool = False) -> None:
    if on_report is not None and not callable(on_report):
        raise TypeError("on_report must be a function that takes a report")
    if is_blocking and iscoroutinefunction(on_report):
        raise TypeError("on_report is a coroutine function, which a blocking client cannot await")


async def notify(on_report: OnReport | None, report: Report, *, is_blocking: bool = False) -> None:
    if on_report is None:
        return
    try:
        result = on_report(report)
        if isawaitable(result) and not is_blocking:
            await _shielded(result)
    except Exception:
        log.exception("on_report raised; the stream goes on")


async def _shielded(result: Awaitable[object]) -> None:
    """A stream that was cancelled is reported too."""
    with anyio.CancelScope(shield=True):
        await result


def log_frames(words: str, exc: BaseException) -> None:
    """An exception's text could hold a key or a prompt. Its frames cannot."""
    log.warning(
        "%s %s:\n%s", words, type(exc).__name__, "".join(traceback.format_tb(exc.__traceback__))
    )
