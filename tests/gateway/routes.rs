//! Every route, of the API and the dashboard, against every role and against another tenant.
//! A route that is declared and not listed here fails the first test.

use std::collections::BTreeSet;

use crate::openapi::described;
use crate::support::*;

const READERS: &str = "agent token admin viewer reviewer manager owner";
const MEMBERS: &str = "viewer reviewer manager owner";
const REVIEWERS: &str = "reviewer manager owner";
const OPEN: &str = "anyone";

/// Who may, and the routes that they may use. `admin` is the key, and `manager` a member with that role.
const ROUTES: &[(&str, &str)] = &[
    (OPEN, "GET /healthz, GET /readyz, POST /v1/auth/login, POST /v1/auth/accept, POST /v1/auth/reset, POST /v1/auth/sign-up"),
    (OPEN, "GET /openapi.json, GET /reference"),
    (OPEN, "GET /sso, POST /sso, DOOR /login, DOOR /invitation, DOOR /reset, DOOR /forgotten, DOOR /sign-up, DOOR /operator/login"),
    ("agent token", "POST /v1/tools/{tool}/calls, POST /mcp"),
    (READERS, "GET /v1/tools, GET /v1/tools/{tool}, GET /v1/operations, GET /v1/operations/{op}, GET /v1/operations/{op}/events, GET /v1/confirmations"),
    ("agent token reviewer manager owner", "POST /v1/operations/{op}/cancel, POST /v1/operations/{op}/escalate, POST /v1/operations/{op}/select"),
    ("agent token host reviewer manager owner", "POST /v1/operations/{op}/refresh"),
    (REVIEWERS, "POST /v1/operations/{op}/recheck, POST /v1/operations/{op}/resolve, POST /v1/operations/{op}/own"),
    ("host reviewer manager owner", "POST /v1/confirmations/{cf}/confirm, POST /v1/confirmations/{cf}/reject, POST /v1/confirmations/{cf}/edit, POST /v1/confirmations/{cf}/keep-draft"),
    ("host", "POST /v1/tokens"),
    ("admin viewer reviewer manager owner", "GET /v1/overview"),
    (MEMBERS, "POST /v1/auth/password"),
    (
        "admin manager owner",
        "GET /v1/admin/tools, PUT /v1/admin/tools, GET /v1/admin/tools/{tool}, DELETE /v1/admin/tools/{tool}, GET /v1/admin/tools/{tool}/versions,
        POST /v1/admin/tools/{tool}/rollback, POST /v1/admin/tools/{tool}/dry-run, GET /v1/admin/upstreams, DELETE /v1/admin/upstreams/{upstream},
        GET /v1/admin/secrets, PUT /v1/admin/secrets/{secret}, DELETE /v1/admin/secrets/{secret}, GET /v1/admin/keys, POST /v1/admin/keys,
        DELETE /v1/admin/keys/{key}, POST /v1/admin/keys/{key}/rotate, GET /v1/admin/members, POST /v1/admin/members,
        PATCH /v1/admin/members/{member}, DELETE /v1/admin/members/{member}, GET /v1/admin/groups, GET /v1/admin/policies, PUT /v1/admin/policies,
        GET /v1/admin/notifications, PUT /v1/admin/notifications, GET /v1/admin/settings, PUT /v1/admin/pause, PUT /v1/admin/retention,
        GET /v1/admin/audit, GET /v1/admin/audit/export, GET /v1/admin/deliveries, POST /v1/admin/deliveries/{delivery}/retry",
    ),
    ("owner", "PUT /v1/admin/sso, DELETE /v1/admin/sso, POST /settings/sso"),
    (
        "operator",
        "GET /v1/operator/organisations, POST /v1/operator/organisations, GET /v1/operator/organisations/{slug},
        DELETE /v1/operator/organisations/{slug}, PUT /v1/operator/organisations/{slug}/limits,
        PUT /v1/operator/organisations/{slug}/suspension, POST /v1/operator/organisations/{slug}/export,
        GET /operator, POST /operator, GET /operator/organisations/{slug}, POST /operator/organisations/{slug}/limits,
        POST /operator/organisations/{slug}/suspension, POST /operator/organisations/{slug}/export, POST /operator/organisations/{slug}/delete,
        POST /operator/logout",
    ),
    (MEMBERS, "GET /, GET /account, POST /account, GET /overview, GET /approvals, GET /unknown, GET /escalations, GET /operations, GET /operations/{op}, GET /operations/{op}/attachments/{file}"),
    (
        REVIEWERS,
        "POST /approvals, GET /approvals/next, GET /approvals/together, POST /approvals/together, POST /operations/{op}/approve,
        POST /operations/{op}/reject, POST /operations/{op}/edit, POST /operations/{op}/refresh, POST /operations/{op}/select,
        POST /operations/{op}/cancel, POST /operations/{op}/own, POST /operations/{op}/recheck, POST /operations/{op}/resolve,
        POST /operations/{op}/edit-mail, POST /operations/{op}/keep-draft",
    ),
    (
        "manager owner",
        "GET /start, GET /import, POST /import, GET /editor, POST /editor, GET /tools, GET /tools/{tool}, POST /tools/{tool}, POST /tools/{tool}/pause, POST /tools/{tool}/remove,
        GET /policies, POST /policies, GET /upstreams, POST /upstreams/{upstream}/remove, GET /secrets, POST /secrets, POST /secrets/{secret}/remove,
        GET /keys, POST /keys, POST /keys/{key}/rotate, POST /keys/{key}/revoke, GET /members, POST /members, POST /members/{member}/change,
        POST /members/{member}/remove, GET /notifications, POST /notifications, POST /deliveries/{delivery}/retry, GET /audit, GET /audit/export,
        GET /settings, POST /settings/pause, POST /settings/retention",
    ),
    // Last, since they end the sessions.
    ("viewer reviewer manager owner", "POST /logout, POST /v1/auth/logout"),
];

