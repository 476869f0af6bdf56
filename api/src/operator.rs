//! `/v1/operator`

use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use writgate_engine::operator::{CreatedOrganisation, NewOrganisation, OrganisationInfo};
use writgate_engine::{Engine, Limits, Listing};

use crate::answer::{Answer, Export, download, ok};
use crate::extract::{Body, Nothing, OperatorAuth, Paged, Query};

pub async fn list(
    engine: Data<Engine>,
    OperatorAuth(operator): OperatorAuth,
    query: Paged,
) -> Answer<Listing<OrganisationInfo>> {
    ok(engine.organisations(&operator, &query.paging()?).await?)
}

pub async fn create(
    engine: Data<Engine>,
    OperatorAuth(operator): OperatorAuth,
    body: Body<NewOrganisation>,
) -> Answer<CreatedOrganisation> {
    ok(engine.invite_organisation(&operator, body.json().await?).await?)
}

pub async fn show(
    engine: Data<Engine>,
    OperatorAuth(operator): OperatorAuth,
    slug: Path<String>,
) -> Answer<OrganisationInfo> {
    ok(engine.organisation(&operator, &slug).await?)
}

pub async fn put_limits(
    engine: Data<Engine>,
    OperatorAuth(operator): OperatorAuth,
    slug: Path<String>,
    body: Body<Limits>,
) -> Answer<OrganisationInfo> {
    engine.set_limits(&operator, &slug, &body.json().await?).await?;
    ok(engine.organisation(&operator, &slug).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Switch {
    suspended: bool,
}

pub async fn suspend(
    engine: Data<Engine>,
    OperatorAuth(operator): OperatorAuth,
    slug: Path<String>,
    body: Body<Switch>,
) -> Answer<OrganisationInfo> {
    let Switch { suspended } = body.json().await?;
    engine.set_suspended(&operator, &slug, suspended).await?;
    ok(engine.organisation(&operator, &slug).await?)
}

pub async fn export(
    engine: Data<Engine>,
    OperatorAuth(operator): OperatorAuth,
    slug: Path<String>,
    body: Body<Nothing>,
) -> Answer<Export> {
    body.nothing().await?;
    download(engine.export_organisation(&operator, &slug).await?)
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Deleted {
    slug: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// Deletes it even if some of its writes are in doubt.
    #[serde(default)]
    abandon_unsettled: bool,
}

pub async fn delete(
    engine: Data<Engine>,
    OperatorAuth(operator): OperatorAuth,
    slug: Path<String>,
    query: Query<Options>,
) -> Answer<Deleted> {
    let Options { abandon_unsettled } = query.read()?;
    engine.delete_organisation(&operator, &slug, abandon_unsettled).await?;
    ok(Deleted { slug: slug.into_inner() })
}
