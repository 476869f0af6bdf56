//! Secrets, keys, members and groups.

use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use serde::Deserialize;
use serde_json::json;
use writgate_engine::Engine;

use super::Admin;
use crate::extract::{Auth, Body, Nothing, paged};
use crate::{Answer, ok};

pub async fn secrets(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest) -> Answer {
    let (Nothing {}, paging) = paged(&request)?;
    ok(engine.secrets(&admin, &paging).await?)
}

pub async fn put_secret(engine: Data<Engine>, Auth(admin): Admin, name: Path<String>, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Secret {
        value: String,
    }
    let Secret { value } = body.json().await?;
    engine.put_secret(&admin, &name, &value).await?;
    ok(json!({"name": *name}))
}

pub async fn remove_secret(engine: Data<Engine>, Auth(admin): Admin, name: Path<String>) -> Answer {
    engine.remove_secret(&admin, &name).await?;
    ok(json!({"name": *name}))
}

pub async fn keys(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest) -> Answer {
    let (Nothing {}, paging) = paged(&request)?;
    ok(engine.keys(&admin, &paging).await?)
}

pub async fn create_key(engine: Data<Engine>, Auth(admin): Admin, body: Body) -> Answer {
    ok(engine.create_key(&admin, body.json().await?).await?)
}

pub async fn rotate_key(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>, body: Body) -> Answer {
    ok(engine.rotate_key(&admin, &id, body.json().await?).await?)
}

pub async fn revoke_key(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>) -> Answer {
    engine.revoke_key(&admin, &id).await?;
    ok(json!({"id": *id}))
}

pub async fn members(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest) -> Answer {
    let (Nothing {}, paging) = paged(&request)?;
    ok(engine.members(&admin, &paging).await?)
}

pub async fn invite(engine: Data<Engine>, Auth(admin): Admin, body: Body) -> Answer {
    ok(engine.invite(&admin, body.json().await?).await?)
}

pub async fn change_member(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>, body: Body) -> Answer {
    ok(engine.change_member(&admin, &id, body.json().await?).await?)
}

pub async fn remove_member(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>) -> Answer {
    engine.remove_member(&admin, &id).await?;
    ok(json!({"id": *id}))
}

pub async fn groups(engine: Data<Engine>, Auth(admin): Admin, request: HttpRequest) -> Answer {
    let (Nothing {}, paging) = paged(&request)?;
    ok(engine.groups(&admin, &paging).await?)
}
