"""Failover that remembers, and settings and reports for a block of code."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import anyio
import httpx
import pytest
from support import CHAT, STREAM, collect, safe, source_of

from sse_inspector import Policy, Upstream, decide_retry, filters, guard, normalize, scope
from sse_inspector.testing import Script, ScriptedTransport

pytestmark = [pytest.mark.anyio, pytest.mark.virtual_time]
ANSWER, BUSY = Script().text("Hi"), Script.status(503)
HOME = "https://a.test"


class Pair:
    """A guarded client with two upstreams, each with a script that a test may change."""

    def __init__(self, a, b=ANSWER, policy=None, kind=httpx.Client, **options):
        self.scripts, self.inner = {"a": a, "b": b}, ScriptedTransport(self._choose)
        upstreams = [Upstream(HOME), Upstream("https://b.test", model="spare")]
        client = kind(transport=self.inner, base_url=HOME, timeout=None)
        self.client = guard(client, policy or safe(), upstreams=upstreams, **options)

    def _choose(self, request):
        script = self.scripts[request.headers["host"][0]]
        return script.pop(0) if isinstance(script, list) else script

    def hosts(self, path=CHAT, method="POST", **options):
        """Where one call's attempts go."""
        self.inner.requests.clear()
        self.client.request(method, path, **options or {"json": STREAM})
        return "".join(request.headers["host"][0] for request in self.inner.requests)


@pytest.mark.parametrize(
    "refusal",
    [
        Script.status(401).header("x-should-retry", "false"),
        Script.status(402),
        Script.status(403),
        Script.status(404),
        Script.status(404, {"error": {"code": "model_not_found"}}),
        Script.html(),
        Script.status(429, retry_after=30),
    ],
)
def test_an_upstream_that_refuses_rests_at_once_and_then_gets_one_trial(refusal, clock):
    pair = Pair(refusal)
    assert [pair.hosts(), pair.hosts()] == ["ab", "b"]
    clock.sleep(31)
    assert [pair.hosts(), pair.hosts()] == ["ab", "b"]
    clock.sleep(31)
    pair.scripts["a"] = ANSWER
    assert [pair.hosts(), pair.hosts()] == ["a", "a"]


def test_other_failures_rest_it_after_three_in_a_row():
    pair = Pair([BUSY, BUSY, ANSWER, BUSY, BUSY, BUSY])
    assert [pair.hosts() for _ in range(7)] == ["ab", "ab", "a", "ab", "ab", "ab", "b"]


def test_with_no_cooldown_even_overlapping_requests_try_the_first_upstream():
    pair = Pair([Script.status(402), ANSWER.stall(at="start"), ANSWER], policy=safe(cooldown=0))
    assert pair.hosts() == "ab"
    last_chance = {"sse_inspector.policy": safe(cooldown=0, max_attempts=1)}
    with pair.client.stream("POST", CHAT, json=STREAM, extensions=last_chance):
        assert pair.hosts() == "a"


def test_a_bad_request_is_nobodys_fault():
    pair = Pair(Script.status(400))
    assert [pair.hosts() for _ in range(5)] == ["a"] * 5


def test_a_spares_refusal_does_not_end_a_call_that_the_first_can_answer_after_its_pause(clock):
    pair = Pair([Script.status(429, retry_after=5), ANSWER], Script.status(401))
    assert pair.hosts() == "aba"
    assert 5 <= clock.now() <= 6


def test_if_all_rest_the_first_to_wake_is_used():
    pair = Pair(Script.status(429, retry_after=900), Script.status(429, retry_after=600))
    assert [pair.hosts(), pair.hosts()] == ["ab", "b"]


def test_with_no_replay_declared_upstreams_are_only_pins():
    pair = Pair(Script.status(401), policy=Policy())
    assert [pair.hosts(), pair.hosts()] == ["a", "a"]


