"""The forms that are not read. Each is named, so that nobody takes it for a provider's fault."""

import codecs
import json
import re

from .._errors.envelopes import carries_error
from .._framing.framer import Framer
from .._json import DECODE_ERRORS, as_object
from .head import split_preamble
from .response import CAPTURE_AGAIN, UnreadableCapture
from .sdk_dumps import identify
from .source import WINDOW, Source

_DUMP_AS_JSON = "write each chunk as one line of JSON, as chunk.model_dump_json() does"
_CASSETTE = "is a VCR cassette: save one response's body to a file of its own"
_PYTHON = f"is Python's repr of chunks: {_DUMP_AS_JSON}"
_PREFIXED = "is a log with a timestamp or other text before each line: cut that off, as with sed"

_MARKS = (
    (
        (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
        "is UTF-32, or binary saved as UTF-16: save it with curl -o",
    ),
    ((b"\x1f\x8b",), "is gzip data: unpack it, or capture with curl --compressed"),
    ((b"PK\x03\x04",), "is a zip archive: unpack it, and check the directory"),
)
_CHUNK_SIZE = re.compile(rb"[0-9A-Fa-f]{1,8}(?:;[^\r\n]*)?\r*\n?")
_FIRST_CHUNK = re.compile(rb"(?:data|event|id|retry)?:|[\0\x1f{\[<]")
_TWO_LINES = re.compile(rb"\n\s{0,64}\S[^\r\n]{5}")

# Each is searched for in the text before the first event, and the first that matches counts.
_TEXT_FORMS = (
    (rb"(?m)^(?:http_)?interactions:|^(?:- )?(?:request|response):\s*$", _CASSETTE),
    (
        rb"(?m)^(?:[\d:.]+ )?(?:\[[\w-]+\] )?(?:== Info:|=> Send header)"
        rb"|^(?:[\d:.]+ |\[[\w-]+\] ){1,2}[*<>] ",
        "is the output of curl --trace, --trace-time or -vv: capture again with a single -v",
    ),
    (rb"\A(?:#[#=O -]*+(?:[\d.]+%)?\r(?!\n))", f"has curl's progress bar in it: {CAPTURE_AGAIN}"),
    (rb"""\Ab['"]""", "is Python's repr of bytes: write the bytes themselves, in binary mode"),
    (rb"\A\w+\(\w+=|\A\w+=(?:None|['\[]|\w+\()", _PYTHON),
    (rb"""[\s|>\]'":,]data: ?[{\[]|\A\W?\d[\d/-]*[T :]\d\d:\d\d|\A\W?\d{10}""", _PREFIXED),
    (rb"\A[\d.\s]+\Z", f"holds only the output of curl -w: {CAPTURE_AGAIN}"),
)
_DOCUMENT = re.compile(rb"\A#+ |(?:\S[\r\n]\s*+[^\r\n]*?){8}")  # An error page is shorter.
_JSON_FORMS = (
    (r"\A(?:\[\s*)?\{\s*'", _PYTHON),
    (r'"(?:http_)?interactions"\s*:\s*\[', _CASSETTE),
    (
        r'"(?:event: ?[\w.-]+(?:\\r)?\\n)?data: ?\{\\"|\\ndata: ?\{\\"',
        "is JSON with a stream inside its strings: save the stream itself, as jq -j prints it",
    ),
)
_BLANK_LINE = re.compile(rb"\n\r?\n|\r\r(?=[^\r\n])")
_DATA_LINE = re.compile(rb"[\r\n]data:")
_NEXT_EVENT = re.compile(r"\s*(?:\{|\[DONE\]|data:|event:|\\[rn])")


def refuse_undecoded(body: Source) -> None:
    """Raise if the bytes are compressed, binary, or still in HTTP's chunks."""
    if body.opens_with_a_stream():
        return
    for marks, problem in _MARKS:
        if body.peek(4).startswith(marks):
            raise UnreadableCapture(problem)
    size = body.first_line()
    if _CHUNK_SIZE.fullmatch(size):
        rest = body.peek_through(_TWO_LINES)[body.margin() + len(size) :]
        if _FIRST_CHUNK.match(rest.lstrip()) or (size.strip() == b"0" and rest):
            raise UnreadableCapture(
                "has HTTP's chunk sizes in it, as curl --raw leaves them: capture without --raw"
            )
    sample = body.peek_through(_BLANK_LINE, limit=512)
    if b"\0" in sample or sample.decode("utf-8", "replace").count("\ufffd") > 8 + len(sample) // 8:
        raise UnreadableCapture(
            "is binary, or UTF-16 with no BOM: save it as UTF-8, or capture with curl --compressed"
        )


def refuse_other_forms(body: Source) -> None:
    """Raise if a tool has rewritten the stream, or if the text is no response at all."""
    if body.opens_with_other_text():
        problem = _problem_of_text(body) or _problem_of_events(body)
    elif body.opens_with_events():
        problem = _problem_of_indent(body) or _problem_of_events(body)
    elif body.first_line().startswith((b"{", b"[")):
        problem = _problem_of_json(body)
    else:
        problem = None
    if problem is not None:
        raise UnreadableCapture(problem)


def _problem_of_text(body: Source) -> str | None:
    preamble, first_event = split_preamble(body)
    text = preamble[body.margin() :]
    for pattern, problem in _TEXT_FORMS:
        if re.search(pattern, text):
            return problem
    if first_event:
        return None
    _, brace, rest = text.decode("utf-8", "replace").partition('{"')
    if identify(as_object(_first_value(brace + rest)[0])):
        return "is a log with other text before its JSON chunks: cut that off, as with sed"
    if _DOCUMENT.search(text[:8192]):
        return f"is text with no events and no HTTP headers: if a server sent it, {CAPTURE_AGAIN}"
    return None


def _problem_of_indent(body: Source) -> str | None:
    if not body.peek(body.margin()).endswith((b" ", b"\t")):
        return None
    text = body.peek_through(_DATA_LINE)
    if _DATA_LINE.search(text) or not re.search(rb"[\r\n][ \t]+data:", text):
        return None
    return "is a stream whose lines are indented: take the indent off"


def _problem_of_events(body: Source) -> str | None:
    """Whether the whole file is one event, whose data is that of several."""
    margin = body.margin()
    block = body.peek_through(_BLANK_LINE, margin)
    for event in Framer().feed(block.replace(b"\r\r\n", b"\n") + b"\n\n")[:1]:
        first, rest = _first_value(event.data)
        if type(first) is not dict or not _NEXT_EVENT.match(rest):
            return None
        if _BLANK_LINE.search(block):
            next_start = body.margin(margin + len(block))
            if not identify(first) or len(body.peek(next_start + 1)) > next_start:
                return None
        return (
            "is a log with no blank lines between its events: put one after each data line, "
            f"or to see what the server really sent, {CAPTURE_AGAIN}"
        )
    return None


def _problem_of_json(body: Source) -> str | None:
    text = body.first_line().decode("utf-8", "replace")
    first, rest = _first_value(text)
    is_one_line = type(first) is dict and not rest.strip()
    if not is_one_line:
        text = body.peek(WINDOW)[body.margin() :].decode("utf-8", "replace")
        first, rest = _first_value(text.removeprefix("["))
    found = identify(as_object(first))
    if found and text.startswith("["):
        # Without `alt=sse`, an array is what Gemini itself sends.
        is_geminis = found[0].name == "gemini" and "finish_reason" not in text
        return None if is_geminis else "is a JSON array of chunks: make it lines, with jq -c '.[]'"
    if found and not is_one_line and rest.lstrip(", \t\r\n").startswith("{"):
        return "is JSON chunks that are not one to a line: make them so, with jq -c ."
    if found or carries_error(first):
        return None
    return next((problem for form, problem in _JSON_FORMS if re.search(form, text)), None)


def _first_value(text: str) -> tuple[object, str]:
    """The JSON value that `text` begins with, or None; and the text after it."""
    text = text.lstrip()
    try:
        value, end = json.JSONDecoder().raw_decode(text)
    except DECODE_ERRORS:
        return None, text
    return value, text[end:]
