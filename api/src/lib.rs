//! The HTTP API. A handler authenticates, parses, calls the engine and renders; it decides nothing.

mod admin;
mod auth;
mod confirmations;
mod extract;
mod functions;
mod mcp;
mod operations;
mod operator;
mod problem;
mod tools;

use actix_web::http::header::ContentDisposition;
use actix_web::web::{self, Data, ServiceConfig, delete, get, patch, post, put};
use actix_web::{HttpResponse, Resource};
use serde::Serialize;
use serde_json::json;
use writgate_domain::refusal::{Code, Refusal};
use writgate_engine::Engine;
use writgate_engine::admin::Download;

use self::admin::{access, records, rules};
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
        .service(at("/v1/operations/{id}/own").route(post().to(operations::own)))
        .service(at("/v1/confirmations").route(get().to(confirmations::list)))
        .service(at("/v1/confirmations/{id}/confirm").route(post().to(confirmations::confirm)))
        .service(at("/v1/confirmations/{id}/reject").route(post().to(confirmations::reject)))
        .service(at("/v1/confirmations/{id}/edit").route(post().to(confirmations::edit)))
        .service(at("/v1/confirmations/{id}/keep-draft").route(post().to(confirmations::keep_draft)))
        .service(at("/v1/tokens").route(post().to(auth::mint)))
        .service(at("/v1/auth/accept").route(post().to(auth::accept)))
        .service(at("/v1/auth/login").route(post().to(auth::login)))
        .service(at("/v1/auth/logout").route(post().to(auth::logout)))
        .service(at("/v1/auth/reset").route(post().to(auth::ask_for_reset)))
        .service(at("/v1/auth/password").route(post().to(auth::change_password)))
        .service(at("/v1/auth/sign-up").route(post().to(auth::sign_up)))
        .service(at("/v1/admin/tools").route(get().to(admin::tools::list)).route(put().to(admin::tools::apply)))
        .service(
            at("/v1/admin/tools/{id}").route(get().to(admin::tools::show)).route(delete().to(admin::tools::remove)),
        )
        .service(at("/v1/admin/tools/{id}/versions").route(get().to(admin::tools::versions)))
        .service(at("/v1/admin/tools/{id}/rollback").route(post().to(admin::tools::roll_back)))
        .service(at("/v1/admin/tools/{id}/dry-run").route(post().to(admin::tools::dry_run)))
        .service(at("/v1/admin/upstreams").route(get().to(admin::tools::upstreams)))
        .service(at("/v1/admin/upstreams/{name}").route(delete().to(admin::tools::remove_upstream)))
        .service(at("/v1/admin/secrets").route(get().to(access::secrets)))
        .service(
            at("/v1/admin/secrets/{name}")
                .route(put().to(access::put_secret))
                .route(delete().to(access::remove_secret)),
        )
        .service(at("/v1/admin/keys").route(get().to(access::keys)).route(post().to(access::create_key)))
        .service(at("/v1/admin/keys/{id}").route(delete().to(access::revoke_key)))
        .service(at("/v1/admin/keys/{id}/rotate").route(post().to(access::rotate_key)))
        .service(at("/v1/admin/members").route(get().to(access::members)).route(post().to(access::invite)))
        .service(
            at("/v1/admin/members/{id}")
                .route(patch().to(access::change_member))
                .route(delete().to(access::remove_member)),
        )
        .service(at("/v1/admin/groups").route(get().to(access::groups)))
        .service(at("/v1/admin/policies").route(get().to(rules::policies)).route(put().to(rules::put_policies)))
        .service(
            at("/v1/admin/notifications")
                .route(get().to(rules::notifications))
                .route(put().to(rules::put_notifications)),
        )
        .service(at("/v1/admin/settings").route(get().to(rules::settings)))
        .service(at("/v1/admin/pause").route(put().to(rules::pause)))
        .service(at("/v1/admin/retention").route(put().to(rules::put_retention)))
        .service(at("/v1/admin/sso").route(put().to(rules::put_sso)).route(delete().to(rules::remove_sso)))
        .service(at("/v1/admin/audit").route(get().to(records::audit)))
        .service(at("/v1/admin/audit/export").route(get().to(records::export_audit)))
        .service(at("/v1/admin/deliveries").route(get().to(records::deliveries)))
        .service(at("/v1/admin/deliveries/{id}/retry").route(post().to(records::retry_delivery)))
        .service(at("/v1/overview").route(get().to(records::overview)))
        .service(at("/v1/operator/organisations").route(get().to(operator::list)).route(post().to(operator::create)))
        .service(
            at("/v1/operator/organisations/{slug}")
                .route(get().to(operator::show))
                .route(delete().to(operator::delete)),
        )
        .service(at("/v1/operator/organisations/{slug}/limits").route(put().to(operator::put_limits)))
        .service(at("/v1/operator/organisations/{slug}/suspension").route(put().to(operator::suspend)))
        .service(at("/v1/operator/organisations/{slug}/export").route(post().to(operator::export)))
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

fn download(file: Download) -> Answer {
    let mut response = HttpResponse::Ok();
    response.content_type(file.content_type).insert_header(ContentDisposition::attachment(file.name));
    Ok(response.insert_header(("cache-control", "no-store")).streaming(file.content))
}

#[derive(Serialize)]
struct Items<T> {
    items: Vec<T>,
}

async fn ready(engine: Data<Engine>) -> Answer {
    engine.check_ready().await?;
    ok(json!({"ok": true}))
}
