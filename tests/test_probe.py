"""The probe fails each broken gateway for its own fault, and passes the correct ones."""

import json
import re
from contextlib import suppress

import anyio
import httpx
import pytest
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from support import KEY, REPO, collect, safe

from sse_inspector import Upstream, filters, guard, watch
from sse_inspector._cli.main import main
from sse_inspector.continuation import prefill
from sse_inspector.dialects._registry import WRITERS
from sse_inspector.starlette import RelayResponse
from sse_inspector.testing import GatewayUnreachable, Script, probe
from sse_inspector.testing._probe.checks import NAMES

pytestmark = pytest.mark.anyio
AMPLE = 40  # Seconds. A check that waits for nothing takes none of them.
FAULTS = {"cut", "half_event", "reset", "error_event", "malformed", "early_error", "empty", "html"}
KEYS = {"key_in_event", "key_in_status"}
TEXT_BLOCK_START = rb'event: content_block_start\n.*"text".*\n\n'
OTHER_ANSWER = Script().text("From the ", "spare.")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def upstream(sse_server):
    return sse_server()


@pytest.fixture
async def client(upstream):
    async with httpx.AsyncClient(
        base_url=upstream.url, headers={"x-api-key": KEY}, timeout=None
    ) as client:
        yield client


@pytest.fixture
def score(client, upstream):
    """Probes the gateway whose response is `await handle(send)`, where `send()` asks upstream."""

    async def score(handle, *, only=NAMES, skip=(), timeout=AMPLE, **options):
        async def app(scope, receive, send):
            body = await Request(scope, receive).json()

            def ask(url=scope["path"], body=body):
                return client.send(client.build_request("POST", url, json=body), stream=True)

            ask.body = body
            response = await handle(ask)
            await response(scope, receive, send)

        skip = [*skip, *(name for name in NAMES if name not in only)]
        return await probe(app, upstream=upstream, skip=skip, timeout=timeout, **options)

    return score


def names(scorecard, passed):
    return {check.name for check in scorecard.checks if check.passed is passed}


def got(scorecard, name):
    return next(check.got for check in scorecard.checks if check.name == name)


def assert_all_hold(scorecard):
    assert names(scorecard, True) == set(NAMES), str(scorecard)


# Correct gateways


async def relays(send):
    return RelayResponse(send())


async def reserializes_and_aborts(send):
    async def events():
        async for event in filters.events(upstream):
            yield f"data:{json.dumps(event.json(), indent=None, sort_keys=True)}\r\n\r\n"
        yield "data: [DONE]\n\n"

    upstream = await send()
    return StreamingResponse(events()) if upstream.is_success else RelayResponse(upstream)


def translator(path):
    """Serves Anthropic's Messages from a chat upstream."""

    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    def block(index, content):
        return event("content_block_start", index=index, content_block=content)

    def delta(index, **fields):
        return event("content_block_delta", index=index, delta=fields)

    async def events(upstream):
        message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": []}
        usage = {"input_tokens": 0, "output_tokens": 0}
        yield event("message_start", message={**message, "usage": usage})
        yield block(0, {"type": "text", "text": ""})
        async with watch(upstream, dialect="chat", keep_answer=True) as stream:
            async for text in stream.text():
                yield delta(0, type="text_delta", text=text)
        yield event("content_block_stop", index=0)
        calls = stream.report.answer.tool_calls
        for index, call in enumerate(calls, 1):
            yield block(index, {"type": "tool_use", "id": call.id, "name": call.name, "input": {}})
            yield delta(index, type="input_json_delta", partial_json=call.arguments)
            yield event("content_block_stop", index=index)
        counts = stream.report.usage
        usage = {"input_tokens": counts.input_tokens, "output_tokens": counts.output_tokens}
        stop = {"stop_reason": "tool_use" if calls else "end_turn"}
        yield event("message_delta", delta=stop, usage=usage)
        yield event("message_stop")

    async def translates(send):
        upstream = await send(path, {"stream": True, "messages": send.body["messages"]})
        return RelayResponse(events(upstream) if upstream.is_success else upstream)

    return translates


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
@pytest.mark.parametrize("dialect", WRITERS)
async def test_the_relay_passes_in_every_dialect(score, dialect):
    assert_all_hold(await score(relays, dialect=dialect))


async def test_a_gateway_may_reserialize_and_drop_the_connection(score):
    assert_all_hold(await score(reserializes_and_aborts))


async def test_a_gateway_may_retry(score, client):
    guard(client, safe(max_attempts=2))
    scorecard = await score(relays)
    assert_all_hold(scorecard)
    assert "foxtrot" in got(scorecard, "empty")


async def test_a_gateway_may_go_on_from_the_text_so_far(score, client, upstream):
    guard(client, safe(), continue_with=prefill())
    scorecard = await score(relays, only=["intact", "cut"])
    assert scorecard.passed, str(scorecard)
    assert "foxtrot" in got(scorecard, "cut")


