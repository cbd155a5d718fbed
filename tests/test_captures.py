"""`check` reads captures as people save them, and names the forms that it cannot read."""

import base64
import gzip
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from itertools import product

import corpus
import pytest
import sdks
from support import KEY, peak_memory, slices, sse

from sse_inspector import Category, Framer, IncompleteReason, Outcome, Report, normalize
from sse_inspector._capture import har as har_reader
from sse_inspector._capture import read_responses
from sse_inspector._cli.main import main
from sse_inspector._cli.results import result_lines
from sse_inspector._framing.choice import FRAMINGS
from sse_inspector.dialects._registry import WRITERS
from sse_inspector.testing import Script, lint

SHARED = corpus.ROOT.parent / "captures"
# An answer may hold anything that curl prints.
WORDS = ("Héllo 🙂", "\n* Connection #0 left intact\n", "{ [5 bytes data]\n", " 2 * 3 is six")
CHAT = Script().text(*WORDS)
WHOLE = CHAT.body
CUT = CHAT.cut().body
RATE_LIMITED = Script.status(429, {"error": {"code": "rate_limit_exceeded"}}, retry_after=7)
URL = f"https://llm.example/v1/chat/completions?key={KEY}&who=canary"
BOM = b"\xef\xbb\xbf"

METER_TITLE = (
    b"  % Total    % Received % Xferd  Average Speed   Time    Time     Time  Current\n"
    b"                                 Dload  Upload   Total   Spent    Left  Speed\n"
    b"\r  0     0    0     0    0     0      0      0 --:--:-- --:--:-- --:--:--     0"
)
METER_ROW = b"\r100  1191    0  1190    0     1    97k      0 --:--:--  0:00:01 --:--:--   971"
TLS = b"* ALPN: offers h2\n} [5 bytes data]\n* TLSv1.3 (IN), TLS handshake, Finished (20):\n"
REQUEST = (
    f"* h2h3 [authorization: Bearer {KEY}]\n> POST /v1?who=canary HTTP/2\r\n"
    f"> authorization: Bearer {KEY}\r\n> cookie: canary\r\n> \r\n}} [15 bytes data]\n"
).encode()
LAST_NOTE = b"* Connection #0 to host llm.example left intact\n"


# The forms


def head_of(script, prefix=""):
    fields = [f"{name}: {value}" for name, value in script.headers.items()]
    lines = [f"HTTP/2 {script.status_code} ", *fields, ""]
    return "".join(f"{prefix}{line}\r\n" for line in lines).encode()


def with_head(script):
    return head_of(script) + script.body


def log_before_body(script, earlier=b""):
    opening = b"*   Trying 127.0.0.1:443...\n" + TLS + earlier + REQUEST
    return opening + head_of(script, "< ") + b"{ [5 bytes data]\n"


def verbose(script):
    return log_before_body(script) + script.body + LAST_NOTE


def verbose_with_meter(script):
    """Without `-N`, curl's last words come before the end of the body."""
    start = script.body[:150]
    middle = script.body[150:200]
    rest = script.body[200:]
    ending = METER_ROW + b"\n" + LAST_NOTE
    return METER_TITLE + log_before_body(script) + start + METER_ROW + middle + ending + rest


def redirected(script):
    earlier = (
        REQUEST + b"< HTTP/1.1 100 Continue\r\n< HTTP/1.1 307 Moved\r\n< retry-after: 99\r\n< \r\n"
        b"* Ignoring the response-body\n" + LAST_NOTE + b"* Issue another request to this URL\n"
    )
    return log_before_body(script, earlier) + script.body + LAST_NOTE


def entry(script, url=URL, method="POST", request=None, **content):
    secrets = [{"name": "authorization", "value": f"Bearer {KEY}"}]
    text = base64.b64encode(script.body).decode()
    return {
        "request": {
            "method": method,
            "url": url,
            "headers": secrets,
            "cookies": [{"name": "session", "value": "canary"}],
            "postData": {"text": json.dumps(request or {"prompt": "canary"})},
        },
        "response": {
            "status": script.status_code,
            "headers": [{"name": name, "value": value} for name, value in script.headers.items()],
            "content": content or {"size": len(script.body), "encoding": "base64", "text": text},
        },
    }


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}}, indent=1).encode()


