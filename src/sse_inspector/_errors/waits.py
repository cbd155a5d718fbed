"""How long a provider's words say to wait: a span of time, or the moment of a reset."""

import re
import time
from math import ceil

from .headers import seconds, unix_time

_SPAN = (
    r"(\d{1,9}(?:\.\d{1,12})?) ?"
    r"(ms|millis|s(?:ec|\b)|m(?:in|(?![a-z]))|h(?:our|r|(?![a-z]))|d(?:ay|(?![a-z]))|week)"
)
_SPANS = rf"(?:{_SPAN}[a-z]*,?(?: and)? ?)+"
_DELAY = re.compile(
    r"(?:again|retry|wait|resets?|available|refresh(?:es)?|renews?)(?: in|[ -]after| for)?:? "
    rf"(?:~|about |approximately )?({_SPANS})"
)
_UNITS = {
    name: length
    for length, names in (
        (0.001, "ms millis"),
        (1, "s sec"),
        (60, "m min"),
        (3600, "h hr hour"),
        (86400, "d day"),
        (604800, "week"),
    )
    for name in names.split()
}

_DATE_OR_EPOCH = re.compile(r"[12]\d{3}(?:-\d\d-|\d{6})")  # A quick first test.
# The rest are rarely needed, so `re` compiles them on first use.
_DATE = (
    r"(?P<day>\d{4}-\d\d-\d\d)"
    r"(?:(?:t| | at )(?P<time>\d\d:\d\d(?::\d\d)?)(?:\.\d{1,9})?)?"
    r" ?(?:(?:utc|gmt)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?|(?P<utc>z|utc|gmt))?"
)
_RESET = (
    r"(?:resets?(?: time)?|again|retry|renews?|refresh(?:es)?|access|available|until)"
    r"(?:[ _](?:at|on|after))?:? (?=\d{4})|将[在于] ?|重置时间[:\uff1a] ?"
)
_EPOCH = r"\d{10}(?:\d{3})?\b"
_MIN_EPOCH = 10**9  # A smaller number in a reset field is a span.
_MIN_EPOCH_MS = 10**12
_ZHIPU = r"your limit will reset at|[\u4e00-\u9fff]"  # It writes Beijing's time with no zone.


def delay_in_text(text: str) -> float | None:
    """The span in a lower-case message such as "try again in 6m30s"."""
    match = _DELAY.search(text)
    return _total(match[1]) if match else None


def span_in_field(value: object) -> float | None:
    """A field's number of seconds, or its duration as Go and Google write one: "7h33m31s"."""
    if type(value) is str and len(value) < 40 and re.fullmatch(_SPANS, value):
        return _total(value)
    return seconds(value)


def reset_in_field(value: object) -> float | None:
    """Seconds until the reset that a field names by a Unix time, a date or a span."""
    number = span_in_field(value)
    if number is None:
        return _until(unix_time(value))
    return number if number < _MIN_EPOCH else _until_epoch(number)


def reset_in_text(text: str) -> float | None:
    """Seconds until the reset in a lower-case message such as "resets at 2030-01-01 08:00 utc"."""
    lead = re.search(_RESET, text) if _DATE_OR_EPOCH.search(text) else None
    if lead is None:
        return None
    rest = text[lead.end() :]
    if epoch := re.match(_EPOCH, rest):
        return _until_epoch(float(epoch[0]))
    date = re.match(_DATE, rest)
    if date is None:
        return None
    return _until(unix_time(f"{date['day']}T{date['time'] or '00:00'}{_offset(date, text)}"))


def _offset(date: re.Match[str], text: str) -> str:
    if date["sign"]:
        return f"{date['sign']}{date['hours']:0>2}:{date['minutes'] or '00'}"
    return "+08:00" if not date["utc"] and re.search(_ZHIPU, text) else "+00:00"


def _total(spans: str) -> float:
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, spans))


def _until_epoch(number: float) -> float | None:
    return _until(number / 1000 if number >= _MIN_EPOCH_MS else number)


def _until(moment: float | None) -> float | None:
    """A limit that still holds was not reset, so a moment in the past says nothing."""
    if moment is None:
        return None
    left = ceil(moment - time.time())
    return float(left) if left > 0 else None
