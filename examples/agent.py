"""An agent's loop that needs no retry code: each turn arrives whole, or not at all."""

import json

from openai import DefaultHttpxClient, OpenAI

from sse_inspector import Policy, guard, scope
from sse_inspector.testing import Script, ScriptedServer

POLICY = Policy(replay="safe", hold_until="end", retry_incomplete=True, base_delay=0.05)


def weather(city):
    print(f"Running weather({city!r})")
    return "Sunny"


def run_agent(client, question):
    messages = [{"role": "user", "content": question}]
    while True:
        with client.chat.completions.stream(model="any", messages=messages) as stream:
            message = stream.get_final_completion().choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.to_dict())
        for call in message.tool_calls:
            result = weather(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


call = Script().tool_call("weather", {"city": "Bern"})
answer = Script().text("It is ", "sunny in Bern.")
turns = [
    call.cut(at=3),  # The connection closes in the middle of the arguments.
    call,
    Script().reasoning("Hmm."),  # The model finishes with nothing to say.
    answer.error("overloaded"),  # It fails after its first words.
    answer,
]

with ScriptedServer(*turns) as server, scope() as calls:
    http = guard(DefaultHttpxClient(), POLICY)
    with OpenAI(base_url=server.url, api_key="dummy", http_client=http) as client:
        print(run_agent(client, "What is the weather in Bern?"))
print("Attempts:", ", ".join(report.outcome for report in calls.reports))