def json_lines(script):
    content_type = script.headers["content-type"]
    lines = []
    for event in (frame.event for frame in FRAMINGS[content_type](2**20).split(script.body)):
        if event is not None and event.data != "[DONE]":
            is_boto3 = script.dialect == "bedrock_converse"
            lines.append(json.dumps({event.event: event.json()}) if is_boto3 else event.data)
    return "".join(f"{line}\n" for line in lines).encode()


FORMS = {
    "-i": with_head,
    "-v": verbose,
    "-v with meter": verbose_with_meter,
    "-v redirected": redirected,
    "-vi": lambda script: log_before_body(script) + with_head(script) + LAST_NOTE,
    "meter": lambda script: METER_TITLE + script.body + METER_ROW + b"\n",
    "pasted": lambda script: b"$ curl -i llm.example\n" + with_head(script),
    "har": lambda script: har(entry(script)),
    "json lines": json_lines,
}
TEXT_FORMS = {
    **FORMS,
    "bare": lambda script: script.body,
    "-w": lambda script: script.body + b"\nHTTP_STATUS:200\nTotal: 0.25 s\n",
    "-sS": lambda script: script.body + b"curl: (18) transfer closed\n",
}
RESAVED = {
    "crlf": lambda saved: re.sub(rb"\r?\n", b"\r\n", saved),
    "lf": lambda saved: re.sub(rb"\r\n?", b"\n", saved),
    "bom": lambda saved: BOM + saved,
    "no last newline": lambda saved: saved.rstrip(),
    "utf-16": lambda saved: saved.decode().encode("utf-16"),
    "utf-16-be": lambda saved: b"\xfe\xff" + saved.decode().encode("utf-16-be"),
}


@pytest.fixture
def check(tmp_path, capsys):
    def run(capture, *options):
        path = tmp_path / "capture"
        path.write_bytes(capture)
        status = main(["check", *options, str(path)])
        return status, "".join(capsys.readouterr()).replace(str(path), "capture")

    return run


@pytest.fixture
def result(check):
    """What must be the same in every form. A dump has no `[DONE]`, so counts are not."""

    def run(capture):
        status, output = check(capture, "--json")
        assert status != 2, output
        report = json.loads(output)
        for name in ("byte_count", "event_count", "saw_done", "source"):
            report.pop(name, None)
        return status, report

    return run


def whole_and_cut(dialect):
    script = Script(dialect).text(*WORDS).tool_call("look_up", {"the_city": "Bern"})
    return script, script.cut()


# What is read


@pytest.mark.parametrize("dialect", WRITERS)
@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_like_the_clean_capture(result, form, dialect):
    scripts = whole_and_cut(dialect)
    found = [result(FORMS[form](script)) for script in scripts]
    assert found == [result(script.body) for script in scripts]
    assert [report["outcome"] for _, report in found] == ["completed", "truncated"]


@pytest.mark.parametrize("resaved", RESAVED)
@pytest.mark.parametrize("form", TEXT_FORMS)
def test_each_form_survives_an_editor_or_powershell(result, form, resaved):
    for script in (*whole_and_cut("gemini"), *whole_and_cut("ollama")):
        assert result(RESAVED[resaved](TEXT_FORMS[form](script))) == result(script.body)


@pytest.mark.parametrize("resaved", RESAVED)
@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic", "gemini"])
def test_lint_does_not_blame_a_server_for_an_editors_changes(check, dialect, resaved):
    saved = Script(dialect).text("Hi").body
    assert check(RESAVED[resaved](saved), "--lint") == check(saved, "--lint")


def test_check_lints_what_is_left_after_the_last_frame_as_lint_does(check):
    joined = WHOLE.replace(b"\n\n", b"\n")
    assert "[lost-event]" in check(head_of(CHAT) + joined, "--lint")[1]


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_a_form_gives_the_same_body_however_its_bytes_arrive(form):
    saved = TEXT_FORMS[form](Script("anthropic").text(*WORDS))
    bodies = set()
    for size in (1, 7, 100, len(saved)):
        (response,) = read_responses(slices(saved, size))
        bodies.add(tuple(Framer().feed(b"".join(response.chunks))))
    assert bodies == {tuple(Framer().feed(Script("anthropic").text(*WORDS).body))}


