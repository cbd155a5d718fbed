import asyncio
import json
import pickle
import socket
import time
import traceback
from types import SimpleNamespace
from typing import get_args

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sdks import API_ERRORS, SDK_DIALECTS, ask
from support import REPO, collect, sse, verdict

from sse_inspector import (
    Event,
    StreamFailed,
    extract_request_id,
    get_header,
    normalize,
    normalize_response,
    parse_retry_after,
    redact,
    sanitize,
    watch,
)
from sse_inspector.testing import Script

PROVIDER_ERRORS = [
    json.loads(line) for line in (REPO / "fixtures/provider-errors.jsonl").read_bytes().splitlines()
]
KEYS = [
    *("sk-" + "C4nary" * 8, "sk-proj-" + "C4nary_" * 8, "sk-ant-api03-" + "C4nary-" * 8),
    *(prefix + "C4nary" * 6 for prefix in ("gsk_", "xai-", "AIza", "hf_", "npm_", "ghp_", "csk-")),
    *("github_pat_" + "C4nary_" * 9, "AKIAC4NARYC4NARYC4NA", "eyJC4nary.eyJC4nary.C4nary"),
    *("Bearer C4nary", "basic QzRuC4nary==", "https://me:C4nary@host/", "/v1?x=1&key=C4nary"),
    *("{'api-key': b'C4nary'}", '{"api-key":["C4nary"]}', "Authorization: Api-Key C4nary00"),
    *("api_key=SecretStr('C4nary')", 'Bearer "C4nary"', "[(b'x-api-key', b'C4nary')]"),
    *("/v1?a=1\\u0026key=C4nary", "OPENAI_KEY=C4nary", "API key 'C4nary' is not valid"),
    *("Illegal header value b'C4nary\\n'", "Incorrect API key " + "C4nary" * 4),
    *('{"api_key": "a C4nary"}', "x-api-key: C4nary", "Incorrect API key provided: C4nary"),
]


@pytest.mark.parametrize("case", PROVIDER_ERRORS, ids=lambda case: case["provider"])
def test_providers_documented_errors(case):
    failure = verdict(case["body"], status=case["status"], headers=case.get("headers")).failure
    assert failure.category in case["category"]
    assert failure.retry_after == pytest.approx(case.get("retry_after", failure.retry_after))


@pytest.mark.parametrize(
    ("category", "statuses"),
    {
        "authentication": [401],
        "permission": [403, 451],
        "quota": [402],
        "validation": [400, 409, 418, 422],
        "not_found": [410],
        "endpoint": [404, 405, 302],
        "payload_too_large": [413],
        "rate_limit": [429],
        "timeout": [408],
        "upstream": [425, 502, 503, 504, 529],
        "server": [500, 501, 599],
        "unknown": [None, 200],
    }.items(),
)
def test_category_by_status(category, statuses):
    assert {normalize(b"", status=status).category for status in statuses} == {category}


@pytest.mark.parametrize(
    ("category", "status", "message"),
    [
        ("context_length", 400, "Your input is too long for this model."),
        ("context_length", 500, "The prompt has 9000 tokens, which exceeds the limit of 8192."),
        ("quota", 429, "You have run out of credits."),
        ("quota", 400, "The team's budget has been exceeded."),
        ("validation", 400, "thinking.budget_tokens exceeds max_tokens"),
        ("validation", 400, "The field 'user' mentions a rate limit and an overload."),
        ("authentication", 400, "The API key has expired."),
        ("content_filter", 400, "Your prompt was flagged."),
        ("not_found", 404, "No such File object: file-1"),
        ("not_found", 400, "Model gpt-4.1-x does not exist."),
        ("endpoint", 404, "Invalid URL (POST /v1/models/chat)"),
        ("rate_limit", None, "Too many requests, slow down."),
        ("unknown", None, "Something happened."),
        ("quota", 429, "You have reached the plan limit."),
        ("quota", 429, "Your 3-hour message cap is used."),
        ("quota", 429, "No more for now. It resets in 2 days."),
        ("rate_limit", 429, "Too fast. Upgrade to raise your plan limits."),
        ("rate_limit", 429, "Free tier limit reached: 2 concurrent requests."),
        ("upstream", 400, "The deployment is temporarily unavailable."),
        ("validation", 400, "Upstream request failed: the role is wrong."),
        ("validation", 400, "Too many requests in the batch."),
        ("validation", 400, "Unknown tool 'why_it_crashed'."),
        ("server", None, "The worker process was killed."),
        ("stream", None, "The stream was interrupted."),
        ("network", None, "read ECONNRESET"),
    ],
)
def test_phrases_hold_for_the_idea(category, status, message):
    assert normalize({"error": {"message": message}}, status=status).category == category


