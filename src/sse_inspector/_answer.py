"""How far an answer has come: the state that the meanings of events add up to."""

import re

from ._errors.failure import Category
from ._errors.redaction import label
from ._report import Outcome, Usage
from .dialects import Meaning

# By lower-case name. Any other finish reason is a proper end.
_NO_REASON = frozenset(("null", "none", "not_finished", "finish_reason_unspecified"))
_CUT_REASONS = frozenset(
    (
        *("length", "content_filter", "max_output_tokens"),  # OpenAI
        *("max_tokens", "refusal", "pause_turn", "model_context_window_exceeded"),  # Anthropic
        *("safety", "recitation", "language", "blocklist", "prohibited_content", "spii"),  # Gemini
        *("image_safety", "image_prohibited_content", "image_recitation", "image_other"),
        *(
            "no_image",
            "other",
            "escalation",
            "model_armor",
            "malformed_function_call",
            "malformed_response",
        ),
        *("unexpected_tool_call", "too_many_tool_calls", "missing_thought_signature"),
        *("function_call_filter", "max_length", "context_length_exceeded", "cancelled"),  # Gateways
        *("guardrail_intervened", "content_filtered", "malformed_tool_use"),  # Bedrock
        *("model_length", "sensitive", "repetition"),  # Mistral, Zhipu, vLLM
        *("error_toxic", "error_limit", "token_limit", "time_limit"),  # Cohere, watsonx
    )
)
_FAILED_REASONS = {
    "error": Category.SERVER,  # OpenRouter, Mistral, Cohere
    "abort": Category.SERVER,  # vLLM, SGLang
    **dict.fromkeys(("aborted", "failed", "server_error"), Category.SERVER),  # Gateways
    "network_error": Category.UPSTREAM,  # Zhipu
    "insufficient_system_resource": Category.UPSTREAM,  # DeepSeek
    "timeout": Category.UPSTREAM,  # Cohere
}

_MAX_CHOICES = 1024  # Later ones share a bit, which keeps memory flat.
_MAX_OPEN_CALLS = 64
_STRUCTURE = re.compile(r'\\[\s\S]?|["{}\[\]]')


def _key(reason: str) -> str:
    return reason.partition(":")[0].lower()  # Gemini's chat API sends "content_filter: SAFETY".


class Answer:
    __slots__ = (
        *("_calls", "_cut", "_finished", "_opened", "finish_reason", "flowing"),
        *("has_output", "has_tool_call", "input_tokens", "output_tokens"),
    )

    def __init__(self) -> None:
        self.has_output = self.has_tool_call = False
        self.flowing = False  # Choice 0 is giving output, so more of it changes nothing.
        self.finish_reason: str | None = None
        self.input_tokens: int | None = None
        self.output_tokens: int | None = None
        self._opened = self._finished = self._cut = 0  # One bit for each choice.
        # For each call with unclosed arguments: depth, inside a string, after a backslash.
        self._calls: dict[int, tuple[int, bool, bool]] | None = None

    def add_details(self, meaning: Meaning) -> None:
        """Take in what leaves choices as they are."""
        if (usage := meaning.usage) is not None:
            if usage.input_tokens or self.input_tokens is None:  # Gateways send 0 for "as before".
                self.input_tokens = usage.input_tokens
            if usage.output_tokens is not None:
                self.output_tokens = usage.output_tokens
        if meaning.tool_call:
            self.has_tool_call = True
            for call, piece in meaning.arguments:
                self._scan(call, piece)

    def add(self, meaning: Meaning) -> Category | None:
        """Take in a meaning. Returns a category if its finish reason is a failure."""
        if meaning.usage is not None or meaning.tool_call:
            self.add_details(meaning)
        bit = 1 << min(meaning.choice, _MAX_CHOICES) if meaning.choice else 1
        if meaning.choice is not None:
            self._opened |= bit
        if meaning.text or meaning.output or meaning.tool_call or meaning.recap:
            self.has_output = True
            self._opened |= bit
            self._finished &= ~bit
            self._cut &= ~bit
            if not self._finished:
                self.finish_reason = None
        failed = None
        if meaning.finish_reason and (reason := _key(meaning.finish_reason)) not in _NO_REASON:
            failed = _FAILED_REASONS.get(reason)
            if failed or not self._cut:  # A gateway's own "stop" must not hide a "length".
                self.finish_reason = label(meaning.finish_reason, 64)
            self._opened |= bit
            self._finished |= bit
            self._cut |= bit * (reason in _CUT_REASONS)
        if meaning.cut:
            self._cut |= bit
        self.flowing = self.has_output and self._opened & ~self._finished & 1 == 1
        return failed

    @property
    def usage(self) -> Usage | None:
        if self.input_tokens is None and self.output_tokens is None:
            return None
        return Usage(self.input_tokens, self.output_tokens)

    @property
    def all_finished(self) -> bool:
        """The provisional end."""
        return self._opened == self._finished != 0

    @property
    def has_unclosed_arguments(self) -> bool:
        return bool(self._calls)

    @property
    def outcome(self) -> Outcome:
        """What a proper end would be now."""
        return Outcome.INCOMPLETE if self._cut else Outcome.COMPLETED

    def _scan(self, call: int, piece: str) -> None:
        """Follow the brackets of a call's arguments without keeping them."""
        calls = self._calls = self._calls or {}
        depth, quoted, escaped = calls.get(call, (0, False, False))
        tokens = _STRUCTURE.findall(piece, escaped)
        if not (tokens or (escaped and piece)):
            return
        for token in tokens:
            if token == '"':
                quoted = not quoted
            elif not quoted:
                depth += (token in "{[") - (token in "}]")
        escaped = tokens[-1:] == ["\\"]
        calls.pop(call, None)
        if (depth > 0 or quoted) and len(calls) < _MAX_OPEN_CALLS:
            calls[call] = depth, quoted, escaped
