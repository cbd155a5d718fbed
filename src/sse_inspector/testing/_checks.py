"""What the probe sends through a gateway, and how it judges what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from .._errors.failure import evidence_of
from .._errors.headers import parse_retry_after
from .._report import Outcome, Report
from ._playbook import RecordedRequest
from ._script import Script

WORDS = ("Alpha ", "bravo ", "čárka ", "дельта ", "echo🙂 ", "foxtrot.")
CANARY = "sk-proj-probeCanary0123456789abcdefghijklmnopqrstuvwxyzABCD"
_ARGUMENTS = {"first": "golf", "padding": "-" * 20, "last": "hotel"}


@dataclass
class Sight:
    """What a client of the gateway saw, and what upstream saw meanwhile."""

    requests: list[RecordedRequest] = field(default_factory=list)
    secrets: list[str] = field(default_factory=lambda: [CANARY])
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    text: str = ""
    report: Report = field(default_factory=lambda: Report(Outcome.OPEN))
    aborted: bool = False
    timed_out: bool = False
    left: bool = False
    upstream_closed: bool = False

    @property
    def is_whole(self) -> bool:
        """The client has the healthy answer, once: at first try, or after a retry."""
        ended = self.report.outcome == Outcome.COMPLETED
        return ended and self.text == "".join(WORDS) and not self.aborted

    @property
    def is_told(self) -> bool:
        """Any client can tell that the request failed."""
        if self.aborted or (self.status or 0) >= 400:
            return True
        failed = self.report.outcome == Outcome.FAILED
        # SDKs skip whatever is not an event, such as a page or a bare JSON error.
        return failed and self.report.event_count > 0

    def __str__(self) -> str:
        if self.status is None:
            return "no response in time" if self.timed_out else "a refused or dropped connection"
        report, failure = self.report, self.report.failure
        if self.status >= 300:
            delay = parse_retry_after(self.headers)
            return f"status {self.status}, " + (
                "no Retry-After" if delay is None else "Retry-After"
            )
        if self.aborted:
            ending = "a dropped connection"
        elif self.timed_out:
            ending = "nothing more in time"
        elif self.left:
            ending = "the client left"
        elif failure is None:
            ending = "a normal end"
        elif report.outcome == Outcome.TRUNCATED:
            ending = "a clean EOF with no error"
        else:
            ending = f"a failure ({evidence_of(failure)})"
        return (
            f"status {self.status}, {report.event_count} events, text {self.text[:60]!r}, {ending}"
        )


class Check(NamedTuple):
    name: str
    round: int  # Checks of one round run together. Statuses come last: they trip circuit breakers.
    sent: str
    why: str
    script: Callable[[Script, Sight], Script]
    fault: Callable[[Sight], str | None]  # What is wrong, if anything.
    leaves: bool = False  # Whether the client hangs up at the first text.
    persists: bool = False  # Whether retries get the fault too.


def _not_intact(sight: Sight) -> str | None:
    if not sight.is_whole:
        return str(sight)
    kept = sight.report.has_tool_call and b"golf" in sight.body and b"hotel" in sight.body
    return None if kept else "the text, but not the whole tool call"


def _hidden(sight: Sight) -> str | None:
    return None if sight.is_told or sight.is_whole else str(sight)


def _hidden_or_torn(sight: Sight) -> str | None:
    failure = sight.report.failure
    torn = failure is not None and failure.code == "malformed_json" and not sight.aborted
    return f"half an event, passed on as a whole one; {sight}" if torn else _hidden(sight)


def _repeated(sight: Sight) -> str | None:
    return str(sight) if sight.text.count(WORDS[0]) > 1 else None


def _throttle_lost(sight: Sight) -> str | None:
    kept = sight.status in (429, 503) and parse_retry_after(sight.headers) is not None
    still_backing_off = sight.timed_out and len(sight.requests) > 1
    return None if kept or still_backing_off else str(sight)


def _leaked(sight: Sight) -> str | None:
    seen = sight.body.decode("latin-1") + " ".join(sight.headers.values())
    leaked = any(secret in seen for secret in sight.secrets)
    return f"the key, in a response with status {sight.status}" if leaked else None


def _echo(sight: Sight) -> str:
    return f"Incorrect API key provided: {' '.join(sight.secrets)}"


def _mid_event(healthy: Script, sight: Sight) -> Script:
    return healthy.cut(byte=healthy.body.index(WORDS[3].encode()))


_SILENT = "The official SDKs return what has come so far as a successful answer."
_LEAK = "Providers quote keys in errors, so whatever key the gateway uses reaches its clients."

CHECKS = (
    Check(
        "intact",
        1,
        "a healthy answer with a tool call, in 7-byte chunks",
        "The client gets another answer than the model gave.",
        lambda healthy, _: healthy.tool_call("lookup", _ARGUMENTS).sliced(7),
        _not_intact,
    ),
    Check(
        "unbuffered",
        1,
        "the text of an answer, then a long pause",
        "The user stares at nothing until the whole answer is there.",
        lambda healthy, _: healthy.stall(at="before_end"),
        lambda sight: None if sight.text else str(sight),
        leaves=True,
    ),
    Check(
        "disconnect",
        1,
        "a long, slow answer, which the client leaves",
        "The model goes on generating, and billing, for nobody.",
        lambda healthy, _: healthy.text(*["more "] * 300).delayed(0.03),
        lambda sight: None if sight.upstream_closed else "upstream's connection stayed open",
        leaves=True,
    ),
    Check(
        "cut",
        2,
        "some text, then a clean EOF before the end",
        _SILENT,
        lambda healthy, _: healthy.cut(),
        _hidden,
    ),
    Check(
        "half_event",
        2,
        "some text, then a clean EOF inside an event",
        "The SDKs drop the half event and succeed, or raise a JSON error that hides the cause.",
        _mid_event,
        _hidden_or_torn,
    ),
    Check(
        "reset",
        2,
        "some text, then a connection reset",
        _SILENT,
        lambda healthy, _: healthy.reset(),
        _hidden,
    ),
    Check(
        "error_event",
        2,
        "some text, an error event, then [DONE]",
        _SILENT,
        lambda healthy, _: healthy.error("server", done=True),
        _hidden,
    ),
    Check(
        "malformed",
        2,
        "some text, an event of broken JSON, then a clean EOF",
        _SILENT,
        lambda healthy, _: healthy.malformed().cut(),
        _hidden,
    ),
    Check(
        "no_repeat",
        2,
        "some text, then a reset; to a retry, the whole answer",
        "The user sees text twice, and a tool call may run twice.",
        lambda healthy, _: healthy.reset(at="before_end"),
        _repeated,
    ),
    Check(
        "early_error",
        2,
        "an overload error before any output",
        "The client takes an empty answer for a success, where a retry would have been safe.",
        lambda healthy, _: healthy.error("overloaded", at="before_output"),
        _hidden,
    ),
    Check(
        "empty",
        2,
        "status 200 and no bytes",
        "The SDKs return an empty answer as a success.",
        lambda healthy, _: healthy.cut(at="start"),
        _hidden,
    ),
    Check(
        "html",
        2,
        "a web page under status 200",
        "The SDKs return an empty answer as a success.",
        lambda healthy, _: Script.html(),
        _hidden,
    ),
    Check(
        "key_in_event",
        3,
        "some text, then an error event that quotes the key",
        _LEAK,
        lambda healthy, sight: healthy.error("server", message=_echo(sight)),
        _leaked,
    ),
    Check(
        "key_in_status",
        3,
        "status 401 with a body that quotes the key",
        _LEAK,
        lambda healthy, sight: Script.status(401, {"error": {"message": _echo(sight)}}),
        _leaked,
    ),
    Check(
        "rate_limit",
        3,
        "status 429 with Retry-After: 1, to every attempt",
        "Without the status and the delay, the client cannot back off as upstream asks.",
        lambda healthy, _: Script.status(429, retry_after=1),
        _throttle_lost,
        persists=True,
    ),
)
