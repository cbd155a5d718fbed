"""Under the openai SDK: an overload after the 200 is retried unseen, and a cut answer raises."""

import asyncio

from openai import APIConnectionError, AsyncOpenAI, DefaultAsyncHttpxClient

from sse_inspector import Policy, guard, report_of
from sse_inspector.testing import Script, ScriptedServer

answer = Script("chat").text("Kettles ", "boil ", "water.")


async def main(url: str) -> None:
    http = guard(DefaultAsyncHttpxClient(), Policy(replay="safe", deadline=600, idle_timeout=60))
    async with AsyncOpenAI(base_url=url, api_key="dummy", http_client=http) as client:
        for _ in range(2):
            stream = await client.chat.completions.create(
                model="any", messages=[{"role": "user", "content": "Hi"}], stream=True
            )
            try:
                async for chunk in stream:
                    for choice in chunk.choices:
                        print(choice.delta.content or "", end="")
                print()
            except APIConnectionError as error:
                print(f"\nThe answer is {report_of(error).outcome}.")


with ScriptedServer(answer.error(at="before_output"), answer, answer.cut()) as server:
    asyncio.run(main(f"{server.url}/v1"))
    print(f"2 calls made {len(server.requests)} requests.")
