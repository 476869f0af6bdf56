//! The HTTP API. A handler authenticates, parses, calls the engine and renders; it decides nothing.

mod admin;
mod auth;
mod confirmations;
mod extract;
mod functions;
mod mcp;
mod operations;
mod problem;
mod tools;

use actix_web::web::{self, Data, ServiceConfig, delete, get, post, put};
use actix_web::{HttpResponse, Resource};
use serde::Serialize;
use serde_json::json;
use writgate_domain::refusal::{Code, Refusal};
use writgate_engine::Engine;

pub use self::problem::Problem;

type Answer = Result<HttpResponse, Problem>;

/// Needs `Data<Engine>`. Routes are tried in order, so the call comes first.
pub fn routes(config: &mut ServiceConfig) {
    config
        .service(at("/v1/tools/{id}/calls").route(post().to(tools::call)))
        .service(at("/mcp").route(post().to(mcp::serve)))
        .service(at("/v1/tools").route(get().to(tools::list)))
        .service(at("/v1/tools/{id}").route(get().to(tools::show)))
        .service(at("/v1/operations").route(get().to(operations::list)))
        .service(at("/v1/operations/{id}").route(get().to(operations::show)))
        .service(at("/v1/operations/{id}/events").route(get().to(operations::events)))
        .service(at("/v1/operations/{id}/select").route(post().to(operations::select)))
        .service(at("/v1/operations/{id}/cancel").route(post().to(operations::cancel)))
        .service(at("/v1/operations/{id}/escalate").route(post().to(operations::escalate)))
        .service(at("/v1/operations/{id}/recheck").route(post().to(operations::recheck)))
        .service(at("/v1/operations/{id}/refresh").route(post().to(operations::refresh)))
        .service(at("/v1/operations/{id}/resolve").route(post().to(operations::resolve)))
        .service(at("/v1/confirmations").route(get().to(confirmations::list)))
        .service(at("/v1/confirmations/{id}/confirm").route(post().to(confirmations::confirm)))
        .service(at("/v1/confirmations/{id}/reject").route(post().to(confirmations::reject)))
        .service(at("/v1/confirmations/{id}/edit").route(post().to(confirmations::edit)))
        .service(at("/v1/tokens").route(post().to(auth::mint)))
        .service(at("/v1/auth/accept").route(post().to(auth::accept)))
        .service(at("/v1/auth/login").route(post().to(auth::login)))
        .service(at("/v1/auth/logout").route(post().to(auth::logout)))
        .service(at("/v1/admin/tools").route(put().to(admin::apply_tools)))
        .service(at("/v1/admin/secrets/{name}").route(put().to(admin::put_secret)))
        .service(at("/v1/admin/keys").route(get().to(admin::list_keys)).route(post().to(admin::create_key)))
        .service(at("/v1/admin/keys/{id}").route(delete().to(admin::revoke_key)))
        .service(at("/v1/admin/policies").route(put().to(admin::put_policies)))
        .service(at("/v1/admin/members").route(post().to(admin::invite)))
        .service(at("/v1/admin/pause").route(put().to(admin::pause)))
        .service(at("/healthz").route(get().to(async || ok(json!({"ok": true})))))
        .service(at("/readyz").route(get().to(ready)))
        .default_service(web::to(async || Answer::Err(Refusal::not_found("route").into())));
}

fn at(path: &str) -> Resource {
    let wrong_method = async || {
        Answer::Err(
            Refusal::new(Code::MethodNotAllowed, "This route does not take that method.", "See the API reference.")
                .into(),
        )
    };
    web::resource(path).default_service(web::to(wrong_method))
}

fn ok(body: impl Serialize) -> Answer {
    Ok(HttpResponse::Ok().insert_header(("cache-control", "no-store")).json(body))
}

#[derive(Serialize)]
struct Items<T> {
    items: Vec<T>,
}

async fn ready(engine: Data<Engine>) -> Answer {
    engine.check_ready().await?;
    ok(json!({"ok": true}))
}