@pytest.mark.parametrize("noise", [METER_ROW, LAST_NOTE, METER_ROW + b"\n" + LAST_NOTE])
@pytest.mark.parametrize("dialect", ["chat", "bedrock_converse"])
def test_curls_own_output_may_come_at_any_byte_of_the_body(dialect, noise):
    script = Script(dialect).text("12 * 34 is a product")
    opening = METER_TITLE + log_before_body(script)
    for at in range(1, len(script.body)):
        if dialect == "chat" or script.body[at] != ord("\n"):  # In binary, that is the meter's.
            (response,) = read_responses([opening, script.body[:at] + noise, script.body[at:]])
            assert b"".join(response.chunks).rstrip(b"\n") == script.body.rstrip(b"\n"), at


def test_a_timeout_in_the_middle_of_a_buffered_body_is_only_a_cut(result):
    words = b"* Operation timed out after 800 milliseconds\n\n* closing connection #0\n"
    noise = words + b"curl: (28) Operation timed out after 800 milliseconds\n"
    assert result(log_before_body(CHAT) + CUT[:50] + noise + CUT[50:]) == result(CUT)


def test_plain_text_data_keeps_its_stars_under_curl_v(check):
    feed = Script.load(b"data: * an item of a list\n\ndata: two * three apples\n\n")
    assert check(verbose(feed), "--timeline") == check(feed.body, "--timeline")


@pytest.mark.parametrize("form", ["-i", "-v", "-v with meter", "-v redirected", "-vi", "har"])
def test_an_error_keeps_its_status_and_retry_after(check, form):
    status, output = check(FORMS[form](RATE_LIMITED))
    assert status == 1
    assert "(rate_limit, status 429, rate_limit_exceeded)\n  retry: yes, after 7 s" in output


def test_a_head_whose_line_ends_were_converted_twice_is_read(result):
    assert result(with_head(RATE_LIMITED).replace(b"\n", b"\r\n")) == result(
        with_head(RATE_LIMITED)
    )


@pytest.mark.parametrize("form", ["-v", "-v with meter", "-v redirected", "har"])
@pytest.mark.parametrize("script", [CHAT, Script.status(500, "Oops")], ids=["stream", "error"])
def test_nothing_of_a_request_is_printed(check, form, script):
    options = ["--timeline", "--lint", "--include-provider-message"]
    for more in ([], ["--json"]):
        status, output = check(FORMS[form](script), *options, *more)
        assert status != 2
        assert not re.search("canary|llm.example|REDACTED", output)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize("flags", ["-v", "-svN", "-vi", "-N"])
def test_what_the_real_curl_saves_is_read(result, sse_server, flags):
    script = Script().text(*WORDS * 10)
    moved = Script.status(307).header("location", "/there")
    server = sse_server(moved, script.sliced(150))
    command = ["curl", "-q", "--noproxy", "*", flags, "-L", "-d", '{"stream": true}', server.url]
    saved = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    assert result(saved) == result(script.body)


@pytest.mark.parametrize("dialect", sdks.SDK_DIALECTS)
def test_chunks_dumped_from_the_real_sdk_are_read(result, check, dialect):
    script, _ = whole_and_cut(dialect)
    chunks = sdks._create(dialect, sdks.serving(dialect, script.body), False)
    dump = "".join(f"{chunk.model_dump_json()}\n" for chunk in chunks).encode()
    assert result(dump) == result(script.body)
    assert "lint:" not in check(dump, "--lint")[1]
    client = sdks.serving(dialect, Script.load(dump).body)
    assert sdks.assembled(dialect, client) == ("".join(WORDS), [("look_up", {"the_city": "Bern"})])


