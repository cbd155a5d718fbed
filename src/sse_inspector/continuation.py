"""Ways to ask for the rest of a broken answer, for `guard(..., continue_with=...)`.

    guard(client, Policy(replay="safe"), continue_with=prefill())

A continuation is a new generation. It is billed, and it may differ from what would have come.
"""

from collections.abc import Callable, Mapping

from ._json import Payload
from ._options import check_type
from .dialects._recovery import Continuation
from .dialects._registry import BUILT_IN

__all__ = ["ask", "prefill"]

ContinueWith = Callable[[str, Payload, str], Payload | None]

_GO_ON = (
    "Your answer was cut off. Go on from exactly where it stopped, even in the middle of a word. "
    "Do not repeat any of it, and do not mention the interruption."
)


def prefill(
    message: Mapping[str, object] | None = None, body: Mapping[str, object] | None = None
) -> ContinueWith:
    """Send the text so far as the start of the model's turn.

    `message` and `body` are extra fields for that turn and for the request, such as DeepSeek's
    and Mistral's `message={"prefix": True}`.

    >>> prefill()("chat", {"messages": []}, "Once upon ")
    {'messages': [{'role': 'assistant', 'content': 'Once upon'}]}
    """
    check_type("message", message, Mapping, optional=True)
    check_type("body", body, Mapping, optional=True)
    message_fields = dict(message or {})
    body_fields = dict(body or {})

    def continue_with(dialect: str, request: Payload, text: str) -> Payload | None:
        how = _continuation_for(dialect, request, text)
        if how is None:
            return None
        # Anthropic refuses whitespace at the end, and other models stumble over it.
        return {**how.add_answer(request, text.rstrip(), message_fields), **body_fields}

    return continue_with


def ask(prompt: str = _GO_ON) -> ContinueWith:
    """Send the text so far as the model's turn, then `prompt`: for models that refuse a prefill."""
    check_type("prompt", prompt, str)

    def continue_with(dialect: str, request: Payload, text: str) -> Payload | None:
        how = _continuation_for(dialect, request, text)
        if how is None:
            return None
        return {**request, **how.add_question(how.add_answer(request, text.rstrip(), {}), prompt)}

    return continue_with


def _continuation_for(dialect: str, request: Payload, text: str) -> Continuation | None:
    how = BUILT_IN[dialect].continuation if dialect in BUILT_IN else None
    return how if how is not None and text.strip() and how.allows(request) else None
