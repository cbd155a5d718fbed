"""The one normalizer."""

from collections.abc import Mapping
from typing import Any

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
    delay_in_text,
    headers_of,
    hint_in,
    own_request_id,
    pick,
    request_id_in,
    seconds,
)
from .redaction import label

_BODIES = (dict, bytes, str, list, bytearray, memoryview, type(None), Mapping)
_MAX_PHRASE_TEXT = 2000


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
    evidence = Evidence()
    carrier = _carrier(source)
    category = request_id = None
    if carrier is None:
        evidence.read(source.data if type(source) is Event else source)
    else:
        for link in exceptions.causes(carrier):
            known = link if type(link) is Failure else attribute(link, "failure")
            if type(known) is Failure:
                return _overridden(known, status, retryable, retry_after)
        status = status or exceptions.status_of(carrier)
        headers = headers_of(carrier) if headers is None else headers
        request_id = own_request_id(carrier)
        failed = status is not None and status >= 300
        for body in exceptions.bodies_of(carrier, failed):
            evidence.read(body)
        category = None if failed else exceptions.exception_category(carrier)

    if status is not None and status >= 300:
        origin = FailureSource.HTTP
    elif issubclass(type(source), BaseException) and (category or not evidence.labels):
        origin, status = FailureSource.EXCEPTION, evidence.status
        evidence.type = evidence.type or type(source).__name__
    else:
        origin, status = FailureSource.STREAM, evidence.status

    picked = pick(headers)
    if "x-amzn-errortype" in picked:  # Bedrock names the error in a header.
        evidence.read({"type": picked["x-amzn-errortype"].partition(":")[0]})
    text = "\n".join(evidence.messages)[:_MAX_PHRASE_TEXT].lower()
    text = text.partition("'input': ")[0]  # There pydantic begins to quote the prompt.
    category = category or classify(status, evidence.labels, text)

    delay = seconds(retry_after)
    if delay is None and picked:
        delay = delay_in(picked)
    if delay is None:
        delay = evidence.retry_after
    if delay is None and (category not in PERMANENT or category is Category.QUOTA):
        delay = delay_in_text(text)
    if type(retryable) is not bool:
        retryable = hint_in(picked) if picked else None
    words = evidence.messages[0] if include_provider_message and evidence.messages else ""
    return Failure(
        category,
        origin,
        MESSAGES[category],
        status,
        evidence.code and label(evidence.code),
        evidence.type and label(evidence.type),
        request_id or request_id_in(picked) or (evidence.request_id and label(evidence.request_id)),
        delay,
        evidence.retryable if retryable is None else retryable,
        label(" ".join(words.split()), max_message_length) if words else None,
    )


def _carrier(source: Any) -> object | None:
    """`source` as an object that holds a status, headers and a body; None if it is a body."""
    kind = type(source)
    if kind is dict:
        return exceptions.as_carrier(source)
    return None if kind is Event or issubclass(kind, _BODIES) else source


def _overridden(failure: Failure, status: object, retryable: object, delay: object) -> Failure:
    given = {
        "status": status,
        "retryable": retryable if type(retryable) is bool else None,
        "retry_after": seconds(delay),
    }
    return replace(failure, **{name: value for name, value in given.items() if value is not None})
