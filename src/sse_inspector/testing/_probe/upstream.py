"""The probe's upstream: it tells which check a request belongs to, and answers in its dialect."""

import os
from collections.abc import Iterable
from urllib.parse import unquote

from ..._errors.redaction import is_secret_name, keys_in
from ...dialects._registry import WRITERS, served_at
from .._playbook import RecordedRequest
from .._script import Script
from . import sample
from .checks import Check

_CANARY_KEY = "sk-proj-probeCanary0123456789abcdefghijklmnopqrstuvwxyzABCD"


class ProbeUpstream:
    """Checks run side by side, so each has a prompt of its own for upstream to know it by."""

    def __init__(
        self,
        checks: Iterable[Check],
        *,
        dialect: str | None,
        client_dialect: str,
        client_headers: Iterable[str],
    ) -> None:
        self._checks = list(checks)
        self._dialect = dialect
        self._client_dialect = client_dialect
        self._known_to_client = " ".join(client_headers)
        self._nonce = os.urandom(4).hex()  # Defeats a gateway's cache.
        self._requests: dict[str, list[RecordedRequest]] = {
            check.name: [] for check in self._checks
        }

    @property
    def was_reached(self) -> bool:
        return any(self._requests.values())

    def prompt_for(self, check: Check) -> str:
        return f"probe-{check.name}-{self._nonce}"

    def requests_for(self, check: Check) -> list[RecordedRequest]:
        return list(self._requests[check.name])

    def keys_for(self, check: Check) -> list[str]:
        """A canary, and each key that the gateway has sent and its client does not have."""
        sent = [
            value
            for request in self.requests_for(check)
            for name, value in request.headers.items()
            if is_secret_name(name)
        ]
        own = [key for key in keys_in(sent) if key not in self._known_to_client]
        return [_CANARY_KEY, *own]

    def script_for(self, request: RecordedRequest) -> Script:
        for check in self._checks:
            if self.prompt_for(check).encode() in request.body:
                return self._answer(check, request)
        return Script.status(404)

    def _answer(self, check: Check, request: RecordedRequest) -> Script:
        requests = self._requests[check.name]
        requests.append(request)
        dialect = self._dialect_of(request)
        if len(requests) == 1 or check.fails_retries:
            return check.script(sample.answer(dialect), self.keys_for(check))
        return sample.answer(dialect, sample.words_left(request.body))

    def _dialect_of(self, request: RecordedRequest) -> str:
        if self._dialect is not None:
            return self._dialect
        asked = served_at(unquote(request.target.partition("?")[0]))
        return asked.name if asked and asked.name in WRITERS else self._client_dialect
