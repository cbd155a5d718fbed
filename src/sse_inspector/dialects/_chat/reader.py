"""Reading chat chunks."""

from ..._errors.envelopes import is_set
from ..._json import Payload, as_count, as_object, as_objects, as_text
from ..._report import Usage
from .._listener import Call, CallKind, Listener
from .._reading import Count, EventReader, EventShape, Shape, leniently

# Providers keep inventing names for reasoning and media, so text or a list under any name but
# these is output.
_NOT_OUTPUT = frozenset(
    (
        *("role", "name", "id", "type", "channel", "phase", "token_id", "token_ids"),
        *("annotations", "citations", "signature", "reasoning_signature", "reasoning_opaque"),
        "finish_reason",
    )
)
_REASONING_LISTS = ("reasoning_details", "thinking_blocks")  # Either may hold only a signature.
_NESTED_OUTPUT = ("data", "transcript", "content", "text", "url")


class _Details(Shape, gc=False):
    cached_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    reasoning_tokens: Count | None = None


class Counts(Shape, gc=False):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    total_tokens: Count | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    prompt_cache_hit_tokens: Count | None = None  # DeepSeek
    cached_tokens: Count | None = None  # Moonshot, StepFun, Together
    cache_read_input_tokens: Count | None = None  # Gateways in front of Anthropic
    cache_creation_input_tokens: Count | None = None
    reasoning_tokens: Count | None = None  # SGLang


class _Groq(Shape, gc=False):
    error: None = None
    usage: Counts | None = None


class _Choice(Shape, gc=False):
    index: Count | None = None
    delta: Payload | str | None = None
    text: str | None = None  # Legacy completions
    message: Payload | None = None
    finish_reason: str | None = None
    native_finish_reason: str | None = None  # OpenRouter
    stop_reason: str | int | None = None  # vLLM
    matched_stop: str | int | None = None  # SGLang
    error: object = None  # OpenRouter
    usage: Counts | None = None  # Moonshot


class _Chunk(EventShape, gc=False):
    id: str | None = None
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: Counts | None = None
    x_groq: _Groq | None = None  # type: ignore[assignment]


def claims(name: str, payload: Payload) -> bool:
    choices = payload.get("choices")
    if type(choices) is not list:
        return payload.get("object") == "chat.completion.chunk"
    for choice in as_objects(choices):
        if "delta" in choice or "finish_reason" in choice or {"text", "index"} <= choice.keys():
            return True
    return not choices


def _read(name: str, chunk: _Chunk, listener: Listener) -> bool:
    counts = chunk.usage or (chunk.x_groq.usage if chunk.x_groq else None)
    if chunk.choices is None and counts is None and chunk.object is None:
        return False
    listener.identify(chunk.id, chunk.model)
    for choice in chunk.choices or ():
        _read_choice(choice, listener)
        counts = counts or choice.usage
    if counts is not None:
        listener.add_usage(usage_of(counts))
    return True


def read_whole(payload: Payload, listener: Listener) -> bool:
    if not _is_completion(payload):
        return False
    chunk: _Chunk = leniently(payload, _Chunk)
    chunk.choices = chunk.choices or []
    for choice in chunk.choices:
        choice.delta = choice.message
        # Its calls have no index, and each is a call of its own.
        for index, call in enumerate(as_objects(as_object(choice.message).get("tool_calls"))):
            call["index"] = index
    return _read("", chunk, listener)


def _is_completion(payload: Payload) -> bool:
    choices = as_objects(payload.get("choices"))
    if any(choice.keys() & {"message", "text", "finish_reason"} for choice in choices):
        return True
    return not choices and {"choices", "id"} <= payload.keys()  # One with nothing in it.


def _read_choice(choice: _Choice, listener: Listener) -> None:
    index = choice.index or 0
    delta = choice.delta
    if choice.error is not None and is_set(choice.error):
        listener.fail({"error": choice.error})
    listener.open_choice(index)
    if type(delta) is dict:
        if delta:
            _read_delta(delta, index, listener)
        if choice.text and not delta.get("content"):
            listener.note_output(index)
    elif choice.message and choice.finish_reason and index == 0:
        _read_recap(choice.message, listener)
    else:
        _read_delta(choice.message or {"content": choice.text or delta}, index, listener)
    if choice.finish_reason:
        listener.finish(choice.finish_reason, index, _native_reason(choice))


def _read_recap(message: Payload, listener: Listener) -> None:
    """The whole message, after its pieces or in their place."""
    listener.recap_text(as_text(message.get("content")))
    reasoning = as_text(message.get("reasoning_content") or message.get("reasoning"))
    listener.recap_asides(reasoning, as_text(message.get("refusal")))
    for index, call in enumerate(as_objects(message.get("tool_calls"))):
        function = as_object(call.get("function"))
        said = Call(index, as_text(call.get("id")), as_text(function.get("name")), repeats=True)
        said.arguments = function.get("arguments")
        listener.add_call(said)


