"""What a response's status and headers add to a verdict."""

import re

from .._errors.envelopes import carries_error
from .._errors.failure import NOT_A_STREAM, Category, Failure, stream_failure
from .._errors.headers import pick, request_id_in
from .._errors.normalize import normalize
from .._errors.redaction import label
from .._framing.choice import media_type
from .._json import as_object, as_text, load

_FIELD_PATH = re.compile(r"[\w.\[\]-]+", re.ASCII)
_KINDS = {"<": "HTML", "{": "JSON", "[": "JSON"}


class Head:
    """It keeps only the headers that are evidence, so that a report can hold no key."""

    __slots__ = (
        "_headers",
        "content_type",
        "includes_provider_message",
        "is_error",
        "rejected_param",
        "request_id",
        "status",
    )

    def __init__(
        self, status: int, headers: object, includes_provider_message: bool, is_stream: bool = True
    ) -> None:
        self.status = status
        # An upgrade or a "not modified" is wrong only where a stream had to come.
        self.is_error = status >= 400 or (is_stream and not 200 <= status < 300)
        self.includes_provider_message = includes_provider_message
        self._headers = pick(headers)
        self.content_type = media_type(self._headers.get("content-type", ""))
        self.request_id = request_id_in(self._headers)
        self.rejected_param: str | None = None
        """The field of the request that an error's body names, once that has been read."""

    def failure_of_status(self, body: bytes) -> Failure:
        self.rejected_param = _param_in(body)
        return self._normalize(body, min(self.status, 599))

    def failure_of_envelope(self, envelope: object) -> Failure:
        # In a list, no envelope can pass itself off as a whole HTTP response.
        return self._normalize(envelope if type(envelope) is list else [envelope])

    def failure_of_text(self, text: str) -> Failure:
        """Of text that came instead of events: the error in it, if there is one."""
        kind = _KINDS.get(text[:1], "other data")
        if kind == "JSON":
            failure = self._normalize(text)
            if failure.category is not Category.UNKNOWN or carries_error(load(text)):
                return failure
        message = f"The response is {kind}, not an event stream."
        return stream_failure(Category.SCHEMA, message, NOT_A_STREAM)

    def failure_of_exception(self, exc: BaseException) -> Failure:
        return normalize(exc, include_provider_message=self.includes_provider_message)

    def _normalize(self, source: object, status: int | None = None) -> Failure:
        return normalize(
            source,
            status=status,
            headers=self._headers,
            include_provider_message=self.includes_provider_message,
        )


def _param_in(body: bytes) -> str | None:
    envelope = as_object(load(body))
    param = as_text((as_object(envelope.get("error")) or envelope).get("param"))
    return label(param) if _FIELD_PATH.fullmatch(param) else None
