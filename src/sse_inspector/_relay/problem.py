"""What a client is told in place of the rest of its answer."""

from collections.abc import Mapping
from math import ceil

import msgspec
from msgspec.structs import replace

from .._errors.failure import Failure
from .._errors.normalize import normalize
from .._errors.wording import Wording, wording_of

_BAD_REQUEST = (400, 422)


class Problem(msgspec.Struct, frozen=True):
    wording: Wording
    status: int
    """With `headers`, for a client that has had no status yet."""
    headers: Mapping[str, str]


def upstream_problem(failure: Failure, param: str | None, stops_sdk_retries: bool) -> Problem:
    wording = wording_of(failure)
    if failure.status in _BAD_REQUEST:  # Only the client can mend it, so it needs the details.
        has_code = failure.code is not None and not failure.code.isdecimal()
        wording = replace(wording, code=failure.code if has_code else wording.code, param=param)
    headers = {}
    if failure.retry_after is not None:
        headers["retry-after"] = str(ceil(failure.retry_after))
    if stops_sdk_retries:
        headers["x-should-retry"] = "false"
    elif failure.retryable is not None:
        headers["x-should-retry"] = str(failure.retryable).lower()
    # Upstream's own error status, or else one that says the same.
    status = failure.status if failure.status and failure.status >= 400 else wording.status
    return Problem(wording, status, headers)


def own_problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Problem:
    """The gateway's own refusal, or its own fault. Upstream has answered, so no retry is wanted."""
    wording = replace(wording_of(normalize(None, status=status)), status=status, message=message)
    given = {name.lower(): value for name, value in (headers or {}).items()}
    return Problem(wording, status, {"x-should-retry": "false", **given})
