"""An agent on the OpenAI Agents SDK that places orders through Writgate.

Set WRITGATE_URL and WRITGATE_KEY, then run it. Its model is a script, so it needs no account and no
network. With OPENAI_MODEL set, a real model takes the script's place.
"""

import asyncio
import os

from agents import Agent, Runner, TResponseInputItem, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from scripted_model import scripted_model

REQUESTS = [
    "Order 2 cases of Chai for ALFKI.",
    "My screen went blank. Did that go through? Try again if not.",
    "Now order 500 cases for ALFKI.",
    "Has the large order been approved?",
]


async def main() -> None:
    set_tracing_disabled(True)
    writgate = MCPServerStreamableHttp(
        params={
            "url": os.environ.get("WRITGATE_URL", "http://127.0.0.1:8080") + "/mcp",
            "headers": {"Authorization": f"Bearer {os.environ['WRITGATE_KEY']}"},
            # The SDK gives up after 5 s, and writgate_get_operation may be asked to wait for 50.
            "timeout": 60,
        },
        client_session_timeout_seconds=60,
    )
    async with writgate:
        agent = Agent(
            name="Order desk",
            instructions="You place orders. After each tool call, do what the result's `next` says.",
            model=os.environ.get("OPENAI_MODEL") or scripted_model(),
            mcp_servers=[writgate],
        )
        history: list[TResponseInputItem] = []
        for request in REQUESTS:
            print(f"User:  {request}")
            turn = await Runner.run(agent, [*history, {"role": "user", "content": request}])
            print(f"Agent: {turn.final_output}", flush=True)
            history = turn.to_input_list()


if __name__ == "__main__":
    asyncio.run(main())
