import pytest
from support import CHAT, KEY, STREAM, safe

from sse_inspector import RequestRefused, Upstream, guard
from sse_inspector.testing import Script, ScriptedTransport

ANSWER, BUSY = Script().text("Hi"), Script.status(503)
SDK_HEADERS = dict.fromkeys(("authorization", "x-api-key", "x-goog-api-key", "x-custom"), KEY)


def test_failover_gives_the_second_origin_nothing_of_the_first(http, sse_server):
    first = sse_server(Script.status(429, retry_after=3600))
    second = sse_server(ANSWER.header("set-cookie", "a=b"))
    upstreams = [
        Upstream(f"{first.url}/v1", headers={"x-first": KEY}),
        Upstream(f"{second.url}/api/", headers={"api-key": "two"}, model="spare"),
    ]
    reports = []
    client = http.Client(headers={**SDK_HEADERS, "cookie": KEY, "anthropic-version": "1"})
    with guard(client, safe(id="p"), upstreams=upstreams, feature="f", on_report=reports.append):
        response = client.post(f"{first.url}{CHAT}?key={KEY}&v=1", json=STREAM)
    home, abroad = first.requests[0], second.requests[0]
    assert (response.content, home.headers["x-first"]) == (ANSWER.body, KEY)
    assert "x-first" not in response.request.headers
    assert KEY not in f"{abroad.target} {abroad.headers}"
    assert (abroad.target, abroad.json()["model"]) == ("/api/chat/completions?v=1", "spare")
    assert (
        abroad.headers.items()
        >= {
            "host": second.url.removeprefix("http://"),
            "api-key": "two",
            "anthropic-version": "1",
            "x-first-attempt-id": home.headers["x-attempt-id"],
            "x-attempt-id": reports[1].attempt.id,
            "x-policy-id": "p",
            "x-feature-tag": "f",
        }.items()
    )
    assert [report.attempt.upstream for report in reports] == [u.base_url for u in upstreams]
    assert not client.cookies


@pytest.mark.parametrize(("refusal", "hosts"), [(BUSY, "aba"), (Script.status(402), "abb")])
def test_retries_go_round_but_skip_an_upstream_that_is_out_of_credit(http, refusal, hosts):
    inner = ScriptedTransport(refusal, BUSY, ANSWER)
    upstreams = [Upstream("https://a.test"), Upstream("https://b.test")]
    guard(http.Client(transport=inner), safe(), upstreams=upstreams).post("https://a.test" + CHAT)
    assert "".join(request.headers["host"][0] for request in inner.requests) == hosts


def test_the_longest_base_decides_whose_key_is_sent(http):
    inner = ScriptedTransport(ANSWER)
    upstreams = [
        Upstream(f"https://a.test{base}", headers={"k": base}) for base in ("/v1", "/v1/b")
    ]
    guard(http.Client(transport=inner), upstreams=upstreams).post("https://a.test/v1/b/chat")
    assert inner.requests[0].headers["k"] == "/v1/b"


def test_a_failover_uses_its_own_hosts_mount_and_gemini_model(http):
    direct, mounted = ScriptedTransport(BUSY), ScriptedTransport(ANSWER)
    client = http.Client(transport=direct, mounts={"https://b.test": mounted})
    guard(
        client,
        safe(),
        upstreams=[Upstream("https://a.test"), Upstream("https://b.test", model="n")],
    )
    client.post("https://a.test/v1beta/models/m:streamGenerateContent?alt=sse")
    assert mounted.requests[0].target == "/v1beta/models/n:streamGenerateContent?alt=sse"


@pytest.mark.parametrize("observe", [False, True])
@pytest.mark.parametrize(
    "url",
    [
        *("https://b.test/v1/chat", "https://a.test.b.test/v1/chat", "http://a.test/v1/chat"),
        *("https://a.test:8443/v1/chat", "https://a.test/v10/chat", "https://a.test/v1/files"),
        *("https://a.test/v1/chatter", "https://a.test/v1/chat/%2e%2e/files"),
    ],
)
def test_any_other_url_is_refused_before_it_is_sent(http, url, observe):
    inner = ScriptedTransport(ANSWER)
    pinned = [Upstream("https://a.test/v1", paths=["/chat"])]
    client = guard(http.Client(transport=inner), upstreams=pinned, observe=observe)
    with pytest.raises(RequestRefused) as caught:
        client.post(f"{url}?key={KEY}")
    assert (inner.requests, KEY in str(caught.value)) == ([], False)
    assert client.post("https://a.test/v1/chat").content == ANSWER.body


def test_a_redirect_takes_no_credential_to_another_origin(http, sse_server):
    second = sse_server(ANSWER)
    first = sse_server(lambda request: Script.status(307).header("location", second.url))
    with guard(http.Client(headers=SDK_HEADERS, follow_redirects=True)) as client:
        assert client.post(first.url, json=STREAM).content == ANSWER.body
        assert KEY not in str(second.requests[0].headers)
    pins = [Upstream(first.url), Upstream(second.url)]
    client = guard(http.Client(follow_redirects=True), upstreams=pins)
    with client, pytest.raises(RequestRefused, match="redirect"):
        client.post(first.url, json=STREAM)


@pytest.mark.parametrize(
    ("base_url", "options", "field"),
    [
        ("http://a.test", {}, "https"),
        ("a.test", {}, "base_url"),
        (f"https://{KEY}@a.test", {}, "base_url"),
        ("https://a.test", {"headers": {"a": f"{KEY}\n"}}, "headers"),
        ("https://a.test", {"paths": "/chat"}, "paths"),
        ("https://a.test", {"model": 1}, "model"),
    ],
)
def test_a_bad_upstream_names_its_field_and_not_its_key(base_url, options, field):
    with pytest.raises((TypeError, ValueError), match=field) as caught:
        Upstream(base_url, **options)
    assert KEY not in f"{caught.value} {Upstream('https://a.test', headers={'a': KEY})}"
