"""Healthy responses that are JSON and no event stream, which `check` must not call failures.

`Script.load` does not take this step, since it replays a body as it was sent.
"""

from msgspec.structs import replace

from .._capture import Response, gemini_array
from .._capture.response import content_type_in
from .._capture.source import Source
from .._framing.choice import FRAMINGS
from .._framing.sse import SSE
from .._inspect.bodies import Body
from .._inspect.inspector import Inspector
from .._inspect.keeper import MAX_ANSWER_BYTES
from .._json import as_object, load

_CONTENT_TYPE = b"content-type"


def recognize(response: Response) -> Response:
    """Gemini's array as events, a whole answer marked as one, and anything else as it is."""
    promises_events = response.asked_for_events or content_type_in(response.headers) in FRAMINGS
    if promises_events or response.status >= 300 or not response.is_stream:
        return response
    body = Source(response.chunks)
    if gemini_array.is_array(body):
        headers = [
            (name, value) for name, value in response.headers if name.lower() != _CONTENT_TYPE
        ]
        headers.append((_CONTENT_TYPE, SSE.encode()))
        return replace(response, headers=headers, chunks=gemini_array.as_events(body))
    if answer := _whole_answer_in(body):
        return replace(response, chunks=iter([answer]), is_stream=False)
    return replace(response, chunks=iter(body))


def _whole_answer_in(body: Source) -> bytes | None:
    if not body.first_line().startswith(b"{") or _is_json_lines(body):
        return None
    text = body.peek(MAX_ANSWER_BYTES)
    answer = text[body.margin() : text.rfind(b"}") + 1]  # `curl -w` may print more after it.
    inspector = Inspector()
    inspector.read_head(200, None, Body.JSON_ANSWER)
    inspector.feed(answer)
    return answer if inspector.finish().dialect else None


def _is_json_lines(body: Source) -> bool:
    """Ollama's first line shows it, so a pipe need not wait for the second."""
    lines = body.lines()
    first = as_object(load(next(lines)))
    return "done" in first or (bool(first) and next(lines, b"").startswith(b"{"))
