"""Scripted streams with faults, three ways to serve them, assertions, lint, and a gateway probe.

    overloaded = Script().text("Hello").error("overloaded", at="before_output")
    with ScriptedServer(overloaded, Script().text("Hello")) as server:
        ...  # Point a client at server.url.

Nothing here needs pytest. With it, the fixtures `sse_server` and `sse_transport` are there too.
"""

from ._assertions import assert_stream, every_cut, every_split
from ._lint import Finding
from ._lint.driver import lint
from ._playbook import RecordedRequest, UnscriptedRequest
from ._probe import CheckResult, GatewayUnreachable, Scorecard, probe
from ._script import Script
from ._server import ScriptedServer
from ._transport import ScriptedTransport

__all__ = [
    "CheckResult",
    "Finding",
    "GatewayUnreachable",
    "RecordedRequest",
    "Scorecard",
    "Script",
    "ScriptedServer",
    "ScriptedTransport",
    "UnscriptedRequest",
    "assert_stream",
    "every_cut",
    "every_split",
    "lint",
    "probe",
]
