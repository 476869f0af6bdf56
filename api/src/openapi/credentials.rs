//! The kinds of bearer token, and which of them a permission is granted to.

use serde_json::{Value, json};
use writgate_engine::access::{KeyRole, MemberRole, Permission, Role};

const MACHINES: [(&str, Role, &str); 4] = [
    (
        "agentKey",
        Role::Key(KeyRole::Agent),
        "Calls the tools in its scope, and follows their operations. It never approves.",
    ),
    ("agentToken", Role::Token, "The same, for one end user. A host mints it with `POST /v1/tokens`."),
    (
        "hostKey",
        Role::Key(KeyRole::Host),
        "Mints agent tokens, and decides for their sessions where a tool allows that.",
    ),
    (
        "adminKey",
        Role::Key(KeyRole::Admin),
        "Administers the organisation and reads operations. It is never for an agent.",
    ),
];
const MEMBER: (&str, &str) = (
    "member",
    "A person's token, from `POST /v1/auth/login`. A route names the least role that it needs: `viewer`, `reviewer`, `admin` or `owner`.",
);
const OPERATOR: (&str, &str) = ("operatorKey", "The value of `WRITGATE_OPERATOR_KEY`.");

pub fn schemes() -> Value {
    let all = MACHINES.into_iter().map(|(name, _, about)| (name, about)).chain([MEMBER, OPERATOR]);
    all.map(|(name, about)| (name, json!({"type": "http", "scheme": "bearer", "description": about}))).collect()
}

pub fn granted<P: Permission>() -> Value {
    let machines = MACHINES.into_iter().filter(|(_, role, _)| P::is_granted(*role)).map(|(name, ..)| json!({name: []}));
    let rising = [MemberRole::Viewer, MemberRole::Reviewer, MemberRole::Admin, MemberRole::Owner];
    let least = rising.into_iter().find(|role| P::is_granted(Role::Member(*role)));
    machines.chain(least.map(|role| json!({MEMBER.0: [role]}))).collect()
}

pub fn of_operator() -> Value {
    json!([{OPERATOR.0: []}])
}
