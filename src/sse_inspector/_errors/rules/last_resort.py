"""Words for an error with no status and no code that we know.

Only errors inside a stream get here, so each row can be looser than those of the other tables.
"""

from ..failure import Category as C
from .table import NEAR, SPENT, phrase

_CUT = (
    r"(?:ended|closed|cut|terminated|interrupt|disconnect|incomplete|truncated|abort|broke|stall"
    r"|dropped|reset|fail|error)"
)
_DIED = r"(?:terminated|stopped|no longer running|died|dead|exit|killed)"

LAST_RESORT = (
    phrase(C.TIMEOUT, "time", r"timed ?out|\btime-?out\b|timeouterror|respond in time"),
    phrase(C.TIMEOUT, "deadline", r"deadline ?exceeded"),  # Go
    phrase(C.TIMEOUT, "too long", r"(?:took|taking) too long"),
    # No room for the request (routers, vLLM, SGLang, Gemini).
    phrase(C.UPSTREAM, "available", rf"unavailable|\bno available|\bno{NEAR}available"),
    phrase(C.UPSTREAM, "bad gateway"),
    phrase(C.UPSTREAM, "busy"),
    phrase(C.UPSTREAM, "full", r"(?:queue|cache|pool) (?:is )?full"),
    phrase(C.UPSTREAM, "", r"cool(?:ing )?down|preempt|circuit (?:breaker|open)"),
    phrase(C.UPSTREAM, "all ", rf"\ball{NEAR}(?:failed|exhausted)"),
    phrase(C.UPSTREAM, "high ", r"high (?:demand|load|traffic)"),
    phrase(C.UPSTREAM, "", r"(?:is|still) loading|loading model|shutting down|restarting"),
    # A gateway's own connection to the provider, in the words of Node, Go, Rust and Python.
    phrase(
        C.NETWORK, "connect", rf"connection ?(?:\w+ )?(?:{_CUT}|lost|refused)|(?:not|to) connect"
    ),
    phrase(C.NETWORK, "", r"socket hang up|fetch failed|other side closed|broken pipe|\beof\b"),
    phrase(C.NETWORK, "", r"\be(?:connreset|connrefused|pipe|notfound)\b|peer closed|unreachable"),
    phrase(C.NETWORK, " reach ", r"(?:unable to|not|n't|failed to) reach"),
    phrase(
        C.NETWORK, "error", r"(?:network|transport|read|protocol) ?error|error (?:send|read)ing"
    ),
    phrase(C.NETWORK, "", r"\b(?:tls|ssl|dns|goaway|websocket|http/?2)\b|context cancel"),
    phrase(C.NETWORK, "", r"decoding response body|chunked|payload is not completed"),
    # A model that died (Ollama, llama.cpp, vLLM, LM Studio).
    phrase(C.SERVER, "", rf"(?:runner|process|engine|worker)~{_DIED}"),
    phrase(C.SERVER, "", r"out of memory|more system memory|while running the model|enginecore"),
    phrase(C.SERVER, " to ", r"(?:failed|unable) to (?:load|allocate|generate|decode|process)"),
    # A crash, in the words of Go, Python, JavaScript and a GPU's driver.
    phrase(C.SERVER, "", r"\bpanic|nil pointer|index out of range|has no attribute|traceback"),
    phrase(C.SERVER, "", r"cannot read propert|device ?lost|segmentation fault"),
    phrase(C.SERVER, "error", r"\b(?:value|type|key|index|runtime|assertion|attribute)error\b"),
    phrase(C.SERVER, "error", r"(?:internal|server|unexpected|cuda|rocm|compute) ?error"),
    phrase(C.SERVER, "error", r"server had an error|error occurred (?:while|during)"),
    # The caller's fault (OpenAI, TGI, Groq, Ollama).
    phrase(C.AUTHENTICATION, "authorized", r"(?:un|not )authorized"),
    phrase(C.PERMISSION, "", r"forbidden|(?:not|n't) have (?:access|permission)"),
    phrase(C.NOT_FOUND, "not found", r"\b(?:item|response|file|conversation)\b~not found"),
    phrase(C.QUOTA, "quota", rf"quota~{SPENT}|{SPENT}~quota"),
    phrase(C.QUOTA, "payment required"),
    phrase(C.VALIDATION, "validation", r"validation (?:error|failed)"),
    phrase(C.VALIDATION, "invalid ", r"(?:^|\n)invalid (?!upstream|response|model output)"),
    phrase(C.VALIDATION, "", r"(?:unknown|missing|unexpected) (?:required )?(?:field|param|role)"),
    phrase(
        C.VALIDATION,
        "",
        r"bad request|malformed request|is required|must (?:be|have|not)|not allowed",
    ),
    # Output that the server could not parse, which another try may mend (Ollama, llama.cpp).
    phrase(C.SERVER, "pars", r"(?:error parsing|failed to parse) (?:\w+ )?(?:tool|output|input)"),
    phrase(C.SERVER, "", r"xml syntax error|(?:returned|produced|generated) (?:an )?invalid"),
    # A gateway's word for a cut (GoModel, Codex, LiteLLM).
    phrase(C.STREAM, "stream", rf"(?<!up)stream(?:ing)?{NEAR}{_CUT}|{_CUT}\w*{NEAR}stream"),
    phrase(C.STREAM, "", r"mid-?stream|disconnected|premature|(?:ended|closed) (?:before|without)"),
    phrase(C.UPSTREAM, "", rf"(?:upstream|provider|backend){NEAR}{_CUT}|empty (?:\w+ )?response"),
    phrase(C.UPSTREAM, "", r"(?:invalid|malformed) (?:upstream )?response|\bno (?:output|content)"),
    phrase(C.STREAM, "aborted", r"(?:operation|request|generation|response) (?:was )?aborted"),
    # The provider owns the fault, or expects another try to work (OpenAI, Codex, Bedrock).
    phrase(
        C.SERVER, "", r"something went wrong|(?:generation|inference|prediction)[ -](?:fail|error)"
    ),
    phrase(C.SERVER, "try", r"(?<!and )try again|retry later|try your request"),
    phrase(C.SERVER, "please retry"),
    phrase(C.SERVER, "unknown error", r"unknown error~\(1000\)"),  # MiniMax's own fault.
    phrase(C.RATE_LIMIT, "", r"频繁|限流|速率限制"),  # Too frequent; throttled (Zhipu, new-api).
    phrase(C.TIMEOUT, "超时"),
    phrase(C.UPSTREAM, "", r"繁忙|负载|无可用|稍后[再重]试"),  # Busy; loaded; none free; try later.
    phrase(C.VALIDATION, "参数"),  # A parameter.
    phrase(C.SERVER, "", r"(?:内部|服务器?|系统|网络|上游)(?:错误|异常)"),  # Its own fault.
)