@pytest.mark.parametrize("dialect", ["chat", "anthropic"])
def test_the_events_that_an_sdks_stream_helper_adds_are_left_out(check, dialect):
    script = Script(dialect).reasoning("Hm.").text(" ")
    client = sdks.serving(dialect, script.body)
    api = client.messages if dialect == "anthropic" else client.chat.completions
    with api.stream(model="m", max_tokens=9, messages=sdks.MESSAGES) as stream:
        dump = "".join(f"{event.model_dump_json(warnings=False)}\n" for event in stream).encode()
    sent = re.sub(rb'\{"type": "ping"\}\n', b"", json_lines(script))  # The SDK drops a ping.
    assert check(dump) == check(sent)
    assert "(empty)" in check(dump)[1]


@pytest.mark.parametrize(
    ("last_line", "words"),
    [
        (b'{"choices": [{"delta": {"con', "in the middle of an event"),
        (b'{"choices": [{"delta": {}\n', "in the middle of an event"),
        (b'{"choices": [],}\n', "not valid JSON"),
        (b'{"error": {"code": "server_error"}}\n', "(server, server_error)"),
        (b"[DONE]", "completed"),
    ],
)
def test_the_last_line_of_a_dump_decides(check, last_line, words):
    assert words in check(json_lines(CHAT.cut()) + last_line)[1]


# JSON that is no event stream

ANSWER = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
GEMINI = Script("gemini").text(*WORDS, 'a "}" and a \\').tool_call("look_up", {"a": {"b": []}})
ARRAY_URL = "https://llm.example/v1beta/models/m:streamGenerateContent"
JSON_FORMS = {name: form for name, form in TEXT_FORMS.items() if name != "json lines"}


def as_json(text):
    return Script.status(200, text).header("content-type", "application/json")


def as_array(script, end="]"):
    chunks = [json.dumps(json.loads(line), indent=2) for line in json_lines(script).splitlines()]
    return as_json("[" + ",\r\n".join(chunks) + end)


@pytest.mark.parametrize("form", JSON_FORMS)
def test_geminis_array_reads_like_its_events(result, form):
    for script, end in ((GEMINI, "]"), (GEMINI.error(), "]"), (GEMINI.cut(), "")):
        array = as_array(script, end)
        saved = har(entry(array, ARRAY_URL)) if form == "har" else JSON_FORMS[form](array)
        for resave in (bytes, *RESAVED.values()):
            assert result(resave(saved)) == result(script.body)


def test_geminis_array_may_be_split_or_cut_anywhere(check, capsys, monkeypatch):
    class Trickling(io.BytesIO):
        def read1(self, size):
            return super().read1(1)

    saved = with_head(as_array(GEMINI))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Trickling(saved)))
    assert main(["check", "--strict", "--lint"]) == 0
    assert "completed (gemini, 7 events" in capsys.readouterr().out
    for size in range(saved.index(b"content", 50), len(saved) - 1, 41):
        assert "truncated" in check(saved[:size])[1]


def test_an_array_fails_where_events_were_asked_for_and_is_replayed_as_it_is(check):
    array = as_array(GEMINI)
    assert check(har(entry(array, ARRAY_URL + "?alt=sse")))[0] == 1
    assert Script.load(with_head(array)).body == array.body


def test_a_json_answer_passes_only_where_the_request_is_seen_to_ask_for_no_stream(check):
    answer = Script.status(200, ANSWER)
    status, words, *_ = check(with_head(answer))
    assert (status, "check that the request asks for a stream" in words) == (1, True)
    saved = entry(answer)
    saved["request"]["postData"] = {"text": '{"messages": []}'}
    assert "completed (chat, not streamed, " in check(har(saved))[1]


# HAR files

PAGE = Script.html()
BROWSING = [
    entry(PAGE, "https://app.example/", "GET"),
    entry(Script.status(200, "data:image/png;base64,AAAA"), "https://app.example/a.js", "GET"),
    entry(Script.status(404), "https://app.example/favicon.ico", "GET"),
    entry(Script.status(500), "https://app.example/track"),
    entry(Script.status(204), method="OPTIONS"),
    entry(Script.status(307)),
    entry(PAGE, "https://app.example/survey/responses", request={"stars": 5}),
    entry(Script.status(200, {"ok": True}), "https://app.example/api/chat"),
]


