"""Exceptions and responses of HTTP clients and SDKs, read by shape so that none is imported."""

from collections.abc import Iterator
from types import SimpleNamespace

from .failure import Category
from .headers import attribute

# By class name, nearest base class first.
_CATEGORIES = {
    name: category
    for category, names in (
        (Category.TIMEOUT, "TimeoutError TimeoutException APITimeoutError TooSlowError Timeout"),
        (Category.NETWORK, "OSError TransportError NetworkError APIConnectionError"),
        (Category.NETWORK, "RemoteProtocolError IncompleteRead IncompleteReadError"),
        (Category.NETWORK, "ClientConnectionError ClientPayloadError"),  # aiohttp
        (Category.NETWORK, "BrokenResourceError EndOfStream"),  # anyio, trio
        (Category.NETWORK, "ProtocolError SSLError ProxyError"),  # urllib3
        (Category.NETWORK, "NewConnectionError"),  # urllib3 derives it from its timeout.
        (Category.NETWORK, "EndpointConnectionError ConnectionClosedError"),  # botocore
        (Category.ENDPOINT, "MissingSchema InvalidSchema LocationValueError"),  # requests, urllib3
        (Category.ENDPOINT, "UnsupportedProtocol InvalidURL TooManyRedirects RequestRefused"),
        (Category.VALIDATION, "LocalProtocolError"),  # The request itself is not valid HTTP.
        (Category.SCHEMA, "DecodingError JSONDecodeError EventTooLarge SSEError"),
        (Category.SCHEMA, "APIResponseValidationError UnknownApiResponseError"),
        (Category.SCHEMA, "DecodeError ContentDecodingError"),  # urllib3, requests
        (Category.ABORTED, "CancelledError"),  # concurrent.futures makes it an `Exception`.
    )
    for name in names.split()
}
# The SDKs and requests give these names to timeouts and other failures too. The cause says more.
_CATCH_ALLS = ("APIConnectionError", "ConnectionError")
_BODY = ("body", "responseBody", "response_body", "details", "content")
_OWN_FIELDS = (
    *("error", "message", "code", "type", "status", "retryable", "isRetryable"),
    *("retry_after", "retryAfter", "retryAfterMs"),
)


def causes(error: object) -> Iterator[object]:
    """`error`, then what it wraps."""
    for _ in range(8):
        if error is None:
            return
        yield error
        error = _wrapped(error)


def _wrapped(error: object) -> object:
    members = attribute(error, "exceptions")
    if type(members) is tuple and members:
        return members[0]
    cause = attribute(error, "__cause__")
    if cause is not None:
        return cause
    arguments = attribute(error, "args")  # requests passes urllib3's error as an argument.
    if type(arguments) is tuple and arguments and issubclass(type(arguments[0]), Exception):
        return arguments[0]
    return None


def exception_category(error: object) -> Category | None:
    found = None
    for link in causes(error):
        kind = type(link)
        if found is None and issubclass(kind, BaseException) and not issubclass(kind, Exception):
            return Category.ABORTED if link is error else None
        known = (_CATEGORIES.get(base.__name__) for base in kind.__mro__)
        found = next(filter(None, known), found)
        if found is not None and kind.__name__ not in _CATCH_ALLS:
            break
    return found


def as_carrier(source: dict[str, object]) -> object | None:
    """A dict that describes a response, as the Vercel AI SDK's errors do, as an object."""
    if "responseBody" in source or "responseHeaders" in source or "body" in source:
        return SimpleNamespace(**{key: value for key, value in source.items() if type(key) is str})
    return None


def status_of(carrier: object) -> int | None:
    """The status of the HTTP response itself. An SDK's `code` may come from inside a stream."""
    for holder in (carrier, attribute(carrier, "response")):
        for name in ("status_code", "statusCode", "status"):
            if (status := http_status(attribute(holder, name))) is not None:
                return status
    return None


def http_status(value: object) -> int | None:
    if issubclass(type(value), int) and 100 <= (status := int.__int__(value)) <= 599:  # type: ignore[arg-type]
        return status
    return None


def bodies_of(carrier: object, failed: bool) -> Iterator[object]:
    """The error's body, then the fields that the carrier holds itself."""
    response = attribute(carrier, "response")
    # The openai SDK keeps only the `error` member of a body, so the response comes first.
    content = attribute(response, "content") if failed else None
    if type(content) is bytes and content:
        yield content
    elif type(response) is dict:  # botocore
        yield response
    else:
        yield attribute(carrier, *_BODY)
    yield {name: attribute(carrier, name) for name in _OWN_FIELDS}