@pytest.mark.parametrize(
    ("category", "status", "message"),
    [
        ("validation", 503, '[a/b] [400]: {"message": "No."}'),
        ("authentication", 502, "The backend responded with 401"),
        ("rate_limit", 500, "Error code: 429 - {'error': 'No.'}"),
        ("quota", 500, "It said {'error': {'code': 'usage_not_included'}}"),
        ("context_length", 503, "Call failed: 400 Bad Request: the prompt is too long"),
        ("validation", 429, "All keys failed. Last error: HTTP 400"),
        ("upstream", 400, "The provider returned 503"),
        ("permission", None, "Upstream status: 403"),
        ("validation", 502, '{"error": {"code": 400, "message": "No."}}'),
        # Numbers that are no status, and statuses that wrap nothing.
        ("server", 500, "No key in messages[404]"),
        ("server", 500, "The tokenizer returned 400 tokens"),
        ("upstream", 502, "Error: 401.5 is out of range"),
        ("validation", 400, "The text 'HTTP 503' is not a role."),
        ("authentication", 401, "The provider returned 503"),
    ],
)
def test_an_error_that_a_gateway_quotes_decides_and_the_status_stays(category, status, message):
    failure = normalize({"error": {"message": message}}, status=status)
    assert (failure.category, failure.status) == (category, status)


RESPONSES_CODES = {
    "server_error": "server",
    "rate_limit_exceeded": "rate_limit",
    "invalid_prompt": "validation",
    "data_residency_mismatch": "permission",
    "vector_store_timeout": "timeout",
    "bio_policy": "content_filter",
    "misalignment_policy_violation": "content_filter",
    "image_content_policy_violation": "content_filter",
    # Codex knows these too.
    "cyber_policy": "content_filter",
    "flex_unavailable": "upstream",
    "server_is_overloaded": "upstream",
    "slow_down": "rate_limit",
    "usage_not_included": "quota",
    "credit_balance_exhausted": "quota",
}


def test_every_code_of_the_openai_sdk_and_codex_has_its_category():
    from openai.types.responses import ResponseError

    in_sdk = get_args(ResponseError.model_fields["code"].annotation)
    assert "server_error" in in_sdk
    expected = {code: "validation" if "image" in code else "a new code" for code in in_sdk}
    expected |= RESPONSES_CODES
    assert {code: normalize({"error": {"code": code}}).category for code in expected} == expected


@pytest.mark.parametrize(
    ("kind", "original", "category"),
    [
        ("internalServerException", None, "server"),
        ("validationException", None, "validation"),
        ("throttlingException", None, "rate_limit"),
        ("serviceUnavailableException", None, "upstream"),
        ("modelTimeoutException", None, "timeout"),
        ("modelStreamErrorException", None, "server"),
        ("modelStreamErrorException", 424, "server"),
        ("modelStreamErrorException", 429, "rate_limit"),
        ("modelStreamErrorException", 400, "validation"),
    ],
)
def test_bedrocks_stream_exceptions(kind, original, category):
    failure = normalize({"type": kind, "message": "No.", "originalStatusCode": original})
    assert (failure.category, failure.type, failure.source) == (category, kind, "stream")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda e: e,
        lambda e: {"error": e},
        lambda e: {"data": {"error": e}},
        lambda e: {"response": {"error": e}},
        lambda e: [{"error": e}],
        lambda e: {"detail": e},
        lambda e: {"errors": [e]},
        lambda e: json.dumps({"error": e}).encode("utf-8-sig"),
        lambda e: json.dumps({"error": {**e, "padding": "x" * 70_000}}),
        lambda e: sse({"error": e}),
        lambda e: Event(data=json.dumps({"error": e})),
        lambda e: {"error": {"message": "Provider error", "metadata": {"raw": json.dumps(e)}}},
    ],
)
def test_every_envelope_is_opened(wrap):
    failure = normalize(wrap({"code": "insufficient_quota", "message": "No."}))
    assert (failure.category, failure.code) == ("quota", "insufficient_quota")


