"""The normalized error and its categories."""

from enum import StrEnum

from .._json import Record


class Category(StrEnum):
    AUTHENTICATION = "authentication"
    PERMISSION = "permission"
    QUOTA = "quota"
    VALIDATION = "validation"
    CONTEXT_LENGTH = "context_length"
    CONTENT_FILTER = "content_filter"
    NOT_FOUND = "not_found"
    ENDPOINT = "endpoint"
    PAYLOAD_TOO_LARGE = "payload_too_large"
    RATE_LIMIT = "rate_limit"
    TIMEOUT = "timeout"
    NETWORK = "network"
    UPSTREAM = "upstream"
    SERVER = "server"
    STREAM = "stream"
    SCHEMA = "schema"
    UNKNOWN = "unknown"
    ABORTED = "aborted"


class FailureSource(StrEnum):
    HTTP = "http"
    STREAM = "stream"
    EXCEPTION = "exception"


_PERMANENT = {
    Category.AUTHENTICATION: "The provider did not accept the credentials.",
    Category.PERMISSION: "The credentials do not allow this request.",
    Category.QUOTA: "The account's credit, budget or quota is spent.",
    Category.VALIDATION: "The provider rejected the request as invalid.",
    Category.CONTEXT_LENGTH: "The request does not fit the model's context window.",
    Category.CONTENT_FILTER: "The provider's content filter blocked the request or the answer.",
    Category.NOT_FOUND: "The model or resource does not exist, or is not open to this account.",
    Category.ENDPOINT: "The URL or method is not one that this API serves.",
    Category.PAYLOAD_TOO_LARGE: "The request is larger than the provider ever accepts.",
}
_TRANSIENT = {
    Category.RATE_LIMIT: "The provider is limiting the rate of requests.",
    Category.TIMEOUT: "The request timed out.",
    Category.NETWORK: "The connection failed.",
    Category.UPSTREAM: "The provider is overloaded or unavailable.",
    Category.SERVER: "The provider had an internal error.",
    Category.STREAM: "The stream stopped before its end.",
}
NOT_A_STREAM = "not_a_stream"  # The code of a response that had to be a stream, and is none.
PERMANENT = frozenset(_PERMANENT)
TRANSIENT = frozenset(_TRANSIENT)
MESSAGES = {
    **_PERMANENT,
    **_TRANSIENT,
    Category.SCHEMA: "The response is not a well-formed event stream.",
    Category.UNKNOWN: "The request failed, with too little evidence to say why.",
    Category.ABORTED: "The caller cancelled, or left before the end.",
}


class Failure(Record, frozen=True):
    """What went wrong. It holds no body, headers, prompt, output or exception."""

    category: Category
    source: FailureSource
    message: str
    status: int | None = None
    code: str | None = None
    type: str | None = None
    request_id: str | None = None
    retry_after: float | None = None
    retryable: bool | None = None
    provider_message: str | None = None


def evidence_of(failure: Failure) -> str:
    """The category and what it rests on, for people."""
    code = failure.code if failure.code != str(failure.status) else None
    facts = (failure.category, failure.status and f"status {failure.status}", code or failure.type)
    return ", ".join(str(fact) for fact in facts if fact)


def stream_failure(category: Category, message: str, code: str | None = None) -> Failure:
    """A failure that we found ourselves, with no word from the provider."""
    return Failure(category, FailureSource.STREAM, message, code=code)
