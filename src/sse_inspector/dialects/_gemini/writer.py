"""Writing an answer as Gemini's chunks."""

import json
from collections.abc import Iterator

from ..._errors.wording import Wording
from ..._framing.frames import encode_json
from ..._json import Payload
from .._writing import MODEL, Draft, Part, PartKind, Writer


def _stream(draft: Draft) -> Iterator[bytes]:
    usage = {"promptTokenCount": draft.input_tokens}
    for part in draft.parts:
        for piece in (part.whole,) if part.kind is PartKind.CALL else part.pieces:
            yield encode_json(_chunk([_part(part, piece)], usage))
    yield encode_json(_last_chunk(draft, [{"text": ""}]))


def _whole(draft: Draft) -> Payload:
    return _last_chunk(draft, [_part(part, part.whole) for part in draft.parts])


def _error(wording: Wording, last: Payload) -> bytes:
    error = {"code": wording.status, "message": wording.message, "status": wording.google_status}
    return encode_json({"error": error})


def _request(model: str, prompt: str) -> Payload:
    return {"contents": [{"role": "user", "parts": [{"text": prompt}]}]}


def _part(part: Part, content: str) -> Payload:
    if part.kind is PartKind.CALL:
        return {"functionCall": {"name": part.name, "args": json.loads(content)}}
    return {"text": content} if part.kind is PartKind.TEXT else {"text": content, "thought": True}


def _chunk(parts: list[Payload], usage: Payload, **ending: str) -> Payload:
    candidate = {"content": {"parts": parts, "role": "model"}, **ending, "index": 0}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": MODEL}


def _last_chunk(draft: Draft, parts: list[Payload]) -> Payload:
    usage = draft.counts("promptTokenCount", "candidatesTokenCount", "totalTokenCount")
    return _chunk(parts, usage, finishReason=draft.finish_reason("STOP", "STOP", "MAX_TOKENS"))


WRITER = Writer(
    stream=_stream,
    whole=_whole,
    error=_error,
    path="/v1beta/models/{model}:streamGenerateContent?alt=sse",
    request=_request,
)
