"""The pytest fixtures of `sse_inspector.testing`.

pytest imports this module at every start, so it stands outside the package and imports nothing
from it until a fixture is used.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from sse_inspector.testing import ScriptedServer, ScriptedTransport


@pytest.fixture
def sse_server() -> Iterator[Callable[..., "ScriptedServer"]]:
    """`sse_server(*scripts)` starts a loopback server. An unscripted request fails the test."""
    from sse_inspector.testing import ScriptedServer

    with ExitStack() as stack:
        yield lambda *scripts, **options: stack.enter_context(ScriptedServer(*scripts, **options))


@pytest.fixture
def sse_transport() -> Iterator[Callable[..., "ScriptedTransport"]]:
    """`sse_transport(*scripts)` makes a transport. An unscripted request fails the test."""
    from sse_inspector.testing import ScriptedTransport

    def make(*scripts: Any) -> ScriptedTransport:
        transport = ScriptedTransport(*scripts)
        stack.callback(transport.verify)
        return transport

    with ExitStack() as stack:
        yield make
