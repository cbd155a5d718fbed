"""Request ids, retry hints and delays, from headers."""

import re
import time
from collections.abc import Collection
from typing import Any

from .redaction import label

# `guard` overwrites `x-should-retry` to stop an SDK's retries, and keeps the provider's word here.
PROVIDER_HINT = "x-provider-should-retry"

_REQUEST_ID_HEADERS = (
    "x-request-id",
    "request-id",  # Anthropic
    "x-correlation-id",
    "x-amzn-requestid",  # Bedrock
    "apim-request-id",  # Azure
    "mistral-correlation-id",
    "cf-ray",
)
_EVIDENCE = frozenset(
    (*_REQUEST_ID_HEADERS, PROVIDER_HINT, "x-should-retry", "x-amzn-errortype")
) | {"retry-after", "retry-after-ms", "content-type"}

_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d{1,18})?", re.ASCII)


def attribute(source: object, *names: str) -> Any:
    """The first of these attributes that is set. One that raises counts as missing."""
    for name in names:
        try:
            value = getattr(source, name, None)
        except Exception:
            continue
        if value is not None:
            return value
    return None


def pick(headers: Any, names: Collection[str] = _EVIDENCE) -> dict[str, str]:
    """The first value of each wanted header, from a mapping or from pairs."""
    found: dict[str, str] = {}
    if headers is None:
        return found
    try:
        for key, value in headers if type(headers) in (list, tuple) else headers.items():
            name = (key if type(key) is str else _header_text(key)).lower()
            if name in names and name not in found and (text := _header_text(value)):
                found[name] = text
    except Exception:
        return found  # Headers that cannot be read are missing from there on.
    return found


def _header_text(value: object) -> str:
    if type(value) is str:
        return value.strip()
    if isinstance(value, list | tuple) and value:
        value = value[0]
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    return str(value).strip() if isinstance(value, str | int | float) else ""


def get_header(headers: object, name: str) -> str | None:
    """One header, whatever its case, from a mapping or a list of pairs."""
    return pick(headers, (name.lower(),)).get(name.lower())


def request_id_in(picked: dict[str, str]) -> str | None:
    for name in _REQUEST_ID_HEADERS:
        if name in picked:
            return label(picked[name])
    return None


def own_request_id(source: object) -> str | None:
    value = attribute(source, "request_id", "_request_id", "requestId")
    return label(value) if type(value) is str and value else None


def headers_of(source: object) -> object:
    own = attribute(source, "headers", "responseHeaders", "response_headers")
    return own if own is not None else attribute(attribute(source, "response"), "headers")


def extract_request_id(source: object) -> str | None:
    """The provider's request id, from headers, a response or an SDK's exception."""
    return own_request_id(source) or request_id_in(pick(headers_of(source)) or pick(source))


def hint_in(picked: dict[str, str]) -> bool | None:
    hint = picked.get(PROVIDER_HINT) or picked.get("x-should-retry", "")
    return {"true": True, "false": False}.get(hint.lower())


def delay_in(picked: dict[str, str], now: float | None = None) -> float | None:
    precise = picked.get("retry-after-ms")
    if precise and not precise.startswith("-"):  # openai's SDK passes over a negative one too.
        milliseconds = seconds(precise)
        if milliseconds is not None:
            return milliseconds / 1000
    return _seconds_or_date(picked.get("retry-after"), now)


def parse_retry_after(source: object, *, now: float | None = None) -> float | None:
    """Seconds to wait, from headers or from one `Retry-After` value; None if unreadable.

    `now` is the Unix time that dates are counted from.
    """
    if type(source) is bytes:
        source = source.decode("latin-1")
    if type(source) in (str, int, float):
        return _seconds_or_date(source, now)
    return delay_in(pick(source), now)


def seconds(value: object) -> float | None:
    """A number, or a number as text, as a delay that is never negative."""
    if type(value) is str and _NUMBER.fullmatch(value := value.strip()):
        return max(0.0, float(value))
    if (type(value) is int or type(value) is float) and -1e18 < value < 1e18:
        return max(0.0, float(value))
    return None


def _seconds_or_date(value: object, now: float | None) -> float | None:
    if value is None:
        return None
    delay = seconds(value)
    if delay is not None:
        return delay
    moment = unix_time(value)
    if moment is None:
        return None
    return max(0.0, moment - (time.time() if now is None else now))


def unix_time(value: object) -> float | None:
    """The moment of an HTTP date or an ISO date. One with no zone is in UTC."""
    if type(value) is not str or len(value) > 64:
        return None
    from datetime import UTC, datetime  # Dates are rare, and these imports are slow.
    from email.utils import parsedate_to_datetime

    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        try:
            date = parse(value.strip())
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            continue
    return None
