"""Anthropic Messages."""

from ..._report import IncompleteReason
from .._spec import DialectSpec, Ending, Stop
from . import reader
from .continuation import CONTINUATION
from .skims import SKIMS
from .writer import WRITER

_ENDINGS: dict[str, Ending] = {
    "end_turn": Stop.NORMAL,
    "tool_use": Stop.FOR_CALLS,
    "stop_sequence": Stop.AS_ASKED,
    "max_tokens": IncompleteReason.TOKEN_LIMIT,
    "model_context_window_exceeded": IncompleteReason.TOKEN_LIMIT,
    "refusal": IncompleteReason.REFUSAL,
    "pause_turn": IncompleteReason.PAUSED,
    "compaction": IncompleteReason.PAUSED,
    "server_timeout": IncompleteReason.OTHER,
    "schema_enforcement_failed": IncompleteReason.OTHER,
}

DIALECT = DialectSpec(
    name="anthropic",
    reader=reader.READER,
    skims=SKIMS,
    claims=reader.claims,
    read_whole=reader.read_whole,
    endings=_ENDINGS,
    # The version tells it from a thread's /messages. The last two are Vertex's.
    endpoint=r"/v\d\w*/messages|:rawPredict|:streamRawPredict",
    continuation=CONTINUATION,
    writer=WRITER,
    grammar=f"{__name__}.checker",
)
