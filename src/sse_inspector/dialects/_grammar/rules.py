"""What a rule is, and the rules that hold in more than one dialect."""

from enum import Enum, unique
from typing import Literal

Severity = Literal["error", "warning"]


def error(harm: str) -> tuple[Severity, str]:
    """An official SDK's stream helper crashes or builds another answer, or a client acts twice."""
    return "error", harm


def warning(harm: str) -> tuple[Severity, str]:
    return "warning", harm


class Rule(Enum):
    """A table of rules. Each row says whom it hurts to break that rule."""

    def __init__(self, severity: Severity, harm: str) -> None:
        self.severity = severity
        self.harm = harm

    @property
    def title(self) -> str:
        return self.name.lower().replace("_", "-")


@unique
class Shared(Rule):
    # The stream
    WRONG_DIALECT = error("The dialect's SDK can build no answer from it.")
    UNKNOWN_DIALECT = warning("Nothing was checked: name the dialect that its client expects.")
    TOO_LARGE = warning("The rest of the stream was not checked.")
    NOT_JSON = error("The official SDK raises on it.")
    NOT_UTF8 = error("The official SDK fails to decode it.")
    BAD_LINE = error("The official SDK takes it for data, and fails to parse that.")
    LOST_EVENT = error("The official SDK never sees that event, and goes on without it.")
    STRAY_TEXT = warning("Clients drop it, with whatever it was meant to say.")
    NO_BLANK_LINE = warning("The openai and anthropic SDKs never hand that event on.")
    HIDDEN_ERROR = error("The official SDK does not raise, so the failure passes for an answer.")
    UNKNOWN_EVENT = warning("Clients skip it, or reject it if they validate.")

    # Fields
    MISSING_FIELD = error("The official SDK's helper crashes, or builds an answer without it.")
    WRONG_TYPE = error("The official SDK's helper crashes, or puts the value in its answer.")
    SCHEMA = warning("Clients that validate events reject this one.")

    # Content
    TEXT_REPEATED = error("Clients append each piece, so the text appears more than once.")
    PIECE_TWICE = warning("Unless the model wrote it twice, every client shows too much.")
    HALF_CHARACTER = error("Python's SDKs never join the halves, and cannot encode the result.")
    BROKEN_ARGUMENTS = error("The official SDK's helper raises, or gives a call that cannot run.")
    NO_ARGUMENTS = error("The openai helper raises on it for a strict tool: send `{}`.")
    CALL_TWICE = error("An agent runs the tool twice.")
    SAME_CALL = warning("Unless the model asked twice, an agent runs the tool once too often.")

    # The finish
    NO_FINISH_REASON = error("The official SDK's helper builds an answer with none, or raises.")
    FOREIGN_FINISH_REASON = error("The official SDK hands it on, and no agent recognises it.")
    UNKNOWN_FINISH_REASON = warning("Clients that validate finish reasons reject it.")
    FINISH_CHANGED = error("The official SDK's helper keeps only the last one.")
    FINISH_TWICE = warning("Clients that act on a finish reason may act again.")
    AFTER_FINISH = warning("Clients that stop at the finish reason lose it.")
    FINISH_WITHOUT_CALL = error("An agent finds no call to run, and ends its turn or hangs.")
    CALL_WITHOUT_FINISH = error("An agent that goes by the finish reason never runs the call.")
    NO_USAGE = warning("Clients that count tokens get none, and some reject the stream.")
    END_TWICE = warning("Clients that read on may finish twice.")
    STRAY_DONE = warning("Clients that parse all data as JSON fail on it.")