def test_evidence_in_an_envelope_counts_and_arguments_win():
    envelope = {
        "error": {"code": None, "statusCode": 503, "isRetryable": True, "retryAfterMs": 1500}
    }
    found = normalize(envelope)
    assert (found.status, found.retryable, found.retry_after) == (503, True, 1.5)
    assert found.source == "stream"
    given = normalize(envelope, status=400, retryable=False, retry_after=0)
    assert (given.category, given.retryable, given.retry_after) == ("validation", False, 0)


@pytest.mark.parametrize("kind", [dict, SimpleNamespace])
def test_an_object_with_the_fields_of_an_sdk_error_is_read(kind):
    headers, body = {"Retry-After": "3", "request-id": "r1"}, '{"error": {"code": "busy"}}'
    error = kind(statusCode=429, responseHeaders=headers, responseBody=body, isRetryable=False)
    failure = normalize(error)
    assert (failure.category, failure.code, failure.source) == ("rate_limit", "busy", "http")
    assert (failure.retry_after, failure.request_id, failure.retryable) == (3, "r1", False)


@pytest.mark.parametrize(
    ("error", "category"),
    [
        (ConnectionResetError(), "network"),
        (TimeoutError(), "timeout"),
        (asyncio.CancelledError(), "aborted"),
        (ExceptionGroup("", [TimeoutError()]), "timeout"),
        (RuntimeError("rate limit"), "unknown"),
    ],
)
def test_plain_exceptions(error, category):
    assert (normalize(error).category, normalize(error).source) == (category, "exception")


@pytest.fixture
def refusing_url():
    with socket.socket() as deaf:  # It is bound and does not listen, so it refuses.
        deaf.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}"


def test_real_httpx_exceptions(http, sse_server, refusing_url):
    answer = Script().text("Hi")
    server = sse_server(answer.reset(), answer.stall(), Script.status(429, retry_after=2))
    found = []
    for url in (server.url, server.url, server.url, refusing_url):
        with pytest.raises(http.HTTPError) as caught:
            http.post(url, timeout=0.3).raise_for_status()
        found.append((normalize(caught.value).category, normalize(caught.value).retry_after))
    assert found == [("network", None), ("timeout", None), ("rate_limit", 2), ("network", None)]


@pytest.mark.parametrize("client", ["requests", "urllib3"])
def test_real_requests_and_urllib3_exceptions(client, sse_server, refusing_url):
    import requests
    import urllib3

    def post(url):
        if client == "urllib3":
            return urllib3.PoolManager().request("POST", url, timeout=0.3)
        with requests.Session() as session:
            session.trust_env = False
            return session.post(url, timeout=0.3)

    answer = Script().text("Hi")
    server = sse_server(answer.reset(), answer.stall(), answer.header("content-encoding", "gzip"))
    found = []
    for url in (*[server.url] * 3, refusing_url):
        with pytest.raises((requests.RequestException, urllib3.exceptions.HTTPError)) as caught:
            post(url)
        found.append(normalize(caught.value).category)
    assert found == ["network", "timeout", "schema", "network"]


@pytest.mark.parametrize("dialect", SDK_DIALECTS)
def test_real_sdk_exceptions(dialect, sse_server, refusing_url):
    import httpx2

    def failure_from(url):
        with pytest.raises((*API_ERRORS, httpx2.HTTPError)) as caught, httpx2.Client() as http:
            anyio.run(ask, dialect, url, http, [])
        return normalize(caught.value)

    body = {"error": {"code": "insufficient_quota", "message": "No."}}
    refusal = Script.status(429, body, retry_after=7).header("x-request-id", "req_1")
    failure = failure_from(sse_server(refusal).url)
    assert (failure.category, failure.source, failure.status) == ("quota", "http", 429)
    assert (failure.retry_after, failure.request_id) == (7, "req_1")
    assert failure_from(refusing_url).category == "network"
    if dialect != "responses":  # That SDK only yields the error event.
        failure = failure_from(sse_server(Script(dialect).text("Hi").error()).url)
        assert (failure.category, failure.source) == ("upstream", "stream")


