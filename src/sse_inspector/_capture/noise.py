"""Taking curl's own output out of a body.

With `2>&1`, curl writes to standard error wherever the body happens to be. That is often in the
middle of an event, since without `-N` the body is written in blocks of 4 KiB.
"""

import re
from collections.abc import Callable, Iterable, Iterator

# Inside a line of JSON these words would be followed by a quote, before the line ends.
CURL_ERROR = rb'curl: \(\d+\) [^"\r\n]{1,300}\r*\n'

_UNFINISHED = rb"[\r*{}c][ !#-~\r]{0,320}"
_PLAIN_TEXT = rb'data:[^"\n]{0,320}?'  # It stays with the rest of its line, which may be no noise.
_MAX_HELD = 1024


def without_noise(
    chunks: Iterable[bytes], noise: bytes, clean: Callable[[bytes], bytes]
) -> Iterator[bytes]:
    """Apply `clean` so that it sees each match of `noise` whole, and a few bytes after it."""
    whole = rb"(?:(?:%s)(?:\r?\n)?)" % noise
    recent = rb"%s++[^\n]{0,12}|%s*+%s" % (whole, whole, _UNFINISHED)
    undecided = re.compile(rb"(?:%s)?(?:%s)\Z" % (_PLAIN_TEXT, recent))
    held = b""
    for chunk in chunks:
        text = held + chunk
        tail = undecided.search(text, max(0, len(text) - _MAX_HELD))
        cut = tail.start() if tail else len(text)
        held = text[cut:]
        yield clean(text[:cut])
    if held.endswith(b"\n"):
        yield clean(held)
    else:  # The last line may have lost its end.
        yield clean(held + b"\n").removesuffix(b"\n")
