"""The shared corpus of real traffic, which lives beside the checkout and may be absent."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2] / "shared" / "corpus"
ABSENT = pytest.mark.skip(reason="the corpus is not at ../shared/corpus")


def load(name):
    path = ROOT / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def body_of(case):
    return (ROOT / case["file"]).read_bytes() if "file" in case else case["body"].encode()


def each(cases):
    """Parametrize a test over cases, or skip it with the reason."""
    params = [pytest.param(case, id=case["id"]) for case in cases]
    return pytest.mark.parametrize("case", params or [pytest.param(None, marks=ABSENT)])


FRAMING = load("framing")
WIRES = load("wires")
CASES = load("recorded") + load("reported") + load("answers")
HEALTHY = [case for case in CASES if case["expect"]["category"] is None]
