"""`sse-inspector serve`."""

import re
import time
from argparse import Namespace
from itertools import cycle

from .._errors.redaction import label
from ..testing import RecordedRequest, Script, ScriptedServer
from .main import FAULTS


def run(arguments: Namespace) -> int:
    if arguments.capture:
        healthy = Script.load(arguments.capture)
    else:
        healthy = Script(arguments.dialect).text(*re.findall(r"\s*\S+", arguments.text))
    healthy = healthy.delayed(arguments.delay)
    turns = cycle([(name, _script(name, healthy)) for name in arguments.faults or ["healthy"]])

    def choose(request: RecordedRequest) -> Script:
        name, script = next(turns)
        server.requests.clear()  # Nobody reads them, and the server may run for days.
        print(f"{label(f'{request.method} {request.target}')} -> {name}")
        return script

    with ScriptedServer(choose, port=arguments.port) as server:
        print(f"Serving {healthy.dialect} streams at {server.url}; Ctrl-C stops.")
        try:
            while True:
                time.sleep(3600)
        except KeyboardInterrupt:
            return 0


def _script(name: str, healthy: Script) -> Script:
    if name.isdecimal():
        return Script.status(int(name), retry_after=1 if name in ("429", "503") else None)
    if name not in FAULTS:
        raise ValueError(f"a fault must be a status or one of {', '.join(FAULTS)}, not {name!r}")
    special = {
        "healthy": lambda: healthy,
        "half-event": lambda: healthy.cut(byte=len(healthy.cut().body) + 20),
        "early-error": lambda: healthy.error(at="before_output"),
        "empty": lambda: healthy.cut(at="start"),
        "json": lambda: Script.status(200, {"error": {"message": "A scripted error."}}),
    }
    script: Script = (special.get(name) or getattr(healthy, name.replace("-", "_")))()
    return script
