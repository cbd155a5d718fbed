"""Watch a healthy stream, a cut one and an error, over a real loopback socket."""

import asyncio

import httpx

from sse_inspector import Policy, decide_retry, watch
from sse_inspector.testing import Script, ScriptedServer

answer = Script("chat").text("Kettles ", "boil ", "water.")
STREAMS = {
    "healthy": answer,
    "cut": answer.cut(at="after_output"),
    "overloaded": answer.error("overloaded", at="before_output"),
}


async def main(url: str) -> None:
    async with httpx.AsyncClient(trust_env=False) as client:
        for name in STREAMS:
            request = client.stream("POST", url, json={"stream": True})
            async with request as response, watch(response, raise_on_failure=False) as stream:
                text = "".join([piece async for piece in stream.text()])
            report = stream.report
            advice = decide_retry(report, Policy(replay="safe"))
            cause = f" ({report.failure.category})" if report.failure else ""
            print(f"{name}: HTTP {response.status_code}, text {text!r}")
            print(f"  {report.outcome}{cause} -> {advice.action} ({advice.reason})")


with ScriptedServer(*STREAMS.values()) as server:
    asyncio.run(main(f"{server.url}/v1/chat/completions"))
