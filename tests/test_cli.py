import gzip
import json
import re
import subprocess
import sys

import httpx
import pytest
from support import REPO, sse

from sse_inspector._cli.main import main
from sse_inspector.testing import Script

COMMAND = [sys.executable, "-m", "sse_inspector"]
WHOLE, CUT = ((REPO / "fixtures" / name).read_bytes() for name in ("completed.sse", "cut.sse"))
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


@pytest.fixture
def check(tmp_path, capsys):
    def run(capture, *options, name="a capture.sse"):
        (tmp_path / name).write_bytes(capture)
        status = main(["check", *options, str(tmp_path / name)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    "save",
    [
        lambda wire: wire.replace(b"\n", b"\r\n"),
        lambda wire: wire.replace(b"\n", b"\r"),
        lambda wire: b"\xef\xbb\xbf" + wire,
        lambda wire: wire.rstrip(),
        lambda wire: b"\n\n" + wire + b"\n \n",
        lambda wire: HEAD + wire,
        lambda wire: (
            b"\xef\xbb\xbfHTTP/1.1 100 Continue\n\nHTTP/2 307\nlocation: /\n\n" + HEAD + wire
        ),
    ],
)
@pytest.mark.parametrize("wire", [WHOLE, CUT], ids=["whole", "cut"])
def test_a_capture_as_people_save_it_reads_like_a_clean_one(check, wire, save):
    assert check(save(wire)) == check(wire)


@pytest.mark.parametrize(
    ("capture", "status", "words"),
    [
        (WHOLE, 0, "completed (chat, 7 events, output, finish reason stop)"),
        (CUT, 1, "retry: no; output has begun"),
        ((REPO / "fixtures/overloaded.http").read_bytes(), 1, "retry: yes, after 0.5 s"),
        (b"HTTP/2 429\r\nretry-after: 7\r\n\r\n{}", 1, "retry: yes, after 7 s"),
        (b"HTTP/2 401\r\n", 1, "authentication, status 401"),
        (b"", 1, "ended before its first event"),
        (WHOLE.decode().encode("utf-16"), 0, "completed (chat, 7 events"),
        (WHOLE.decode().encode("utf-16-le"), 2, "UTF-16"),
        (gzip.compress(WHOLE), 2, "is gzip"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", 2, "is binary"),
    ],
)
def test_verdict_advice_and_exit_code(check, capture, status, words):
    found, output = check(capture)
    assert found == status
    assert words in output


def test_strict_passes_only_completed(check):
    limited = Script().text("Hi").token_limit().body
    assert [check(limited)[0], check(limited, "--strict")[0], check(WHOLE, "--strict")[0]] == [
        0,
        1,
        0,
    ]


def test_wire_text_and_file_names_stay_text(check):
    capture = b"event: \x1b[2J\ndata: \x1b]0;[red]\x07\n\n" + sse(
        {"error": {"message": "\x1b\x9b"}}
    )
    _, output = check(capture, "--timeline", "--include-provider-message", name="\x1b.sse")
    assert "\\x1b]0;[red]\\x07" in output
    assert output.replace("\n", "").isprintable()


def test_standard_input_and_an_unreadable_file_among_others():
    arguments = ["check", "--json", "missing.sse", "-", "fixtures/cut.sse"]
    result = subprocess.run([*COMMAND, *arguments], input=WHOLE, capture_output=True, cwd=REPO)
    outcomes = [json.loads(line)["outcome"] for line in result.stdout.splitlines()]
    assert (result.returncode, outcomes) == (2, ["completed", "truncated"])
    assert result.stderr.decode().splitlines() == [
        "sse-inspector: cannot read missing.sse: No such file or directory",
    ]


def test_the_timeline_shows_events_as_they_arrive():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*COMMAND, "check", "--timeline"], **pipes) as process:
        process.stdin.write(b"data: first\n\n")
        assert process.stdout.readline().endswith(b"message  first\n")
        assert b"unverified" in process.communicate()[0]


def test_serve_plays_its_faults_in_turn(check):
    faults = ["healthy", "half-event", "early-error", "json", "429"]
    with subprocess.Popen(
        [*COMMAND, "serve", *faults], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url = re.search(r"http://[\d.:]+", process.stdout.readline())[0]
            responses = [httpx.post(url, verify=False) for _ in range(6)]
        finally:
            process.kill()
    outcomes = [json.loads(check(r.content, "--json")[1])["outcome"] for r in responses]
    assert outcomes == ["completed", "truncated", "failed", "failed", "failed", "completed"]
    assert responses[4].status_code == 429


def test_probe_scores_a_bare_upstream_and_explains_misuse(capsys, free_tcp_port, sse_server):
    port = ["--upstream-port", str(free_tcp_port)]
    url = f"http://127.0.0.1:{free_tcp_port}/v1/chat/completions"  # No gateway in between.
    assert main(["probe", url, *port, "--json"]) == 1
    checks = {check["name"]: check for check in json.loads(capsys.readouterr().out)["checks"]}
    assert (checks["intact"]["passed"], checks["cut"]["passed"]) == (True, False)
    assert main(["probe", url, *port]) == 1
    assert "FAIL  cut" in capsys.readouterr().out
    other = sse_server(lambda request: Script.status(404))
    assert main(["probe", other.url, *port]) == 2
    assert main(["probe", url, "--upstream-port", str(other.port)]) == 2
    assert main(["serve", "hiccup"]) == 2
    assert re.search("no request reached.*port in use.*hiccup", capsys.readouterr().err, re.S)
