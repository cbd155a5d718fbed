"""Words for a route, a model or a resource that is not there."""

from ..failure import Category as C
from .statuses import NOT_SHUT_OUT
from .table import phrase

_ABSENT = (
    r"(?:not (?:be )?found|not exist|n't exist|decommissioned|retired|no longer (?:available|supp)"
    r"|(?:has been|was) (?:deprecated|removed|discontinued|shut down)|end of life)"
)
_RESOURCE = (
    r"\b(?:models?|file|batch|deployment|engine|thread|assistant|run|item|entity|store|job|project"
    r"|conversation|container|cache\w*|endpoints|function|agent|session)\b"
)


ABSENCES = (
    # No such route (LM Studio, Cloudflare, OpenAI, Express, llama.cpp, Azure).
    phrase(C.ENDPOINT, "endpoint", r"(?:unexpected|unknown|no such) endpoint|endpoint not found"),
    phrase(C.ENDPOINT, "is paused", "endpoint is paused"),  # Hugging Face
    phrase(C.ENDPOINT, "route", r"no route for|route~not found"),
    phrase(C.ENDPOINT, "url", r"(?:invalid|request(?:ed)?) url", {404}),
    phrase(C.ENDPOINT, "cannot ", r"cannot (?:post|get) /"),
    phrase(C.ENDPOINT, "not found", r"^(?:file|resource) not found\.?(?:\n|$)", {404}),
    # No such model; or a 404 that names anything but a page or a path.
    phrase(
        C.NOT_FOUND,
        "model",
        rf"model(?<!\wmodel)s?\b(?!'| returned)(?:~{_ABSENT}| identifier is invalid"
        r"| (?:\S+ )?is not (?:available|supported)(?:\.|$|\n| for this| when using))",
        NOT_SHUT_OUT,
    ),
    phrase(
        C.NOT_FOUND,
        " model",
        r"(?:no such|unknown|invalid|unavailable|unsupported|not a valid) model\b"
        r"(?! (?:output|resp|param))",
        NOT_SHUT_OUT,
    ),
    phrase(C.NOT_FOUND, "t find", r"(?:not|n't) find~model", NOT_SHUT_OUT),
    phrase(C.NOT_FOUND, "", rf"(?<!/){_RESOURCE}|not exist|no such|no \w+ found", {404}),
    phrase(
        C.NOT_FOUND,
        "not found",
        r"^(?![^\n]*\b(?:page|path|url|uri|404|error|api)\b)[a-z][^\n]* not found",
        {404},
    ),
)
