"""Fail over to a second provider, which gets its own key and model and nothing of the first's."""

import httpx

from sse_inspector import Policy, Upstream, guard, watch
from sse_inspector.testing import Script, ScriptedServer

no_credit = Script.status(429, {"error": {"code": "insufficient_quota"}})

with ScriptedServer(no_credit) as first, ScriptedServer(Script().text("Hello.")) as second:
    upstreams = [
        Upstream(f"{first.url}/v1", headers={"authorization": "Bearer dummy-one"}),
        Upstream(f"{second.url}/api", headers={"x-api-key": "dummy-two"}, model="spare"),
    ]
    client = guard(
        httpx.Client(base_url=f"{first.url}/v1"),
        Policy(replay="safe"),
        upstreams=upstreams,
        on_report=lambda report: print(f"attempt {report.attempt.number}: {report.outcome}"),
    )
    request = client.stream("POST", "/chat/completions", json={"model": "main", "stream": True})
    with client, request as response, watch(response) as stream:
        print("".join(stream.text()))

    sent = second.requests[0]
    print(sent.target, sent.json()["model"], "authorization" in sent.headers)