def test_each_llm_response_in_a_har_gets_a_result_and_nothing_else_does(check):
    answer = Script.status(200, {"choices": [{"message": {"content": "Hi"}, "index": 0}]})
    asked = {"model": "m", "messages": [], "stream": True}
    mislabelled = CHAT.header("content-type", "text/plain")
    entries = [
        entry(CHAT, text=WHOLE.decode()),
        entry(mislabelled, "https://app.example/ask"),
        entry(answer),
        entry(answer, request=asked),
        entry(PAGE, "https://app.example/ask", request=asked),
        entry(RATE_LIMITED, "https://app.example/api/chat"),
    ]
    status, output = check(har(*BROWSING, *entries), "--json")
    reports = [json.loads(line) for line in output.splitlines()]
    assert status == 1
    assert [report["source"] for report in reports] == [f"capture, entry {n}" for n in range(9, 15)]
    assert [report["outcome"] for report in reports] == ["completed"] * 3 + ["failed"] * 3
    assert check(har(*BROWSING, *entries[:3]))[0] == 0


def test_a_har_entry_that_cannot_be_read_does_not_hide_the_others(check):
    status, output = check(har(entry(CHAT, size=0), entry(CHAT)))
    assert status == 2
    assert "capture, entry 2: completed" in output
    assert "capture, entry 1 has no body saved" in output


def test_a_har_past_the_limit_is_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(har_reader, "MAX_HAR_BYTES", 2**21)
    chunks = iter([b'{"log": {"entries": ["', *[b"x" * 2**16] * 64])
    with pytest.raises(ValueError, match="is a HAR of over 2 MiB"):
        read_responses(chunks)
    assert len(list(chunks)) > 30


@pytest.mark.parametrize("junk", [None, 7, "x", [], {"response": {"status": "x", "content": 1}}])
def test_a_har_with_fields_of_any_type_is_no_crash(check, junk):
    assert check(har(junk, {"request": junk, "response": junk}, entry(CHAT)))[0] == 0


def test_a_script_loads_the_last_stream_of_any_form():
    saved = har(entry(CHAT.cut()), entry(CHAT.header("x-request-id", "req_7")), entry(RATE_LIMITED))
    script = Script.load(saved)
    assert (script.body, script.headers["x-request-id"]) == (WHOLE, "req_7")
    assert Script.load(verbose_with_meter(CHAT)).body == WHOLE
    with pytest.raises(ValueError, match="the capture is a log with no blank lines"):
        Script.load(WHOLE.replace(b"\n\n", b"\n"))


# What is not read

BEDROCK = Script("bedrock_converse").text("Hi")
CHUNKS = [json.loads(line) for line in json_lines(CHAT).splitlines()]
RAW = b"%x\r\n%s\r\n0\r\n\r\n" % (len(WHOLE), WHOLE)
NO_RESPONSE = b"*   Trying 127.0.0.1:1...\n* Closing connection 0\ncurl: (7) Failed to connect\n"
CANCELLED = {**entry(CHAT), "response": {"status": 0, "content": {"size": 0}}}


def prefixed(prefix, body=WHOLE):
    return b"".join(prefix + line for line in body.splitlines(keepends=True))


