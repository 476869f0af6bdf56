"""A shop on the official Python SDK, which knows nothing of keys: server.py PORT."""

import sys
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field


class Order(BaseModel):
    id: int
    customer: str
    quantity: int
    reference: str | None


class Found(BaseModel):
    orders: list[Order]


server = MCPServer("shop")
orders: list[Order] = []


@server.tool(annotations=ToolAnnotations(destructive_hint=False))
def create_order(
    customer: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Customer"})],
    quantity: int,
    reference: str | None = None,
) -> Order:
    """Places one order."""
    if quantity > 100:
        raise ToolError("out of stock")
    orders.append(Order(id=len(orders) + 1, customer=customer, quantity=quantity, reference=reference))
    return orders[-1]


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def find_orders(reference: str | None = None) -> Found:
    """Lists the orders with a reference, or all."""
    return Found(orders=[order for order in orders if reference in (None, order.reference)])


server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