async def test_of_200_callers_only_the_first_few_and_the_trials_wait_for_a_hung_upstream():
    policy = safe(first_output_timeout=2, cooldown=10)
    pair = Pair(ANSWER.stall(at="start"), policy=policy, kind=httpx.AsyncClient)

    async def call():
        assert (await pair.client.post(CHAT, json=STREAM)).content == ANSWER.body

    async with anyio.create_task_group() as tasks:
        for _ in range(200):
            tasks.start_soon(call)
            await anyio.sleep(0.5)
    hosts = Counter(request.headers["host"][0] for request in pair.inner.requests)
    # Until the third has failed, 7 have started. Then there is one trial each 12 s.
    assert (hosts["b"], hosts["a"] <= 7 + 100 // 12) == (200, True)


def test_among_threads_one_request_makes_the_trial(clock):
    pair, arrived, go = Pair(Script.status(401)), threading.Semaphore(0), threading.Event()
    pair.hosts()
    clock.sleep(31)
    pair.scripts["a"] = ANSWER
    pair.inner.requests.clear()

    def call(_):
        with pair.client.stream("POST", CHAT, json=STREAM, extensions=no_holding):
            arrived.release()
            go.wait()

    no_holding = {"sse_inspector.policy": Policy(replay="status")}
    with ThreadPoolExecutor(20) as threads:
        calls = threads.map(call, range(20))
        assert all(arrived.acquire(timeout=30) for _ in range(20))
        go.set()
        list(calls)
    assert Counter(request.headers["host"][0] for request in pair.inner.requests) == {
        "a": 1,
        "b": 19,
    }
    assert pair.hosts() == "a"  # That trial was abandoned, so another may be made.


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("/v1/embeddings", {"json": {"model": "m"}}),
        ("/v1/files/f", {"method": "GET", "params": {}}),
        ("/v1/responses", {"json": {**STREAM, "previous_response_id": "r"}}),
        ("/v1/responses", {"json": {**STREAM, "conversation": {"id": "c"}}}),
        (CHAT, {"json": {**STREAM, "messages": [{"content": [{"file": {"file_id": "f"}}]}]}}),
        ("/v1beta/models/m:generateContent", {"json": {"cachedContent": "c"}}),
        (CHAT, {"json": {**STREAM, "container": "c"}}),
        ("/v1/responses", {"json": {**STREAM, "input": [{"type": "item_reference"}]}}),
        ("/v1/responses", {"json": {**STREAM, "input": [{"id": "rs_1", "summary": []}]}}),
        ("/v1/interactions", {"json": {**STREAM, "input": [{"uri": "https://a.test/files/f"}]}}),
        ("/v1/threads/t/runs", {"json": STREAM}),
        (CHAT, {"json": STREAM, "headers": {"authorization": "AWS4-HMAC-SHA256 dummy"}}),
    ],
)
def test_only_a_generation_that_names_no_stored_state_goes_elsewhere(path, options):
    assert Pair(BUSY).hosts(path, **options) == "aaa"


def test_a_prompt_or_a_schema_that_mentions_stored_state_still_fails_over():
    tool = {"parameters": {"properties": {"file_id": {"type": "string"}}}}
    assert Pair(BUSY).hosts(json={**STREAM, "input": '{"file_id": "f"}', "tools": [tool]}) == "ab"


@pytest.mark.parametrize(
    "fields",
    [
        {"metadata": {"conversation_id": "c"}},
        {"messages": [{"content": [{"name": "logs", "input": {"container": "web"}}]}]},
        {"contents": [{"functionResponse": {"name": "find", "response": {"file_id": "f"}}}]},
    ],
)
def test_an_applications_own_data_names_no_stored_state(fields):
    assert Pair(BUSY).hosts(json={**STREAM, **fields}) == "ab"
    assert Pair(BUSY).hosts(json={**STREAM, **fields, "container": "c"}) == "aaa"


def test_an_embedding_keeps_its_model():
    pair = Pair(ANSWER)
    pair.hosts("https://b.test/v1/embeddings", json={"model": "small"})
    assert pair.inner.requests[0].json() == {"model": "small"}


def test_a_wait_that_a_provider_names_gets_jitter_on_top():
    later = normalize("", status=429, retry_after=10)
    delays = [decide_retry(later, safe(), random=lambda r=r: r).delay for r in (0, 0.5, 1)]
    assert delays == [10, 11, 12]
    assert decide_retry(later, safe(deadline=11), random=lambda: 1).delay < 11


