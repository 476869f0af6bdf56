//! Secrets, keys, members and groups.

use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use writgate_domain::call::MAX_BODY_BYTES;
use writgate_engine::access::{Invitation, MemberInfo};
use writgate_engine::admin::{CreatedKey, Group, KeyInfo, MemberChange, NewKey, NewMember, Rotation, SecretInfo};
use writgate_engine::{Engine, Listing};

use super::Admin;
use crate::answer::{Answer, Identified, Named, ok};
use crate::extract::{Auth, Body, Paged};

pub async fn secrets(engine: Data<Engine>, Auth(admin): Admin, query: Paged) -> Answer<Listing<SecretInfo>> {
    ok(engine.secrets(&admin, &query.paging()?).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Secret {
    value: String,
}

pub async fn put_secret(
    engine: Data<Engine>,
    Auth(admin): Admin,
    name: Path<String>,
    body: Body<Secret>,
) -> Answer<Named> {
    let Secret { value } = body.large_json(MAX_BODY_BYTES, &admin).await?;
    engine.put_secret(&admin, &name, &value).await?;
    ok(Named { name: name.into_inner() })
}

pub async fn remove_secret(engine: Data<Engine>, Auth(admin): Admin, name: Path<String>) -> Answer<Named> {
    engine.remove_secret(&admin, &name).await?;
    ok(Named { name: name.into_inner() })
}

pub async fn keys(engine: Data<Engine>, Auth(admin): Admin, query: Paged) -> Answer<Listing<KeyInfo>> {
    ok(engine.keys(&admin, &query.paging()?).await?)
}

pub async fn create_key(engine: Data<Engine>, Auth(admin): Admin, body: Body<NewKey>) -> Answer<CreatedKey> {
    ok(engine.create_key(&admin, body.json().await?).await?)
}

pub async fn rotate_key(
    engine: Data<Engine>,
    Auth(admin): Admin,
    id: Path<String>,
    body: Body<Rotation>,
) -> Answer<CreatedKey> {
    ok(engine.rotate_key(&admin, &id, body.json().await?).await?)
}

pub async fn revoke_key(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>) -> Answer<Identified> {
    engine.revoke_key(&admin, &id).await?;
    ok(Identified { id: id.into_inner() })
}

pub async fn members(engine: Data<Engine>, Auth(admin): Admin, query: Paged) -> Answer<Listing<MemberInfo>> {
    ok(engine.members(&admin, &query.paging()?).await?)
}

pub async fn invite(engine: Data<Engine>, Auth(admin): Admin, body: Body<NewMember>) -> Answer<Invitation> {
    ok(engine.invite(&admin, body.json().await?).await?)
}

pub async fn change_member(
    engine: Data<Engine>,
    Auth(admin): Admin,
    id: Path<String>,
    body: Body<MemberChange>,
) -> Answer<MemberInfo> {
    ok(engine.change_member(&admin, &id, body.json().await?).await?)
}

pub async fn remove_member(engine: Data<Engine>, Auth(admin): Admin, id: Path<String>) -> Answer<Identified> {
    engine.remove_member(&admin, &id).await?;
    ok(Identified { id: id.into_inner() })
}

pub async fn groups(engine: Data<Engine>, Auth(admin): Admin, query: Paged) -> Answer<Listing<Group>> {
    ok(engine.groups(&admin, &query.paging()?).await?)
}
