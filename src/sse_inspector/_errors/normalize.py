"""The one normalizer."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from .._framing.frames import Event
from .._options import check_count
from . import exceptions
from .classify import classify
from .envelopes import Evidence
from .failure import MESSAGES, PERMANENT, Category, Failure, FailureSource
from .headers import (
    attribute,
    delay_in,
    headers_of,
    hint_in,
    own_request_id,
    pick,
    request_id_in,
    seconds,
)
from .redaction import label
from .waits import delay_in_text, reset_in_text

_BODIES = (dict, bytes, str, list, bytearray, memoryview, type(None), Mapping)
_MAX_PHRASE_TEXT = 2000
_LIMITS = (Category.QUOTA, Category.RATE_LIMIT)


class _Facts(Struct):
    """What a source says, with the caller's status and headers in place of its own."""

    evidence: Evidence
    status: int | None
    headers: dict[str, str]
    request_id: str | None = None
    category: Category | None = None  # Known at once from the class of a transport error.


def normalize(
    source: object,
    *,
    status: int | None = None,
    headers: object = None,
    retryable: bool | None = None,
    retry_after: float | None = None,
    include_provider_message: bool = False,
    max_message_length: int = 1000,
) -> Failure:
    """Turn an envelope, a body, an `Event`, a response or an exception into a `Failure`.

    >>> normalize({"error": {"code": "insufficient_quota"}}, status=429).category
    <Category.QUOTA: 'quota'>

    No value of `source` makes it raise. The caller's arguments win over what `source` says.
    """
    if max_message_length != 1000:
        check_count("max_message_length", max_message_length)
    status = exceptions.http_status(status)
    carrier = _carrier(source)
    if carrier is None:
        facts = _read_body(source, status, headers)
    elif known := _failure_within(carrier):
        return _overridden(known, status, retryable, retry_after)
    else:
        facts = _read_carrier(carrier, status, headers)

    evidence = facts.evidence
    origin = _origin(source, facts)
    status = facts.status if origin is FailureSource.HTTP else evidence.status
    if origin is FailureSource.EXCEPTION:
        evidence.type = evidence.type or type(source).__name__
    if "x-amzn-errortype" in facts.headers:  # Bedrock names the error in a header.
        evidence.read({"type": facts.headers["x-amzn-errortype"].partition(":")[0]})
    text = _phrase_text(evidence)
    category = facts.category or classify(status, evidence.inner_status, evidence.labels, text)
    return Failure(
        category,
        origin,
        MESSAGES[category],
        status,
        evidence.code and label(evidence.code),
        evidence.type and label(evidence.type),
        _request_id(facts),
        _delay(retry_after, facts, category, text),
        _hint(retryable, facts),
        _provider_message(evidence, max_message_length) if include_provider_message else None,
    )


def _carrier(source: Any) -> object | None:
    """`source` as an object that holds a status, headers and a body; None if it is a body."""
    kind = type(source)
    if kind is dict:
        return exceptions.as_carrier(source)
    return None if kind is Event or issubclass(kind, _BODIES) else source


def _failure_within(carrier: object) -> Failure | None:
    """The `Failure` of an error that is, or wraps, one of our own."""
    for link in exceptions.causes(carrier):
        known = link if type(link) is Failure else attribute(link, "failure")
        if type(known) is Failure:
            return known
    return None


def _read_body(source: object, status: int | None, headers: object) -> _Facts:
    evidence = Evidence()
    evidence.read(source.data if type(source) is Event else source)
    return _Facts(evidence, status, pick(headers))


def _read_carrier(carrier: object, status: int | None, headers: object) -> _Facts:
    status = status or exceptions.status_of(carrier)
    failed = status is not None and status >= 300
    evidence = Evidence()
    for body in exceptions.bodies_of(carrier, failed):
        evidence.read(body)
    picked = pick(headers_of(carrier) if headers is None else headers)
    category = None if failed else exceptions.exception_category(carrier)
    return _Facts(evidence, status, picked, own_request_id(carrier), category)


def _origin(source: object, facts: _Facts) -> FailureSource:
    if facts.status is not None and facts.status >= 300:
        return FailureSource.HTTP
    # An SDK also raises for an error inside a stream, and then it has the provider's codes.
    if issubclass(type(source), BaseException) and (facts.category or not facts.evidence.labels):
        return FailureSource.EXCEPTION
    return FailureSource.STREAM


def _phrase_text(evidence: Evidence) -> str:
    text = "\n".join(evidence.messages)[:_MAX_PHRASE_TEXT].lower()
    return text.partition("'input': ")[0]  # There pydantic begins to quote the prompt.


def _request_id(facts: _Facts) -> str | None:
    in_body = facts.evidence.request_id
    return facts.request_id or request_id_in(facts.headers) or (in_body and label(in_body))


def _delay(given: object, facts: _Facts, category: Category, text: str) -> float | None:
    """A span comes before the time of a reset, which depends on two clocks agreeing."""
    delay = None if given is None else seconds(given)
    if delay is None and facts.headers:
        delay = delay_in(facts.headers)
    if delay is None:
        delay = facts.evidence.retry_after
    if delay is None and (category not in PERMANENT or category is Category.QUOTA):
        delay = delay_in_text(text)
    if delay is None and category in _LIMITS:
        delay = facts.evidence.resets_in or reset_in_text(text)
    return delay


def _hint(given: object, facts: _Facts) -> bool | None:
    if type(given) is bool:
        return given
    hint = hint_in(facts.headers) if facts.headers else None
    return facts.evidence.retryable if hint is None else hint


def _provider_message(evidence: Evidence, max_length: int) -> str | None:
    if not evidence.messages:
        return None
    return label(" ".join(evidence.messages[0].split()), max_length)


def _overridden(failure: Failure, status: object, retryable: object, delay: object) -> Failure:
    given = {
        "status": status,
        "retryable": retryable if type(retryable) is bool else None,
        "retry_after": seconds(delay),
    }
    return replace(failure, **{name: value for name, value in given.items() if value is not None})
