import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import peak_memory, slices

from sse_inspector import Event, EventTooLarge, Framer

PIECES = [
    *(b"data", b"data: ", b"data:", b"event: ", b"event: a\n", b"id: ", b"retry: ", b":", b" "),
    *(b"\n", b"\n\n", b"\r", b"\r\n", b"\r\n\r\n", b"data: x\n\n", b"data: y\r\n\r\n"),
    *(b"event: a\ndata: z\n\n", b"event: a\r\ndata: z\r\n\r\n", b"event: data: \ndata: q\n\n"),
    *(b"id: 7\n", b"id:8\r\n", b"event:b\n", b"data:w\n", b"id: 9\ndata: v\n\n"),
    *(
        b"1",
        b"\0",
        b"\xef\xbb\xbf",
        b"\xe2\x80\xa8",
        b"\xf0\x9f",
        b"\x99\x82",
        b"\xff",
        b"\x0b\x0c",
    ),
]
RUNS = [
    *(event * 150 for event in PIECES if event.endswith((b"\n\n", b"\n\r\n")) and b"data" in event),
    *(b"data: " + b"x" * 5000 + end for end in (b"", b"\n\n", b"\r\n\r\n", b"\r\r\n\n")),
]
chunk_lists = st.lists(st.lists(st.sampled_from(PIECES), max_size=4).map(b"".join), max_size=14)


def by_the_standard(wire):
    """HTML Standard 9.2.6, step by step, on the whole stream."""
    events, name, data, last_id, retry = [], "", [], "", None
    for line in re.split(r"\r\n|\n|\r", wire.decode("utf-8-sig", "replace"))[:-1]:
        field, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if not line:
            events += [Event(name or "message", "\n".join(data), last_id)] * bool(data)
            name, data = "", []
        elif field == "data":
            data.append(value)
        elif field == "event":
            name = value
        elif field == "id" and "\0" not in value:
            last_id = value
        elif field == "retry" and re.fullmatch("[0-9]+", value):
            retry = int(value)
    return events, retry


def frame(chunks, **options):
    framer, events = Framer(**options), []
    try:
        for chunk in chunks:
            events += framer.feed(chunk)
    except EventTooLarge as error:
        return events + error.events, "too large"
    return events, framer.retry


@given(chunk_lists)
def test_any_chunking_and_the_shortcut_agree_with_the_standard(chunks):
    wire = b"".join(chunks)
    assert frame(chunks) == frame([wire]) == frame(slices(wire, 1)) == by_the_standard(wire)


@given(st.lists(st.lists(st.sampled_from(PIECES + RUNS), max_size=8).map(b"".join), max_size=4))
def test_the_shortcut_for_long_lines_agrees_with_the_standard(chunks):
    wire = b"".join(chunks)
    assert frame(chunks) == frame(slices(wire, 1500)) == by_the_standard(wire)


def test_a_chunk_of_very_many_lines_is_read_alike():
    wire = b"id: 1\rdata: a\r\ndata:\xff\n\n" * 60_000
    assert frame([wire]) == by_the_standard(wire)


@given(chunk_lists, st.integers(4, 30))
def test_chunking_does_not_move_the_limit(chunks, limit):
    wire = b"".join(chunks)
    results = [frame(c, max_event_bytes=limit) for c in (chunks, [wire], slices(wire, 1))]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview, bytes.decode])
def test_a_chunk_may_be_bytes_like_or_text(kind):
    assert Framer().feed(kind("data: é\n\n".encode())) == [Event(data="é")]


def test_a_chunk_of_another_type_is_named():
    with pytest.raises(TypeError, match="not int"):
        Framer().feed(5)


def test_a_final_cr_completes_its_event_at_once():
    framer = Framer()
    assert framer.feed(b"data: a\r\n\r") == [Event(data="a")]
    assert framer.feed(b"\ndata: b\r\r") == [Event(data="b")]


def test_json_reads_what_python_reads():
    assert Event(data='["\\ud83d", Infinity]').json() == ["\ud83d", float("inf")]
    with pytest.raises(json.JSONDecodeError):
        Event(data="{").json()


@pytest.mark.parametrize("endless", [b"x" * 4096, b"data: x\n" * 512], ids=["line", "data"])
def test_past_the_limit_it_refuses_and_stays_refused(endless):
    framer = Framer(max_event_bytes=100_000)
    with peak_memory() as peak:
        with pytest.raises(EventTooLarge, match="100,000"):
            for _ in range(1000):
                framer.feed(endless)
        assert peak() < 200_000
    with pytest.raises(EventTooLarge):
        framer.feed(b"\n\ndata: a\n\n")


def test_events_before_an_oversized_one_are_not_lost():
    chunk = b"data: a\n\n" * 9 + b"data: " + b"x" * 99 + b"\n\n"
    assert frame([chunk], max_event_bytes=50) == ([Event(data="a")] * 9, "too large")


@pytest.mark.parametrize("beat", [b": ping\n", b": ping\r\n", b":\r", b"\n"])
def test_keep_alives_never_reach_the_limit(beat):
    assert frame([beat] * 500 + [b"data: a\n\n"], max_event_bytes=20)[0] == [Event(data="a")]
