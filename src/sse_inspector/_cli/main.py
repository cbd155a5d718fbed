"""Arguments, and the exit codes that all commands share."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .._errors.redaction import printable
from .._framing.frames import MAX_EVENT_BYTES
from ..dialects._registry import BUILT_IN, WRITERS

FAULTS = (
    *("healthy", "cut", "half-event", "reset", "error", "early-error", "stall", "keep-alives"),
    *("malformed", "oversized", "empty", "html", "json"),
)


def complain(problem: object) -> int:
    print(f"sse-inspector: {printable(str(problem))}", file=sys.stderr)
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        status: int = import_module(f"{__package__}.{arguments.command}").run(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has what it wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError) as problem:
        return complain(problem)
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sse-inspector", description="Check, fake and probe LLM event streams."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    add = commands.add_parser(
        "check",
        help="say whether captured streams finished",
        description="Say whether each captured stream really finished. It reads what curl saves "
        "(also with -i or -v), HAR files, JSON lines of chunks, and directories of them. "
        "Exit 0 with no failure, 1 with one, 2 for a file that cannot be read.",
    ).add_argument
    add(
        "files", nargs="*", metavar="FILE", help="a file or directory; standard input if none, or -"
    )
    add("--json", action="store_true", help="print one report a line")
    add("--timeline", action="store_true", help="show each event, and a pipe's gaps")
    add("--strict", action="store_true", help="pass only 'completed'")
    add("--lint", action="store_true", help="also check the dialect's grammar; an error fails")
    add("--dialect", choices=BUILT_IN, help="instead of detecting it")
    add("--max-event-bytes", type=int, default=MAX_EVENT_BYTES, metavar="N")
    add("--include-provider-message", action="store_true", help="show its words, redacted")

    add = commands.add_parser(
        "serve",
        help="play a scripted upstream on loopback",
        description="Answer every request on 127.0.0.1 with a scripted stream.",
    ).add_argument
    add(
        "faults",
        nargs="*",
        metavar="FAULT",
        help=f"one for each request, in a loop: {', '.join(FAULTS)}, or a status such as 429",
    )
    add("--port", type=int, default=0, help="a free one by default")
    add("--dialect", choices=WRITERS, default="chat")
    add("--text", default="Hello from a scripted stream.", help="the answer, one event a word")
    add("--capture", metavar="FILE", help="play this recorded stream instead")
    add("--delay", type=float, default=0.0, metavar="SECONDS", help="before each event")

    add = commands.add_parser(
        "probe",
        help="score a gateway",
        description="Play the upstream and the client of a gateway, and send faults through it. "
        "Exit 0 if every check holds, 1 if not, 2 if no request reached the upstream.",
    ).add_argument
    add("url", metavar="URL", help="the gateway's endpoint")
    add("--upstream-port", type=int, required=True, metavar="PORT", help="where it forwards to")
    add("--dialect", choices=WRITERS, default="chat")
    add("--upstream-dialect", choices=WRITERS, help="instead of the one that the gateway asks in")
    add("--skip", action="append", default=[], metavar="CHECK", help="may be repeated")
    add("--model", default="probe-model")
    add("--header", action="append", default=[], metavar="'NAME: VALUE'", help="may be repeated")
    add("--timeout", type=float, default=4.0, metavar="SECONDS", help="for each of three rounds")
    add("--json", action="store_true", help="print the scorecard as JSON")
    return parser
