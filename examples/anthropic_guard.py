"""Under the blocking anthropic SDK: a tool call that is cut in its arguments raises."""

from anthropic import Anthropic, APIConnectionError, DefaultHttpxClient

from sse_inspector import Policy, guard
from sse_inspector.testing import Script, ScriptedServer

call = Script("anthropic").tool_call("delete", {"path": "/tmp/a", "dry_run": True})

with ScriptedServer(call.error(at="before_output"), call, call.cut(at=4)) as server:
    http = guard(DefaultHttpxClient(), Policy(replay="safe", idle_timeout=60))
    with Anthropic(base_url=server.url, api_key="dummy", http_client=http) as client:
        for _ in range(2):
            messages = [{"role": "user", "content": "Tidy up."}]
            try:
                with client.messages.stream(
                    model="any", max_tokens=99, messages=messages
                ) as stream:
                    print("Run:", stream.get_final_message().content[0].input)
            except APIConnectionError as error:
                print("Run nothing:", error.__cause__)
