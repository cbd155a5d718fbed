"""Where providers put their errors, and the evidence in them."""

import re
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from .._framing.framer import Framer
from .._json import NOT_JSON, as_object, as_text, load
from .headers import seconds
from .waits import reset_in_field, span_in_field

MAX_BODY_BYTES = 64 * 1024

_MAX_LAYERS = 24
_MAX_KEYS = 64
_MAX_TEXT = 8192
_TAGGED = re.compile(r"\[[\w.-]")  # Routers and Zhipu begin plain text with "[name]".
_TITLE = re.compile(r"<title>([^<]{1,200})", re.IGNORECASE)
_MESSAGE_FIELD = re.compile(r'"(message|code|type)"\s{0,4}:\s{0,4}"([^"]{1,2000})')


def carries_error(payload: Any) -> bool:
    """Whether an event is an error. Only known paths count: answers talk about errors too."""
    if type(payload) is list and len(payload) == 1:
        payload = payload[0]
    if type(payload) is not dict:
        return False
    get = payload.get
    return (
        ("error" in payload and is_set(payload["error"]))
        or get("type") in ("error", "response.error")
        or get("object") == "error"  # vLLM, SGLang, Mistral
        or (get("object") == "thread.run" and get("status") == "failed")  # OpenAI Assistants
        or get("event_type") == "error"  # Gemini Interactions
        or ("data" in payload and _has_error_in_data(payload))
        or ("response" in payload and is_set(as_object(payload["response"]).get("error")))
        or ("x_groq" in payload and is_set(as_object(payload["x_groq"]).get("error")))
        # MiniMax sends status 0 with every healthy chunk.
        or ("base_resp" in payload and bool(as_object(payload["base_resp"]).get("status_code")))
    )


def _has_error_in_data(payload: dict[str, Any]) -> bool:
    is_the_applications = as_text(payload.get("type")).startswith("data-")  # Vercel's UI stream
    return not is_the_applications and is_set(as_object(payload["data"]).get("error"))


def is_set(error: object) -> bool:
    """Servers written in Go send "no error" as an object of zero values."""
    return any(error.values()) if type(error) is dict else bool(error)


def is_bare_error(payload: dict[str, Any], *, out_of_place: bool = False) -> bool:
    """Whether this is an error with no wrapper at all: a message beside an error status.

    Where the event is `out_of_place` in a known dialect, any code that is not success will do.
    """
    if payload.get("error_msg") or (payload.get("success") is False and payload.get("errors")):
        return True  # Baidu, Cloudflare
    if type(payload.get("message") or payload.get("msg") or payload.get("detail")) is not str:
        return False
    code = payload.get("code") or payload.get("error_code")
    if out_of_place and "type" not in payload:
        succeeded = str(code).lower() in ("none", "0", "200", "ok", "success")
        if not succeeded or payload.keys() == {"detail"}:
            return True
    statuses = (code, *map(payload.get, ("status", "status_code", "statusCode")))
    return any(map(error_status, statuses))


def error_status(value: object) -> int | None:
    if type(value) is str and len(value) == 3 and value.isdecimal():
        value = int(value)
    return value if type(value) is int and 400 <= value <= 599 else None


