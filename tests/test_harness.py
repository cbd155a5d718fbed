import socket
import subprocess
import sys

import httpx
import httpx2
import pytest
from sdks import assembled, sdk_client
from support import REPO, safe

from sse_inspector import guard
from sse_inspector.testing import Script, ScriptedServer, UnscriptedRequest, assert_stream

ARGUMENTS = {"city": "Zürich", "days": [1, 2]}
ANSWER = Script().text("One ", "two.")


@pytest.mark.parametrize(
    "dialect", ["chat", "responses", "anthropic", "gemini", "gemini_interactions"]
)
@pytest.mark.parametrize("dress", [lambda s: s, lambda s: s.crlf().sliced(5), Script.gzip])
def test_the_sdks_assemble_a_healthy_script(dialect, dress, sse_server):
    script = Script(dialect).reasoning("Hm", "m.").text("Hé", "llo")
    server = sse_server(dress(script.tool_call("weather", ARGUMENTS).tool_call("now", {})))
    with httpx2.Client() as http:
        client = sdk_client(dialect, server.url, http)
        assert assembled(dialect, client) == ("Héllo", [("weather", ARGUMENTS), ("now", {})])


def test_overloaded_once_then_fine(sse_server):
    answer = Script().text("Hello")
    server = sse_server(answer.error("overloaded", at="before_output"), answer)
    with guard(httpx.Client(), safe()) as client:
        assert_stream(client.post(server.url, json={"stream": True}), text="Hello")
    assert len(server.requests) == 2


def test_the_server_really_resets(sse_server):
    server, received = sse_server(ANSWER.reset()), b""
    with socket.create_connection(("127.0.0.1", server.port), timeout=5) as client:
        client.sendall(b"GET /a?b HTTP/1.1\r\nHost: x\r\n\r\n")
        with pytest.raises(ConnectionResetError):
            while chunk := client.recv(9999):
                received += chunk
    assert b"One " in received
    assert (server.requests[0].target, server.requests[0].hung_up) == ("/a?b", False)


@pytest.mark.parametrize("way", ["server", "transport"])
def test_a_hang_up_is_recorded(way, http, sse_server, sse_transport):
    player = (sse_server if way == "server" else sse_transport)(ANSWER, ANSWER.stall())
    client = http.Client(transport=player if way == "transport" else None, timeout=0.2)
    url = getattr(player, "url", "http://127.0.0.1:1")
    assert_stream(client.post(url, json={"a": 1}), text="One two.")
    with pytest.raises(http.ReadTimeout):
        client.post(url)
    getattr(player, "wait_until_idle", lambda: None)()
    assert [request.hung_up for request in player.requests] == [False, True]
    assert player.requests[0].json() == {"a": 1}


def test_an_unscripted_request_fails_even_if_swallowed():
    with pytest.raises(UnscriptedRequest, match="GET /x"), ScriptedServer() as server:
        httpx.get(server.url + "/x")


def test_a_busy_port_is_named(sse_server):
    port = sse_server().port
    with pytest.raises(OSError, match=f"{port}; is the port in use"), ScriptedServer(port=port):
        pass


def test_a_capture_can_be_given_faults():
    script = Script.load(REPO / "fixtures/completed.sse")
    assert script.cut(at=3).body == (REPO / "fixtures/cut.sse").read_bytes()
    assert_stream(script.error("quota").body, category="quota", text="Kettles ")
    assert Script.load(REPO / "fixtures/overloaded.http").body.startswith(b"event: message_start")


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: Script("klingon"), "dialect"),
        (lambda: Script().cut(), "no output"),
        (lambda: ANSWER.cut(at=99), "at must be from 0 to 6"),
        (lambda: ANSWER.cut(at="middle"), "after_output"),
        (lambda: ANSWER.cut(byte=10**6), "byte"),
        (lambda: ANSWER.cut().reset(at="before_end"), "never happen"),
        (lambda: ANSWER.cut().text("more"), "then add faults"),
        (lambda: ANSWER.error("sad"), "overloaded"),
        (lambda: Script.html().text("a"), "fixed body"),
    ],
)
def test_an_impossible_script_is_explained(build, words):
    with pytest.raises(ValueError, match=words):
        build()


def test_a_failed_assertion_shows_the_timeline():
    with pytest.raises(AssertionError) as caught:
        assert_stream(ANSWER.cut().body, text="One two.", has_output=True)
    first, second, _, *timeline = str(caught.value).splitlines()
    assert (first, second) == (
        "outcome is 'truncated', not 'completed'",
        "text is 'One ', not 'One two.'",
    )
    assert "One " in timeline[1] and "stopped before its end" in timeline[2]


def test_the_fixtures_fail_a_test_that_makes_an_unscripted_request(pytester):
    pytester.makepyfile("""
        import contextlib, httpx
        def test_it(sse_transport):
            with contextlib.suppress(Exception):
                httpx.Client(transport=sse_transport()).get("http://127.0.0.1:1")
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1, errors=1)


def test_the_plugin_imports_nothing_at_start_up():
    code = "import sys, sse_inspector_pytest; sys.exit('sse_inspector' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