fn listed() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    ROUTES.iter().flat_map(|(roles, routes)| {
        routes
            .split(',')
            .map(|route| route.trim().split_once(' ').map(|(method, path)| (*roles, method, path)).unwrap())
    })
}

fn fill(path: &str, value: impl Fn(&str) -> String) -> String {
    let part = |part: &str| part.strip_prefix('{').map_or(part.to_owned(), |name| value(name.trim_end_matches('}')));
    Vec::from_iter(path.split('/').map(part)).join("/")
}

#[test]
fn every_declared_route_is_listed() {
    let mut declared = BTreeSet::from_iter(described().map(|(method, path, _)| (method, fill(path, |_| "*".into()))));
    let mut stem = String::new();
    for service in include_str!("../../web/src/lib.rs")
        .split(".service(")
        .skip(1)
        .map(|rest| String::from_iter(rest.split(';').next().unwrap().split_whitespace()))
    {
        let Some(path) = service.split('"').nth(1) else {
            assert!(service.contains("get().to(serve)"), "only the assets may be declared without a path: {service}");
            continue;
        };
        if service.starts_with("scope(") {
            stem = path.into();
            continue;
        }
        let path = &format!("{stem}{path}");
        // It closes its own `.service(`, and its scope's too.
        if service.matches(')').count() > service.matches('(').count() + 1 {
            stem.clear();
        }
        let methods = service.split(".route(").skip(1).map(|route| route.split('(').next().unwrap().to_uppercase());
        let methods = Vec::from_iter(methods.chain(service.starts_with("door(").then(|| "DOOR".into())));
        assert!(!methods.is_empty(), "{service}");
        declared.extend(methods.into_iter().map(|method| (method, fill(path, |_| "*".into()))));
    }
    let listed = BTreeSet::from_iter(listed().map(|(_, method, path)| (method.to_owned(), fill(path, |_| "*".into()))));
    assert_eq!(Vec::from_iter(declared.symmetric_difference(&listed)), Vec::<&(String, String)>::new());
}

