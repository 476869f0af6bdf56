"""Stands in for a model. Its calls are fixed, and its words come from what Writgate answered."""

import json
from typing import Any
from uuid import uuid4

from agents.items import TResponseOutputItem
from agents.testing import ModelCall, ModelStep, ScriptedModel, assistant_message, function_call


def scripted_model() -> ScriptedModel:
    small = {"customer": "ALFKI", "quantity": 2, "idempotency_key": str(uuid4())}
    large = {"customer": "ALFKI", "quantity": 500, "idempotency_key": str(uuid4())}
    say = ModelStep.respond(report)
    return ScriptedModel(
        [
            *(call("create_order", small), say),
            # A retry has the key of its first try.
            *(call("create_order", small), say),
            *(call("create_order", large), say),
            *(ModelStep.respond(follow_up), say),
        ]
    )


def call(tool: str, arguments: dict[str, Any]) -> list[TResponseOutputItem]:
    return [function_call(tool, arguments, call_id=uuid4().hex)]


def last_result(turn: ModelCall) -> Any:
    outputs = [item["output"] for item in turn.input if item.get("type") == "function_call_output"]
    return json.loads(outputs[-1][0]["text"])


def follow_up(turn: ModelCall) -> list[TResponseOutputItem]:
    result = last_result(turn)
    # A duplicate's refusal names the operation that it repeats.
    operation = result.get("id") or result["error"].get("operation_id")
    return call("writgate_get_operation", {"operation_id": operation, "wait_seconds": 50})


def report(turn: ModelCall) -> list[TResponseOutputItem]:
    match last_result(turn):
        case {"outcome": "saved", "replayed": True, "record_id": record}:
            words = f"It had gone through, as order {record}. Nothing was ordered twice."
        case {"outcome": "saved", "record_id": record}:
            words = f"Order {record} is saved."
        case {"status": "needs_confirmation", "confirmation": {"url": url}}:
            words = f"A person must approve that first: {url}"
        case {"error": {"message": message}, "next": {"message": advice}}:
            words = f"{message} {advice}"
        case result:
            words = result["next"]["message"]
    return [assistant_message(words, item_id=uuid4().hex)]
