"""For each route, a request that it takes. Generated ids and bodies alone would seldom get past a 404 or a 400."""

import os
import random
from typing import Any

import world

dice = random.Random(os.environ["FUZZ_SEED"])


def sample(method: str, path: str, holder: str) -> tuple[str | None, dict[str, Any]]:
    """The value of the path's parameter, and a body."""
    words = path.removeprefix("/v1").strip("/").split("/")
    match words:
        case ["tools", _, *_]:
            tool = dice.choice(["order", "held", "lost", "refused", "availability", "book_tasting"])
            return tool, {"arguments": world.arguments_for(tool)}
        case ["operations", _, *action]:
            return _for_operation(action, holder)
        case ["confirmations", _, action]:
            body: dict[str, Any] = {"session": world.SESSION, "approver": "user"} if holder == "hostKey" else {}
            if action == "edit":
                body["arguments"] = world.arguments_for("held")
            return world.operation("mail" if action == "keep-draft" else "held", holder)["confirmation"]["id"], body
        case ["admin", kind, "{id}" | "{name}", *action]:
            return _for_item(method, kind, action)
        case ["operator", _, _, *action]:
            return world.suspended_organisation(), {"suspended": False} if action == ["suspension"] else {}
    return None, _body(words[-1]) if method != "GET" else {}


def _for_operation(action: list[str], holder: str) -> tuple[str, dict[str, Any]]:
    match action:
        case ["select"]:
            offered = world.operation("book_tasting", holder)
            return offered["id"], {"selection_id": offered["selection"]["id"], "choice": "s10"}
        case ["escalate"]:
            return world.operation("lost", holder)["id"], {"note": "Please look."}
        case ["resolve"]:
            failed = dice.random() < 0.5
            finding = {"outcome": "failed", "resubmit": True} if failed else {"outcome": "saved", "record_id": "1"}
            return world.operation("lost", holder)["id"], {"note": "Checked.", **finding}
        case ["recheck" | "own"]:
            return world.operation("lost", holder)["id"], {}
        case ["cancel" | "refresh"]:
            return world.operation("held", holder)["id"], {}
    return world.operation(dice.choice(["order", "held", "lost", "book_tasting"]), holder)["id"], {}


def _for_item(method: str, kind: str, action: list[str]) -> tuple[str, dict[str, Any]]:
    match kind, action:
        case "tools", ["dry-run"]:
            tool = dice.choice(["order", "held", "availability", "book_tasting"])
            return tool, {"key": world.GIVEN["agent_id"], "arguments": world.arguments_for(tool)}
        case "tools", _:
            return world.tool(), {"version": 1}
        case "upstreams", _:
            return world.upstream(), {}
        case "secrets", _:
            return world.secret(), {"value": "another"}
        case "keys", _:
            return world.key()["id"], {}
        case "members", _:
            return world.invitation()["id"], {"role": "reviewer"}
        case "deliveries", _:
            return world.delivery(), {}
    raise LookupError(f"no sample for {method} of one of the {kind}")


def _body(last_word: str) -> dict[str, Any]:
    name, email, password = world.fresh_name(), world.fresh_email(), world.PASSWORD
    if last_word == "accept":
        return {"invite_token": world.invitation()["invite_token"], "password": password}
    tool_call = {"name": "order", "arguments": {"customer": name, "idempotency_key": name}}
    mcp_method = dice.choice(["tools/list", "tools/call", "ping", "resources/list", "notifications/initialized"])
    bodies: dict[str, dict[str, Any]] = {
        "mcp": {"jsonrpc": "2.0", "id": 1, "method": mcp_method, "params": tool_call},
        "tokens": {"subject": name, "session": name},
        "login": {"org": world.GIVEN["slug"], "email": "owner@northwind.test", "password": password},
        "sign-up": {"org": name, "email": email, "password": password},
        "password": {"password": password, "new_password": password + name},
        "tools": {"tools": [{**world.GIVEN["tool"], "id": name}]},
        "keys": {"name": name, "role": "agent"},
        "members": {"email": email, "role": "viewer"},
        "policies": {"policies": [{"name": name, "review": {}}]},
        "notifications": world.NOTIFICATIONS,
        "pause": {"paused": True},
        "retention": {"retention": "30d"},
        "sso": {"issuer": world.SHOP, "client_id": name, "secret": "hook"},
        "organisations": {"slug": name, "owner": email},
    }
    return bodies.get(last_word, {})
