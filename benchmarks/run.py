"""Time sse-inspector beside its peers, interleaved in one run, in CPU time.

python benchmarks/run.py [SECTION...] [--corpus DIR] [--chart FILE]
"""

import argparse
import compileall
import gc
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import contenders as c
import drivers
import openai_compatible_errors
from inputs import (
    DIALECTS,
    Inputs,
    huge,
    in_chunks,
    is_mostly_arguments,
    split_events,
    tool_calls,
    with_ids,
)
from timing import LOOP, heading, over, race, row

import sse_inspector
from sse_inspector import Inspector, normalize, sanitize
from sse_inspector.testing import Script

RATIOS = {}


def compare(label, streams, events, *, chart=False, rounds=15, peer_inspector=True):
    jobs = {"Framer": c.framer, **c.FRAMERS, "Inspector": c.inspector, "json": c.httpx_sse_json}
    jobs |= {"events": c.watch_events, "text": c.watch_text, "httpx": c.httpx_sse_through_httpx}
    jobs |= {"peer": c.compatible_errors} if peer_inspector else {}
    t = race({name: over(streams, job) for name, job in jobs.items()}, rounds)
    ratios = {
        "Framer": min(t[name] for name in c.FRAMERS) / t["Framer"],
        "Inspector": t["json"] / t["Inspector"],
        "peer": t.get("peer", 0) / t["Inspector"],
        "watch": t["httpx"] / max(t["events"], t["text"]),
    }
    if chart:
        RATIOS[label] = ratios
    cells = (f"{ratio:.1f}x" if ratio else "-" for ratio in ratios.values())
    print(f"| {label} | {' | '.join(cells)} | {t['Inspector'] / events * 1e6:,.2f} |")


COLUMNS = ("Framer", "Inspector", "Inspector (o-c-e)", "watch", "µs an event")


def long_streams(inputs):
    heading("Long stream", *COLUMNS)
    for dialect in DIALECTS:
        events = inputs.long(dialect)
        compare(f"{dialect}, event a chunk", [events], len(events), chart=True)
        compare(f"{dialect}, 16 KiB", [in_chunks(events, 16384)], len(events), chart=True)
        compare(f"{dialect}, with `id:` lines", [with_ids(events)], len(events))


def other_streams(inputs):
    heading("Other input", *COLUMNS)
    for dialect in DIALECTS:
        short = inputs.short(dialect) * 20
        compare(f"{dialect}, short", short, sum(map(len, short)))
        events = tool_calls(dialect)
        compare(f"{dialect}, tool calls", [events], len(events))
        events = inputs.long(dialect)
        pairs = [b"".join(events[start : start + 2]) for start in range(0, len(events), 2)]
        compare(f"{dialect}, two events a chunk", [pairs], len(events))
        compare(f"{dialect}, 1,400 bytes", [in_chunks(events, 1400)], len(events))
        events = events[:400] + events[-6:]
        compare(f"{dialect}, 16 bytes", [in_chunks(events, 16)], len(events), rounds=5)
        events = huge(dialect)  # openai-compatible-errors refuses events over 1 MiB.
        compare(
            f"{dialect}, 10 MB",
            [in_chunks(events, 65536)],
            len(events),
            peer_inspector=False,
        )


def each_filter(inputs):
    heading("Filter, event a chunk", *c.FILTERS)
    for dialect in DIALECTS:
        jobs = {**c.FILTERS, "peer": c.httpx_sse_through_httpx}
        events = inputs.long(dialect)
        t = race({name: partial(job, events) for name, job in jobs.items()})
        cells = (f"{t['peer'] / t[name]:.1f}x" for name in c.FILTERS)
        print(f"| {dialect} | {' | '.join(cells)} |")


def real_traffic(inputs):
    """Whole streams, with set-up and verdict included."""
    heading("Recordings, event a chunk", "Streams", "Events", "Inspector", "watch")
    everything = inputs.as_they_come()
    calls = [Script(dialect).tool_call("f", {"a": 1}).body for dialect in DIALECTS]
    samples = {
        "All, as they come": everything,
        "Ten events or fewer": [events for events in everything if len(events) <= 10],
        "Mostly tool arguments": list(filter(is_mostly_arguments, everything)),
        "All, with an `id:` line on each event": list(map(with_ids, everything)),
    }
    jobs = {"Inspector": c.inspector, "json": c.httpx_sse_json}
    jobs |= {"watch": c.watch_events, "httpx": c.httpx_sse_through_httpx}
    for name, streams in samples.items():
        streams = streams or list(map(split_events, calls))
        t = race({name: over(streams * 3, job) for name, job in jobs.items()})
        sizes = f"{len(streams):,}", f"{sum(map(len, streams)):,}"
        row(name, *sizes, f"{t['json'] / t['Inspector']:.1f}x", f"{t['httpx'] / t['watch']:.1f}x")


def whole_answer(inputs):
    heading("`watch(keep_answer=True)`", "Streams", "Against the SDK's stream helper")
    for dialect in ("chat", "responses", "anthropic"):
        helper = c.sdk_helper(dialect)
        streams = [events for events in inputs.healthy(dialect) if is_read_by(helper, events)]
        t = race({"ours": over(streams, c.watch_answer), "sdk": over(streams, helper)}, 5)
        row(dialect, str(len(streams)), f"{t['sdk'] / t['ours']:.0f}x")


def is_read_by(helper, events):
    try:
        LOOP.run_until_complete(helper(events))
    except Exception:  # Other providers' streams can trip it.
        return False
    return True