#[test]
fn the_document_names_the_credentials_that_each_route_admits() {
    for (method, path, operation) in described() {
        let holders = operation["security"].as_array().unwrap().iter().flat_map(|it| it.as_object().unwrap());
        let holders = Vec::from_iter(holders.map(|(scheme, roles)| match (scheme.as_str(), roles[0].as_str()) {
            ("agentToken", _) => "token",
            ("member", Some("viewer")) => MEMBERS,
            ("member", Some("reviewer")) => REVIEWERS,
            ("member", Some("admin")) => "manager owner",
            (_, role) => role.unwrap_or(scheme.trim_end_matches("Key")),
        }));
        let is_it = |it: &(_, &str, &str)| it.1 == method && fill(it.2, |_| "*".into()) == fill(path, |_| "*".into());
        let admitted = listed().find(is_it).map(|(roles, ..)| roles.replace(OPEN, ""));
        assert_eq!(Some(holders.join(" ")), admitted, "{method} {path}");
    }
}

fn is_page(path: &str) -> bool {
    !path.starts_with("/v1/") && path != "/mcp"
}

fn wants_sign_in(answer: &Answer) -> bool {
    answer.status == 401 || answer.headers.get("location").is_some_and(|to| to.to_str().unwrap().contains("/login"))
}

#[tokio::test]
async fn every_route_admits_its_roles_and_no_other() {
    let org = Org::create(Stack::shared()).await;
    let host = org.new_key(json!({"role": "host"})).await.string("/key");
    let token = org.send("POST", "/v1/tokens", &host, json!({"subject": "u", "session": "s"})).await.string("/token");
    let mut holders = vec![
        ("agent", org.agent.clone()),
        ("token", token),
        ("host", host),
        ("admin", org.admin.clone()),
        ("owner", org.reviewer.clone()),
    ];
    for (name, role) in [("viewer", "viewer"), ("reviewer", "reviewer"), ("manager", "admin")] {
        holders.push((name, org.member(role, "").await.reviewer));
    }
    holders.extend([
        ("nobody", String::new()),
        ("nobody", format!("{}AAAA", &org.admin[..org.admin.len() - 4])),
        ("operator", OPERATOR_KEY.into()),
    ]);
    let mut sessions = Vec::new();
    for (role, token) in &holders {
        sessions.push(if *role == "operator" {
            Session::of_operator(&org).await
        } else {
            Session::of(&org, token).await
        });
    }

    for (allowed, method, path) in listed().filter(|(allowed, ..)| *allowed != OPEN) {
        for ((role, token), session) in holders.iter().zip(&sessions) {
            let (path, is_allowed) = (fill(path, |_| "x".into()), allowed.split(' ').any(|it| it == *role));
            if path == "/v1/auth/logout" && is_allowed {
                // The dashboard's own has just ended this session, everywhere.
                org.elsewhere().send(method, &path, token, json!({})).await.refused(401, "AUTH_REQUIRED");
                continue;
            }
            if method == "POST" && is_page(&path) && is_allowed {
                assert_eq!(
                    Session { form_token: "00".into(), ..session.clone() }.send(method, &path, "").await.status,
                    403,
                    "{path} needs no token"
                );
            }
            let answer = if is_page(&path) {
                session.send(method, &path, "").await
            } else {
                org.send(method, &path, token, json!({})).await
            };
            // Signing out also leads to the login page, and a wrong password is refused as one.
            let is_stopped = answer.status == 403
                || (wants_sign_in(&answer)
                    && !answer.headers.contains_key("set-cookie")
                    && !answer.text.contains("password is wrong"));
            assert!(
                answer.status < 500 && is_stopped != is_allowed,
                "{role}: {method} {path} gave {} {}",
                answer.status,
                answer.text
            );
            assert!(
                !is_page(&path)
                    || answer.headers["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'")
            );
        }
    }
}