async def test_a_retry_that_quotes_the_text_so_far_gets_only_the_rest(score):
    async def continues(send):
        async def chunks():
            first = await (await send()).aread()
            yield first
            if b"[DONE]" not in first:
                messages = [*send.body["messages"], {"role": "assistant", "content": "Alpha"}]
                rest = await (await send(body={**send.body, "messages": messages})).aread()
                yield rest.partition(b"\n\n")[2]  # Without a second role.

        return StreamingResponse(chunks())

    assert names(await score(continues, only=["intact", "cut"]), True) == {"intact", "cut"}


async def test_upstream_answers_in_the_dialect_that_a_translator_asks_in(score):
    assert_all_hold(await score(translator("/v1/chat/completions"), dialect="anthropic"))


async def test_upstream_dialect_is_for_a_path_that_does_not_tell(score):
    translates = translator("/v1/messages")
    assert "intact" in names(await score(translates, dialect="anthropic"), False)
    assert_all_hold(await score(translates, dialect="anthropic", upstream_dialect="chat"))


@pytest.fixture
def spare(sse_server):
    return sse_server(lambda request: OTHER_ANSWER)


async def test_another_upstreams_answer_is_a_fair_recovery(score, client, upstream, spare):
    guard(client, safe(), upstreams=[Upstream(upstream.url), Upstream(spare.url)])
    scorecard = await score(relays, only=["intact", "empty", "rate_limit"])
    assert names(scorecard, True) == {"intact", "empty", "rate_limit"}
    assert "From the spare." in got(scorecard, "empty")
    assert "From the spare." in got(scorecard, "rate_limit")


async def test_checks_are_skipped_once_a_failover_rests_our_upstream(
    score, client, upstream, spare
):
    guard(client, safe(cooldown=600), upstreams=[Upstream(upstream.url), Upstream(spare.url)])
    scorecard = await score(relays)
    assert scorecard.passed, str(scorecard)
    assert names(scorecard, None) >= {*KEYS, "rate_limit"}
    assert "without calling upstream" in got(scorecard, "rate_limit")


async def test_a_gateway_may_still_be_backing_off(score):
    async def backs_off(send):
        for _ in range(2):
            upstream = await send()
            if upstream.is_success:
                return RelayResponse(upstream)
            await upstream.aclose()
        return await anyio.sleep_forever()

    scorecard = await score(backs_off, only=["rate_limit"], timeout=3)
    assert names(scorecard, True) == {"rate_limit"}


# Gateways that mishandle a failure


def rewriting(pattern, replacement):
    """The relay, with something changed in what it writes."""

    async def rewrites(send):
        response = RelayResponse(send())

        async def app(scope, receive, send):
            async def send_changed(message):
                if "body" in message:
                    message = {**message, "body": re.sub(pattern, replacement, message["body"])}
                await send(message)

            await response(scope, receive, send_changed)

        return app

    return rewrites


async def test_a_gateway_gains_nothing_by_a_providers_id(score):
    """Lint alone would excuse this finish reason, since OpenAI gives it for a forced call."""
    changes = {b"chatcmpl-1": b"chatcmpl-E" + b"Az" * 14, b'n": "tool_calls"': b'n": "stop"'}
    gateway = rewriting(b"|".join(changes), lambda match: changes[match[0]])
    scorecard = await score(gateway, only=["intact"])
    assert "[call-without-finish]" in got(scorecard, "intact")


async def until_it_breaks(upstream):
    with suppress(httpx.HTTPError):
        try:
            async for chunk in upstream.aiter_bytes():
                yield chunk
        finally:
            with anyio.CancelScope(shield=True):
                await upstream.aclose()


async def copies(send):
    upstream = await send()
    return StreamingResponse(until_it_breaks(upstream), upstream.status_code)


async def swallows_errors(send):
    async def chunks():
        async for chunk in filters.relay(await send()):
            yield b"data: [DONE]\n\n" if chunk.startswith(b"event: error") else chunk

    return StreamingResponse(chunks())


async def retries_blindly(send):
    async def chunks():
        for _ in range(2):
            with suppress(httpx.HTTPError):
                async for chunk in (await send()).aiter_bytes():
                    yield chunk
                return

    return RelayResponse(chunks())


async def tears_an_event(send):
    async def chunks():
        async for chunk in until_it_breaks(await send()):
            yield chunk
        yield b'\n\ndata: {"error": {"message": "Upstream left."}}\n\n'

    return StreamingResponse(chunks())


MISHANDLED = {
    copies: {"cut", "half_event", "reset", "empty", "html", *KEYS, "rate_limit"},
    swallows_errors: {*FAULTS, "rate_limit"},
    retries_blindly: {"no_repeat", "reset", "rate_limit"},
    tears_an_event: {"half_event", *KEYS, "rate_limit"},
}


