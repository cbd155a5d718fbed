"""An HTTP Archive, as browsers and proxies export it.

A request holds keys, cookies and prompts. It is read only to tell whether it asked a model.
"""

import re
from base64 import b64decode
from collections.abc import Iterator
from enum import Enum, auto

from .._framing.aws import AWS_FRAMES
from .._framing.choice import FRAMINGS
from .._framing.framer import Framer
from .._framing.frames import to_bytes
from .._json import Payload, as_count, as_object, as_objects, as_text, is_json, load
from ..dialects._registry import always_streams, detect, served_at
from .encoding import is_aws_frames
from .response import CAPTURE_AGAIN, Header, Response, UnreadableCapture, content_type_in
from .source import WINDOW, Source
from .unreadable import refuse_undecoded

MAX_HAR_BYTES = 256 * 1024 * 1024

_LOG = re.compile(
    rb'\{(?:\s*"[^"]*"\s*:[^{}\[\],]*,){0,8}\s*"log"\s*:\s*\{\s*'
    rb'(?:\}|"(?:version|creator|browser|pages|entries|comment|_\w*)")'
)
_PROMPT_FIELDS = frozenset(("messages", "input", "prompt", "contents"))
_EXPORT_AGAIN = f"export the HAR with content once the response has ended, or {CAPTURE_AGAIN}"


class _Asked(Enum):
    """What a request asked of a model."""

    NOTHING = auto()
    PERHAPS = auto()  # Only an error or a stream is worth a result.
    ANSWER = auto()
    STREAM = auto()


def is_har(source: Source) -> bool:
    line = source.first_line()
    if not line.startswith(b"{"):
        return False
    opening = line if is_json(line) else source.peek(WINDOW)[source.margin() :]
    return _LOG.match(opening) is not None


def read(source: Source) -> list[Response]:
    """The streams, and the other responses of models."""
    entries = _entries_in(source)
    found = (_response_of(entry, number) for number, entry in enumerate(entries, 1))
    responses = [response for response in found if response is not None]
    if not responses:
        raise UnreadableCapture(
            "is a HAR with no stream and no LLM response in it: "
            "start recording before the request is sent, and export it with content"
        )
    return responses


def _entries_in(source: Source) -> list[object]:
    source.take(source.margin())
    text = bytearray()
    for chunk in source:
        text += chunk
        if len(text) > MAX_HAR_BYTES:
            raise UnreadableCapture(
                f"is a HAR of over {MAX_HAR_BYTES >> 20} MiB: export only the requests that matter"
            )
    entries = as_object(as_object(load(text)).get("log")).get("entries")
    if type(entries) is not list:
        raise UnreadableCapture("is a HAR that is cut short or damaged: export it again")
    return entries


def _response_of(entry: object, number: int) -> Response | None:
    request = as_object(as_object(entry).get("request"))
    response = as_object(as_object(entry).get("response"))
    content = as_object(response.get("content"))
    status = as_count(response.get("status")) or 0
    method = as_text(request.get("method")).upper()
    if method in ("OPTIONS", "HEAD") or status == 204 or status // 100 in (1, 3):
        return None
    headers = _headers_of(response)
    asked = _asked_by(request) if method in ("POST", "") else _Asked.NOTHING
    content_type = content_type_in(headers)
    is_stream = content_type in FRAMINGS or asked is _Asked.STREAM or _holds_events(content)
    is_refusal = asked is _Asked.PERHAPS and status >= 400
    if not (is_stream or is_refusal or asked is _Asked.ANSWER):
        return None
    is_answer = not is_stream and content_type.endswith("json")
    return Response(
        status,
        headers,
        _body_of(response, status, headers),
        entry=number,
        is_stream=not is_answer,
        asked_for_events=asked is _Asked.STREAM and not _asks_for_geminis_array(request),
    )


def _asks_for_geminis_array(request: Payload) -> bool:
    url = as_text(request.get("url"))
    return "streamGenerateContent" in url and "alt=sse" not in url


def _headers_of(response: Payload) -> list[Header]:
    headers = [
        (to_bytes(as_text(header.get("name"))), to_bytes(as_text(header.get("value"))))
        for header in as_objects(response.get("headers"))
    ]
    mime_type = as_text(as_object(response.get("content")).get("mimeType"))
    if mime_type and not content_type_in(headers):
        headers.append((b"content-type", to_bytes(mime_type)))
    return headers


def _asked_by(request: Payload) -> _Asked:
    path = as_text(request.get("url")).partition("?")[0]
    body = as_object(load(as_text(as_object(request.get("postData")).get("text"))))
    dialect = served_at(path)
    has_prompt = not _PROMPT_FIELDS.isdisjoint(body)
    if has_prompt and body.get("stream") is True:
        return _Asked.STREAM
    if dialect is None:
        return _Asked.PERHAPS if has_prompt and "model" in body else _Asked.NOTHING
    if dialect.has_common_paths:
        return _Asked.ANSWER if has_prompt and "model" in body else _Asked.PERHAPS
    if body.get("stream") is True or always_streams(dialect, path):
        return _Asked.STREAM
    # A survey has `/responses` too. Not every HAR has the request's body to tell them apart.
    return _Asked.ANSWER if has_prompt or "model" in body or not body else _Asked.NOTHING


def _holds_events(content: Payload) -> bool:
    """Whether it is a model's stream under another content type."""
    opening = (_decoded(content, 65536) or b"").lstrip()
    if opening.startswith(b"{"):
        first, *others = opening.splitlines()
        return bool(others) and detect("message", as_object(load(first))) is not None
    events = Framer().feed(opening) if Source([opening]).opens_with_events() else []
    return any(detect(event.event, as_object(load(event.data))) for event in events[:8])


def _decoded(content: Payload, limit: int | None = None) -> bytes | None:
    text = as_text(content.get("text"))[:limit]
    if content.get("encoding") != "base64":
        return to_bytes(text)
    try:
        return b64decode(text + "==")
    except ValueError:
        return None


def _body_of(response: Payload, status: int, headers: list[Header]) -> Iterator[bytes]:
    """Lazy, so that one entry that cannot be read does not hide the others."""
    content = as_object(response.get("content"))
    body = _decoded(content)
    size = as_count(content.get("size"))
    is_empty = content.get("text") == "" and size == 0 and not as_count(response.get("bodySize"))
    is_binary = content_type_in(headers) == AWS_FRAMES
    problems = (
        (not 200 <= status <= 599, "has no response in the HAR, so it was blocked or cancelled"),
        (body is None, "has a body that is not valid base64"),
        (not body and not is_empty and status < 400, "has no body saved in the HAR"),
        (body and (size or 0) > len(body), "has only the start of its body saved in the HAR"),
        (body and is_binary and not content.get("encoding"), "has binary frames saved as text"),
    )
    for applies, problem in problems:
        if applies:
            raise UnreadableCapture(f"{problem}: {_EXPORT_AGAIN}")
    whole = body or b""
    source = Source(whole[start : start + 65536] for start in range(0, len(whole), 65536))
    if not is_aws_frames(source, headers):
        refuse_undecoded(source)
    yield from source
