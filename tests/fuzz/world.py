"""The organisation that tests/gateway/openapi/fuzz.rs has set up, and fresh things in it for cases to use up."""

import itertools
import json
import os
import time
from typing import Any

import requests

GIVEN = json.loads(os.environ["FUZZ_WORLD"])
SHOP: str = GIVEN["shop"]
PASSWORD: str = GIVEN["password"]
CREDENTIALS: dict[str, str] = GIVEN["credentials"]
SESSION = "chat"
NOTIFICATIONS: dict[str, Any] = {
    "notifications": [{"type": "webhook", "url": f"{SHOP}/hook", "secret": "hook", "events": ["operation.escalated"]}]
}

_numbers = itertools.count()
_http = requests.Session()


def fresh_name() -> str:
    return f"fresh{next(_numbers)}"


def fresh_email() -> str:
    return f"{fresh_name()}@northwind.test"


def send(method: str, path: str, body: Any = None, holder: str = "member") -> Any:
    headers = {"Authorization": f"Bearer {CREDENTIALS[holder]}", "Idempotency-Key": fresh_name(), "Prefer": "wait=50"}
    answer = _http.request(method, GIVEN["url"] + path, json=body, headers=headers)
    answer.raise_for_status()
    return answer.json()


def arguments_for(tool: str) -> dict[str, Any]:
    if tool == "mail":
        return {"action": "send", "to": ["supplier@northwind.test"], "subject": fresh_name(), "text": "Hello."}
    return {"date" if tool in ("availability", "book_tasting") else "customer": fresh_name()}


def operation(tool: str, holder: str) -> Any:
    """One that `holder` can see."""
    caller = "agentToken" if holder in ("agentToken", "hostKey") else "agentKey"
    return send("POST", f"/v1/tools/{tool}/calls", {"arguments": arguments_for(tool)}, caller)


def key(role: str = "agent") -> Any:
    return send("POST", "/v1/admin/keys", {"name": fresh_name(), "role": role})


def invitation() -> Any:
    return send("POST", "/v1/admin/members", {"email": fresh_email(), "role": "viewer", "groups": ["desk"]})


def viewer_token() -> Any:
    body = {"invite_token": invitation()["invite_token"], "password": PASSWORD}
    return send("POST", "/v1/auth/accept", body)["token"]


def tool() -> str:
    name = fresh_name()
    send("PUT", "/v1/admin/tools", {"tools": [{**GIVEN["tool"], "id": name}]})
    return name


def upstream() -> str:
    name = fresh_name()
    send("PUT", "/v1/admin/tools", {"upstreams": {name: {"base_url": SHOP}}})
    return name


def secret() -> Any:
    return send("PUT", f"/v1/admin/secrets/{fresh_name()}", {"value": "sample"})["name"]


def suspended_organisation() -> str:
    slug = fresh_name()
    send("POST", "/v1/operator/organisations", {"slug": slug, "owner": fresh_email()}, "operatorKey")
    send("PUT", f"/v1/operator/organisations/{slug}/suspension", {"suspended": True}, "operatorKey")
    return slug


def delivery() -> Any:
    """The shop refuses every webhook, so any can be retried once it has been tried."""
    while True:
        for item in send("GET", "/v1/admin/deliveries")["items"]:
            if item["attempts"]:
                return item["id"]
        time.sleep(0.05)


def restore() -> None:
    """Undoes whatever a case has set that would keep later ones from their handlers."""
    send("PUT", "/v1/admin/policies", {"policies": []})
    send("DELETE", "/v1/admin/sso")
    for name in [None, *send("GET", "/v1/admin/settings")["paused_tools"]]:
        send("PUT", "/v1/admin/pause", {"paused": False, "tool": name})


def _prepare() -> set[str]:
    """Returns the ids of everything that the cases depend on."""
    CREDENTIALS["hostKey"] = key("host")["key"]
    CREDENTIALS["agentToken"] = send("POST", "/v1/tokens", {"subject": "user", "session": SESSION}, "hostKey")["token"]
    send("PUT", "/v1/admin/notifications", NOTIFICATIONS)
    operation("lost", "agentKey")
    lists = [send("GET", f"/v1/admin/{name}")["items"] for name in ("keys", "members", "tools")]
    return {GIVEN["slug"], "hook", *(item["id"] for items in lists for item in items)}


FIXTURES = _prepare()