UNREADABLE = [
    ("--raw", RAW),
    ("--raw", head_of(CHAT) + RAW),
    ("--raw", log_before_body(CHAT) + RAW),
    ("curl -w", b"200 0.000905"),
    ("no blank lines", WHOLE.replace(b"\n\n", b"\n")),
    ("no blank lines", WHOLE.replace(b"\n\n", b"\n") + b"\n"),
    ("no blank lines", WHOLE.replace(b"\n", b"")),
    ("no blank lines", Script("anthropic").text("Hi").cut().body.replace(b"\n\n", b"\n")),
    ("timestamp", prefixed(b"2027-01-02T09:00:00.123Z ")),
    ("timestamp", prefixed(b"[09:00:00] ", Script("responses").text("Hi").body)),
    ("timestamp", prefixed(b"gateway-1  | ")),
    ("indented", prefixed(b"    ")),
    ("before its JSON chunks", prefixed(b"INFO ", json_lines(CHAT))),
    ("VCR cassette", b"interactions:\n- request:\n    body: null\n"),
    ("VCR cassette", b'{"version": 1, "interactions": []}'),
    ("inside its strings", json.dumps({"log": WHOLE.decode(), "stream": "stdout"}).encode()),
    ("repr of bytes", repr(WHOLE).encode()),
    ("repr of chunks", "\n".join(map(repr, CHUNKS)).encode()),
    ("repr of chunks", b"ChatCompletionChunk(id='1', choices=[])\n"),
    ("JSON array", json.dumps(CHUNKS, indent=2).encode()),
    ("not one to a line", "\n".join(json.dumps(chunk, indent=2) for chunk in CHUNKS).encode()),
    ("other text among them", json_lines(CHAT.cut()) + b'Traceback:\n  File "a.py"\n'),
    ("--trace", b"== Info:   Trying 127.0.0.1...\n=> Send header, 82 bytes\n"),
    ("--trace-time", prefixed(b"12:14:11.323661 ", log_before_body(CHAT)) + WHOLE),
    ("no response", NO_RESPONSE),
    ("no response", METER_TITLE + NO_RESPONSE),
    ("no response", log_before_body(Script.status(307)) + REQUEST),
    ("no response", METER_TITLE + b"\n"),
    ("without the response's body", log_before_body(CHAT) + LAST_NOTE),
    ("several responses", verbose(RATE_LIMITED) + verbose(CHAT)),
    ("an error from curl", CUT[:50] + b"curl: (28) Timed out\n" + CUT[50:]),
    ("no blank line after them", head_of(CHAT)[:-2] + WHOLE),
    ("no events and no HTTP headers", b"# Notes\n\nThese are captures.\n"),
    ("no stream", har(*BROWSING)),
    ("no stream", har()),
    ("no body saved", har(entry(CHAT, size=1100, text=""))),
    ("only the start", har(entry(CHAT, size=len(WHOLE), text=CUT.decode()))),
    ("not valid base64", har(entry(CHAT, encoding="base64", text="é"))),
    ("saved as text", har(entry(BEDROCK, text=BEDROCK.body.decode("latin-1")))),
    ("blocked or cancelled", har(CANCELLED)),
    ("cut short or damaged", har(entry(CHAT))[:-200]),
]
UNREADABLE_BYTES = [
    ("gzip", head_of(CHAT) + gzip.compress(WHOLE)),
    ("UTF-32", WHOLE.decode().encode("utf-32")),
    ("binary saved as UTF-16", BEDROCK.body.decode("latin-1").encode("utf-16")),
    ("frames saved as UTF-16", with_head(BEDROCK).decode("latin-1").encode("utf-16")),
    ("progress bar", b"#=#=#   \r" + WHOLE),
]


def assert_refused(outcome, form):
    status, output = outcome
    assert status == 2, output
    assert re.fullmatch(r"sse-inspector: capture.* \S.*: \S.*\n", output)  # The form: what to do.
    assert form in output
    assert not re.search("retry|provider|canary", output)


@pytest.mark.parametrize(("form", "saved"), UNREADABLE, ids=[form for form, _ in UNREADABLE])
def test_a_form_that_is_not_read_is_named_and_nobody_is_blamed(check, form, saved):
    for resave in (bytes, *RESAVED.values()):
        assert_refused(check(resave(saved), "--include-provider-message"), form)


@pytest.mark.parametrize(("form", "saved"), UNREADABLE_BYTES, ids=dict(UNREADABLE_BYTES))
def test_bytes_that_are_not_read_are_named(check, form, saved):
    assert_refused(check(saved), form)


