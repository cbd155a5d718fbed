"""Removing credentials from text."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

from .._options import check_count

MASK = "[REDACTED]"
_SHORTEST_KEY = 8

# Each pattern is linear: a repeat is bounded, or it cannot run past the next place to start.
# What the group `keep` matches stays.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_KEY_SHAPES = (
    # OpenAI, Anthropic, OpenRouter, DeepSeek, LiteLLM, Groq, Cerebras, xAI, Perplexity, NVIDIA.
    _WORD_START + r"(?:[gc]?sk[-_]|[pr]k[-_]|xai-|pplx-|nvapi-|tvly-)[\w*-]{8,}",
    r"sk-(?:proj-|ant-|or-|svcacct-|admin-|[A-Za-z0-9]{20})[\w-]*",
    # Hugging Face, Replicate, Fireworks, npm, Vercel, Jina, Databricks.
    _WORD_START + r"(?:hf_|r8_|fw_|npm_|vck_|jina_|dapi)[A-Za-z0-9]{12}[\w-]*",
    # Together, GitHub, GitLab, Slack; and long keys that are glued to a word.
    r"(?:tgp_v1_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|(?:gsk|npm|hf)_(?=[^\W_]{20}))[\w-]{8,}",
    r"AIza[\w-]{10,}|(?:ya29|AQ)\.[\w.-]{20,}",  # Google
    r"A[KS]IA[A-Z0-9]{16,}|(?:ABSK|bedrock-api-key-)[\w+/=]{20,}",  # AWS
    r"eyJ[\w.=-]{12,}",  # JWT
    r"(?<=://)[^\s/]*(?=@)",  # URL userinfo
)
_NAMES = (
    r"api[-_ ]?keys?|(?:access|secret|private|subscription)[-_]?key|(?-i:_KEY)|token|secret"
    r"|passw(?:or)?d|authorization|signature|credentials?"
)
_QUOTE = r"""(?:\[?(?:b|\w{1,12}\()?\\?["'])"""  # Also as in b'…', ["…"] and SecretStr('…').
_LABELS = (
    r"bearer(?:\s{1,8}|%20)",
    r"basic\s{1,8}(?-i:(?![a-z]{1,14}\b(?![=+/])))",  # Not "a basic plan".
    r"(?:[?&;]|\\u0026)(?:key|sig|auth|code|pwd)=",
    r"authorization: {0,4}[a-z-]{3,16} (?=\S{8})",  # Any scheme.
    rf"""(?:{_NAMES})(?: provided)?\\?["']?\s{{0,4}}(?:[:=]|%3D)\s{{0,4}}""",
    rf"""(?:{_NAMES})["'], (?={_QUOTE})""",  # A pair of headers.
    rf"(?:api[-_ ]?key|header value) (?={_QUOTE}|[\w-]{{20}})",
)
_LABELLED = (
    rf"(?i:(?P<keep>(?:{'|'.join(_LABELS)}){_QUOTE}?(?:(?:bearer|basic|token)\s{{1,8}})?))"
    r"(?:(?<=[\"'])[^\"'\\\n]+|[^\s\"'\\&,;]+)"
)
_SECRET_NAME = re.compile(
    r"(?:keys?|token|auth|jwt|sig|pwd|pass)$|secret|passw|passphrase|authorization|cookie"
    r"|credential|signature|apikey|bearer"
)
# Most codes, ids and field names are one word with none of these. They can hold no key.
_WORD = re.compile(r"[\w-]*", re.ASCII)
_KEY_MARK = re.compile(
    r"k[-_]|xai-|pplx-|api|tvly-|hf_|r8_|fw_|npm_|jina_|tgp_|gh._|github_|glpat-|xox"
    r"|AIza|AKIA|ASIA|ABSK|eyJ"
)
_LOOKAHEAD = 4096  # Read this far past the cut, to see the whole of a secret that straddles it.


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(_LABELLED), re.compile("|".join(_KEY_SHAPES))


def redact(text: Any, *, max_length: int = 2000) -> str:
    """`text` without its keys, tokens and URL credentials, cut to `max_length` characters.

    >>> redact("GET /v1?key=abc123 with Bearer abc.def")
    'GET /v1?key=[REDACTED] with Bearer [REDACTED]'
    """
    check_count("max_length", max_length)
    window = slice(max_length + _LOOKAHEAD)
    kind = type(text)
    if issubclass(kind, str):
        start = str.__getitem__(text, window)
    elif kind is bytes or kind is bytearray:
        start = text[window].decode("utf-8", "replace")
    else:
        start = f"<{kind.__name__}>"  # Its own `__str__` could raise, hang or leak.
    if len(start) <= max_length and _is_harmless(start):
        return start
    labelled, shapes = _patterns()
    safe = shapes.sub(MASK, labelled.sub(lambda match: match["keep"] + MASK, start))
    if len(start) == window.stop:
        safe = safe[:-256] + "…"  # The window may have ended inside a secret.
    return safe if len(safe) <= max_length else safe[: max_length - 1] + "…"


def _is_harmless(text: str) -> bool:
    return _WORD.fullmatch(text) is not None and _KEY_MARK.search(text) is None


def printable(text: str) -> str:
    """`text` with control characters escaped, so that it cannot steer a terminal or forge a log."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def label(text: str, max_length: int = 128) -> str:
    """Wire text as a field of a record: redacted, bounded and printable."""
    if len(text) <= max_length and _is_harmless(text):
        return text
    return printable(redact(text, max_length=max_length))[:max_length]


@lru_cache(maxsize=256)
def name_label(name: str) -> str:
    """`label` for the few names that come again and again, such as models and finish reasons."""
    return label(name)


def keys_in(credentials: Iterable[str]) -> list[str]:
    """The keys in headers' values, without a scheme such as `Bearer`. A short one is left out."""
    keys = (value.rpartition(" ")[2] for value in credentials)
    return [key for key in keys if len(key) >= _SHORTEST_KEY]


def is_secret_name(name: str) -> bool:
    """Whether a header, parameter or field of this name holds a credential."""
    return _SECRET_NAME.search(name[-200:].lower().replace("-", "").replace("_", "")) is not None
