"""Handing out scripts to requests, and the record of those requests."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._errors.redaction import label
from ._script import Script


class UnscriptedRequest(AssertionError):
    """A request came after the last script had been played."""


@dataclass
class RecordedRequest:
    """A request that was received, and what became of its response."""

    method: str
    target: str
    """The path and query."""
    headers: dict[str, str] = field(repr=False)
    """By lower-case name."""
    body: bytes = field(repr=False)
    connection: int = 0
    """Which of a server's connections it came on, counted from 1."""
    hung_up: bool = False
    """The client left before the script's end."""
    finished: bool = False
    """The response is over, one way or the other."""

    def json(self) -> Any:
        return json.loads(self.body)


Chooser = Callable[[RecordedRequest], Script]


class Playbook:
    """One script for each request, in order; or one function that chooses a script for each."""

    def __init__(self, *scripts: Script | Chooser) -> None:
        self.requests: list[RecordedRequest] = []
        self._problems: list[Exception] = []
        self._lock = threading.Lock()
        self.play(*scripts)

    def play(self, *scripts: Script | Chooser) -> None:
        """Answer the coming requests with these, in place of any that are left."""
        if not (len(scripts) == 1 and callable(scripts[0])):
            for script in scripts:
                if not isinstance(script, Script):
                    kind = type(script).__name__
                    raise TypeError(
                        f"expected scripts, or one function that gives them, not {kind}"
                    )
        self._scripts = list(scripts)

    def verify(self) -> None:
        """Raise if a request had no script, even if the code under test swallowed that."""
        problems, self._problems = self._problems, []
        if problems:
            raise problems[0]

    def _script_for(self, request: RecordedRequest) -> Script:
        with self._lock:
            self.requests.append(request)
            try:
                if not self._scripts:
                    what = label(f"{request.method} {request.target}")
                    raise UnscriptedRequest(f"request {len(self.requests)} has no script: {what}")
                first = self._scripts[0]
                return first(request) if callable(first) else self._scripts.pop(0)  # type: ignore[return-value]
            except Exception as problem:
                self._problems.append(problem)
                request.finished = True
                raise
