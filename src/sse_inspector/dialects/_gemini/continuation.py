"""Continuing a Gemini answer in a new request."""

from collections.abc import Iterator

from ..._json import Payload, as_object, as_objects, as_text
from .._recovery import Continuation
from .._seam import Seam

_FORMATS = ("responseSchema", "responseJsonSchema", "response_schema", "response_json_schema")


def _allows(body: Payload) -> bool:
    config = as_object(body.get("generationConfig") or body.get("generation_config"))
    kind = config.get("responseMimeType") or config.get("response_mime_type")
    count = config.get("candidateCount") or config.get("candidate_count")
    is_plain = kind in (None, "text/plain") and not any(map(config.get, _FORMATS))
    return type(body.get("contents")) is list and count in (None, 1) and is_plain


def _add_answer(body: Payload, text: str, fields: Payload) -> Payload:
    turn = {**fields, "role": "model", "parts": [{"text": text}]}
    return {**body, "contents": [*body["contents"], turn]}


def _add_question(body: Payload, prompt: str) -> Payload:
    return {**body, "contents": [*body["contents"], {"role": "user", "parts": [{"text": prompt}]}]}


class _Splicer:
    def __init__(self, last: Payload, seam: Seam) -> None:
        self._seam = seam
        self._identity: Payload = {
            key: last[key] for key in ("responseId", "createTime") if key in last
        }

    def splice(self, payload: Payload) -> Iterator[Payload]:
        candidates = [self._spliced(each) for each in as_objects(payload.get("candidates"))]
        if not candidates:
            yield {**payload, **self._identity}
        elif any(each["content"]["parts"] or each.get("finishReason") for each in candidates):
            yield {**payload, **self._identity, "candidates": candidates}

    def flush(self) -> Iterator[Payload]:
        return iter(())  # Only a finish reason ends this dialect, and that has flushed the seam.

    def _spliced(self, candidate: Payload) -> Payload:
        """The candidate without its thoughts and any echo."""
        content = as_object(candidate.get("content"))
        parts = []
        for part in as_objects(content.get("parts")):
            if part.get("thought"):
                continue
            if "text" not in part:
                parts += [*self._held(), part]
            elif (text := self._seam.join(as_text(part["text"]))) or len(part) > 1:
                parts.append({**part, "text": text})
        if candidate.get("finishReason"):
            parts = parts + self._held() or [{"text": ""}]
        return {**candidate, "content": {"role": "model", **content, "parts": parts}}

    def _held(self) -> list[Payload]:
        text = self._seam.flush()
        return [{"text": text}] if text else []


CONTINUATION = Continuation(
    allows=_allows,
    add_answer=_add_answer,
    add_question=_add_question,
    splicer=_Splicer,
    turns="contents",
)