@pytest.mark.anyio
@pytest.mark.parametrize("gzip", [False, True])
async def test_normalize_response_leaves_the_body_readable(http, sse_server, gzip):
    big = Script.status(429, {"error": {"code": "insufficient_quota", "x": "x" * 200_000}})
    server = sse_server(big.gzip() if gzip else big.sliced(5000), Script.status(200))
    async with http.AsyncClient() as client:
        async with client.stream("GET", server.url) as response:
            assert (await normalize_response(response)).category == "quota"
            assert await response.aread() == big.body
        assert (await normalize_response(response)).category == "quota"
        assert response.elapsed.total_seconds() > 0
        assert await normalize_response(await client.get(server.url)) is None


@pytest.mark.anyio
async def test_after_a_timeout_the_body_gives_what_was_read_and_raises(http, sse_server):
    server = sse_server(Script.status(503, "Half").stall(at="after_end"))
    async with http.AsyncClient() as client, client.stream("GET", server.url) as response:
        assert (await normalize_response(response, timeout=0.2)).category == "upstream"
        chunks = response.aiter_bytes()
        assert await anext(chunks) == b"Half"
        with pytest.raises(http.ReadTimeout):
            await collect(chunks)


@pytest.mark.parametrize(
    ("source", "seconds"),
    [
        ("2", 2),
        (1.5, 1.5),
        ("-4", 0),
        ("Thu, 01 Jan 1970 00:01:40 GMT", 90),
        ("1970-01-01T00:00:05Z", 0),
        ({"Retry-After": "9", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": "9", "retry-after-ms": "-1"}, 9),
        ({"Retry-After": "9", "retry-after-ms": "0"}, 0),
        ([(b"Retry-After", b"9"), (b"retry-after-ms", b"soon")], 9),
        *((value, None) for value in ("soon", "nan", "inf", "", None, True, {}, 10**400)),
    ],
)
def test_retry_after(source, seconds):
    assert parse_retry_after(source, now=10) == seconds


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("try again in 6m30s.", 390),
        ("Retry in 250ms", 0.25),
        ("wait 2 minutes and 5 seconds", 125),
        ("Retry after: 30s", 30),
        ("Resets in 1 day, 2 hours", 93_600),
        ("retry in 3 steps", None),
    ],
)
def test_delays_in_messages(words, seconds):
    assert normalize(words, status=429).retry_after == seconds


NEW_YEAR = 1_893_456_000  # 2030-01-01T00:00:00Z


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"resets_at": NEW_YEAR + 60}, 60),
        ({"resets_at": NEW_YEAR + 60, "resets_in_seconds": 50}, 50),
        ({"resetAt": "2030-01-01T01:00:00Z"}, 3600),
        ({"reset_time": "1h2m3s"}, 3723),
        ({"metadata": {"headers": {"X-RateLimit-Reset": f"{NEW_YEAR + 60}000"}}}, 60),
        ({"message": "You will regain access on 2030-01-02 at 00:00 UTC."}, 86_400),
        ({"message": "It resets on 2030-01-02."}, 86_400),
        ({"message": "It resets at 2030-01-01T00:01:00.250Z (7)"}, 60),
        ({"message": "It will reset at 2030-01-01 09:00:00 +0800 CST."}, 3600),
        ({"message": "Try again after 2029-12-31 22:00 GMT-3"}, 3600),
        ({"message": f"It resets at {NEW_YEAR + 60}"}, 60),
        ({"message": "Your limit will reset at 2030-01-01 09:00:00"}, 3600),
        ({"message": "限额将在 2030-01-01 09:00:00 重置"}, 3600),
        ({"message": "It resets at 2029-01-01T00:00:00Z"}, None),
        ({"message": "It resets at 2030-13-45 99:99 +99"}, None),
        ({"message": "Your plan began on 2030-01-02."}, None),
        *(({"resets_at": value}, None) for value in ("soon", True, [], 10**400, float("nan"))),
    ],
)
def test_a_quota_gives_the_time_until_its_reset(fields, seconds, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NEW_YEAR)
    failure = normalize({"error": {"code": "insufficient_quota", **fields}}, status=429)
    assert (failure.category, failure.retry_after) == ("quota", seconds)


def test_headers_and_request_ids():
    headers = {"CF-Ray": "c", "Request-Id": "b"}
    assert (get_header(headers, "cf-RAY"), get_header(None, "x")) == ("c", None)
    assert (
        extract_request_id(headers) == extract_request_id(SimpleNamespace(headers=headers)) == "b"
    )
    assert extract_request_id(SimpleNamespace(request_id="a", headers=headers)) == "a"


