//! `/v1/operator`

use std::future::{Ready, ready};

use actix_web::web::{Data, Path};
use actix_web::{FromRequest, HttpRequest, dev};
use serde::Deserialize;
use serde_json::json;
use writgate_engine::Engine;
use writgate_engine::operator::Operator;

use crate::extract::{Body, Nothing, bearer, engine, paged, query};
use crate::{Answer, Problem, download, ok};

/// The bearer of the operator's key.
pub struct Auth(Operator);

impl FromRequest for Auth {
    type Error = Problem;
    type Future = Ready<Result<Self, Problem>>;

    fn from_request(request: &HttpRequest, _: &mut dev::Payload) -> Self::Future {
        ready(engine(request).authenticate_operator(bearer(request)).map(Self).map_err(Problem::from))
    }
}

pub async fn list(engine: Data<Engine>, Auth(operator): Auth, request: HttpRequest) -> Answer {
    let (Nothing {}, paging) = paged(&request)?;
    ok(engine.organisations(&operator, &paging).await?)
}

pub async fn create(engine: Data<Engine>, Auth(operator): Auth, body: Body) -> Answer {
    ok(engine.invite_organisation(&operator, body.json().await?).await?)
}

pub async fn show(engine: Data<Engine>, Auth(operator): Auth, slug: Path<String>) -> Answer {
    ok(engine.organisation(&operator, &slug).await?)
}

pub async fn put_limits(engine: Data<Engine>, Auth(operator): Auth, slug: Path<String>, body: Body) -> Answer {
    engine.set_limits(&operator, &slug, &body.json().await?).await?;
    ok(engine.organisation(&operator, &slug).await?)
}

pub async fn suspend(engine: Data<Engine>, Auth(operator): Auth, slug: Path<String>, body: Body) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Switch {
        suspended: bool,
    }
    let Switch { suspended } = body.json().await?;
    engine.set_suspended(&operator, &slug, suspended).await?;
    ok(engine.organisation(&operator, &slug).await?)
}

pub async fn export(engine: Data<Engine>, Auth(operator): Auth, slug: Path<String>, body: Body) -> Answer {
    body.nothing().await?;
    download(engine.export_organisation(&operator, &slug).await?)
}

pub async fn delete(engine: Data<Engine>, Auth(operator): Auth, slug: Path<String>, request: HttpRequest) -> Answer {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Options {
        #[serde(default)]
        abandon_unsettled: bool,
    }
    let Options { abandon_unsettled } = query(&request)?;
    engine.delete_organisation(&operator, &slug, abandon_unsettled).await?;
    ok(json!({"slug": *slug}))
}
