"""Reading a capture, in whichever form it was saved, as the responses that it holds.

Each step takes off one wrapping, if it is there:

    encoding ─▶ har
        └─▶ curl_meter ─▶ curl_log ─▶ head ─▶ write_out ─▶ json_lines

`unreadable` names the forms that no step reads. Only a HAR is held in memory, and no step waits
for more than a stream's first event, so a pipe is judged as it arrives.
"""

from collections.abc import Iterable, Iterator
from io import BufferedIOBase

from . import curl_log, curl_meter, encoding, har, head, json_lines, unreadable, write_out
from .response import Header, Response, UnreadableCapture
from .source import Source

__all__ = ["Response", "UnreadableCapture", "chunks_of", "read_capture", "read_responses"]


def chunks_of(file: BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: file.read1(65536), b"")


def read_capture(file: BufferedIOBase) -> tuple[int, list[Header], Iterator[bytes]]:
    """The status, the headers and the body's chunks. Of several responses, the last stream's."""
    responses = read_responses(chunks_of(file))
    streams = [each for each in responses if each.is_stream and each.status < 400]
    response = (streams or responses)[-1]
    return response.status, response.headers, response.chunks


def read_responses(chunks: Iterable[bytes]) -> list[Response]:
    """One or more. `UnreadableCapture` comes from here, or later from a response's chunks."""
    source = encoding.as_utf8(Source(chunks))
    if har.is_har(source):
        return har.read(source)
    source = curl_meter.remove(source)
    response = curl_log.read(source) or head.read(source)
    if response is None:
        return [_read_bare_body(source)]
    body = Source(response.chunks)
    if not encoding.is_aws_frames(body, response.headers):
        unreadable.refuse_undecoded(body)
    return [Response(response.status, response.headers, iter(write_out.remove(body)))]


def _read_bare_body(body: Source) -> Response:
    """With no head to show that these are a server's own bytes, they may be any tool's."""
    if not encoding.is_aws_frames(body, []):
        unreadable.refuse_undecoded(body)
        unreadable.refuse_other_forms(body)
    body = write_out.remove(body)
    return json_lines.read(body) or Response(200, [], iter(body))
