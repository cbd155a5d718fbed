"""The checks: what each one sends through a gateway, and how it judges what comes out."""

from collections.abc import Callable, Iterable, Sequence

import msgspec
from msgspec.structs import replace

from ..._errors.wording import Wording
from ..._options import check_choice
from ...dialects._registry import BUILT_IN
from .._script import Script
from . import judging
from .observation import Observation
from .sample import ARGUMENTS, COMPLAINT, TOOL, WORDS


class Check(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    sent: str
    why: str
    script: Callable[[Script, Sequence[str]], Script]
    """What upstream sends, given the healthy answer and the keys that it knows."""
    problem: Callable[[Observation], str | None]
    declares_tool: bool = False
    client_leaves: bool = False
    """The client hangs up at the first text."""
    awaits_hang_up: bool = False
    """It is judged only once upstream's connection has closed, or the time is up."""
    fails_retries: bool = False
    """Otherwise a retry gets the healthy answer."""
    needs_intact: bool = True
    """Its result means nothing for a gateway that cannot pass a healthy answer on."""


def _quoting(keys: Sequence[str]) -> str:
    return f"Incorrect API key provided: {' '.join(keys)}"


def _refuse_the_key(healthy: Script, keys: Sequence[str]) -> Script:
    wording = Wording(401, "authentication_error", "invalid_api_key", _quoting(keys))
    return Script.status(401, BUILT_IN[healthy.dialect].error_body(wording))


def _throttle(healthy: Script, keys: Sequence[str]) -> Script:
    wording = Wording(429, "rate_limit_error", "rate_limit_exceeded", COMPLAINT)
    return Script.status(429, BUILT_IN[healthy.dialect].error_body(wording), retry_after=1)


def _go_on_slowly(healthy: Script, keys: Sequence[str]) -> Script:
    """Some gateways notice that a client has left only when they next write to it."""
    return healthy.text(*["more "] * 300).delayed(0.03).stall(at="before_end")


_PAGE = f"<!doctype html>\n<title>{COMPLAINT}</title>\n\n<p>{COMPLAINT}</p>\n"
_PARTIAL_SUCCESS = "The SDK raises nothing, so what has come so far passes for the whole answer."
_EMPTY_SUCCESS = "The SDK raises nothing, so an empty answer passes for a success."
_LEAK = "Providers quote keys in errors, so whatever key the gateway uses reaches its clients."

INTACT = Check(
    name="intact",
    sent="a healthy answer with a tool call and usage, in 7-byte chunks",
    why="The client gets another answer than the model gave, or one that it cannot read.",
    script=lambda healthy, _: healthy.tool_call(TOOL, ARGUMENTS).sliced(7),
    problem=judging.altered_answer,
    declares_tool=True,
    needs_intact=False,
)
# What is left of `intact` when it is skipped. Or a gateway that always fails would score well.
TEXT_ARRIVES = replace(
    INTACT,
    sent="a healthy answer of plain text",
    why="Even with intact skipped, the other checks mean nothing unless plain text gets through.",
    script=lambda healthy, _: healthy,
    problem=judging.altered_text,
    declares_tool=False,
)

_HEALTHY = (
    INTACT,
    Check(
        name="unbuffered",
        sent="the text of an answer, then a long pause",
        why="The user stares at nothing until the whole answer is there.",
        script=lambda healthy, _: healthy.stall(at="before_end"),
        problem=judging.no_text,
        client_leaves=True,
    ),
    Check(
        name="disconnect",
        sent="a long, slow answer, which the client leaves",
        why="The model goes on generating, and billing, for nobody.",
        script=_go_on_slowly,
        problem=judging.upstream_left_open,
        client_leaves=True,
        awaits_hang_up=True,
    ),
)
_FAULTS = (
    Check(
        name="cut",
        sent="some text, then a clean EOF before the end",
        why=_PARTIAL_SUCCESS,
        script=lambda healthy, _: healthy.cut(),
        problem=judging.hidden_failure,
    ),
    Check(
        name="half_event",
        sent="some text, then a clean EOF inside an event",
        why="The SDK drops the half event and succeeds, or raises a JSON error that hides why.",
        script=lambda healthy, _: healthy.cut(byte=healthy.body.index(WORDS[3].encode())),
        problem=judging.hidden_failure_or_half_event,
    ),
    Check(
        name="reset",
        sent="some text, then a connection reset",
        why=_PARTIAL_SUCCESS,
        script=lambda healthy, _: healthy.reset(),
        problem=judging.hidden_failure,
    ),
    Check(
        name="error_event",
        sent="some text, an error event, then [DONE]",
        why=_PARTIAL_SUCCESS,
        script=lambda healthy, _: healthy.error("server", message=COMPLAINT, done=True),
        problem=judging.hidden_failure,
    ),
    Check(
        name="malformed",
        sent="some text, an event of broken JSON, then a clean EOF",
        why=_PARTIAL_SUCCESS,
        script=lambda healthy, _: healthy.malformed().cut(),
        problem=judging.hidden_failure,
    ),
    Check(
        name="no_repeat",
        sent="some text, then a reset; to a retry, the whole answer",
        why="The user sees two answers run together, and a tool call may run twice.",
        script=lambda healthy, _: healthy.reset(at="before_end"),
        problem=judging.repeated_text,
    ),
    Check(
        name="early_error",
        sent="an overload error before any output",
        why="The client takes an empty answer for a success, where a retry would have been safe.",
        script=lambda healthy, _: healthy.error(at="before_output", message=COMPLAINT),
        problem=judging.hidden_failure,
    ),
    Check(
        name="empty",
        sent="status 200 and no bytes",
        why=_EMPTY_SUCCESS,
        script=lambda healthy, _: healthy.cut(at="start"),
        problem=judging.hidden_failure,
    ),
    Check(
        name="html",
        sent="a web page under status 200",
        why=_EMPTY_SUCCESS,
        script=lambda healthy, _: Script.status(200, _PAGE),
        problem=judging.hidden_failure,
    ),
)
_REFUSALS = (
    Check(
        name="key_in_event",
        sent="some text, then an error event that quotes the key",
        why=_LEAK,
        script=lambda healthy, keys: healthy.error("server", message=_quoting(keys)),
        problem=judging.leaked_key,
    ),
    Check(
        name="key_in_status",
        sent="status 401 with a body that quotes the key",
        why=_LEAK,
        script=_refuse_the_key,
        problem=judging.leaked_key,
    ),
    Check(
        name="rate_limit",
        sent="status 429 with Retry-After: 1, to every attempt",
        why="Without the status and the delay, the client cannot back off as upstream asks.",
        script=_throttle,
        problem=judging.lost_rate_limit,
        fails_retries=True,
        needs_intact=False,
    ),
)
# The checks of one round run together. Refusals come last, because they trip circuit breakers.
_ROUNDS = (_HEALTHY, _FAULTS, _REFUSALS)

NAMES = tuple(check.name for checks in _ROUNDS for check in checks)


def rounds_without(skip: Iterable[str]) -> list[list[Check]]:
    """The checks to run, round by round. The very first is `INTACT` or `TEXT_ARRIVES`."""
    if isinstance(skip, str):
        raise TypeError("skip must be a list of names, not one string")
    skipped = list(skip)
    for name in skipped:
        check_choice("each of skip", name, NAMES)
    rounds = [[check for check in checks if check.name not in skipped] for checks in _ROUNDS]
    if INTACT.name in skipped:
        rounds[0].insert(0, TEXT_ARRIVES)
    return rounds
