"""The options of everything that reads one stream."""

from math import inf
from typing import TypedDict, cast

from .._inspect.options import InspectOptions, check_options
from .._options import check_seconds
from .timers import Timers


class TimerOptions(TypedDict, total=False):
    deadline: float | None
    first_output_timeout: float | None
    idle_timeout: float | None


class StreamOptions(InspectOptions, TimerOptions, total=False):
    pass


def start_timers(options: StreamOptions, now: float) -> tuple[Timers, InspectOptions]:
    """Start the timers that `options` asks for, and return the other options."""
    if not options:
        return Timers(now), {}
    for name in TimerOptions.__annotations__:
        check_seconds(name, options.get(name), optional=True)
    timers = Timers(
        now,
        deadline=now + (options.get("deadline") or inf),
        first_output=options.get("first_output_timeout") or inf,
        idle=options.get("idle_timeout") or inf,
    )
    others = {
        name: value for name, value in options.items() if name not in TimerOptions.__annotations__
    }
    inspect_options = cast(InspectOptions, others)
    check_options(inspect_options)
    return timers, inspect_options