#[tokio::test]
async fn no_route_shows_or_changes_anything_of_another_tenant() {
    let (ours, shop) = (Org::create(Stack::shared()).await, Shop::start(None).await);
    let tool = shop.tool(&[reviewed(), json!({"id": "ours_tool", "upstream": "ours_shop"})]);
    ours.put("tools", json!({"upstreams": {"ours_shop": {"base_url": shop.url}, "ours_unused": {}}, "tools": [tool]}))
        .await
        .is(200, json!({}));
    for name in ["ours_hook", "ours_unused"] {
        ours.put_secret(name, HOOK_SECRET).await;
    }
    shop.answer("POST /ours", Reply::new(503, json!({})).with("retry-after", "3600"));
    let hook = json!({"type": "webhook", "url": format!("{}/ours", shop.url), "secret": "ours_hook", "events": ["confirmation.requested"]});
    ours.put("notifications", json!({"notifications": [hook]})).await.is(200, json!({}));
    ours.put("policies", json!({"policies": [{"name": "ours_policy", "review": {}}]})).await.is(200, json!({}));
    let member = ours
        .send(
            "POST",
            "/v1/admin/members",
            &ours.admin,
            json!({"email": "ours_member@northwind.test", "role": "viewer", "groups": ["ours_group"]}),
        )
        .await;
    let key = ours.new_key(json!({"name": "ours_key", "role": "agent"})).await;
    let held = ours.call_with("ours_tool", "ours_call", json!({"arguments": {"customer": "ours_customer"}})).await;
    eventually("a try", async || ours.admin_get("deliveries").await["items"][0]["attempts"] == 1).await;
    let state =
        async || (ours.admin_get("audit").await.text, ours.admin_get("deliveries").await, ours.read(&held).await.text);
    let (audit, deliveries, operation) = state().await;

    let (op, cf) = (held.string("/id"), held.string("/confirmation/id"));
    let value = |name: &str| match name {
        "op" => op.clone(),
        "cf" => cf.clone(),
        "key" => key.string("/id"),
        "member" => member.string("/id"),
        "delivery" => deliveries.string("/items/0/id"),
        "tool" => "ours_tool".into(),
        _ => "ours_unused".into(),
    };
    let body = |path: &str| match path.rsplit('/').next().unwrap() {
        "select" => json!({"selection_id": "s", "choice": "c"}),
        "escalate" => json!({"note": "n"}),
        "resolve" => json!({"outcome": "saved", "note": "n"}),
        "edit" | "calls" => json!({"arguments": {}}),
        "rollback" => json!({"version": 1}),
        "dry-run" => json!({"key": key["id"], "arguments": {}}),
        _ => json!({}),
    };
    let theirs = Org::create(Stack::shared()).await;
    let (session, host) =
        (Session::of(&theirs, &theirs.reviewer).await, theirs.new_key(json!({"role": "host"})).await.string("/key"));
    let form = format!(
        "confirmation={cf}&finding=saved&note=n&new_role=admin&paused=yes&pick:{op}=on&shown:{op}={cf}&unmarked=approve&arguments=%7B%7D"
    );
    for (allowed, method, pattern) in
        listed().filter(|(allowed, _, path)| ![OPEN, "operator"].contains(allowed) && !path.ends_with("logout"))
    {
        let (path, token) = (
            fill(pattern, value),
            if allowed.contains("owner") {
                &theirs.reviewer
            } else if allowed == "host" {
                &host
            } else {
                &theirs.agent
            },
        );
        let answer = match is_page(&path) {
            true => session.send(method, &format!("{path}?ids={op}"), &form).await,
            false => theirs.send(method, &path, token, body(&path)).await,
        };
        let is_stale = answer.headers.get("location").is_some_and(|to| to.to_str().unwrap().ends_with("stale"))
            || answer["code"] == "CONFIRMATION_STALE";
        // A secret of the same name is simply their own.
        let names_ours = pattern.contains('{') && (method, pattern) != ("PUT", "/v1/admin/secrets/{secret}");
        assert!(
            answer.status < 500 && !answer.text.contains("ours_") && !answer.text.contains(&ours.slug),
            "{method} {path}: {}",
            answer.text
        );
        assert!(!names_ours || answer.status == 404 || is_stale, "{method} {path} gave {}", answer.status);
    }
    let (audit_now, deliveries_now, operation_now) = state().await;
    assert_eq!((audit, deliveries.text, operation), (audit_now, deliveries_now.text, operation_now));
    assert_eq!(shop.requests().len(), 1);
}