@pytest.mark.parametrize("key", KEYS)
def test_a_key_in_any_field_or_header_is_in_nothing_of_ours(key, http):
    fields = ("message", "code", "type", "param", "request_id", "status", "reason", "detail")
    envelope = {"error": dict.fromkeys(fields, key)}
    headers = dict.fromkeys(("x-request-id", "authorization", "x-amzn-errortype"), key)

    def body():
        yield sse({"choices": [{"delta": {"content": key}, "finish_reason": key}]})
        raise http.ReadError(key, request=http.Request("GET", "http://localhost", headers=headers))

    things = [redact(f"a {key} b"), sanitize({key: [key, RuntimeError(key), envelope]})]
    for status, content in ((401, json.dumps(envelope)), (200, sse(envelope)), (200, body())):
        response = http.Response(status, headers=headers, content=content)
        with pytest.raises(StreamFailed) as caught:
            list(watch(response, include_provider_message=True))
        error = caught.value
        assert error.__context__ is error.__cause__ is None
        assert pickle.loads(pickle.dumps(error)).report == error.report
        things += [error, error.report.to_dict(), traceback.format_exception(error)]
    for thing in things:
        assert "c4nary" not in f"{thing!r} {thing} {pickle.dumps(thing)}".lower()


def test_redaction_keeps_ordinary_text_and_cuts_after_redacting():
    text = "The basic plan allows max_tokens: 50 for task-12345678, see https://example.com/a?b=1"
    assert redact(text) == text
    assert redact("12345 " + KEYS[0], max_length=12) == "12345 [REDA…"


def test_the_providers_words_are_there_only_on_request():
    envelope = {"error": {"message": "line one\nline \x1b two " + "x" * 50}}
    assert normalize(envelope).provider_message is None
    words = normalize(envelope, include_provider_message=True, max_message_length=24)
    assert words.provider_message == "line one line \\x1b two x"


class Hostile:
    called = False

    def __init__(self):
        self.password, self.kept, self._private = "hunter2", 1, "hidden"

    @property
    def status_code(self):
        Hostile.called = True
        raise RuntimeError

    __class__ = headers = body = __cause__ = status_code
    __repr__ = __str__ = status_code.fget


class HostileMapping(dict):
    def items(self):
        raise RuntimeError


def test_sanitize_masks_secret_names_and_runs_no_code():
    Hostile.called = False
    value = {"X-Api-Key": {"a": 1}, "max_tokens": 5, "it": Hostile(), "raw": [(b"cookie", b"c")]}
    assert sanitize(value) == {
        "X-Api-Key": "[REDACTED]",
        "max_tokens": 5,
        "it": {"class": "Hostile", "password": "[REDACTED]", "kept": 1},
        "raw": [["cookie", "[REDACTED]"]],
    }
    assert not Hostile.called


def hostile_values():
    cycle, deep, wide = {}, [], [0] * 100
    cycle["error"] = cycle
    for _ in range(50_000):
        deep = [{"error": deep}]
    for _ in range(9):
        wide = [wide] * 100
    huge = {"code": 10**5000, "status": 10**5000, "retry_after": 10**5000, 10**5000: float("nan")}
    texts = (
        "[" * 10**6,
        "eyJ" * 10**6,
        b"\xff\xfe" * 99,
        "\ud800",
        {"code": "²²²", "type": "\ud800"},
    )
    return [cycle, deep, wide, huge, Hostile(), HostileMapping(a=1), object, *texts]


@pytest.mark.parametrize("index", range(len(hostile_values())))
def test_no_value_makes_them_raise(index):
    value = hostile_values()[index]
    failure = normalize(value, headers=value, include_provider_message=True)
    assert failure.category == "unknown"
    assert (
        len(json.dumps([failure.to_dict(), redact(value), sanitize(value)], allow_nan=False))
        < 50_000
    )


FIELDS = (
    "error message code type status detail details data response errors metadata raw body"
    " resets_at retryDelay originalStatusCode"
)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(FIELDS.split()), inner),
        max_leaves=8,
    )
)
def test_any_envelope_gives_a_json_ready_failure(value):
    failure = normalize(value, include_provider_message=True)
    assert (
        json.loads(json.dumps(failure.to_dict(), allow_nan=False))["category"] == failure.category
    )
