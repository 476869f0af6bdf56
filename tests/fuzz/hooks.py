"""What happens to each of Schemathesis's cases before it is sent."""

import atexit
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import schemathesis
import world
from samples import dice, sample
from schemathesis import Case, HookContext, Response

CHANGE_EVERYTHING = {"PUT /v1/admin/pause", "PUT /v1/admin/policies", "PUT /v1/admin/sso"}
END_A_SESSION = {"POST /v1/auth/logout", "POST /v1/auth/password"}

statuses: defaultdict[str, Counter[int]] = defaultdict(Counter)
atexit.register(lambda: Path(world.GIVEN["statuses"]).write_text(json.dumps(statuses)))


def route_of(case: Case[Any]) -> str:
    return f"{case.method.upper()} {case.path}"


@schemathesis.hook
def before_call(_: HookContext, case: Case[Any], kwargs: dict[str, Any]) -> None:
    route = route_of(case)
    # Until a route has taken a request, it is sent nothing but samples.
    is_first = route == case.operation.label and route != "POST /v1/auth/reset" and not was_taken(route)
    holders = [name for choice in case.operation.definition.raw["security"] for name in choice]
    holder = dice.choice(holders if holders and (is_first or dice.random() < 0.9) else list(world.CREDENTIALS))
    token = world.viewer_token() if route in END_A_SESSION and holder == "member" else world.CREDENTIALS[holder]
    if is_first:
        case.query = {}
        case.headers.clear()
    if route == case.operation.label:
        make_real(case, holder, is_first)
    case.headers["Authorization"] = f"Bearer {token}"
    if route == "POST /v1/tools/{id}/calls" and (is_first or dice.random() < 0.5):
        case.headers["Idempotency-Key"] = world.fresh_name()
    if case.method.upper() == "GET" and "wait" in str(case.headers.get("Prefer")):
        case.headers["Prefer"] = "wait=0"
    keep_on_loopback(case)


@schemathesis.hook
def after_call(_: HookContext, case: Case[Any], response: Response) -> None:
    if route_of(case) == case.operation.label:
        statuses[route_of(case)][response.status_code] += 1
    if route_of(case) in CHANGE_EVERYTHING and response.status_code == 200:
        world.restore()


def was_taken(route: str) -> bool:
    """Or has been given its chances, so that a sample which is refused fails the test and does not end the fuzzing."""
    return any(status < 300 for status in statuses[route]) or statuses[route].total() >= 3


def make_real(case: Case[Any], holder: str, wholly: bool) -> None:
    value, body = sample(case.method.upper(), case.path, holder)
    for name, generated in case.path_parameters.items():
        # Schemathesis reuses the ids that it has seen in answers, and would revoke its own keys.
        if wholly or unquote(str(generated)) in world.FIXTURES or dice.random() < 0.75:
            case.path_parameters[name] = value
    if case.operation.body and wholly:
        case.body, case.media_type = body, "application/json"
    elif isinstance(case.body, dict):
        kept = {name: member for name, member in body.items() if name not in case.body or dice.random() < 0.6}
        case.body = {**case.body, **kept} if dice.random() < 0.7 else case.body


def keep_on_loopback(case: Case[Any]) -> None:
    """No generated address is ever stored or dialled. These are all the requests that can hold one."""
    route = route_of(case)
    # With a slash, a parameter could lead to another route than the one that is judged here.
    case.path_parameters = {name: str(value).replace("/", "%2F") for name, value in case.path_parameters.items()}
    if route == "PUT /v1/admin/tools":
        # The compiler does no I/O, and a dry run stores nothing.
        case.query = {"dry_run": "true", "prune": dice.choice(["true", "false"])}
    elif route == "PUT /v1/admin/notifications":
        # Slack's address is a secret's value, so fixing `url` would not be enough.
        case.body, case.media_type = world.NOTIFICATIONS, "application/json"
    elif route == "PUT /v1/admin/sso":
        case.body = {**members_of(case.body), "issuer": world.SHOP}
    elif route == "PUT /v1/operator/organisations/{slug}/limits":
        case.body = with_own_ranges(case.body)
    elif route == "POST /v1/operator/organisations":
        case.body = {**members_of(case.body), "limits": with_own_ranges(members_of(case.body).get("limits"))}


def members_of(body: object) -> dict[str, Any]:
    return body if isinstance(body, dict) else {}


def with_own_ranges(limits: object) -> dict[str, Any]:
    return {**members_of(limits), "egress_allow": ["127.0.0.0/8"]}