OLLAMA_AS_JSON = Script("ollama").text("Hi").header("content-type", "application/json")
EMPTY = CHAT.cut(at="start")
ODD = {
    "multi-line data": (WHOLE.replace(b'"choices":', b'\ndata: "choices":'), "completed"),
    "comments": (b": PROCESSING\n\n: data: {}\n" + WHOLE, "completed"),
    "a title": (b"My capture\n" + WHOLE, "completed"),
    "one blank line lost": (WHOLE.replace(b"\n\n", b"\n", 1), "not valid JSON"),
    "no blank lines on the wire": (head_of(CHAT) + WHOLE.replace(b"\n\n", b"\n"), "truncated"),
    "a page": (b"<html>\n<script>new Vue({ data: {} })</script>\n" * 9, "is HTML"),
    "a proxy's words": (b"upstream connect error\n\nerror code: 524", "is other data"),
    "words after a cut": (CUT + b"upstream connect error", "in the middle of an event"),
    "a JSON error": (json.dumps({"error": {"raw": WHOLE.decode()}}, indent=1).encode(), "failed"),
    "other JSON": (with_head(Script.status(200, {"status": "ok"})), "is JSON, not"),
    "another array": (with_head(Script.status(200, [{"id": 1}])), "is JSON, not"),
    "an answer as events": (head_of(CHAT) + json.dumps(ANSWER).encode(), "is JSON, not"),
    "lines as JSON": (with_head(OLLAMA_AS_JSON.cut()), "truncated"),
    "other lines": (BOM + b'{"log": {"level": 1}}\n\n{"log": {"level": 2}}\n', "unverified"),
    "a damaged frame": (b"\0\0\0\1" + BEDROCK.body[4:], "checksum is wrong"),
    "empty": (b"", "before its first event"),
    "empty, -v": (verbose(EMPTY).replace(TLS, b""), "before its first event"),
    "empty, HAR": (har(entry(EMPTY)), "before its first event"),
}


@pytest.mark.parametrize(("saved", "words"), ODD.values(), ids=ODD)
def test_a_response_that_only_looks_odd_keeps_its_verdict(check, saved, words):
    status, output = check(saved)
    assert status != 2
    assert words in output


@pytest.mark.skipif(not SHARED.is_dir(), reason="the captures are not at ../shared/captures")
@pytest.mark.parametrize(("kind", "outcome"), [("good", "completed"), ("cut", "truncated")])
def test_the_shared_captures(check, kind, outcome):
    refused = {"curlraw": "--raw", "noblank": "no blank", "ts": "timestamp", "vcr": "VCR"}
    paths = list(SHARED.glob(f"{kind}.*"))
    assert len(paths) > len(refused)
    for path in paths:
        found = check(path.read_bytes())
        if form := refused.get(path.name.split(".")[1]):
            assert_refused(found, form)
        else:
            assert f": {outcome} (" in found[1], path.name
    assert "retry: yes, after 7 s" in check((SHARED / "429.curlv.txt").read_bytes())[1]


# Directories, pipes and size


def test_a_directory_is_read_in_order_without_hidden_files_and_notes(tmp_path, capsys):
    names = ["a/deep/z.sse", "a.sse", "b.sse"]
    for name in [*reversed(names), ".hidden", ".git/config", "a/README.md"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(WHOLE if name in names else b"\1\0")
    (tmp_path / "empty").mkdir()
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
        (tmp_path / "loop").symlink_to(tmp_path)
    assert main(["check", "--json", str(tmp_path)]) == 0
    sources = [json.loads(line)["source"] for line in capsys.readouterr().out.splitlines()]
    assert sources == [str(tmp_path / name) for name in names]
    assert main(["check", str(tmp_path / "empty")]) == 2
    assert "is a directory with no captures" in capsys.readouterr().err


def test_the_timeline_has_gaps_only_for_a_pipe(check, tmp_path, capsys, monkeypatch):
    assert check(WHOLE, "--timeline")[1].startswith("message  {")
    reading, writing = os.pipe()
    os.write(writing, WHOLE)
    os.close(writing)
    for source, start in ((tmp_path / "capture", "message"), (reading, r"\+ +[\d.]+s  message")):
        with open(source) as file:
            monkeypatch.setattr(sys, "stdin", file)
            main(["check", "--timeline"])
        assert re.match(start, capsys.readouterr().out)


LIVE = {
    "bare": CUT,
    "-i": with_head(CHAT.cut()),
    "-v": METER_TITLE + log_before_body(CHAT) + METER_ROW + CUT,
    "utf-16": CUT.decode().encode("utf-16"),
    "json lines": json_lines(CHAT.cut()),
    "ollama": Script("ollama").text("Hi").cut().body,
    "bedrock": BEDROCK.cut().body,
}


@pytest.mark.parametrize("arrived", LIVE.values(), ids=LIVE)
def test_all_that_has_arrived_is_handed_on_before_more_is_awaited(arrived):
    def pipe():
        yield from slices(arrived, 5)
        raise TimeoutError

    (response,) = read_responses(pipe())
    handed_on = []
    with pytest.raises(TimeoutError):
        handed_on.extend(response.chunks)
    assert b"".join(handed_on) == Script.load(arrived).body


@pytest.mark.parametrize("arrived", [head_of(CHAT), b": waiting\n\n", CUT])
def test_ctrl_c_on_a_stalled_pipe_gives_the_verdict_so_far(arrived, capsys, monkeypatch):
    class Stalling(io.BufferedReader):
        def read1(self, size):
            return super().read1(size) or signal.default_int_handler(signal.SIGINT, None)

    reading, writing = os.pipe()
    os.write(writing, arrived)
    os.close(writing)
    with io.TextIOWrapper(Stalling(io.FileIO(reading))) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert main(["check"]) == 1
    assert "standard input: aborted" in capsys.readouterr().out


@pytest.mark.parametrize("form", ["bare", "-v with meter", "json lines"])
def test_memory_does_not_grow_with_the_capture(tmp_path, form):
    path = tmp_path / "long"
    path.write_bytes(TEXT_FORMS[form](Script().text(*["word " * 400] * 2000)))
    with peak_memory() as peak:
        assert main(["check", str(path)]) == 0
        assert peak() < path.stat().st_size / 3


# The words of a result


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (CHAT.token_limit(), "cut at the token limit. (token_limit)"),
        (Script().reasoning("Hm."), "the answer is empty"),
        (Script.load(WHOLE.replace(b'"stop"', b'"tool_calls"')), "a tool call is missing"),
    ],
)
def test_an_incomplete_answer_is_explained(check, script, words):
    status, output = check(script.body)
    assert status == 0
    assert words in output


