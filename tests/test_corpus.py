import base64
import random
import re

import anyio
import httpx
import pytest
from corpus import CASES, FRAMING, HEALTHY, body_of, each
from support import CHAT, STREAM, collect, safe, slices, source_of, verdict

from sse_inspector import Framer, decide_retry, filters, guard
from sse_inspector.testing import assert_stream

TRANSIENT = {"rate_limit", "timeout", "network", "upstream", "server", "stream"}


def inspect(case, chunks):
    exc = ConnectionResetError() if case["end"] == "reset" else None
    return verdict(*chunks, exc=exc, status=case["status"], headers=case["headers"])


@each(FRAMING)
def test_framing_follows_the_standard_however_the_bytes_are_split(case):
    wire = base64.b64decode(case["input_b64"])
    splits = [[wire[:at], wire[at:]] for at in range(len(wire) + 1)]
    for chunks in [[wire], slices(wire, 1), *splits]:
        framer = Framer()
        events = [event for chunk in chunks for event in framer.feed(chunk)]
        assert [{"event": e.event, "data": e.data, "id": e.id} for e in events] == case["events"]
        assert framer.retry == case["retry"]


@each(CASES)
def test_each_case_gets_its_expected_verdict(case):
    report, expect = inspect(case, [body_of(case)]), case["expect"]
    assert report.outcome in expect["outcome"]
    assert (report.failure and report.failure.category) in (expect["category"] or [None])
    for flag in ("has_output", "has_tool_call"):
        assert getattr(report, flag) == expect.get(flag, getattr(report, flag)), flag
    assert (report.incomplete_reason is not None) == (report.outcome == "incomplete")
    assert report.incomplete_reason in expect.get("incomplete_reason", [report.incomplete_reason])
    if "text" in expect:
        assert_stream(body_of(case), outcome=report.outcome, text=expect["text"])
    if "retry_after" in expect:
        assert report.failure.retry_after == pytest.approx(expect["retry_after"])
    if case.get("dialect") and not report.failure:
        assert report.dialect == case["dialect"]
    if not TRANSIENT.intersection(expect["category"] or ()):
        assert decide_retry(report, safe()).action != "retry"


@each(CASES)
def test_the_report_does_not_depend_on_the_chunking(case):
    body = body_of(case)
    whole = inspect(case, [body])
    sizes = (1 if len(body) < 20_000 else 13, random.Random(case["id"]).randint(2, 900))
    for chunks in (*(slices(body, size) for size in sizes), body.splitlines(keepends=True)):
        assert inspect(case, chunks) == whole


def data_end(body, event_end):
    """Where the data of an event ends. Some providers put the `event:` line after it."""
    return re.compile(rb"[^\r\n]*").match(body, body.rfind(b"\ndata:", 0, event_end) + 1).end()


def ends_once(case):
    ambiguous = {"output_after_finish_reason", "multiple_choices"}.intersection(
        case.get("notes", ())
    )
    return case.get("offsets", {}).get("terminal_end") and not ambiguous


@each([case for case in HEALTHY if ends_once(case)])
def test_a_stream_cut_before_its_end_is_truncated(case):
    body, offsets = body_of(case), case["offsets"]
    whole_at = data_end(body, offsets["terminal_end"])
    output_at = offsets["first_output_end"]
    preamble_end = offsets["opaque_output_end"] or output_at or offsets["terminal_end"]
    rng = random.Random(case["id"])
    ends = [at + 1 for at in range(whole_at - 1) if body[at] == 10]
    cuts = {0, whole_at - 1, *ends[:30], *ends[-6:], *rng.choices(range(whole_at), k=15)}
    for cut in cuts | ({output_at} if output_at and output_at < whole_at else set()):
        report = inspect(case, [body[:cut]])
        assert (report.outcome, report.failure.category) == ("truncated", "stream"), cut
        if output_at and cut >= output_at:
            assert report.has_output, cut
        elif cut < data_end(body, preamble_end):
            assert not report.has_output, cut


@each(HEALTHY)
def test_a_healthy_stream_passes_every_driver_byte_for_byte(case):
    body = body_of(case)
    ended = body if body.endswith((b"\n\n", b"\r\n\r\n")) else body.rstrip(b"\n") + b"\n\n"

    async def main(chunks):
        def respond(request):
            return httpx.Response(200, headers=case["headers"], content=source_of(chunks))

        client = guard(httpx.AsyncClient(transport=httpx.MockTransport(respond)), safe())
        assert (await client.post("http://127.0.0.1:1" + CHAT, json=STREAM)).content == ended
        assert b"".join(await collect(filters.relay(source_of(chunks)))) == ended
        assert b"".join(await collect(filters.checked(source_of(chunks)))) == body

    for size in (len(body), 3 if len(body) < 5000 else 211):
        anyio.run(main, slices(body, size))
