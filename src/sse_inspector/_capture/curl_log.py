"""What `curl -v` prints: notes after `*`, the request after `>`, and the head after `<`.

The request holds keys, so none of it is kept.
"""

import re

from .._errors.headers import get_header
from .head import STATUS_LINE, header_in, split_preamble
from .noise import CURL_ERROR, without_noise
from .response import CAPTURE_AGAIN, Header, Response, UnreadableCapture
from .source import Source

_NO_RESPONSE = "is curl's log of a request that got no response: its last lines say why"

# Before the body.
_LINE_END = re.compile(rb"\n|\r(?=[^\r\n])")
_OWN_LINE = re.compile(rb"[*<>](?:\s|$)|[{}] \[\d+ bytes data\]|curl: \(|Warning: |\s*$")
_BODY_LINE = re.compile(rb'data:|event:|\{"')
_ANOTHER_REQUEST = re.compile(rb"> [A-Z]+ \S+ HTTP/|\* Issue another request|\* CONNECT phase")
_SENT_A_REQUEST = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?(?:> [A-Z]+ \S+ HTTP/|\* +Trying |curl: \()")
_RECEIVED = re.compile(rb"\{ \[(\d+) bytes data\]")
_USES_TLS = re.compile(rb"\* (?:SSL connection|TLS|ALPN|schannel)")
_LAST_CHUNK_BYTES = len(b"0\r\n\r\n")

# In the body. After an error, the progress meter leaves a line break before the last note.
_LAST_NOTE = rb"\* (?:Connection|[Cc]losing|shutting)"
_NOTE = rb"\* [A-Za-z\[(][ !#-)+-~]{6,300}\r*\n(?:\r?\n(?=%s))?" % _LAST_NOTE
_DATA_NOTE = rb"[{}] \[\d+ bytes data\]\r*\n"
_NOTES = re.compile(_NOTE)
_DATA_NOTES = re.compile(_DATA_NOTE)
_ERRORS = re.compile(CURL_ERROR)
_COMMON_NOTE = re.compile(_LAST_NOTE + rb"|\* (?:TLS|HTTP/2|Operation timed|Recv fail|transfer c)")
_PLAIN_TEXT_DATA = re.compile(rb'(?m)^data:[^"\n]*\Z')
_LATER_REQUEST = re.compile(rb"> [A-Z]+ \S{1,8192} HTTP/[\d.]+\r*\n|< HTTP/[\d.]+ \d{3}[ \w]*\r*\n")


def read(source: Source) -> Response | None:
    preamble, start = split_preamble(source)
    if not start.startswith(b"<"):
        if not start and _SENT_A_REQUEST.search(preamble):
            raise UnreadableCapture(_NO_RESPONSE)
        return None
    source.take(len(preamble))
    log = _Log()
    while source.peek(1) not in (b"", b"\0"):
        line = source.peek_through(_LINE_END)
        if not log.read_line(line):
            break
        source.take(len(line))
    if log.status < 200:
        raise UnreadableCapture(_NO_RESPONSE)
    if not source.peek(1) and log.may_lack_its_body(bool(_USES_TLS.search(preamble))):
        raise UnreadableCapture(f"is a curl -v log without the response's body: {CAPTURE_AGAIN}")
    chunks = without_noise(source, b"|".join((_NOTE, _DATA_NOTE, CURL_ERROR)), _clean)
    return Response(log.status, log.headers, chunks)


class _Log:
    """The lines before the body. Redirects, proxies and `100 Continue` each add a head."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: list[Header] = []
        self._received = 0
        self._is_in_head = False  # With `-i`, each line of a head comes again without its `<`.

    def read_line(self, line: bytes) -> bool:
        """False if it is the body's first."""
        text = line.removeprefix(b"<").strip()
        if status_line := STATUS_LINE.match(text):
            self._is_in_head = True
            if line.startswith(b"<"):
                self.status = int(status_line[1])
                self.headers = []
                self._received = 0
        elif not _OWN_LINE.match(line):
            return self._is_in_head and not _BODY_LINE.match(line)
        elif not text:
            self._is_in_head = False
        elif line.startswith(b"<"):
            self.headers.append(header_in(text))
        elif _ANOTHER_REQUEST.match(line):
            self.status = 0
        elif received := _RECEIVED.match(line):
            self._received += int(received[1][:18])
        return True

    def may_lack_its_body(self, uses_tls: bool) -> bool:
        """Whether a body came and went elsewhere. Under TLS, the sizes in the log say nothing."""
        if self.status >= 300 or get_header(self.headers, "content-length") == "0":
            return False
        return self._received > (0 if uses_tls else _LAST_CHUNK_BYTES)


def _clean(text: bytes) -> bytes:
    """Looking for one rare byte first costs far less than a pattern does."""
    if b"/" in text and _LATER_REQUEST.search(text):
        raise UnreadableCapture(
            "is a curl -v log of several responses: save each request to a file of its own"
        )
    if b" bytes data]" in text:
        text = _DATA_NOTES.sub(b"", text)
    if b"*" in text:
        text = _NOTES.sub(_unless_data, text)
    return _ERRORS.sub(b"", text) if b"(" in text else text


def _unless_data(note: re.Match[bytes]) -> bytes:
    """An event whose data is plain text may end as a note does."""
    before = _PLAIN_TEXT_DATA.search(note.string, max(0, note.start() - 1024), note.start())
    return note[0] if before and not _COMMON_NOTE.match(note[0]) else b""
