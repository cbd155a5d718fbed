"""curl's progress meter, which `2>&1` mixes into a capture unless `-s` is given."""

import re
from functools import partial
from itertools import chain

from .noise import without_noise
from .response import CAPTURE_AGAIN, UnreadableCapture
from .source import Source

_TITLE = rb" {0,8}% Total +% Received[^\r\n]*[\r\n]+[^\r\n]*Speed\r*\n?"
_TITLE_OR_RESPONSE = re.compile(rb"% Total +% Received|HTTP/\d(?:\.\d)? +\d{3}|[\r\n]data:")
_FIRST_ROW = re.compile(rb"[\r\n]( +0 +0 +0 [ 0:-]{50,70}0)(?=[^ 0:-])")
_USUAL_WIDTH = 78
# The last row ends with a line break, but a line break after any other row is the body's.
_OWN_LINE_END = rb'(?:\r?\n(?!\r?\n|data:|event:|id:|\{"model"))?'


def remove(source: Source) -> Source:
    """The capture without the meter, if it has one."""
    if not source.opens_with_other_text():
        return source
    before = source.peek_through(_TITLE_OR_RESPONSE)
    if not before.endswith(b"% Received"):
        return source
    opening = source.peek_through(_FIRST_ROW, limit=len(before) + 1024)
    first_row = _FIRST_ROW.search(source.peek(len(opening) + 1))
    # The body may go on with digits, so only its width tells where a row ends.
    width = len(first_row[1]) if first_row else _USUAL_WIDTH
    row = rb"[ \d]{2}\d [ \d.:kMGTdh-]{%d}" % (width - 4)
    if first_row and first_row[0].startswith(b"\n"):  # An editor has made a line break of each CR.
        last_in_mid_line = rb"(?<![}\]\r\n])\r?\n%s\r?\n(?=\* )" % row
        meter = re.compile(last_in_mid_line + rb"|(?:\r?\n|\A)" + row)
    else:
        meter = re.compile(rb"\r" + row + _OWN_LINE_END)

    clean = partial(meter.sub, b"")
    end_of_title = first_row.start() if first_row else len(opening)
    start = re.sub(_TITLE, b"", source.take(end_of_title))
    rest = Source(without_noise(chain([start], source), rb"\r" + row, clean))
    if not rest.first_line() and rest.peek(1) != b"\0":
        raise UnreadableCapture(f"holds curl's progress meter, but no response: {CAPTURE_AGAIN}")
    return rest
