"""What a stream said. These records hold a user's content, so they never show it by themselves."""

from dataclasses import dataclass
from typing import Any

from ._errors.sanitize import Confidential
from ._framing.frames import Event


@dataclass(frozen=True, slots=True, repr=False)
class ToolCall(Confidential):
    """A call that the application is to run. Run it only if it is `whole`."""

    id: str
    name: str
    arguments: str
    """JSON text, as far as it came. For a free-form tool, its input."""
    whole: bool
    """All of the arguments have arrived, and they parse."""

    def json(self) -> Any:
        """The decoded arguments. Raises `json.JSONDecodeError` if they are not JSON."""
        return Event(data=self.arguments).json()

    def __repr__(self) -> str:
        return f"<ToolCall, {'whole' if self.whole else 'not whole'}>"


@dataclass(frozen=True, slots=True, repr=False)
class Answer(Confidential):
    """The first choice's answer, as far as it came."""

    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    tool_calls: tuple[ToolCall, ...] = ()

    def __repr__(self) -> str:
        return f"<Answer, {len(self.text)} characters, {len(self.tool_calls)} tool calls>"
