"""Run two policies against the same flaky upstream, and compare them by their reports."""

import asyncio
import statistics
from collections import Counter, defaultdict
from contextlib import suppress

import httpx

from sse_inspector import Policy, StreamFailed, guard
from sse_inspector.testing import Script, ScriptedServer

POLICIES = [
    Policy(id="once", replay="unsafe"),
    Policy(id="retry", replay="safe", base_delay=0.01),
]
answer = Script().text("One ", "two ", "three.").delayed(0.002)
WEATHER = [answer, answer.error(at="before_output"), answer, Script.status(503), answer.reset()]


async def run(policy: Policy, reports: list) -> None:
    with ScriptedServer(*WEATHER * 12) as server:
        async with guard(httpx.AsyncClient(), policy, on_report=reports.append) as client:
            for _ in range(20):
                with suppress(StreamFailed, httpx.TransportError):
                    await client.post(f"{server.url}/v1/chat/completions", json={"stream": True})


def summarize(reports: list) -> str:
    calls = defaultdict(list)
    for report in reports:
        calls[report.attempt.first_id].append(report)
    ends = Counter(attempts[-1].outcome for attempts in calls.values())
    latency = statistics.mean(
        sum(report.duration + report.attempt.decision.delay for report in attempts)
        for attempts in calls.values()
    )
    return (
        f"{ends['completed']} successes, {ends['failed']} errors, {ends['truncated']} disconnects, "
        f"{len(reports)} attempts, {latency * 1000:.0f} ms a call"
    )


reports = []
for policy in POLICIES:
    asyncio.run(run(policy, reports))
for policy in POLICIES:
    print(f"{policy.id}: {summarize([r for r in reports if r.attempt.policy_id == policy.id])}")
