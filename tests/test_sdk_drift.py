"""Every finish reason, event and block of the installed SDKs has its place.

When an SDK gains one, a test here fails: decide what it is, teach its dialect, and list it here.
"""

import typing

import cohere
import pytest
from anthropic.types import beta as anthropic
from google.genai import types as gemini
from google.genai._gaos.types import interactions
from openai.types import responses
from openai.types.chat.chat_completion_chunk import Choice
from openai.types.responses.response import IncompleteDetails
from support import sse

from sse_inspector import Inspector
from sse_inspector.dialects._registry import BUILT_IN, ENDINGS


def names(annotation, field="type"):
    """The strings that a type allows, or that its members allow in `field`."""
    if typing.get_origin(annotation) is typing.Literal:
        return set(typing.get_args(annotation))
    if field in getattr(annotation, "model_fields", ()):
        return names(annotation.model_fields[field].annotation)
    return {name for each in typing.get_args(annotation) for name in names(each, field)} - {
        "UNKNOWN"
    }


FINISH_REASONS = {
    "chat": names(Choice, "finish_reason"),
    "responses": names(responses.ResponseStatus) | names(IncompleteDetails, "reason"),
    "anthropic": names(anthropic.BetaStopReason),
    "gemini": {reason.value for reason in (*gemini.FinishReason, *gemini.BlockedReason)},
    "gemini_interactions": names(interactions.InteractionStatus),
    "cohere": names(cohere.ChatFinishReason),
}


@pytest.mark.parametrize("dialect", FINISH_REASONS)
def test_every_finish_reason_is_placed(dialect):
    reasons = {reason.lower() for reason in FINISH_REASONS[dialect]}
    assert reasons and not reasons - ENDINGS.keys()


def test_no_two_dialects_read_one_finish_reason_differently():
    for dialect in BUILT_IN.values():
        assert dialect.endings.items() <= ENDINGS.items()


@pytest.mark.parametrize(
    ("dialect", "field", "kinds"),
    [
        ("responses", "type", names(responses.ResponseStreamEvent)),
        ("anthropic", "type", names(anthropic.BetaRawMessageStreamEvent)),
        (
            "gemini_interactions",
            "event_type",
            names(interactions.InteractionSSEEvent, "event_type"),
        ),
        ("cohere", "type", names(cohere.v2.V2ChatStreamResponse)),
    ],
)
def test_every_event_is_known(dialect, field, kinds):
    def is_read(kind):
        inspector = Inspector(dialect=dialect)
        event = {field: kind, "item": {"type": "message"}, "content_block": {"type": "text"}}
        inspector.feed(sse(event))
        report = inspector.report
        return report.has_tool_call or not report.has_output  # An unknown event counts as output.

    assert kinds and [kind for kind in kinds if not is_read(kind)] == []
    assert not is_read("something.new")


def sort_of(dialect, event):
    inspector = Inspector(dialect=dialect, keep_answer=True)
    inspector.feed(sse(event))
    progress = inspector.progress
    if progress.has_tool_call:
        return "hosted tool" if progress.has_hosted_tool else "call"
    return "answer" if progress.has_answer else "aside" if progress.has_output else "nothing"


def camel(name):
    return gemini.Part.model_fields[name].alias


# What each kind is when it has only just begun.
BLOCKS = {
    "responses": (
        names(responses.ResponseOutputItem),
        lambda kind: {"type": "response.output_item.added", "item": {"type": kind}},
        {
            "nothing": """message reasoning mcp_list_tools additional_tools configuration_update
                current_time_reminder reasoning_deadline""",
            "aside": "compaction",
            "call": """function_call custom_tool_call computer_call local_shell_call shell_call
                apply_patch_call mcp_approval_request""",
            "hosted tool": """file_search_call web_search_call image_generation_call mcp_call
                code_interpreter_call clock_call tool_search_call video_metadata_call program
                video_read_call function_call_output computer_call_output clock_call_output
                program_output tool_search_output local_shell_call_output shell_call_output
                apply_patch_call_output custom_tool_call_output video_metadata_call_output
                video_read_call_output mcp_approval_response""",
        },
    ),
    "anthropic": (
        names(anthropic.BetaContentBlock) | names(anthropic.BetaRawContentBlockDelta),
        lambda kind: {"type": "content_block_start", "content_block": {"type": kind}},
        {
            "nothing": """text thinking mcp_tool_listing text_delta thinking_delta input_json_delta
                citations_delta signature_delta""",
            "aside": "redacted_thinking compaction compaction_delta fallback",
            "answer": "container_upload",
            "call": "tool_use",
            "hosted tool": """server_tool_use mcp_tool_use mcp_tool_result web_search_tool_result
                web_fetch_tool_result advisor_tool_result code_execution_tool_result
                bash_code_execution_tool_result text_editor_code_execution_tool_result
                tool_search_tool_result""",
        },
    ),
    "gemini": (
        {camel(name) for name in gemini.Part.model_fields}
        - {"text", "thought", "thoughtSignature"},
        lambda kind: {"candidates": [{"content": {"parts": [{kind: {"name": "x"}}]}}]},
        {
            "nothing": "partMetadata",
            "answer": """inlineData fileData functionResponse audioTranscription mediaResolution
                mediaProcessing videoMetadata speechMetadata documentMetadata spreadsheetMetadata
                audioMetadata imageMetadata""",
            "call": "functionCall",
            "hosted tool": "executableCode codeExecutionResult toolCall toolResponse",
        },
    ),
    "gemini_interactions": (
        names(interactions.Step),
        lambda kind: {"event_type": "step.start", "step": {"type": kind}},
        {
            "nothing": "model_output thought user_input system_input",
            "call": "function_call",
            "hosted tool": """function_result code_execution_call code_execution_result
                file_search_call file_search_result google_maps_call google_maps_result
                google_search_call google_search_result mcp_server_tool_call mcp_server_tool_result
                processing_call processing_result retrieval_call retrieval_result tool_search_call
                tool_search_result url_context_call url_context_result""",
        },
    ),
}


@pytest.mark.parametrize("dialect", BLOCKS)
def test_every_block_is_placed(dialect):
    kinds, event_of, table = BLOCKS[dialect]
    placed = {kind: sort for sort, listed in table.items() for kind in listed.split()}
    assert kinds and kinds - placed.keys() == set()
    assert {kind: sort_of(dialect, event_of(kind)) for kind in placed} == placed
