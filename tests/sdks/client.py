"""A write, its replay and an approval, by the official Python client: client.py MODE [WRITGATE].

With the path of the binary, it goes through the stdio bridge.
"""

import asyncio
import json
import os
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(mode: str, binary: str | None = None) -> None:
    url, key = os.environ["WRITGATE_URL"], os.environ["WRITGATE_KEY"]
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60) as http:
        server = (
            StdioServerParameters(command=binary, args=["mcp"], env={"WRITGATE_URL": url, "WRITGATE_KEY": key})
            if binary
            else streamable_http_client(f"{url}/mcp", http_client=http)
        )
        async with Client(server, mode=mode) as client:

            async def call(name: str, **arguments: object) -> Any:
                return (await client.call_tool(name, arguments)).structured_content

            async def settled(operation: Any) -> Any:
                return await call("writgate_get_operation", operation_id=operation["id"], wait_seconds=50)

            await client.list_tools()
            write = await settled(await call("order", customer="A", idempotency_key="k1"))
            replay = await call("order", customer="A", idempotency_key="k1")
            refusal = await call("order", customer="B", idempotency_key="k1")
            held = await call("held", customer="C", idempotency_key="k2")
            results = [write, replay, refusal, held, await settled(held)]
            print(json.dumps({"revision": client.protocol_version, "results": results}))


asyncio.run(main(*sys.argv[1:]))
