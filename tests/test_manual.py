"""The examples and the manual run, and say what is true."""

import doctest
import pkgutil
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import chdir
from importlib import import_module

import pytest
from support import REPO

import sse_inspector

PAGES = [REPO / "README.md", *sorted(REPO.glob("docs/*.md"))]
EXAMPLES = {  # gateway.py runs in test_relay.py.
    "agent": "Running weather('Bern')\nIt is sunny in Bern.\nAttempts: truncated, completed, incom",
    "quickstart": "truncated (stream) -> do_not_retry (partial_output)",
    "openai_guard": "2 calls made 3 requests.",
    "anthropic_guard": "Run nothing: Stream truncated after output",
    "failover": "Hello.\n/api/chat/completions spare False",
    "compare_policies": "retry: 14 successes, 0 errors, 6 disconnects",
}
PUBLIC = {
    "": """Action Answer Attempt AttemptKind Category Decision Event EventTooLarge Failure
        FailureSource Framer GuardTransport HoldUntil IncompleteReason Inspector Jitter Outcome
        Policy Reason Replay Report RequestRefused StreamFailed ToolCall Upstream Usage Watch
        decide_retry extract_request_id get_header guard normalize normalize_response
        parse_retry_after redact report_of sanitize scope watch""",
    ".audit": "Audit Issue Observation Result RetryClass Severity Snapshot",
    ".codes": "ErrorCode error_metadata normalize_rate_limit",
    ".continuation": "ask prefill",
    ".dialects": "Dialect Meaning",
    ".filters": "checked events relay retrying text",
    ".starlette": "RelayResponse",
    ".testing": """CheckResult Finding GatewayUnreachable RecordedRequest Scorecard Script
        ScriptedServer ScriptedTransport UnscriptedRequest assert_stream every_cut every_split lint
        probe""",
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def python(*arguments):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=REPO)
    assert result.stderr == ""
    return result.stdout


# The recipes need frameworks, and have tests of their own.
WITH_CODE = [page for page in PAGES if blocks(page, "python") and page.name != "recipes.md"]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_a_pages_code_runs_and_prints_what_it_shows(page, request, tmp_path, capsys, caplog):
    code = "\n".join(blocks(page, "python"))
    if "def test_" in code:
        pytester = request.getfixturevalue("pytester")
        pytester.makepyfile(code)
        assert pytester.runpytest_subprocess().ret == 0
        return
    program = tmp_path / "page.py"
    program.write_text(code, "utf-8")
    with chdir(REPO):  # In this process, since a new one would import the SDKs again.
        runpy.run_path(str(program), run_name="__main__")
    assert capsys.readouterr() == ("".join(blocks(page, "text")), "")
    assert caplog.messages == []


@pytest.mark.parametrize("page", [*PAGES, REPO / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_command_prints_what_its_page_shows():
    command, _, output = blocks(REPO / "docs/command.md", "console")[0].partition("\n")
    assert python("-m", "sse_inspector", *shlex.split(command)[2:]) == output


@pytest.mark.parametrize("name", sorted({p.stem for p in REPO.glob("examples/*.py")} - {"gateway"}))
def test_example(name):
    assert EXAMPLES[name] in python(f"examples/{name}.py")


def test_docstring_examples():
    names = [m.name for m in pkgutil.walk_packages(sse_inspector.__path__, "sse_inspector.")]
    results = [doctest.testmod(import_module(name)) for name in names if "__main__" not in name]
    assert sum(result.attempted for result in results) > 5
    assert not any(result.failed for result in results)


@pytest.mark.parametrize(("module", "names"), PUBLIC.items(), ids=PUBLIC)
def test_the_public_names_are_pinned_and_in_the_reference(module, names):
    module = import_module(f"sse_inspector{module}")
    assert module.__all__ == names.split()
    reference = (REPO / "docs/reference.md").read_text("utf-8")
    for name in module.__all__:
        assert getattr(module, name)
        assert re.search(rf"`(await )?{name}\b", reference), name


def test_the_core_imports_no_io_and_the_rest_needs_no_extra():
    code = """if True:
        import sys
        for name in "httpx2 openai anthropic google starlette rich pytest trio".split():
            sys.modules[name] = None
        import sse_inspector
        print({"anyio", "asyncio", "httpx"} & set(sys.modules))
        from sse_inspector import audit, codes, filters, guard, testing
        from sse_inspector._cli.main import main
        print(main(["check", "fixtures/completed.sse"]))
    """
    lines = python("-c", code).splitlines()
    assert (lines[0], lines[-1]) == ("set()", "0")
