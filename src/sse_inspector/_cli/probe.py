"""`sse-inspector probe`."""

import json
from argparse import Namespace
from functools import partial
from importlib.util import find_spec

import anyio

from ..testing import GatewayUnreachable, probe
from ..testing._checks import CHECKS
from .main import complain


def run(arguments: Namespace) -> int:
    if not all(":" in header for header in arguments.header):
        return complain("--header takes 'NAME: VALUE'")
    pairs = (header.split(":", 1) for header in arguments.header)
    start = partial(
        probe,
        arguments.url,
        upstream=arguments.upstream_port,
        dialect=arguments.dialect,
        model=arguments.model,
        headers={name.strip(): value.strip() for name, value in pairs},
        timeout=arguments.timeout,
    )
    try:
        if arguments.json or find_spec("rich") is None:
            scorecard = anyio.run(start)
            print(json.dumps(scorecard.to_dict()) if arguments.json else scorecard)
            return int(not scorecard.passed)

        from rich.console import Console
        from rich.progress import Progress
        from rich.text import Text

        with Progress(console=Console(stderr=True), transient=True) as progress:
            task = progress.add_task("Probing", total=len(CHECKS))
            scorecard = anyio.run(partial(start, on_result=lambda _: progress.advance(task)))
    except GatewayUnreachable as problem:
        return complain(problem)
    text = Text(str(scorecard))  # As `Text`, nothing from the wire is read as markup.
    for pattern, style in (("pass", "green"), ("FAIL", "bold red"), ("skip", "yellow")):
        text.highlight_regex(f"(?m)^{pattern}", style)
    Console().print(text, soft_wrap=True)
    return int(not scorecard.passed)