def other_wires(inputs):
    heading("Other wires", "Against", "Speed")
    frames = inputs.wires("bedrock")
    lines = inputs.wires("ollama")
    in_bulk = [in_chunks(each, 16384) for each in frames]
    for name, streams, ours, peer, theirs in (
        ("Bedrock's framing, frame a chunk", frames, c.aws_framing, "botocore", c.botocore_framing),
        ("Bedrock's framing, 16 KiB", in_bulk, c.aws_framing, "botocore", c.botocore_framing),
        ("`Inspector` on Bedrock", frames, c.inspector, "botocore", c.botocore_framing),
        ("`Inspector` on Ollama", lines, c.inspector, "httpx's lines, `json.loads`", c.json_lines),
    ):
        t = race({"ours": over(streams * 5, ours), "theirs": over(streams * 5, theirs)})
        row(name, peer, f"{t['theirs'] / t['ours']:.1f}x")


def errors(inputs):
    heading("On error bodies", "µs a body", "openai-compatible-errors", "Ratio")
    raw = inputs.errors()
    decoded = [(json.loads(b), s, h) for b, s, h in raw if b.lstrip().startswith(b"{")]

    def classify(function, bodies):
        return lambda: [function(b, status=s, headers=h) for b, s, h in bodies]

    peer = openai_compatible_errors
    for label, count, ours, theirs in (
        (
            "normalize, bytes",
            len(raw),
            classify(normalize, raw),
            classify(peer.normalize_error, raw),
        ),
        (
            "normalize, decoded",
            len(decoded),
            classify(normalize, decoded),
            classify(peer.normalize_error, decoded),
        ),
        (
            "sanitize",
            len(decoded),
            lambda: [sanitize(b) for b, _, _ in decoded],
            lambda: [peer.sanitize_for_log(b) for b, _, _ in decoded],
        ),
    ):
        a, b = (t / count * 1e6 for t in race({"ours": ours, "theirs": theirs}).values())
        print(f"| {label} | {a:.1f} | {b:.1f} | {b / a:.1f}x |")


def footprint(inputs):
    heading("Footprint", "Measured")
    text = split_events(Script().text(*["word "] * 4000).body)[:-3]
    row("An open `Inspector` on text", f"{memory_of(text):,.0f} bytes")
    calls = max(memory_of(tool_calls(dialect)[:8]) for dialect in DIALECTS)
    row("The same, in a tool call", f"{calls:,.0f} bytes")

    compileall.compile_dir(Path(sse_inspector.__file__).parent, quiet=1)  # As an installer does.
    for statement in ("import sse_inspector", "from sse_inspector import Inspector"):
        code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
        runs = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9)]
        row(f"`{statement}`", f"{statistics.median(runs) * 1000:.0f} ms")

    events = inputs.long("chat")
    middle = b"".join(events[:-6])
    with tempfile.NamedTemporaryFile() as capture:
        capture.writelines([*[middle] * (10**8 // len(middle) + 1), *events[-6:]])
        capture.flush()
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [*drivers.COMMAND, "check", capture.name], check=True, stdout=subprocess.DEVNULL
        )
        spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"| check on a 100 MB capture | {spent:.2f} s |")


def memory_of(events):
    tracemalloc.start()
    inspectors = [Inspector() for _ in range(10)]
    for inspector in inspectors:
        for event in events:
            inspector.feed(event)
    gc.collect()
    size = tracemalloc.get_traced_memory()[0] / len(inspectors)
    tracemalloc.stop()
    return size


def draw(path):
    from matplotlib import pyplot, rc

    rc("svg", fonttype="none", hashsalt="chart")
    panels = {
        "Framer": "Framer\nagainst the fastest framer",
        "Inspector": "Inspector\nagainst httpx-sse + json.loads",
        "watch": "watch, through httpx\nagainst httpx-sse + json.loads",
    }
    figure, axes = pyplot.subplots(
        1, 3, figsize=(10, 3.4), sharex=True, sharey=True, layout="tight"
    )
    for axis, (key, title) in zip(axes, panels.items(), strict=True):
        bars = axis.barh(list(RATIOS), [row[key] for row in RATIOS.values()], color="#3b6ea5")
        axis.bar_label(bars, fmt="%.1fx", padding=3)
        axis.axvline(1, color="#222222", linewidth=1)
        axis.set_title(title, fontsize=10)
        axis.set_xlabel("times the peer's speed")
        axis.margins(x=0.18)
        axis.spines[["top", "right"]].set_visible(False)
    axes[0].invert_yaxis()
    figure.savefig(path)


SECTIONS = {
    "real": real_traffic,
    "long": long_streams,
    "other": other_streams,
    "filters": each_filter,
    "answer": whole_answer,
    "wires": other_wires,
    "relay": drivers.relay,
    "request": drivers.short_request,
    "burst": drivers.burst,
    "paced": drivers.paced,
    "errors": errors,
    "footprint": footprint,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; all by default")
    parser.add_argument(
        "--corpus", type=Path, default=Path(__file__).resolve().parents[2] / "shared/corpus"
    )
    parser.add_argument("--chart", help="draw the long streams' ratios to this file")
    arguments = parser.parse_args()
    given = Inputs(arguments.corpus)
    print(f"Python {sys.version.split()[0]}, {'recorded' if given.recorded else 'scripted'} events")
    gc.freeze()
    for section in arguments.sections or SECTIONS:
        SECTIONS[section](given)
    if arguments.chart:
        draw(arguments.chart)
