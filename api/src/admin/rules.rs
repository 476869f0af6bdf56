//! Policies, notifications and the organisation's settings.

use std::collections::BTreeSet;

use actix_web::web::Data;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_engine::Engine;
use writgate_engine::access::{MayOwn, Sso};
use writgate_engine::admin::{Apply, OrganisationSettings, PolicyChange};

use super::Admin;
use crate::answer::{Answer, StoredFile, ok};
use crate::extract::{Auth, Body, File, Nothing, NotificationFile, PolicyFile, Query};

pub async fn policies(engine: Data<Engine>, Auth(admin): Admin) -> Answer<StoredFile> {
    ok(StoredFile { file: engine.policies_file(&admin).await? })
}

pub async fn put_policies(
    engine: Data<Engine>,
    Auth(admin): Admin,
    query: Query<Apply>,
    file: File<PolicyFile>,
) -> Answer<PolicyChange> {
    let apply = query.read()?;
    ok(engine.put_policies(&admin, file.bytes(&admin).await?, apply).await?)
}

pub async fn notifications(engine: Data<Engine>, Auth(admin): Admin) -> Answer<StoredFile> {
    ok(StoredFile { file: engine.notifications_file(&admin).await? })
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Subscribed {
    /// How many the file has.
    notifications: usize,
}

pub async fn put_notifications(
    engine: Data<Engine>,
    Auth(admin): Admin,
    query: Query<Nothing>,
    file: File<NotificationFile>,
) -> Answer<Subscribed> {
    // Someone who asks for a dry run here must not get a real one.
    let Nothing {} = query.read()?;
    ok(Subscribed { notifications: engine.put_notifications(&admin, file.bytes(&admin).await?, None).await? })
}

pub async fn settings(engine: Data<Engine>, Auth(admin): Admin) -> Answer<OrganisationSettings> {
    ok(engine.settings(&admin))
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Paused {
    paused: bool,
    paused_tools: BTreeSet<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    paused: bool,
    /// Without it, the switch is the whole organisation's.
    tool: Option<String>,
}

pub async fn pause(engine: Data<Engine>, Auth(admin): Admin, body: Body<Switch>) -> Answer<Paused> {
    let Switch { paused, tool } = body.json().await?;
    let pause = engine.set_pause(&admin, paused, tool).await?;
    ok(Paused { paused: pause.everything, paused_tools: pause.tools })
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline, extend("required" = ["retention"]))]
pub struct Retention {
    /// Such as `90d`. Required, though it may be null: going back to the default can shorten it.
    #[serde(deserialize_with = "Option::deserialize")]
    retention: Option<String>,
}

pub async fn put_retention(engine: Data<Engine>, Auth(admin): Admin, body: Body<Retention>) -> Answer<Retention> {
    let Retention { retention } = body.json().await?;
    engine.set_retention(&admin, retention.as_deref()).await?;
    ok(Retention { retention })
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Registration {
    /// To be registered with the identity provider.
    redirect_uri: String,
}

pub async fn put_sso(engine: Data<Engine>, Auth(owner): Auth<MayOwn>, body: Body<Sso>) -> Answer<Registration> {
    engine.set_sso(&owner, Some(body.json().await?)).await?;
    ok(Registration { redirect_uri: engine.sso_redirect_uri() })
}

pub async fn remove_sso(engine: Data<Engine>, Auth(owner): Auth<MayOwn>) -> Answer<Nothing> {
    engine.set_sso(&owner, None).await?;
    ok(Nothing {})
}