def _native_reason(choice: _Choice) -> str | None:
    quoted = choice.stop_reason or choice.matched_stop
    is_sequence = type(quoted) is str and quoted not in ("stop", "end_turn")
    if is_sequence and choice.finish_reason == "stop":
        return "stop_sequence"
    return choice.native_finish_reason


def _read_delta(delta: Payload, choice: int, listener: Listener) -> None:
    has_reasoning = False
    for key, value in delta.items():
        if not value or key in _NOT_OUTPUT:
            continue
        if key == "content":
            _read_content(value, choice, listener)
        elif key == "tool_calls":
            for call in as_objects([value] if type(value) is dict else value):
                _read_call(call, choice, listener)
        elif key == "function_call":
            _read_call({"function": value}, choice, listener)
        elif key == "executed_tools":  # Groq
            listener.note_hosted_tool(choice=choice)
        elif key == "refusal" and type(value) is str:
            listener.add_refusal(value, choice)
        elif reasoning := _reasoning_in(key, value):
            if not has_reasoning:  # Gateways send the same reasoning under two names.
                listener.add_reasoning(reasoning, choice)
            has_reasoning = True
        elif _is_other_output(key, value):
            listener.note_output(choice)


def _read_content(content: object, choice: int, listener: Listener) -> None:
    if type(content) is str:
        listener.add_text(content, choice)
        return
    for part in as_objects(content) or [{}]:  # Mistral sends parts.
        if "text" in part:
            listener.add_text(as_text(part["text"]), choice)
        elif "thinking" in part or part.get("type") == "reasoning":  # The latter is Databricks'.
            thoughts = part.get("thinking") or part.get("summary")
            for thought in as_objects(thoughts) or [{"text": thoughts}]:
                listener.add_reasoning(as_text(thought.get("text")), choice)
        else:
            listener.note_output(choice)


def _reasoning_in(key: str, value: object) -> str:
    if type(value) is str:
        return value if "reason" in key or "think" in key or "thought" in key else ""
    if type(value) is dict:
        return as_text(value.get("reasoning_content") or value.get("reasoning"))
    if key not in _REASONING_LISTS:
        return ""
    parts = as_objects(value)
    return "".join(
        as_text(each.get("text") or each.get("summary") or each.get("thinking")) for each in parts
    )


def _is_other_output(key: str, value: object) -> bool:
    if type(value) is dict:
        return any(map(value.get, _NESTED_OUTPUT))
    return type(value) in (str, list) and key not in _REASONING_LISTS


def _read_call(call: Payload, choice: int, listener: Listener) -> None:
    function = call.get("function") or call.get("custom")
    if not (call.get("id") or is_set(function)):  # Some servers pad chunks with an empty call.
        return
    function = as_object(function)
    index = as_count(call.get("index")) or 0
    said = Call(index, as_text(call.get("id")), as_text(function.get("name")))
    arguments = function.get("arguments")
    if "input" in function:
        said.kind = CallKind.FREE_FORM
        said.piece = as_text(function["input"])
    elif type(arguments) is str:
        said.piece = arguments
    else:
        said.arguments = arguments
    listener.add_call(said, choice)


def usage_of(counts: Counts) -> Usage:
    prompt = counts.prompt_tokens
    completion = counts.completion_tokens
    cached = (
        counts.prompt_cache_hit_tokens
        or counts.cached_tokens
        or counts.cache_read_input_tokens
        or 0
    )
    written = counts.cache_creation_input_tokens or 0
    reasoning = counts.reasoning_tokens or 0
    if details := counts.prompt_tokens_details:
        cached = details.cached_tokens or cached
        written = details.cache_write_tokens or written
    if details := counts.completion_tokens_details:
        reasoning = details.reasoning_tokens or reasoning
    if prompt is not None and completion is not None and counts.total_tokens:
        # Where the total is more than its two parts, something was left out of one of them.
        left_out = counts.total_tokens - prompt - completion
        if left_out == reasoning:  # xAI
            completion += left_out
        elif left_out == cached + written:  # Gateways in front of Anthropic
            prompt += left_out
        elif left_out > 0 and details is None:  # Gemini's thoughts
            completion += left_out
            reasoning = left_out
    return Usage(prompt, completion, cached, written, reasoning)


READER = EventReader(
    _Chunk, _read, opening=r'\{"id": ?"[^"]*", ?"object": ?"chat\.completion\.chunk"'
)
