"""Settings and reports for the guarded requests of one block of code."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from .._options import check_header_text, check_type
from .._report import Report
from .._retry.policy import Policy


@dataclass(slots=True)
class Calls:
    """What `scope` gives."""

    reports: list[Report] = field(default_factory=list)
    """One for each attempt, in the order in which they ended."""


@dataclass(frozen=True, slots=True)
class Scope:
    policy: Policy | None = None
    feature: str | None = None
    collectors: tuple[Calls, ...] = ()


current_scope = ContextVar("sse_inspector.scope", default=Scope())  # noqa: B039  # It is frozen.


@contextmanager
def scope(*, policy: Policy | None = None, feature: str | None = None) -> Iterator[Calls]:
    """Set a policy or a feature tag for the block's guarded requests, and collect their reports.

        with scope(feature="summary") as calls:
            chain.invoke(question)
        print(calls.reports[-1].usage)

    It follows the context, so it covers tasks that the block starts, and no other task or thread.
    """
    check_type("policy", policy, Policy, optional=True)
    check_header_text("feature", feature)
    outer = current_scope.get()
    calls = Calls()
    inner = Scope(policy or outer.policy, feature or outer.feature, (*outer.collectors, calls))
    with within(inner):
        yield calls


@contextmanager
def within(inner: Scope) -> Iterator[None]:
    outer = current_scope.get()
    current_scope.set(inner)
    try:
        yield
    finally:
        current_scope.set(outer)  # Not `reset`: a framework may end a block in another context.
