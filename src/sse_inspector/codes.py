"""Coarse, stable labels for an adapter's error frames. Only `decide_retry` authorizes a retry."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from ._errors.exceptions import http_status
from ._errors.failure import Failure
from ._errors.sanitize import sanitize

__all__ = ["ErrorCode", "error_metadata", "normalize_rate_limit"]


class ErrorCode(StrEnum):
    RATE_LIMIT_EXCEEDED = "RATE_LIMIT_EXCEEDED"
    QUEUE_TIMEOUT = "QUEUE_TIMEOUT"
    SERVICE_UNAVAILABLE = "SERVICE_UNAVAILABLE"
    PROVIDER_ERROR = "PROVIDER_ERROR"
    PROTOCOL_ERROR = "PROTOCOL_ERROR"
    INVALID_INPUT = "INVALID_INPUT"
    AUTHENTICATION_ERROR = "AUTHENTICATION_ERROR"
    AUTHORIZATION_ERROR = "AUTHORIZATION_ERROR"
    JOB_NOT_FOUND = "JOB_NOT_FOUND"
    QUOTA_EXCEEDED = "QUOTA_EXCEEDED"
    ADAPTER_ERROR = "ADAPTER_ERROR"

    @classmethod
    def from_failure(cls, failure: Failure) -> "ErrorCode":
        """The code of a failure's category."""
        return _BY_CATEGORY.get(failure.category, cls.ADAPTER_ERROR)

    @classmethod
    def from_status(cls, status: int) -> "ErrorCode":
        """The code of an HTTP status."""
        return _BY_STATUS.get(http_status(status), cls.PROVIDER_ERROR)

    @classmethod
    def parse(cls, text: object) -> "ErrorCode":
        """The code that `text` names, in any case; `ADAPTER_ERROR` for anything else."""
        name = text.strip().upper().replace("-", "_") if isinstance(text, str) else ""
        return _BY_NAME.get(name, cls.ADAPTER_ERROR)

    @property
    def transient(self) -> bool:
        """Whether errors of this kind tend to pass."""
        return self in _TRANSIENT


# Other names, statuses and categories.
_TRANSIENT: dict[ErrorCode, tuple[str, tuple[int, ...], str]] = {
    ErrorCode.RATE_LIMIT_EXCEEDED: ("RATE_LIMITED RATE_LIMIT_ERROR", (429,), "rate_limit"),
    ErrorCode.QUEUE_TIMEOUT: ("TIMEOUT TIMEOUT_ERROR", (408, 504), "timeout"),
    ErrorCode.SERVICE_UNAVAILABLE: ("", (503, 529), "upstream"),
    ErrorCode.PROVIDER_ERROR: ("", (), "server"),
    ErrorCode.PROTOCOL_ERROR: ("CONNECTION_ERROR", (), "network stream"),
}
_TABLE = {
    **_TRANSIENT,
    ErrorCode.INVALID_INPUT: (
        "VALIDATION_ERROR",
        (400, 409, 413, 422),
        "validation context_length content_filter payload_too_large",
    ),
    ErrorCode.AUTHENTICATION_ERROR: ("AUTH_ERROR", (401,), "authentication"),
    ErrorCode.AUTHORIZATION_ERROR: ("FORBIDDEN PERMISSION_DENIED", (403,), "permission"),
    ErrorCode.JOB_NOT_FOUND: ("NOT_FOUND", (404,), "not_found endpoint"),
    ErrorCode.QUOTA_EXCEEDED: ("", (402,), "quota"),
}
_BY_NAME = {name: code for code, row in _TABLE.items() for name in (code, *row[0].split())}
_BY_STATUS: dict[int | None, ErrorCode] = {n: code for code, row in _TABLE.items() for n in row[1]}
_BY_CATEGORY = {name: code for code, row in _TABLE.items() for name in row[2].split()}


def normalize_rate_limit(rate_limit: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """`rate_limit` without its None values, or None if none is left."""
    if not isinstance(rate_limit, Mapping):
        return None
    return {name: value for name, value in rate_limit.items() if value is not None} or None


def error_metadata(
    *,
    provider: str | None = None,
    status: int | None = None,
    type: str | None = None,
    code: str | None = None,
    frame_type: str | None = None,
    rate_limit: Mapping[str, Any] | None = None,
    retry_after: float | None = None,
    request_id: str | None = None,
    retryable: bool | None = None,
    original_error: object = None,
    provider_error: object = None,
) -> dict[str, Any]:
    """A sanitized dict of just the values given."""
    given = {**locals(), "rate_limit": normalize_rate_limit(rate_limit)}
    return {name: sanitize(value) for name, value in given.items() if value is not None}
