//! Tools, their versions and their upstreams.

use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use serde::Deserialize;
use serde_json::json;
use writgate_domain::compile::MAX_FILE_BYTES;
use writgate_domain::json::Json;
use writgate_engine::{CallRequest, Engine, Wait};

use super::Admin;
use crate::extract::{Auth, Body, Nothing, paged, query};
use crate::{Answer, ok};

pub async fn apply(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest, body: Body) -> Answer {
    let apply = query(&request)?;
    ok(engine.apply_tools(&admin, body.bytes(MAX_FILE_BYTES).await?, apply).await?)
}

pub async fn list(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Search {
        #[serde(default)]
        search: String,
    }
    let (Search { search }, paging) = paged(&request)?;
    ok(engine.registered_tools(&admin, &search, &paging)?)
}

pub async fn show(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>, request: HttpRequest) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Which {
        version: Option<i32>,
    }
    let Which { version } = query(&request)?;
    ok(json!({"file": engine.tool_file(&admin, &id, version).await?}))
}

pub async fn remove(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>) -> Answer {
    engine.remove_tool(&admin, &id).await?;
    ok(json!({"id": *id}))
}

pub async fn versions(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>, request: HttpRequest) -> Answer {
    let (Nothing {}, paging) = paged(&request)?;
    ok(engine.tool_versions(&admin, &id, &paging).await?)
}

pub async fn roll_back(
    engine: Data<Engine>,
    Auth(admin): Admin,
    id: Path<String>,
    request: HttpRequest,
    body: Body,
) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct RollBack {
        version: i32,
    }
    let RollBack { version } = body.json().await?;
    ok(engine.roll_back(&admin, &id, version, query(&request)?).await?)
}

pub async fn dry_run(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct DryRun {
        key: String,
        arguments: serde_json::Value,
    }
    let DryRun { key, arguments } = body.json().await?;
    let body = Json::of(&json!({"arguments": arguments, "dry_run": true}));
    let request =
        CallRequest { tool: &id, idempotency_key: None, body: body.text().to_owned().into(), wait: Wait::USUAL };
    ok(engine.call_as(&admin, &key, request).await?.envelope)
}

pub async fn upstreams(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest) -> Answer {
    let (Nothing {}, paging) = paged(&request)?;
    ok(engine.upstreams(&admin, &paging).await?)
}

pub async fn remove_upstream(engine: Data<Engine>, Auth(admin): Admin, name: Path<String>) -> Answer {
    engine.remove_upstream(&admin, &name).await?;
    ok(json!({"name": *name}))
}
