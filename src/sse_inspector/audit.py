"""Bounded evidence over many error envelopes: is each well formed, and are its hints safe?"""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from msgspec.structs import replace

from ._errors.exceptions import http_status
from ._errors.failure import PERMANENT, Failure
from ._errors.headers import seconds
from ._errors.normalize import normalize
from ._errors.redaction import label
from ._json import Record
from ._options import check_count, check_seconds

__all__ = ["Audit", "Issue", "Observation", "Result", "RetryClass", "Severity", "Snapshot"]

_RETRYABLE_STATUSES = frozenset((408, 425, 429, 502, 503, 504))
_WARNINGS = {
    "missing-code": "The envelope has no error code.",
    "missing-message": "The envelope has no error message.",
}
_ERRORS = {
    "invalid-status": "The status is not an integer from 100 to 599.",
    "retry-after-exceeds-budget": "The requested delay is longer than max_retry_after.",
    "retry-contradiction": "The error is marked retryable, but its status is terminal.",
    "partial-output-retry-unsafe": "A retry is suggested, but it would repeat output.",
    "side-effect-retry-unsafe": "A retry is suggested, but it could repeat a side effect.",
    "invalid-envelope": "The envelope is not a mapping.",
    "invalid-context": "An argument has the wrong type.",
    "observation-limit": "The audit already holds max_observations.",
}


class RetryClass(StrEnum):
    """What the evidence suggests. Only `decide_retry` gives permission."""

    RETRYABLE = "retryable"
    NON_RETRYABLE = "non_retryable"
    UNKNOWN = "unknown"


class Severity(StrEnum):
    WARNING = "warning"
    ERROR = "error"


class Issue(Record, frozen=True):
    code: str
    severity: Severity
    observation: int
    message: str
    details: dict[str, Any]


class Snapshot(Record, frozen=True):
    observations: int
    retryable: int
    non_retryable: int
    unknown: int
    errors: int
    warnings: int
    kept_issues: int
    dropped_issues: int
    finalized: bool


class Normalized(Record, frozen=True):
    failure: Failure
    retry_class: RetryClass


class Observation(Record, frozen=True):
    accepted: bool
    failure: Failure | None
    retry_class: RetryClass
    issues: tuple[Issue, ...]
    snapshot: Snapshot


class Result(Record, frozen=True):
    valid: bool
    issues: tuple[Issue, ...]
    snapshot: Snapshot