def test_every_incomplete_reason_has_words_of_its_own():
    reports = (Report(Outcome.INCOMPLETE, incomplete_reason=reason) for reason in IncompleteReason)
    notes = {list(result_lines("", report, []))[1].partition("(")[0] for report in reports}
    assert len(notes) == len(IncompleteReason)


def test_every_failure_gets_advice():
    base = normalize("", status=500)
    fields = {name: getattr(base, name) for name in base.__struct_fields__}
    advice = set()
    cases = product(Category, (None, True, False), (None, 1e6), (True, False))
    for category, retryable, wait, has_output in cases:
        changes = {"category": category, "retryable": retryable, "retry_after": wait}
        report = Report(Outcome.FAILED, None, has_output, failure=type(base)(**fields | changes))
        advice.add(list(result_lines("", report, []))[-1])
    assert all(line.startswith("  retry: ") for line in advice)
    assert len(advice) == 8


# Lint

ANTHROPIC = Script("anthropic").text("Hi").body
NO_BLOCK_START = re.sub(rb"event: content_block_start\n.*\n\n", b"", ANTHROPIC)


def test_an_error_of_lint_fails_a_stream_that_completed(check):
    assert check(NO_BLOCK_START)[0] == 0
    status, output = check(NO_BLOCK_START, "--lint")
    assert status == 1
    assert output.splitlines()[1:] == [f"  lint:  {finding}" for finding in lint(NO_BLOCK_START)]


def test_a_warning_of_lint_is_shown_and_passes(check):
    status, output = check(WHOLE.replace(b"data: [DONE]", b""), "--lint", "--json")
    (finding,) = json.loads(output)["findings"]
    assert status == 0
    assert finding.keys() == {"rule", "severity", "event", "message"}
    assert (finding["rule"], finding["severity"]) == ("no-done", "warning")
    assert "findings" not in json.loads(check(WHOLE, "--json")[1])


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic", "gemini"])
def test_no_form_adds_a_finding(check, dialect):
    script, _ = whole_and_cut(dialect)
    for name, form in TEXT_FORMS.items():
        assert json.loads(check(form(script).rstrip(), "--lint", "--json")[1])["findings"] == [], (
            name
        )


def test_a_finding_stays_text(check):
    _, output = check(sse({"type": "\x1b[2J"}) + NO_BLOCK_START + b"\x1b\n\n", "--lint")
    assert "lint:" in output
    assert output.replace("\n", "").isprintable()
