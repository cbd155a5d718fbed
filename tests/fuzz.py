"""Coverage-guided fuzzing, outside CI. Needs `pip install atheris`.

python tests/fuzz.py framer|lines|aws|inspector|normalizer -max_total_time=600
"""

import json
import struct
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["sse_inspector"]):
    import msgspec
    from support import DIALECTS, REPO, slices, verdict
    from test_framing import PIECES, by_the_standard, frame
    from test_wires import AWS, NDJSON, answer, claude_on_bedrock
    from test_wires import frame as aws_frame

    from sse_inspector import Policy, decide_retry, normalize, redact, sanitize
    from sse_inspector.dialects._registry import BUILT_IN
    from sse_inspector.testing import Script


def framer(size, wire):
    assert frame(slices(wire, size)) == frame([wire]) == by_the_standard(wire)
    assert frame(slices(wire, size), max_event_bytes=40) == frame([wire], max_event_bytes=40)


def inspector(size, wire):
    report = verdict(wire)
    assert verdict(*slices(wire, size)) == report
    json.dumps(report.to_dict(), ensure_ascii=False, allow_nan=False).encode()
    decide_retry(report, Policy(replay="safe"))
    if dialect := BUILT_IN.get(report.dialect):
        general = msgspec.structs.replace(dialect, skims={})
        # A skim does not look for a model or an id that comes only after output has begun.
        skimmed, read = (
            msgspec.structs.replace(verdict(wire, dialect=each), model=None, response_id=None)
            for each in (dialect, general)
        )
        assert skimmed == read


def other_wire(headers, size, wire):
    report = verdict(wire, headers=headers, keep_answer=True)
    assert verdict(*slices(wire, size), headers=headers, keep_answer=True) == report
    small = {"headers": headers, "max_event_bytes": 150}
    assert verdict(*slices(wire, size), **small) == verdict(wire, **small)


def lines(size, wire):
    other_wire(NDJSON, size, wire)


def aws(size, wire):
    """Chance never gets a checksum right, so the bytes are also tried inside valid frames."""
    other_wire(AWS, size, wire)
    parts = (part.partition(b"\xfe") for part in wire.split(b"\xff"))
    other_wire(AWS, size, b"".join(aws_frame(payload, fields) for fields, _, payload in parts))


def normalizer(size, body):
    status = (None, 200, 400, 404, 429, 500)[size % 6]
    text = body.decode("utf-8", "replace")
    headers = {"retry-after": text[:40], "x-request-id": text[-40:]}
    failure = normalize(body, status=status, headers=headers, include_provider_message=True)
    copies = [failure.to_dict(), redact(body), sanitize(text)]
    json.dumps(copies, ensure_ascii=False, allow_nan=False).encode()
    assert (failure.provider_message or "").isprintable() and (failure.retry_after or 0) >= 0


def without_checksums(body):
    """Frames in the form that `aws` makes valid again."""
    parts = []
    while body:
        size, headers_size = struct.unpack_from(">II", body)
        parts.append(body[12 : 12 + headers_size] + b"\xfe" + body[12 + headers_size : size - 4])
        body = body[size:]
    return b"\xff".join(parts)


def seeds(target):
    if target is normalizer:
        cases = (REPO / "fixtures/provider-errors.jsonl").read_bytes().splitlines()
        return [json.loads(case)["body"].encode() for case in cases]
    if target is lines:
        return [answer("ollama").body, answer("ollama").error().body]
    if target is aws:
        bodies = [answer("bedrock_converse").error(at="before_end").body, claude_on_bedrock().body]
        return [*bodies, *map(without_checksums, bodies)]
    scripts = [Script(dialect).text("a", "b").tool_call("f", {"a": 1}) for dialect in DIALECTS]
    return PIECES if target is framer else [s.body for x in scripts for s in (x, x.error().crlf())]


if __name__ == "__main__":
    targets = {each.__name__: each for each in (framer, lines, aws, inspector, normalizer)}
    target = targets[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(seeds(target)):
            Path(folder, str(number)).write_bytes(b"\x07" + seed)
        atheris.Setup(
            [sys.argv[0], folder, *sys.argv[2:]],
            lambda data: target(sum(data[:1]) + 1, data[1:]),
        )
        atheris.Fuzz()
