"""What is measured: recorded events where a corpus is at hand, and scripted ones otherwise."""

import json
import re
from itertools import cycle, islice
from pathlib import Path

from sse_inspector import Inspector
from sse_inspector.testing import Script

DIALECTS = ("chat", "responses", "anthropic", "gemini")
LONG = 4000
ARGUMENTS = re.compile(rb'"tool_calls": ?\[|input_json_delta|function_call_arguments|functionCall')


def split_events(body):
    return re.findall(rb"(?s).+?(?:\r\n\r\n|\n\n)", body)


def aws_frames(body):
    frames = []
    while size := int.from_bytes(body[:4]):
        frames.append(body[:size])
        body = body[size:]
    return frames


def is_mostly_arguments(events):
    return sum(bool(ARGUMENTS.search(event)) for event in events) > len(events) / 2


def with_ids(events):
    return [b"id: %d\n%s" % (number, event) for number, event in enumerate(events, 1)]


def in_chunks(events, size):
    body = b"".join(events)
    return [body[start : start + size] for start in range(0, len(body), size)]


class Inputs:
    def __init__(self, corpus: Path):
        self._corpus = corpus
        index = corpus / "recorded.jsonl"
        self.recorded = index.exists()
        lines = index.read_bytes().splitlines() if self.recorded else []
        self._cases = [json.loads(line) for line in lines]
        for case in self._cases:
            case["body"] = (corpus / case["file"]).read_bytes()

    def healthy(self, dialect):
        """The events of each completed stream of the dialect, of every provider."""
        bodies = [
            case["body"]
            for case in self._cases
            if case["dialect"] == dialect
            and case["expect"]["outcome"] == ["completed"]
            and (dialect != "gemini" or "crlf" in case["notes"])
            and "multiple_choices" not in case["notes"]
        ]
        script = Script(dialect).text(*["word "] * 50)
        bodies = bodies or [(script.crlf() if dialect == "gemini" else script).body]
        return [split_events(body) for body in bodies]

    def long(self, dialect):
        """One stream's start and end, around all the middle events of all the streams."""
        middle, ends = [], None
        for events in self.healthy(dialect):
            inspector, first = Inspector(), None
            for last, event in enumerate(events):
                inspector.feed(event)
                if inspector.report.finish_reason or inspector.report.outcome != "open":
                    break
                first = last if first is None and inspector.report.has_output else first
            if first is not None:
                middle += events[first + 1 : last]
                ends = ends or (events[: first + 1], events[last:])
        return [*ends[0], *islice(cycle(middle), max(LONG, len(middle))), *ends[1]]

    def short(self, dialect):
        return sorted(self.healthy(dialect), key=len)[:10]

    def as_they_come(self):
        return [events for dialect in DIALECTS for events in self.healthy(dialect)]

    def wires(self, name):
        """The frames of each recorded stream of Bedrock or Ollama."""
        bodies = [path.read_bytes() for path in sorted(self._corpus.glob(f"wires/{name}/*"))]
        dialect = "ollama" if name == "ollama" else "bedrock_converse"
        bodies = bodies or [Script(dialect).text(*["word "] * 50).body]
        return [body.splitlines(True) if name == "ollama" else aws_frames(body) for body in bodies]

    def errors(self):
        found = [(c["body"], c["status"], c["headers"]) for c in self._cases if c["status"] >= 400]
        lines = (Path(__file__).parents[1] / "fixtures/provider-errors.jsonl").read_bytes()
        cases = map(json.loads, lines.splitlines())
        return found or [(c["body"].encode(), c["status"], c.get("headers", {})) for c in cases]


def tool_calls(dialect):
    script = Script(dialect).text("Looking.")
    if dialect == "gemini":
        *calls, end = split_events(script.tool_call("f", {"city": "Paris"}).crlf().body)
        return [*calls * 500, end]
    events = split_events(script.tool_call("f", {"k": 'a", "b'}).body)
    at = next(n for n, event in enumerate(events) if rb"{\"k" in event)
    return [*events[:at], *events[at : at + 2] * 1000, *events[at + 2 :]]


def huge(dialect):
    script = Script(dialect).text("x" * 10_000_000)
    return split_events((script.crlf() if dialect == "gemini" else script).body)
