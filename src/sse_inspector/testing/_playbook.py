"""Handing out scripts to requests, and the record of those requests."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from .._errors.redaction import label
from .._framing.sse import SSE
from .._json import Payload, as_object, load
from ..dialects._registry import WRITERS, always_streams, served_at
from ._script import Script

# The last is for a prompt that Bedrock has stored.
_PROMPT_FIELDS = ("messages", "input", "contents", "prompt", "promptVariables")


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
        self._sends_every_variant = False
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

    def _opt_in_to_every_variant(self) -> None:
        """For `sse_provider`, whose applications need what their requests call for."""
        self._sends_every_variant = True

    def _script_for(self, request: RecordedRequest) -> Script:
        with self._lock:
            self.requests.append(request)
            try:
                if not self._scripts:
                    what = label(f"{request.method} {request.target}")
                    raise UnscriptedRequest(f"request {len(self.requests)} has no script: {what}")
                return self._next_script(request)
            except Exception as problem:
                self._problems.append(problem)
                request.finished = True
                raise

    def _next_script(self, request: RecordedRequest) -> Script:
        first = self._scripts[0]
        if isinstance(first, Script):
            del self._scripts[0]
        script = first if isinstance(first, Script) else first(request)
        return self._as_asked(script, request)

    def _as_asked(self, script: Script, request: RecordedRequest) -> Script:
        """The script in the form that the request calls for."""
        path = unquote(request.target.partition("?")[0])
        body = as_object(load(request.body))
        writer = WRITERS.get(script.dialect)  # A capture may be of a dialect that has none.
        variant = writer.variant_for(path, body) if writer else None
        if variant is not None and (self._sends_every_variant or not variant.is_opt_in):
            script = script._rewritten(variant)
        return script._unstreamed() if _asks_for_no_stream(request, path, body) else script


def _asks_for_no_stream(request: RecordedRequest, path: str, body: Payload) -> bool:
    """A test's bare request, with no prompt in it, gets the stream."""
    dialect = served_at(path)
    if body.get("stream") is not None:
        return body["stream"] is False
    if dialect is None or always_streams(dialect, path) or "alt=sse" in request.target:
        return False
    has_prompt = not body.keys().isdisjoint(_PROMPT_FIELDS)
    return has_prompt and SSE not in request.headers.get("accept", "")
