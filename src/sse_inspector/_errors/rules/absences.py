"""Words for a route, a model or a resource that is not there."""

from ..failure import Category as C
from .statuses import NOT_SHUT_OUT
from .table import after, phrase

_ABSENT = (
    r"(?:not (?:be )?found|not exist|n't exist|decommissioned|retired|no longer (?:available|supp)"
    r"|(?:has been|was) (?:deprecated|removed|discontinued|shut down)|end of life)"
)
_BAD_MODEL = after(
    " model",
    *("no such", "unknown", "invalid", "unavailable", "unsupported", "not a valid"),
    *("unknown provider for", "no provider for", "no provider found for"),
    *("the supported api", "non-serverless"),  # DeepSeek, Together
)
_RESOURCE = (
    r"\b(?:models?|file|batch|deployment|engine|thread|assistant|run|item|entity|store|job|project"
    r"|conversation|container|cache\w*|endpoints|function|agent|session)\b"
)


ABSENCES = (
    # No such route (LM Studio, Cloudflare, OpenAI, Express, llama.cpp, Azure, Hugging Face).
    phrase(
        C.ENDPOINT,
        "endpoint",
        r"(?:unexpected|unknown|no such) endpoint|endpoint (?:not found|is paused)",
    ),
    phrase(C.ENDPOINT, "route", r"no route for|route~not found|not route to /"),
    phrase(C.ENDPOINT, "url", r"(?:invalid|request(?:ed)?) url", {404}),
    phrase(C.ENDPOINT, "cannot ", r"cannot (?:post|get) /", {None, 404, 500}),
    phrase(C.ENDPOINT, "not found", r"^(?:file|resource) not found\.?(?:\n|$)", {404}),
    # No such model; or a 404 that names anything but a page or a path.
    phrase(
        C.NOT_FOUND,
        "model",
        rf"model(?<!\wmodel)s?\b(?!'| returned)(?:~{_ABSENT}| (?:identifier|name|id) is invalid"
        r"| (?:\S+ )?is (?:not available|not supported|(?<!this model is )deprecated)"
        r"(?:\.|$|\n| for this| when using| by any))",
        NOT_SHUT_OUT,
    ),
    phrase(C.NOT_FOUND, " model", rf"{_BAD_MODEL}\b(?! (?:output|resp|param))", NOT_SHUT_OUT),
    phrase(C.UPSTREAM, "temporarily unavailable", only={404}),  # It will be back.
    phrase(C.NOT_FOUND, "modelerror", only={401}),  # OpenCode
    phrase(C.NOT_FOUND, "t find", r"(?:not|n't) find~model", NOT_SHUT_OUT),
    phrase(C.NOT_FOUND, "", rf"(?<!/){_RESOURCE}|not exist|no such|no \w+ found", {404}),
    phrase(
        C.NOT_FOUND,
        "not found",
        r"^(?![^\n]*\b(?:page|path|url|uri|404|error|api)\b)[a-z][^\n]* not found",
        {404},
    ),
)
