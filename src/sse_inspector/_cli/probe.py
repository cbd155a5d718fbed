"""`sse-inspector probe`."""

import json
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import anyio

from ..testing import CheckResult, GatewayUnreachable, Scorecard, probe
from ..testing._probe.checks import NAMES
from .main import complain

_STYLES = {"pass": "green", "FAIL": "bold red", "skip": "yellow"}


def run(arguments: Namespace) -> int:
    if not all(":" in header for header in arguments.header):
        return complain("--header takes 'NAME: VALUE'")
    show = _show_plainly if arguments.json or find_spec("rich") is None else _show_in_colour
    try:
        scorecard = show(arguments)
    except GatewayUnreachable as problem:
        return complain(problem)
    return 0 if scorecard.passed else 1


def _show_plainly(arguments: Namespace) -> Scorecard:
    scorecard = _score(arguments)
    print(json.dumps(scorecard.to_dict()) if arguments.json else scorecard)
    return scorecard


def _show_in_colour(arguments: Namespace) -> Scorecard:
    from rich.console import Console
    from rich.progress import Progress
    from rich.text import Text

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Probing", total=len(set(NAMES) - set(arguments.skip)))
        scorecard = _score(arguments, on_result=lambda _: progress.advance(task))
    text = Text(str(scorecard))  # As `Text`, nothing from the wire is read as markup.
    for mark, style in _STYLES.items():
        text.highlight_regex(f"(?m)^{mark}", style)
    Console().print(text, soft_wrap=True)
    return scorecard


def _score(
    arguments: Namespace, on_result: Callable[[CheckResult], object] | None = None
) -> Scorecard:
    pairs = (header.split(":", 1) for header in arguments.header)
    start = partial(
        probe,
        arguments.url,
        upstream=arguments.upstream_port,
        dialect=arguments.dialect,
        upstream_dialect=arguments.upstream_dialect,
        model=arguments.model,
        headers={name.strip(): value.strip() for name, value in pairs},
        skip=arguments.skip,
        timeout=arguments.timeout,
        on_result=on_result,
    )
    return anyio.run(start)
