"""Whether a capture is UTF-8, UTF-16 or Bedrock's binary frames."""

import codecs
from collections.abc import Iterator

from .._framing.aws import AWS_FRAMES, AwsFraming
from .._framing.frames import MAX_EVENT_BYTES
from .response import Header, UnreadableCapture, content_type_in
from .source import Source

_PRELUDE_BYTES = 12


def as_utf8(source: Source) -> Source:
    """Windows PowerShell's `>` saves UTF-16 with a BOM."""
    if source.peek(2) not in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return source
    if source.peek(4) == codecs.BOM_UTF32_LE:
        return source
    return Source(_from_utf16(source))


def _from_utf16(source: Source) -> Iterator[bytes]:
    for text in codecs.iterdecode(source, "utf-16", "replace"):
        if "\0" in text and ":message-type" in text:
            raise UnreadableCapture("is binary frames saved as UTF-16: save them with curl -o")
        yield text.encode()


def is_aws_frames(body: Source, headers: list[Header]) -> bool:
    """Damaged frames count too, since that is for the verdict to say."""
    if body.peek(1) != b"\0":
        return False
    if content_type_in(headers) == AWS_FRAMES:
        return True
    prelude = body.peek(_PRELUDE_BYTES)
    is_valid = len(prelude) == _PRELUDE_BYTES and not AwsFraming(MAX_EVENT_BYTES).split(prelude)
    return is_valid or b":message-type" in body.peek(512)
