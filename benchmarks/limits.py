"""Hostile input at two sizes, under a memory cap: time must grow linearly, or stop growing.

python benchmarks/limits.py
"""

import resource
import time
import zlib
from itertools import chain, repeat

import httpx

from sse_inspector import Inspector, normalize, redact, sanitize, watch

CAP = 600 * 2**20
START = b'data: {"choices":[{"delta":{"content":"a"}}]}\n\n'


def feed(chunks):
    inspector = Inspector()
    for chunk in chain([START], chunks):
        inspector.feed(chunk)
    return inspector.finish()


def endless(unit, opening=b"", closing=b""):
    chunk = unit * (65536 // len(unit))
    return lambda size: feed(chain([opening], repeat(chunk, size // len(chunk)), [closing]))


def choices(size):
    event = b'data: {"choices":[{"index":%d,"delta":{"content":"a"}}]}\n\n'
    return feed(event % number for number in range(size // 600))


def bomb(size):
    packer = zlib.compressobj(1, wbits=31)
    body = b"".join(packer.compress(b"x" * 2**20) for _ in range(size * 10 // 2**20))
    response = httpx.Response(200, headers={"content-encoding": "gzip"}, content=iter([body]))
    with watch(response, raise_on_failure=False) as stream:
        list(stream)


def hostile_text(function, scale):
    """The worst of texts made to restart each pattern as often as possible."""
    units = [
        *("a", " ", "sk-", "eyJ", "://", "://a", "bearer ", "basic ", "token", 'token:"', "?key="),
        *("input token ", "credit exceed ", "budget ", "api key ", "model ", "quota ", "1s ", "a_"),
        *("context ", "retry in 1", '"message":"', "<title>", "[", '{"error":', "data:\n", "\\"),
    ]
    return lambda size: [function(unit * (size // scale // len(unit))) for unit in units]


CASES = {
    "an endless line": endless(b"x", b"data: "),
    "endless data lines": endless(b"data: x\n"),
    "one event of many lines": endless(b"data: xxxxxxxx\n", closing=b"\n"),
    "endless comments": endless(b": keep-alive\n"),
    "an endless comment": endless(b"x", b":"),
    "endless blank lines": endless(b"\r\n"),
    "endless choices": choices,
    "deep nesting": endless(b"[", b"data: ", b"\n\n"),
    "a gzip bomb (ten times the size)": bomb,
    "redact, with no length limit": hostile_text(lambda t: redact(t, max_length=10**9), 200),
    "normalize": hostile_text(lambda text: normalize(text, status=400), 20),
    "sanitize": hostile_text(sanitize, 20),
}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    print("| Input | 6 MB | 60 MB | Growth |\n|---|---|---|---|")
    for name, case in CASES.items():
        spent = []
        for size in (6_000_000, 60_000_000):
            start = time.process_time()
            case(size)
            spent.append(time.process_time() - start)
        print(f"| {name} | {spent[0]:.3f} s | {spent[1]:.3f} s | {spent[1] / spent[0]:.1f}x |")
    start = time.process_time()
    refusal = CASES["an endless line"](2**30).failure.code
    print(f"A 1 GiB line: {refusal} after {time.process_time() - start:.2f} s")
