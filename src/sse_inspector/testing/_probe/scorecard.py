"""The probe's results, and how they are printed."""

import msgspec

from ..._json import Payload

_MARKS = {True: "pass", False: "FAIL", None: "skip"}


class CheckResult(msgspec.Struct, frozen=True):
    """`passed` is None if the check was skipped, and then `got` gives the reason."""

    name: str
    passed: bool | None
    sent: str
    got: str
    why: str


class Scorecard(msgspec.Struct, frozen=True):
    checks: tuple[CheckResult, ...]

    @property
    def failed(self) -> tuple[CheckResult, ...]:
        return tuple(check for check in self.checks if check.passed is False)

    @property
    def passed(self) -> bool:
        return not self.failed

    def to_dict(self) -> Payload:
        return {"passed": self.passed, "checks": msgspec.to_builtins(list(self.checks))}

    def __str__(self) -> str:
        lines = [line for check in self.checks for line in _lines_of(check)]
        held = sum(check.passed is True for check in self.checks)
        skipped = sum(check.passed is None for check in self.checks)
        total = f"{held} of {len(self.checks)} checks hold"
        lines.append(f"{total}, {skipped} skipped" if skipped else total)
        return "\n".join(lines)


def _lines_of(check: CheckResult) -> list[str]:
    heading = f"{_MARKS[check.passed]}  {check.name}"
    if check.passed is None:
        return [f"{heading}: {check.got}"]
    if check.passed:
        return [heading]
    return [
        heading,
        f"      sent: {check.sent}",
        f"      got:  {check.got}",
        f"      why:  {check.why}",
    ]
