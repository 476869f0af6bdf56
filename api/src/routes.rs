//! Every route of the API. One line serves a route and describes it.

use actix_web::http::Method;

use crate::admin::{self, access, records, rules};
use crate::route::{Section, route};
use crate::{auth, confirmations, mcp, operations, operator, service, tools};

const GET: Method = Method::GET;
const POST: Method = Method::POST;
const PUT: Method = Method::PUT;
const PATCH: Method = Method::PATCH;
const DELETE: Method = Method::DELETE;

/// Routes are tried in order, so the call comes first.
#[rustfmt::skip]
pub fn all() -> Vec<Section> {
    vec![
        Section { name: "Calls", about: "What an agent may call, and the call itself.", routes: vec![
            route(POST, "/v1/tools/{id}/calls", tools::call, "Call a tool").refuses(&[409, 410, 422, 423, 429]),
            route(POST, "/mcp", mcp::serve, "Send a message of the Model Context Protocol"),
            route(GET, "/v1/tools", tools::list, "List the tools in scope"),
            route(GET, "/v1/tools/{id}", tools::show, "Read a tool's schema and guarantees"),
        ]},
        Section { name: "Operations", about: "Follow a write, and steer it. A step that was taken answers 200, whatever the outcome.", routes: vec![
            route(GET, "/v1/operations", operations::list, "Search operations, newest first"),
            route(GET, "/v1/operations/{id}", operations::show, "Read an operation"),
            route(GET, "/v1/operations/{id}/events", operations::events, "Read what has happened to an operation"),
            route(POST, "/v1/operations/{id}/select", operations::select, "Choose one of a selection's options").refuses(&[409]),
            route(POST, "/v1/operations/{id}/cancel", operations::cancel, "Cancel a write that cannot have been applied").refuses(&[409]),
            route(POST, "/v1/operations/{id}/escalate", operations::escalate, "Hand an unknown or unverified write to a person").refuses(&[409]),
            route(POST, "/v1/operations/{id}/recheck", operations::recheck, "Look again now, and resend if that is safe").refuses(&[409]),
            route(POST, "/v1/operations/{id}/refresh", operations::refresh, "Prepare a waiting write again").refuses(&[409]),
            route(POST, "/v1/operations/{id}/resolve", operations::resolve, "Settle a write by a person's finding").refuses(&[409]),
            route(POST, "/v1/operations/{id}/own", operations::own, "Take charge of an escalation").refuses(&[409]),
        ]},
        Section { name: "Confirmations", about: "Decide on prepared writes. Nothing that an agent holds can do this.", routes: vec![
            route(GET, "/v1/confirmations", confirmations::list, "List the writes that wait for review, oldest first"),
            route(POST, "/v1/confirmations/{id}/confirm", confirmations::confirm, "Approve a write").refuses(&[409]),
            route(POST, "/v1/confirmations/{id}/reject", confirmations::reject, "Reject a write").refuses(&[409]),
            route(POST, "/v1/confirmations/{id}/edit", confirmations::edit, "Change a write's arguments, for a new confirmation").refuses(&[409]),
            route(POST, "/v1/confirmations/{id}/keep-draft", confirmations::keep_draft, "Keep an email as a draft, unsent").refuses(&[409]),
        ]},
        Section { name: "Sessions", about: "Tokens for members, and for the end users of a host.", routes: vec![
            route(POST, "/v1/tokens", auth::mint, "Mint an agent token for one end user"),
            route(POST, "/v1/auth/accept", auth::accept, "Set a password, by an invitation or a reset link").refuses(&[401, 403]),
            route(POST, "/v1/auth/login", auth::login, "Sign in").refuses(&[401, 403, 429]),
            route(POST, "/v1/auth/logout", auth::logout, "End a member's session"),
            route(POST, "/v1/auth/reset", auth::ask_for_reset, "Ask for a link that resets a password").refuses(&[409]),
            route(POST, "/v1/auth/password", auth::change_password, "Change a member's own password").refuses(&[429]),
            route(POST, "/v1/auth/sign-up", auth::sign_up, "Create an organisation, where sign-up is open").refuses(&[404, 409, 429]),
        ]},
        Section { name: "Tools", about: "Register tools, and keep their history.", routes: vec![
            route(GET, "/v1/admin/tools", admin::tools::list, "List every tool, hidden ones too"),
            route(PUT, "/v1/admin/tools", admin::tools::apply, "Apply a tool file, all or nothing").refuses(&[409]),
            route(GET, "/v1/admin/tools/{id}", admin::tools::show, "Read a tool's file"),
            route(DELETE, "/v1/admin/tools/{id}", admin::tools::remove, "Remove a tool").refuses(&[409]),
            route(GET, "/v1/admin/tools/{id}/versions", admin::tools::versions, "List a tool's versions, newest first"),
            route(POST, "/v1/admin/tools/{id}/rollback", admin::tools::roll_back, "Apply an earlier version as a new one").refuses(&[409, 422]),
            route(POST, "/v1/admin/tools/{id}/dry-run", admin::tools::dry_run, "Try a call in an agent key's name").refuses(&[423, 429]),
            route(GET, "/v1/admin/upstreams", admin::tools::upstreams, "List upstreams"),
            route(DELETE, "/v1/admin/upstreams/{name}", admin::tools::remove_upstream, "Remove an upstream that no tool uses").refuses(&[409]),
        ]},
        Section { name: "Access", about: "Secrets, keys and members.", routes: vec![
            route(GET, "/v1/admin/secrets", access::secrets, "List secrets, without their values"),
            route(PUT, "/v1/admin/secrets/{name}", access::put_secret, "Store a secret"),
            route(DELETE, "/v1/admin/secrets/{name}", access::remove_secret, "Remove a secret that nothing uses").refuses(&[409]),
            route(GET, "/v1/admin/keys", access::keys, "List keys"),
            route(POST, "/v1/admin/keys", access::create_key, "Make a key, which is shown once"),
            route(DELETE, "/v1/admin/keys/{id}", access::revoke_key, "Revoke a key, and cancel its unsent writes"),
            route(POST, "/v1/admin/keys/{id}/rotate", access::rotate_key, "Give a key a new text"),
            route(GET, "/v1/admin/members", access::members, "List members"),
            route(POST, "/v1/admin/members", access::invite, "Invite a member").refuses(&[409]),
            route(PATCH, "/v1/admin/members/{id}", access::change_member, "Change a member's role or groups").refuses(&[409]),
            route(DELETE, "/v1/admin/members/{id}", access::remove_member, "Remove a member").refuses(&[409]),
            route(GET, "/v1/admin/groups", access::groups, "List groups"),
        ]},
        Section { name: "Rules", about: "Policies, notifications and the organisation's settings.", routes: vec![
            route(GET, "/v1/admin/policies", rules::policies, "Read the policy file"),
            route(PUT, "/v1/admin/policies", rules::put_policies, "Replace every policy").refuses(&[409]),
            route(GET, "/v1/admin/notifications", rules::notifications, "Read the notification file"),
            route(PUT, "/v1/admin/notifications", rules::put_notifications, "Replace every notification"),
            route(GET, "/v1/admin/settings", rules::settings, "Read the settings"),
            route(PUT, "/v1/admin/pause", rules::pause, "Pause or resume writes").refuses(&[404]),
            route(PUT, "/v1/admin/retention", rules::put_retention, "Set how long settled operations are kept"),
            route(PUT, "/v1/admin/sso", rules::put_sso, "Set up single sign-on"),
            route(DELETE, "/v1/admin/sso", rules::remove_sso, "Turn single sign-on off"),
        ]},
        Section { name: "Records", about: "What has happened in the organisation.", routes: vec![
            route(GET, "/v1/overview", records::overview, "Read the counts of a period"),
            route(GET, "/v1/admin/audit", records::audit, "Search the audit trail, newest first"),
            route(GET, "/v1/admin/audit/export", records::export_audit, "Download the audit trail"),
            route(GET, "/v1/admin/deliveries", records::deliveries, "List the deliveries of notifications, newest first"),
            route(POST, "/v1/admin/deliveries/{id}/retry", records::retry_delivery, "Try a delivery again now"),
        ]},
        Section { name: "Operator", about: "For whoever runs the service.", routes: vec![
            route(GET, "/v1/operator/organisations", operator::list, "List organisations"),
            route(POST, "/v1/operator/organisations", operator::create, "Create an organisation, and invite its owner").refuses(&[409]),
            route(GET, "/v1/operator/organisations/{slug}", operator::show, "Read an organisation's limits and usage"),
            route(DELETE, "/v1/operator/organisations/{slug}", operator::delete, "Delete a suspended organisation").refuses(&[409]),
            route(PUT, "/v1/operator/organisations/{slug}/limits", operator::put_limits, "Replace an organisation's limits"),
            route(PUT, "/v1/operator/organisations/{slug}/suspension", operator::suspend, "Suspend or reinstate an organisation"),
            route(POST, "/v1/operator/organisations/{slug}/export", operator::export, "Download an organisation, without its secrets"),
        ]},
        Section { name: "Service", about: "The gateway itself.", routes: vec![
            route(GET, "/healthz", service::alive, "Check that the process is alive"),
            route(GET, "/readyz", service::ready, "Check that it reaches its database, and takes work"),
            route(GET, "/openapi.json", service::description, "Read this API's OpenAPI document"),
        ]},
    ]
}
