"""A failure as a gateway tells it to its client: in our words, never upstream's."""

import msgspec

from .._json import Payload
from .failure import Category, Failure

# Status, type and code. Each normalizes back to its own category, or to one of the same class.
_FORMS = {
    Category.AUTHENTICATION: (401, "authentication_error", "invalid_api_key"),
    Category.PERMISSION: (403, "permission_error", "permission_denied"),
    Category.QUOTA: (402, "billing_error", "insufficient_quota"),
    Category.VALIDATION: (400, "invalid_request_error", "invalid_request"),
    Category.CONTEXT_LENGTH: (400, "invalid_request_error", "context_length_exceeded"),
    Category.CONTENT_FILTER: (400, "invalid_request_error", "content_filter"),
    Category.NOT_FOUND: (404, "not_found_error", "model_not_found"),
    Category.ENDPOINT: (404, "not_found_error", "unknown_url"),
    Category.PAYLOAD_TOO_LARGE: (413, "invalid_request_error", "request_too_large"),
    Category.RATE_LIMIT: (429, "rate_limit_error", "rate_limit_exceeded"),
    Category.TIMEOUT: (504, "timeout_error", "timeout"),
    Category.NETWORK: (502, "api_error", "upstream_error"),
    Category.UPSTREAM: (503, "overloaded_error", "service_unavailable"),
    Category.SERVER: (500, "api_error", "server_error"),
    Category.STREAM: (502, "api_error", "upstream_error"),
}
_UNEXPLAINED = (502, "stream_error", "invalid_upstream_response")
_GOOGLE_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    402: "RESOURCE_EXHAUSTED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    413: "INVALID_ARGUMENT",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    504: "DEADLINE_EXCEEDED",
}


class Wording(msgspec.Struct, frozen=True):
    """An error's parts, which each dialect arranges in its own way."""

    status: int
    type: str
    code: str
    message: str
    retry_after: float | None = None
    param: str | None = None

    @property
    def google_status(self) -> str:
        return _GOOGLE_STATUSES.get(self.status, "UNAVAILABLE")

    def fields(self) -> Payload:
        """The `error` object of OpenAI and Anthropic."""
        error: Payload = {"type": self.type, "code": self.code, "message": self.message}
        if self.param is not None:
            error["param"] = self.param
        if self.retry_after is not None:
            error["retry_after"] = self.retry_after
        return error


def wording_of(failure: Failure) -> Wording:
    status, kind, code = _FORMS.get(failure.category, _UNEXPLAINED)
    message = " ".join(filter(None, (failure.message, failure.provider_message)))
    return Wording(status, kind, code, message, failure.retry_after)