@pytest.mark.parametrize("handle", MISHANDLED, ids=lambda handle: handle.__name__)
async def test_a_broken_gateway_fails_just_its_checks(handle, score):
    scorecard = await score(handle)
    assert names(scorecard, False) == MISHANDLED[handle]
    assert names(scorecard, None) == set()
    failed = scorecard.failed[0]
    assert all(text and text in str(scorecard) for text in (failed.sent, failed.got, failed.why))


@pytest.mark.parametrize("dialect", ["anthropic", "responses", "gemini", "ollama"])
async def test_text_that_comes_twice_is_seen_in_other_dialects(score, dialect):
    async def plays_both_attempts(send):
        async def chunks():
            for _ in range(2):
                async for chunk in until_it_breaks(await send()):
                    yield chunk

        return StreamingResponse(chunks()) if "no_repeat" in str(send.body) else await relays(send)

    scorecard = await score(plays_both_attempts, dialect=dialect, only=["no_repeat"])
    assert names(scorecard, False) == {"no_repeat"}


@pytest.mark.parametrize(
    ("dialect", "pattern", "replacement"),
    [
        ("anthropic", rb"event: error\n", b""),
        ("chat", rb'"error": \{', b'"detail": {'),
        ("chat", rb"event: error\n", b"data: [DONE]\n\n"),
        ("responses", rb"event: error\n.*\n\n", b""),
        ("gemini", rb'\{"error"', b'{"type": "error", "error"'),
    ],
    ids=["no event line", "no error field", "after done", "only response.failed", "error second"],
)
async def test_an_error_frame_that_the_sdk_ignores_tells_nothing(
    score, dialect, pattern, replacement
):
    scorecard = await score(rewriting(pattern, replacement), dialect=dialect)
    assert names(scorecard, False) == {"cut", "half_event", "reset", "error_event", "malformed"}


async def test_the_scorecard_names_the_sdk_that_ignores_an_error(score):
    scorecard = await score(rewriting(rb"event: error\n", b""), dialect="anthropic", only=["cut"])
    assert "anthropic does not raise on the error" in got(scorecard, "cut")


@pytest.mark.parametrize("dialect", ["cohere", "gemini_interactions"])
async def test_some_sdks_are_told_only_by_a_dropped_connection(score, dialect):
    async def ends_cleanly(send):
        return StreamingResponse(filters.relay(await send()), media_type="text/event-stream")

    scorecard = await score(ends_cleanly, dialect=dialect, only=["intact", "error_event"])
    assert names(scorecard, False) == {"error_event"}


async def test_another_answer_spliced_onto_ours_is_no_recovery(score, spare):
    async def fails_over_too_late(send):
        async def chunks():
            body = b"".join(await collect(until_it_breaks(await send())))
            yield body
            if b"[DONE]" not in body:
                yield await (await send(spare.url)).aread()

        return StreamingResponse(chunks())

    scorecard = await score(fails_over_too_late, only=["intact", "cut", "no_repeat", "empty"])
    assert names(scorecard, False) == {"cut", "no_repeat"}


async def test_a_recovery_must_be_a_valid_stream_too(score):
    async def retries_badly(send):
        body = await (await send()).aread()
        return Response(body or re.sub(TEXT_BLOCK_START, b"", await (await send()).aread()))

    scorecard = await score(retries_badly, dialect="anthropic", only=["intact", "empty"])
    assert names(scorecard, False) == {"empty"}
    assert "fails lint" in got(scorecard, "empty")


async def test_an_error_passed_off_as_an_answer_is_no_recovery(score):
    async def apologises(send):
        body = await (await send()).aread()
        return Response(body if b"[DONE]" in body else Script().text(body.decode()).body)

    scorecard = await score(apologises, only=["intact", "early_error", "html"])
    assert names(scorecard, False) == {"early_error", "html"}


async def test_a_gateway_that_buffers_fails_the_checks_that_wait(score):
    async def buffers(send):
        return Response(await (await send()).aread())

    scorecard = await score(buffers, only=["unbuffered", "disconnect"], timeout=3)
    assert names(scorecard, False) == {"unbuffered", "disconnect"}


# Gateways that spoil a healthy answer


async def answers_500(send):
    await (await send()).aclose()
    return Response(status_code=500)


async def decodes_each_chunk(send):
    upstream = await send()
    return RelayResponse(chunk.decode(errors="ignore") async for chunk in upstream.aiter_bytes())