class Evidence:
    """What the layers of one envelope say. For single values the outermost layer wins."""

    __slots__ = (
        *("_layers", "code", "inner_status", "labels", "messages", "request_id"),
        *("resets_in", "retry_after", "retryable", "status", "type"),
    )

    def __init__(self) -> None:
        self.status: int | None = None
        self.inner_status: int | None = None  # The innermost, which is the provider's own.
        self.code: str | None = None
        self.type: str | None = None
        self.request_id: str | None = None
        self.retry_after: float | None = None
        self.resets_in: float | None = None
        self.retryable: bool | None = None
        self.labels: list[str] = []  # Every code, type and reason, outermost first.
        self.messages: list[str] = []
        self._layers: list[Any] = []

    def read(self, body: object) -> None:
        """Add a decoded envelope or a raw body."""
        self._layers = []
        if type(body) is bytes or type(body) is bytearray or type(body) is memoryview:
            body = str(bytes(body[:MAX_BODY_BYTES]), "utf-8", "replace")
        self._on_message(body)
        for layer in islice(self._layers, _MAX_LAYERS):  # The list grows as wrappers are opened.
            try:
                for key, value in islice(layer.items(), _MAX_KEYS):
                    if value is not None and key in _FIELDS:
                        _FIELDS[key](self, value)
            except Exception:
                continue  # A mapping that raises has said all that it will.

    def _on_wrapper(self, value: Any) -> None:
        kind = type(value)
        if kind is dict or issubclass(kind, Mapping):
            self._layers.append(value)
        elif kind is list:
            for item in value[:4]:
                if type(item) is not list:
                    self._on_message(item)

    def _on_object(self, value: object) -> None:
        if type(value) is dict:  # As text or a list, these fields hold the answer.
            self._layers.append(value)

    def _on_message(self, value: Any) -> None:
        if type(value) is not str:
            if issubclass(type(value), str):
                self._on_message(str.__str__(value))
            else:
                self._on_wrapper(value)
            return
        text = value[:MAX_BODY_BYTES].lstrip("\ufeff \t\r\n")
        if text.startswith(("data:", "event:", "id:", ":")):  # Gemini, DashScope, OpenRouter's raw
            text = _last_data(text)
        if text.startswith(("{", "[", '"')) and not _TAGGED.match(text):
            inner = load(text)
            if type(inner) is str:
                text = inner
            elif inner is not NOT_JSON:
                self._on_wrapper(inner)
                return
            elif fields := _MESSAGE_FIELD.findall(text):  # A body that was cut short.
                self._layers.append(dict(reversed(fields)))
                return
        elif text.startswith("<") and not text[1:2].isdigit():  # Alibaba begins with "<400>".
            title = _TITLE.search(text)  # The rest of a page is scripts and advertising.
            text = title[1] if title else ""
        if text:
            self.messages.append(text[:_MAX_TEXT])
            if len(text) < 40 and "_" in text and text.isidentifier():  # Groq sends a bare code.
                self.labels.append(text)

    def _on_label(self, value: object) -> str | None:
        if type(value) is int and abs(value) < 10**12:
            value = str(value)
        if not isinstance(value, str) or not value or value == "error":
            return None
        self.labels.append(text := value[:_MAX_TEXT])
        return text

    def _on_code(self, value: object) -> None:
        if status := error_status(value):
            self._note_status(status)
        code = self._on_label(value)
        self.code = self.code or code

    def _on_type(self, value: object) -> None:
        if not (type(value) is str and value.startswith("response.")):  # An event's own type.
            kind = self._on_label(value)
            self.type = self.type or kind

    def _on_status(self, value: object) -> None:
        if status := error_status(value):
            self._note_status(status)
        elif type(value) is int:
            self._on_code(value or None)  # MiniMax
        elif type(value) is str and value.isupper():
            self._on_type(value)  # Google

    def _note_status(self, status: int) -> None:
        self.status = self.status or status
        self.inner_status = status

    def _on_original_status(self, value: object) -> None:
        self.inner_status = error_status(value) or self.inner_status

    def _on_request_id(self, value: object) -> None:
        if type(value) is str and value and not self.request_id:
            self.request_id = value

    def _on_hint(self, value: object) -> None:
        if type(value) is bool and self.retryable is None:
            self.retryable = value

    def _on_delay(self, value: object) -> None:
        if self.retry_after is None:
            self.retry_after = span_in_field(value)

    def _on_reset(self, value: object) -> None:
        if self.resets_in is None:
            self.resets_in = reset_in_field(value)

    def _on_delay_ms(self, value: object) -> None:
        if (milliseconds := seconds(value)) is not None:
            self._on_delay(milliseconds / 1000)


def _last_data(text: str) -> str:
    events = Framer().feed(text + "\n\n")
    found = [event.data for event in events if not event.data.startswith("[DONE]")]
    return found[-1] if found else text


_FIELDS: dict[str, Callable[[Evidence, Any], object]] = {
    name: handler
    for handler, names in (
        # `raw` is OpenRouter's copy of the provider's own body.
        (Evidence._on_message, "error message detail details raw msg title errorText Message"),
        (Evidence._on_message, "error_message error_msg error_description errorMessage status_msg"),
        (Evidence._on_message, "originalMessage"),  # Bedrock
        (
            Evidence._on_wrapper,
            "errors innererror inner_error last_error metadata violations Error",
        ),
        (Evidence._on_object, "data response interaction base_resp x_groq Output header headers"),
        (Evidence._on_code, "code error_code Code"),
        (Evidence._on_type, "type error_type __type"),
        (Evidence._on_label, "reason quotaId limit_source"),
        (Evidence._on_status, "status status_code statusCode http_status_code http_code"),
        (Evidence._on_original_status, "originalStatusCode"),  # Bedrock
        (Evidence._on_request_id, "request_id requestId"),
        (Evidence._on_hint, "retryable isRetryable"),
        (Evidence._on_delay, "retry_after retryAfter retry_after_seconds retryDelay"),
        (Evidence._on_delay, "retry-after Retry-After resets_in_seconds"),
        (Evidence._on_delay_ms, "retry_after_ms retryAfterMs"),
        (Evidence._on_delay, "reset_seconds quotaResetDelay"),  # CLIProxyAPI, Google
        (Evidence._on_reset, "resets_at reset_at resetsAt resetAt"),  # Codex, routers
        (Evidence._on_reset, "reset_time resetTime quotaResetTimeStamp"),  # Routers, Google
        (Evidence._on_reset, "X-RateLimit-Reset x-ratelimit-reset"),  # OpenRouter
    )
    for name in names.split()
}
