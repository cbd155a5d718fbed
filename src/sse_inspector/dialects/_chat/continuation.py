"""Continuing a chat answer in a new request."""

from collections.abc import Iterator

from ..._json import Payload, as_object, as_objects, as_text
from .._recovery import Continuation, add_assistant_message, add_user_message
from .._seam import Seam

_KEPT_IN_A_DELTA = ("tool_calls", "function_call", "refusal", "annotations")


def _allows(body: Payload) -> bool:
    is_plain = as_object(body.get("response_format")).get("type") in (None, "text")
    return type(body.get("messages")) is list and body.get("n") in (None, 1) and is_plain


class _Splicer:
    def __init__(self, last: Payload, seam: Seam) -> None:
        self._seam = seam
        self._head: Payload = {
            key: last[key] for key in ("id", "object", "created", "model") if key in last
        }
        self._identity: Payload = {key: last[key] for key in ("id", "created") if key in last}

    def splice(self, payload: Payload) -> Iterator[Payload]:
        choices = [self._spliced(choice) for choice in as_objects(payload.get("choices"))]
        has_news = any(choice["delta"] or choice.get("finish_reason") for choice in choices)
        if has_news or payload.get("usage"):
            yield {**payload, **self._identity, "choices": choices}

    def flush(self) -> Iterator[Payload]:
        if text := self._seam.flush():
            yield {**self._head, "choices": [{"index": 0, "delta": {"content": text}}]}

    def _spliced(self, choice: Payload) -> Payload:
        """The choice without its role, its reasoning and any echo."""
        given = as_object(choice.get("delta"))
        delta = {key: given[key] for key in _KEPT_IN_A_DELTA if given.get(key)}
        text = self._seam.join(_text_of(given.get("content")))
        if delta or choice.get("finish_reason"):
            text += self._seam.flush()
        if text:
            delta["content"] = text
        return {**choice, "delta": delta}


def _text_of(content: object) -> str:
    return as_text(content) or "".join(as_text(part.get("text")) for part in as_objects(content))


CONTINUATION = Continuation(
    allows=_allows,
    add_answer=add_assistant_message,
    add_question=add_user_message,
    splicer=_Splicer,
)
