"""What both ends of a gateway saw during one check."""

from collections.abc import Sequence

from ..._answer import Answer
from ..._errors.headers import parse_retry_after
from ..._inspect.inspector import Inspector
from ..._report import Outcome
from .._playbook import RecordedRequest
from .sdks import SDKS, Ending, Reply, read_as


class Observation:
    """`ending`, `report` and `answer` are what the client's SDK would make of the reply."""

    def __init__(
        self,
        dialect: str,
        reply: Reply,
        requests: Sequence[RecordedRequest] = (),
        keys: Sequence[str] = (),
    ) -> None:
        self.dialect = dialect
        self.reply = reply
        self.requests = requests
        """Those that reached the probe's upstream."""
        self.keys = keys
        """Those that upstream knows, and that the client must not learn."""
        events, self.ending = read_as(SDKS[dialect], reply)
        inspector = Inspector(dialect=dialect, keep_answer=True)
        for event in events:
            inspector.feed_event(event)
        self.report = inspector.finish()
        self.answer = self.report.answer or Answer()

    @property
    def has_retry_after(self) -> bool:
        return parse_retry_after(self.reply.headers) is not None

    def __str__(self) -> str:
        status = self.reply.status
        if status is None:
            is_dropped = self.ending is Ending.DROPPED
            return "a refused or dropped connection" if is_dropped else "no response in time"
        if status >= 300:
            return f"status {status}, {'' if self.has_retry_after else 'no '}Retry-After"
        is_normal = self.ending.returns and self.report.finish_reason and not self.report.failure
        ending = "the stream's normal end" if is_normal else self.ending.value
        seen = f"status {status}, text {self.answer.text[:60]!r}, then {ending}"
        if self.ending.raises or not self._has_an_error_frame():
            return seen
        return f"{seen}; {SDKS[self.dialect].name} does not raise on the error in this stream"

    def _has_an_error_frame(self) -> bool:
        inspector = Inspector(dialect=self.dialect, headers=self.reply.headers)
        inspector.feed(self.reply.body)
        report = inspector.finish()
        return report.outcome is Outcome.FAILED and report.event_count > 0
