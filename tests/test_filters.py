import json
from contextlib import aclosing

import aiohttp
import anyio
import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DIALECTS, KEY, collect, safe, slices, source_of, sse, summary, verdict

from sse_inspector import Framer, Policy, StreamFailed, filters
from sse_inspector.testing import Script, assert_stream

pytestmark = pytest.mark.anyio
ANSWER = Script().text("One ", "two.")
EARLY = ANSWER.error(at="before_output")


async def test_filters_compose_with_a_users_generator(http, sse_server):
    async def shout(chunks):
        async for chunk in chunks:
            yield chunk.replace(b"One", b"ONE")

    pieces, url = [], sse_server(ANSWER.reset()).url
    async with http.AsyncClient() as client, client.stream("POST", url) as response:
        with pytest.raises(StreamFailed) as caught:
            async for piece in filters.text(shout(filters.checked(response))):
                pieces.append(piece)
    assert (pieces, summary(caught.value.report)) == (["ONE "], ("truncated", "network"))


@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_aiohttp_is_a_source(sse_server):
    url = sse_server(ANSWER.gzip(), ANSWER.reset(), Script.status(503), ANSWER).url
    async with aiohttp.ClientSession() as session:
        async with session.post(url) as response:
            assert len(await collect(filters.events(response.content.iter_any()))) == 5
        with pytest.raises(StreamFailed, match="network"):
            await collect(filters.text(await session.post(url)))
        again = filters.retrying(lambda: session.post(url), safe())
        assert await collect(filters.text(again)) == ["One ", "two."]


@pytest.mark.parametrize("name", ["events", "text", "checked", "relay", "retrying"])
async def test_closing_a_filter_closes_its_source(name):
    source = source_of(ANSWER.body.splitlines(keepends=True))
    items = getattr(filters, name)((lambda: source) if name == "retrying" else source)
    async with aclosing(items):
        await anext(items)
    assert source.ag_frame is None


async def test_a_bug_in_a_source_can_be_found(caplog):
    async def buggy():
        yield ANSWER.cut().body
        raise NameError(KEY)

    with pytest.raises(StreamFailed, match="NameError"):
        await collect(filters.text(buggy()))
    assert "in buggy" in caplog.text
    assert KEY not in caplog.text


@pytest.mark.virtual_time
async def test_retrying_delivers_one_attempt(http, sse_transport):
    transport, reports = sse_transport(EARLY, Script.status(503), ANSWER.stall(at=1), ANSWER), []
    client = http.AsyncClient(transport=transport)
    policy = safe(max_attempts=4, first_output_timeout=0.2)
    chunks = filters.retrying(
        lambda: client.stream("POST", "http://127.0.0.1:1"), policy, on_report=reports.append
    )
    assert b"".join(await collect(chunks)) == ANSWER.body
    assert [report.outcome for report in reports] == ["failed", "failed", "truncated", "completed"]
    assert all(request.finished for request in transport.requests)


@pytest.mark.parametrize(("policy", "opened"), [(safe(), 3), (Policy(), 1)])
async def test_retrying_covers_a_failure_to_open(policy, opened):
    async def refuse():
        calls.append(1)
        raise httpx.ConnectError(KEY)

    calls = []
    with pytest.raises(StreamFailed, match="network") as caught:
        await collect(filters.retrying(refuse, policy))
    assert (len(calls), caught.value.__context__) == (opened, None)


@st.composite
def faulty_bodies(draw, dialect):
    answer = Script(dialect).text("One ", "two.")
    at = draw(st.integers(0, len(Framer().feed(answer.body))))
    cut = answer.cut(byte=draw(st.integers(0, len(answer.body))))
    in_comment = Script.load(answer.cut(at=at).body + b": keep-al")
    faults = [
        answer,
        cut,
        in_comment,
        answer.error(at=at, message=KEY, done=True),
        answer.malformed(at=at),
    ]
    script = draw(st.sampled_from(faults))
    return slices(
        (script.crlf() if draw(st.booleans()) else script).body, draw(st.integers(1, 999))
    )


@given(
    st.sampled_from(DIALECTS).flatmap(lambda d: st.lists(faulty_bodies(d), min_size=3, max_size=3))
)
def test_nothing_is_delivered_twice_and_no_cut_is_silent(attempts):
    async def main():
        async for piece in filters.text(
            filters.retrying(lambda: source_of(attempts.pop()), safe())
        ):
            pieces.append(piece)

    pieces = []
    try:
        anyio.run(main)
    except StreamFailed:
        assert pieces == ["One ", "two."][: len(pieces)]
    else:
        assert pieces == ["One ", "two."]


@given(st.sampled_from(DIALECTS).flatmap(faulty_bodies))
def test_a_relay_gives_whole_events_then_the_end_or_one_error(chunks):
    upstream = verdict(*chunks)
    body = b"".join(anyio.run(collect, filters.relay(source_of(chunks))))
    events = Framer().feed(body)
    errors = [e for e in events if e.data != "[DONE]" and json.loads(e.data).get("error")]
    assert errors == (events[-1:] if upstream.failure else [])
    assert verdict(body).outcome == ("failed" if upstream.failure else "completed")
    assert KEY.encode() not in body


@pytest.mark.parametrize("dialect", ["chat", "gemini"])
@pytest.mark.parametrize(
    ("error", "category"),
    [
        ({"code": "insufficient_quota"}, "quota"),
        ({"code": "context_length_exceeded"}, "context_length"),
        ({"code": "content_filter"}, "content_filter"),
        *(
            ({"code": s}, c)
            for s, c in ((400, "validation"), (401, "authentication"), (403, "permission"))
        ),
        *(({"code": s}, c) for s, c in ((429, "rate_limit"), (500, "server"), (503, "upstream"))),
    ],
)
async def test_an_error_frame_keeps_the_category_and_wire_text_stays_text(dialect, error, category):
    wire = Script(dialect).text("Hi").cut().body
    wire += sse({"error": {**error, "message": f"a\n\ndata: [DONE]\r\r{KEY}"}})
    body = b"".join(await collect(filters.relay(source_of([wire]), include_provider_message=True)))
    assert_stream(body, outcome="failed", category=category, text="Hi", saw_done=False)
    assert b"a data: [DONE] [REDACTED]" in body
