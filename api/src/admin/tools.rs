//! Tools, their versions and their upstreams.

use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use writgate_domain::call::MAX_BODY_BYTES;
use writgate_domain::json::Json;
use writgate_engine::admin::{Applied, Apply, ToolInfo, ToolVersion, UpstreamInfo};
use writgate_engine::{CallContent, CallRequest, Engine, Listing, Wait};

use super::Admin;
use crate::answer::{Answer, Identified, Named, Reply, StoredFile, ok};
use crate::extract::{Auth, Body, File, Paged, Query, ToolFile};
use crate::tools::CallAnswer;

pub async fn apply(
    engine: Data<Engine>,
    Auth(admin): Admin,
    query: Query<Apply>,
    file: File<ToolFile>,
) -> Answer<Applied> {
    let apply = query.read()?;
    ok(engine.apply_tools(&admin, file.bytes(&admin).await?, apply).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A part of an id.
    #[serde(default)]
    search: String,
}

pub async fn list(engine: Data<Engine>, Auth(admin): Admin, query: Paged<Search>) -> Answer<Listing<ToolInfo>> {
    let (Search { search }, paging) = query.both()?;
    ok(engine.registered_tools(&admin, &search, &paging)?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Which {
    version: Option<i32>,
}

pub async fn show(
    engine: Data<Engine>,
    Auth(admin): Admin,
    id: Path<String>,
    query: Query<Which>,
) -> Answer<StoredFile> {
    let Which { version } = query.read()?;
    ok(StoredFile { file: engine.tool_file(&admin, &id, version).await? })
}

pub async fn remove(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>) -> Answer<Identified> {
    engine.remove_tool(&admin, &id).await?;
    ok(Identified { id: id.into_inner() })
}

pub async fn versions(
    engine: Data<Engine>,
    Auth(admin): Admin,
    id: Path<String>,
    query: Paged,
) -> Answer<Listing<ToolVersion>> {
    ok(engine.tool_versions(&admin, &id, &query.paging()?).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RollBack {
    version: i32,
}

pub async fn roll_back(
    engine: Data<Engine>,
    Auth(admin): Admin,
    id: Path<String>,
    query: Query<Apply>,
    body: Body<RollBack>,
) -> Answer<Applied> {
    let RollBack { version } = body.json().await?;
    ok(engine.roll_back(&admin, &id, version, query.read()?).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DryRun {
    /// The id of an agent key.
    key: String,
    arguments: Map<String, Value>,
}

pub async fn dry_run(
    engine: Data<Engine>,
    Auth(admin): Admin,
    id: Path<String>,
    body: Body<DryRun>,
) -> Answer<CallAnswer> {
    let DryRun { key, arguments } = body.large_json(MAX_BODY_BYTES, &admin).await?;
    let body = Json::of(&json!({"arguments": arguments, "dry_run": true}));
    let request = CallRequest {
        tool: &id,
        idempotency_key: None,
        body: CallContent::Text(body.text().to_owned().into()),
        wait: Wait::USUAL,
        traceparent: None,
    };
    Ok(Reply::of(engine.call_as(&admin, &key, request).await?.envelope).standing_for())
}

pub async fn upstreams(engine: Data<Engine>, Auth(admin): Admin, query: Paged) -> Answer<Listing<UpstreamInfo>> {
    ok(engine.upstreams(&admin, &query.paging()?).await?)
}

pub async fn remove_upstream(engine: Data<Engine>, Auth(admin): Admin, name: Path<String>) -> Answer<Named> {
    engine.remove_upstream(&admin, &name).await?;
    ok(Named { name: name.into_inner() })
}
