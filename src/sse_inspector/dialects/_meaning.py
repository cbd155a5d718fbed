"""How a user's dialect says what an event means."""

import msgspec

from .._report import Usage
from ._listener import Call, Listener


class Meaning(msgspec.Struct, frozen=True, gc=False):
    """What an event says about one choice. `Meaning()` is an event that changes nothing."""

    text: str = ""
    """A piece of the answer's text."""
    output: bool = False
    """Any other part of an answer, such as audio or an image."""
    tool_call: bool = False
    """A tool call, or part of one."""
    usage: Usage | None = None
    finish_reason: str = ""
    """The choice has ended, until more output reopens it."""
    choice: int | None = None
    """Which choice, where there can be several. Naming one opens it."""
    final: bool = False
    """The stream has ended."""
    cut: bool = False
    """The provider cut the answer, whatever the finish reason says."""
    error: object = None
    """An error envelope, for `normalize`."""
    recap: str = ""
    """The whole text again. It is handed on only if no text came before it."""
    arguments: tuple[tuple[int, str], ...] = ()
    """Pieces of a tool call's JSON arguments, each with the call's number."""
    call: tuple[int, str, str] | None = None
    """A tool call's number, id and name."""
    reasoning: str = ""
    refusal: str = ""


def tell(meaning: Meaning, listener: Listener) -> None:
    choice = meaning.choice or 0
    if meaning.choice is not None:
        listener.open_choice(choice)
    listener.add_reasoning(meaning.reasoning, choice)
    listener.add_text(meaning.text, choice)
    listener.add_refusal(meaning.refusal, choice)
    if choice == 0:
        listener.recap_text(meaning.recap)
    if meaning.output:
        listener.note_output(choice)
    if meaning.tool_call:
        listener.note_call(choice)
    if meaning.call is not None:
        listener.add_call(Call(*meaning.call), choice)
    for index, piece in meaning.arguments:
        listener.add_arguments(index, piece, choice)
    if meaning.error is not None:
        listener.fail(meaning.error)
    listener.finish(meaning.finish_reason, choice, "other" if meaning.cut else None)
    if meaning.usage is not None:
        listener.add_usage(meaning.usage)
    if meaning.final:
        listener.end()