def test_an_internal_server_needs_allow_http():
    assert Upstream("http://llm.internal", allow_http=True).base_url == "http://llm.internal"


def test_a_scope_sets_the_policy_and_collects_reports(http):
    inner = ScriptedTransport(BUSY, ANSWER, ANSWER, BUSY)
    client = guard(http.Client(transport=inner, base_url=HOME))
    with scope(policy=safe(id="p"), feature="outer") as outer:
        client.post(CHAT, json=STREAM)
        with scope(feature="inner") as nested:
            response = client.send(client.build_request("POST", CHAT), stream=True)
    response.read()
    assert client.post(CHAT).status_code == 503
    labels = [(report.attempt.policy_id, report.attempt.feature) for report in outer.reports]
    assert labels == [("p", "outer"), ("p", "outer"), ("p", "inner")]
    assert nested.reports == outer.reports[2:]


async def test_a_scope_follows_its_task_and_no_other():
    client = guard(httpx.AsyncClient(transport=ScriptedTransport(lambda _: ANSWER.delayed(1))))

    async def call(feature):
        with scope(feature=feature) as calls:
            await anyio.sleep(1)
            await client.post(HOME)
        assert [report.attempt.feature for report in calls.reports] == [feature]

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(call, "one")
        tasks.start_soon(call, "two")


async def test_on_report_may_be_a_coroutine_function_also_for_a_cancelled_stream():
    async def store(report):
        await anyio.sleep(1)
        outcomes.append(report.outcome)

    outcomes, inner = [], ScriptedTransport(BUSY, ANSWER, ANSWER.stall())
    client = guard(httpx.AsyncClient(transport=inner), safe(), on_report=store)
    await client.post(HOME + CHAT)
    with anyio.move_on_after(1):
        await client.post(HOME + CHAT)
    await collect(filters.relay(source_of([ANSWER.body]), on_report=store))
    assert outcomes == ["failed", "completed", "aborted", "completed"]
    with pytest.raises(TypeError, match="blocking client"):
        guard(httpx.Client(), on_report=store)


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"fileSearch": {"file_search_store_names": ["fileSearchStores/s"]}}]},
        {"input": [{"type": "document", "uri": "https://a.test/v1beta/files/f"}]},
        {"input": [{"id": "msg_1"}]},
        {"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]},
        {"messages": [{"role": "assistant", "audio": {"id": "audio_1"}}]},
        {"container": {"skills": []}},
        {"agent_id": "ag_1"},
    ],
)
def test_other_ways_to_name_stored_state_stay_at_home_too(fields):
    assert Pair(BUSY).hosts(json={**STREAM, **fields}) == "aaa"


def test_a_full_pool_of_our_own_does_not_rest_an_upstream():
    def full(request):
        raise httpx.PoolTimeout("Full.")

    pair = Pair(ANSWER, policy=safe(max_attempts=1))
    pair.inner.play(full)
    for _ in range(3):
        with pytest.raises(httpx.PoolTimeout):
            pair.hosts()
    pair.inner.play(ANSWER)
    assert pair.hosts() == "a"


def test_a_spare_on_the_same_host_with_a_key_of_its_own_gets_no_other_key():
    inner = ScriptedTransport(BUSY, ANSWER)
    upstreams = [Upstream(f"{HOME}/one"), Upstream(f"{HOME}/two", headers={"authorization": "two"})]
    client = guard(httpx.Client(transport=inner), safe(), upstreams=upstreams)
    client.post(f"{HOME}/one{CHAT}?key=one", json=STREAM, headers={"x-api-key": "one"})
    spare = inner.requests[1]
    assert (spare.target, spare.headers.get("x-api-key")) == (f"/two{CHAT}", None)


def test_a_scope_may_end_in_another_context_than_it_began_in():
    def body():  # As Starlette runs a blocking generator: each step in a context of its own.
        with scope() as calls:
            yield calls

    steps = body()
    assert copy_context().run(next, steps).reports == []
    assert copy_context().run(next, steps, "ended") == "ended"