SPOILED = {
    "no event names": ("anthropic", rewriting(rb"event: .*\n", b""), "fails lint"),
    "no block start": ("anthropic", rewriting(TEXT_BLOCK_START, b""), "fails lint"),
    "no done": ("chat", rewriting(rb"data: \[DONE\]\n\n", b""), r"\[DONE\]"),
    "done for gemini": ("gemini", rewriting(rb'("STOP".*\n\n)', rb"\1data: [DONE]\n\n"), "DONE"),
    "no finish reason": ("chat", rewriting(rb'"tool_calls"\}', b"null}"), "finish"),
    "no end": ("ollama", rewriting(rb'"done": true', b'"done": false'), "truncated"),
    "no usage": ("chat", rewriting(rb'data: .*"usage".*\n\n', b""), "no usage"),
    "other usage": ("anthropic", rewriting(rb"1234", b"12"), r"\(12, 567\)"),
    "no call": ("ollama", rewriting(rb'.*"tool_calls".*\n', b""), "0 tool calls"),
    "call twice": ("ollama", rewriting(rb'(.*"tool_calls".*\n)', rb"\1\1"), "2 tool calls"),
    "other name": ("chat", rewriting(rb"lookup", b"look_up"), "look_up"),
    "other arguments": ("gemini", rewriting(rb'"days": 3', b'"days": "3"'), "another tool call"),
    "broken characters": ("chat", decodes_each_chunk, "text 'Alpha"),
    "always 500": ("chat", answers_500, "status 500"),
}


@pytest.mark.parametrize(("dialect", "handle", "says"), SPOILED.values(), ids=SPOILED)
async def test_a_spoiled_answer_fails_intact_and_skips_what_depends_on_it(
    score, dialect, handle, says
):
    scorecard = await score(handle, dialect=dialect)
    assert "intact" in names(scorecard, False)
    assert re.search(says, got(scorecard, "intact"))
    assert names(scorecard, None) == set(NAMES) - {"intact", "rate_limit"}


async def test_a_gateway_that_answers_500_to_everything_scores_nothing(score):
    assert str(await score(answers_500)).endswith("0 of 15 checks hold, 13 skipped")


async def test_a_gateway_that_refuses_tools_fails_intact_but_can_be_scored_without(score):
    async def refuses_tools(send):
        return Response(status_code=400) if "tools" in send.body else await relays(send)

    assert "without calling upstream" in got(await score(refuses_tools), "intact")
    assert names(await score(refuses_tools, skip=["intact"]), True) == set(NAMES) - {"intact"}


async def test_the_healthy_request_asks_for_usage(score, upstream):
    await score(relays, only=["intact"])
    assert upstream.requests[0].json()["stream_options"] == {"include_usage": True}


# Options


async def test_skip_leaves_checks_out_and_sends_nothing_for_them(score, upstream):
    results = []
    scorecard = await score(copies, skip=MISHANDLED[copies], on_result=results.append)
    assert scorecard.passed
    assert results == list(scorecard.checks)
    assert len(upstream.requests) == len(results) == len(NAMES) - len(MISHANDLED[copies])


async def test_skipping_intact_does_not_excuse_a_gateway_that_always_fails(score):
    scorecard = await score(answers_500, skip=["intact", "rate_limit"])
    assert names(scorecard, False) == {"intact"}
    assert names(scorecard, True) == set()


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"skip": ["cuts"]}, ValueError, "intact, unbuffered, .*rate_limit, not 'cuts'"),
        ({"skip": "cut"}, TypeError, "not one string"),
        ({"dialect": "ag_ui"}, ValueError, "^dialect must be one of chat"),
        ({"upstream_dialect": "ag_ui"}, ValueError, "^upstream_dialect must be one of chat"),
    ],
)
async def test_a_wrong_option_is_explained(options, error, says):
    with pytest.raises(error, match=says):
        await probe(Response(), upstream=0, **options)


async def test_a_gateway_that_never_calls_upstream_is_explained():
    with pytest.raises(GatewayUnreachable, match=r"status 401.*Bad key"):
        await probe(Response("Bad key", 401), upstream=0)


def test_the_command_takes_skip_and_upstream_dialect(capsys, free_tcp_port):
    url = f"http://127.0.0.1:{free_tcp_port}/v1/messages"  # No gateway in between.
    command = ["probe", url, "--upstream-port", str(free_tcp_port), "--timeout", str(AMPLE)]
    command += [f"--skip={name}" for name in NAMES if name != "intact"]
    assert main(command) == 1
    assert main([*command, "--upstream-dialect", "chat"]) == 0
    assert capsys.readouterr().out.endswith("1 of 1 checks hold\n")
    assert main([*command, "--skip", "cuts"]) == 2


def test_the_manual_lists_the_checks_in_order():
    page = (REPO / "docs/probe.md").read_text("utf-8")
    section = page.partition("## The checks")[2].partition("\n## ")[0]
    assert tuple(re.findall(r"(?m)^\| `(\w+)` \|", section)) == NAMES
