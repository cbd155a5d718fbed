"""The rules of a Gemini stream, and the fields of its chunks."""

import re
from enum import unique

from ..._json import Payload, as_object, as_text
from .._grammar.fields import Fields, Kind, Value, optional
from .._grammar.ids import may_be_googles
from .._grammar.rules import Rule, Shared, error, warning
from .._grammar.spec import Habit


@unique
class Gemini(Rule):
    EVENT_NAME = error("google-genai takes the `event:` line for JSON, and raises.")
    SNAKE_CASE = error("Google's SDKs read the field only in camel case, and drop it.")
    ID_CHANGED = warning("Clients that group chunks by id see two responses.")
    CANDIDATE_INDEX = warning("Clients that look a candidate up by its index find none.")
    ROLE = error("A google-genai chat keeps the turn under that role, and cannot send it back.")
    EMPTY_PART = warning("A google-genai chat leaves the whole turn out of its history.")
    MIXED_PART = warning("Clients read one of them, and Google refuses the part if sent back.")
    INCOMPLETE_CALL = error("google-genai hands on a call that cannot be run.")


# A part has one of these, or else only a signature or metadata.
PART_DATA = (
    *("text", "functionCall", "functionResponse", "inlineData", "fileData"),
    *("executableCode", "codeExecutionResult", "toolCall", "toolResponse"),
)

_BASE64_TEXT = re.compile(r"(?:[A-Za-z0-9+/]*+|[A-Za-z0-9_-]*+)={0,2}")


def _is_base64(value: object) -> bool:
    if type(value) is not str or not _BASE64_TEXT.fullmatch(value):
        return False
    return len(value.rstrip("=")) % 4 != 1


def _all_optional(**kinds: Kind) -> Fields:
    """Protocol buffers require nothing, but google-genai validates whatever is there."""
    return {name: optional(kind) for name, kind in kinds.items()}


_BYTES = Value("base64", _is_base64)
_PARTIAL = _all_optional(
    jsonPath=str, stringValue=str, numberValue=float, boolValue=bool, willContinue=bool
)
_CALL = _all_optional(id=str, name=str, args=dict, partialArgs=[_PARTIAL], willContinue=bool)
PART = _all_optional(
    text=str,
    thought=bool,
    thoughtSignature=_BYTES,
    functionCall=_CALL,
    functionResponse=_all_optional(id=str, name=str, response=dict),
    inlineData=_all_optional(mimeType=str, data=_BYTES),
    fileData=_all_optional(mimeType=str, fileUri=str),
    executableCode=_all_optional(language=str, code=str, id=str),
    codeExecutionResult=_all_optional(outcome=str, output=str, id=str),
    toolCall=dict,
    toolResponse=dict,
)
_RATING = _all_optional(category=str, probability=str, blocked=bool)
_SPAN = _all_optional(startIndex=int, endIndex=int)
_PAGE = _all_optional(uri=str, title=str, text=str)
_CITATIONS = [{**_SPAN, **_PAGE}]
_SUPPORT = _all_optional(
    segment={**_SPAN, **_all_optional(text=str, partIndex=int)},
    groundingChunkIndices=[int],
    confidenceScores=[float],
)
_GROUNDING = _all_optional(
    groundingChunks=[_all_optional(web=_PAGE, maps=_PAGE, retrievedContext=_PAGE)],
    groundingSupports=[_SUPPORT],
    webSearchQueries=[str],
    searchEntryPoint=_all_optional(renderedContent=str),
    retrievalMetadata=dict,
)
_URL = _all_optional(retrievedUrl=str, urlRetrievalStatus=str)
CANDIDATE = _all_optional(
    content=_all_optional(role=str, parts=[PART]),
    index=int,
    finishReason=str,
    finishMessage=str,
    tokenCount=int,
    avgLogprobs=float,
    safetyRatings=[_RATING],
    citationMetadata=_all_optional(citations=_CITATIONS, citationSources=_CITATIONS),
    groundingMetadata=_GROUNDING,
    urlContextMetadata=_all_optional(urlMetadata=[_URL]),
    logprobsResult=dict,
)
_BY_MODALITY = [_all_optional(modality=str, tokenCount=int)]
_USAGE = _all_optional(
    promptTokenCount=int,
    candidatesTokenCount=int,
    totalTokenCount=int,
    thoughtsTokenCount=int,
    cachedContentTokenCount=int,
    toolUsePromptTokenCount=int,
    promptTokensDetails=_BY_MODALITY,
    candidatesTokensDetails=_BY_MODALITY,
    cacheTokensDetails=_BY_MODALITY,
    toolUsePromptTokensDetails=_BY_MODALITY,
    trafficType=str,
    serviceTier=str,
)
CHUNK = _all_optional(
    candidates=[CANDIDATE],
    usageMetadata=_USAGE,
    promptFeedback=_all_optional(blockReason=str, safetyRatings=[_RATING]),
    modelVersion=str,
    responseId=str,
    createTime=str,
)


def _is_google(chunk: Payload) -> bool:
    usage = as_object(chunk.get("usageMetadata"))
    has_details = "promptTokensDetails" in usage or "trafficType" in usage
    has_its_model = "gem" in as_text(chunk.get("modelVersion"))
    return has_details and has_its_model and may_be_googles(as_text(chunk.get("responseId")))


HABITS = (
    # Calls with no id may be meant twice, and a role may be left out.
    Habit("Google's own", _is_google, {Shared.CALL_TWICE, Gemini.ROLE, Shared.TEXT_REPEATED}),
)