class Audit:
    """Count and check the errors that an adapter or a gateway produces.

    >>> audit = Audit()
    >>> audit.observe({"error": {"code": "busy", "message": "Later."}}, status=503).retry_class
    <RetryClass.RETRYABLE: 'retryable'>
    >>> audit.finalize().valid
    True
    """

    def __init__(
        self,
        *,
        max_observations: int = 10_000,
        max_issues: int = 1_000,
        max_text_length: int = 512,
        max_retry_after: float = 120,
        include_provider_message: bool = False,
    ) -> None:
        check_count("max_observations", max_observations)
        check_count("max_issues", max_issues, 0)
        check_count("max_text_length", max_text_length)
        check_seconds("max_retry_after", max_retry_after, zero=True)
        self._max_observations, self._max_issues = max_observations, max_issues
        self._max_text_length, self._max_retry_after = max_text_length, max_retry_after
        self._quotes = include_provider_message
        self._classes: Counter[RetryClass] = Counter()
        self._severities: Counter[Severity] = Counter()
        self._issues: list[Issue] = []
        self._finalized = False

    def normalize(
        self,
        raw: object,
        *,
        status: int | None = None,
        retryable: bool | None = None,
        retry_after: float | None = None,
        partial_output: bool = False,
        side_effect_started: bool = False,
    ) -> Normalized:
        """The failure and its class, without counting them."""
        failure = self._failure(raw, status, retryable, retry_after)
        unsafe = partial_output or side_effect_started
        return Normalized(self._shown(failure), RetryClass.UNKNOWN if unsafe else _class(failure))

    def observe(
        self,
        raw: object,
        *,
        status: int | None = None,
        retryable: bool | None = None,
        retry_after: float | None = None,
        partial_output: bool = False,
        side_effect_started: bool = False,
    ) -> Observation:
        """Check one envelope and count it. Raises `RuntimeError` after `finalize`."""
        if self._finalized:
            raise RuntimeError("the audit is finalized: start a new one to observe more")
        number = self._classes.total() + 1
        well_typed = {
            "retryable": retryable is None or type(retryable) is bool,
            "retry_after": retry_after is None or _is_delay(retry_after),
            "partial_output": type(partial_output) is bool,
            "side_effect_started": type(side_effect_started) is bool,
        }
        rejections: tuple[tuple[str, bool, dict[str, Any]], ...] = (
            ("observation-limit", number > self._max_observations, {"limit": number - 1}),
            ("invalid-envelope", not issubclass(type(raw), Mapping), {"type": type(raw).__name__}),
            *(("invalid-context", not ok, {"argument": name}) for name, ok in well_typed.items()),
        )
        for code, applies, details in rejections:
            if applies:
                issue = self._record(code, number, details)
                return Observation(False, None, RetryClass.UNKNOWN, (issue,), self.snapshot())

        failure = self._failure(raw, status, retryable, retry_after)
        suggested = _class(failure)
        invites_retry = suggested is RetryClass.RETRYABLE or failure.retryable is True
        findings = {
            "missing-code": failure.code is None,
            "missing-message": failure.provider_message is None,
            "invalid-status": status is not None and http_status(status) is None,
            "retry-after-exceeds-budget": (failure.retry_after or 0) > self._max_retry_after,
            "retry-contradiction": failure.retryable is True and _is_terminal(failure.status),
            "partial-output-retry-unsafe": partial_output and invites_retry,
            "side-effect-retry-unsafe": side_effect_started and invites_retry,
        }
        facts = {name: getattr(failure, name) for name in ("status", "retryable", "retry_after")}
        issues = tuple(self._record(code, number, facts) for code in findings if findings[code])
        retry_class = RetryClass.UNKNOWN if partial_output or side_effect_started else suggested
        self._classes[retry_class] += 1
        return Observation(True, self._shown(failure), retry_class, issues, self.snapshot())

    def snapshot(self) -> Snapshot:
        """The counts so far."""
        classes, severities = self._classes, self._severities
        return Snapshot(
            observations=classes.total(),
            retryable=classes[RetryClass.RETRYABLE],
            non_retryable=classes[RetryClass.NON_RETRYABLE],
            unknown=classes[RetryClass.UNKNOWN],
            errors=severities[Severity.ERROR],
            warnings=severities[Severity.WARNING],
            kept_issues=len(self._issues),
            dropped_issues=severities.total() - len(self._issues),
            finalized=self._finalized,
        )

    def finalize(self) -> Result:
        """Seal the audit. It is valid if no issue, kept or dropped, was an error."""
        self._finalized = True
        return Result(not self._severities[Severity.ERROR], tuple(self._issues), self.snapshot())

    def _failure(
        self, raw: object, status: int | None, retryable: bool | None, retry_after: float | None
    ) -> Failure:
        return normalize(
            raw,
            status=status,
            retryable=retryable,
            retry_after=retry_after,
            include_provider_message=True,
            max_message_length=self._max_text_length,
        )

    def _shown(self, failure: Failure) -> Failure:
        texts = {name: getattr(failure, name) for name in ("code", "type", "request_id")}
        bounded = {
            name: text and label(text, self._max_text_length) for name, text in texts.items()
        }
        quote = failure.provider_message if self._quotes else None
        return replace(failure, provider_message=quote, **bounded)

    def _record(self, code: str, number: int, details: dict[str, Any]) -> Issue:
        severity = Severity.WARNING if code in _WARNINGS else Severity.ERROR
        issue = Issue(code, severity, number, _WARNINGS.get(code) or _ERRORS[code], dict(details))
        self._severities[severity] += 1
        if len(self._issues) < self._max_issues:
            self._issues.append(issue)
        return issue


def _is_delay(value: Any) -> bool:
    return type(value) in (int, float) and seconds(value) == value


def _is_terminal(status: int | None) -> bool:
    return status is not None and 400 <= status < 500 and status not in _RETRYABLE_STATUSES


def _class(failure: Failure) -> RetryClass:
    if failure.retryable is False or failure.category in PERMANENT or _is_terminal(failure.status):
        return RetryClass.NON_RETRYABLE
    if failure.retryable or failure.status in _RETRYABLE_STATUSES:
        return RetryClass.RETRYABLE
    return RetryClass.UNKNOWN
