//! Policies, notifications and the organisation's settings.

use actix_web::HttpRequest;
use actix_web::web::Data;
use serde::Deserialize;
use serde_json::json;
use writgate_domain::compile::MAX_POLICY_FILE_BYTES;
use writgate_engine::Engine;
use writgate_engine::access::MayOwn;

use super::Admin;
use crate::extract::{Auth, Body, Nothing, query};
use crate::{Answer, ok};

pub async fn policies(engine: Data<Engine>, Auth(admin): Admin) -> Answer {
    ok(json!({"file": engine.policies_file(&admin).await?}))
}

pub async fn put_policies(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest, body: Body) -> Answer {
    let apply = query(&request)?;
    ok(engine.put_policies(&admin, body.bytes(MAX_POLICY_FILE_BYTES).await?, apply).await?)
}

pub async fn notifications(engine: Data<Engine>, Auth(admin): Admin) -> Answer {
    ok(json!({"file": engine.notifications_file(&admin).await?}))
}

pub async fn put_notifications(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest, body: Body) -> Answer {
    // Someone who asks for a dry run here must not get a real one.
    let Nothing {} = query(&request)?;
    ok(json!({"notifications": engine.put_notifications(&admin, body.bytes(MAX_POLICY_FILE_BYTES).await?).await?}))
}

pub async fn settings(engine: Data<Engine>, Auth(admin): Admin) -> Answer {
    ok(engine.settings(&admin))
}

pub async fn pause(engine: Data<Engine>, Auth(admin): Admin, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Switch {
        paused: bool,
        tool: Option<String>,
    }
    let Switch { paused, tool } = body.json().await?;
    let pause = engine.set_pause(&admin, paused, tool).await?;
    ok(json!({"paused": pause.everything, "paused_tools": pause.tools}))
}

pub async fn put_retention(engine: Data<Engine>, Auth(admin): Admin, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Retention {
        /// Required, though it may be null: going back to the default can shorten it.
        #[serde(deserialize_with = "Option::deserialize")]
        retention: Option<String>,
    }
    let Retention { retention } = body.json().await?;
    engine.set_retention(&admin, retention.as_deref()).await?;
    ok(json!({"retention": retention}))
}

pub async fn put_sso(engine: Data<Engine>, Auth(owner): Auth<MayOwn>, body: Body) -> Answer {
    engine.set_sso(&owner, Some(body.json().await?)).await?;
    ok(json!({"redirect_uri": engine.sso_redirect_uri()}))
}

pub async fn remove_sso(engine: Data<Engine>, Auth(owner): Auth<MayOwn>) -> Answer {
    engine.set_sso(&owner, None).await?;
    ok(json!({}))
}
