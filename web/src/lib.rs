//! The dashboard: pages rendered on the server, with forms that work without script.
//!
//! It calls the same engine functions as the API. No GET changes anything, but for the return from
//! an identity provider, which opens a session.

mod account;
mod admin;
mod batch;
mod case;
mod decisions;
mod fields;
mod frame;
mod list;
mod login;
mod mail;
mod operation;
mod operator;
mod overview;
mod page;
mod queues;
mod reference;
mod session;
mod show;

use actix_web::web::{ServiceConfig, get, post, resource as at, scope};
use actix_web::{HttpResponse, Resource};

use self::admin::{audit, editor, import, keys, members, notifications, secrets, settings, start, tool, tools};
use self::list::List;
use self::login::Door;
pub use self::reference::ApiDocument;

/// Needs `Data<Engine>` and `Data<ApiDocument>`. Paths in a scope share one regex, which saves memory in each worker.
pub fn routes(config: &mut ServiceConfig) {
    config
        .service(door("/login", Door::Password))
        .service(door("/invitation", Door::Invitation))
        .service(door("/reset", Door::Reset))
        .service(door("/forgotten", Door::Forgotten))
        .service(door("/sign-up", Door::SignUp))
        .service(door("/operator/login", Door::Operator))
        .service(at("/").route(get().to(queues::home)))
        .service(at("/sso").route(get().to(login::finish_sso)).route(post().to(login::begin_sso)))
        .service(at("/reference").route(get().to(reference::show)))
        .service(at("/logout").route(post().to(login::logout)))
        .service(at("/account").route(get().to(account::show)).route(post().to(account::change_password)))
        .service(at("/overview").route(get().to(overview::show)))
        .service(
            at("/approvals")
                .route(get().to(|member| queues::show(member, List::Approvals)))
                .route(post().to(batch::open)),
        )
        .service(at("/approvals/next").route(get().to(queues::next)))
        .service(at("/approvals/together").route(get().to(batch::show)).route(post().to(batch::decide)))
        .service(at("/unknown").route(get().to(|member| queues::show(member, List::Unknown))))
        .service(at("/escalations").route(get().to(|member| queues::show(member, List::Escalations))))
        .service(at("/operations").route(get().to(|member| queues::show(member, List::Operations))))
        .service(
            scope("/operations/{id}")
                .service(at("").route(get().to(operation::show)))
                .service(at("/approve").route(post().to(decisions::approve)))
                .service(at("/reject").route(post().to(decisions::reject)))
                .service(at("/edit").route(post().to(decisions::edit)))
                .service(at("/edit-mail").route(post().to(decisions::mail::edit)))
                .service(at("/keep-draft").route(post().to(decisions::mail::keep_draft)))
                .service(at("/attachments/{sha256}").route(get().to(mail::attachment::download)))
                .service(at("/refresh").route(post().to(decisions::refresh)))
                .service(at("/select").route(post().to(decisions::select)))
                .service(at("/cancel").route(post().to(decisions::cancel)))
                .service(at("/own").route(post().to(decisions::own)))
                .service(at("/recheck").route(post().to(decisions::recheck)))
                .service(at("/resolve").route(post().to(decisions::resolve))),
        )
        .service(at("/start").route(get().to(start::show)))
        .service(at("/editor").route(get().to(editor::open_tools)).route(post().to(editor::submit_tools)))
        .service(at("/import").route(get().to(import::show)).route(post().to(import::submit)))
        .service(at("/tools").route(get().to(tools::list)))
        .service(
            scope("/tools/{id}")
                .service(at("").route(get().to(tool::show)).route(post().to(tool::call)))
                .service(at("/pause").route(post().to(tool::pause)))
                .service(at("/remove").route(post().to(tool::remove))),
        )
        .service(at("/policies").route(get().to(editor::open_policies)).route(post().to(editor::submit_policies)))
        .service(at("/upstreams").route(get().to(tools::upstreams)))
        .service(at("/upstreams/{name}/remove").route(post().to(tools::remove_upstream)))
        .service(at("/secrets").route(get().to(secrets::list)).route(post().to(secrets::put)))
        .service(at("/secrets/{name}/remove").route(post().to(secrets::remove)))
        .service(at("/keys").route(get().to(keys::list)).route(post().to(keys::create)))
        .service(at("/keys/{id}/rotate").route(post().to(keys::rotate)))
        .service(at("/keys/{id}/revoke").route(post().to(keys::revoke)))
        .service(at("/members").route(get().to(members::list)).route(post().to(members::invite)))
        .service(at("/members/{id}/change").route(post().to(members::change)))
        .service(at("/members/{id}/remove").route(post().to(members::remove)))
        .service(at("/notifications").route(get().to(notifications::show)).route(post().to(notifications::put)))
        .service(at("/deliveries/{id}/retry").route(post().to(notifications::retry)))
        .service(at("/audit").route(get().to(audit::show)))
        .service(at("/audit/export").route(get().to(audit::export)))
        .service(at("/settings").route(get().to(settings::show)))
        .service(at("/settings/pause").route(post().to(settings::pause)))
        .service(at("/settings/retention").route(post().to(settings::set_retention)))
        .service(at("/settings/sso").route(post().to(settings::set_sso)))
        .service(at("/operator").route(get().to(operator::list)).route(post().to(operator::create)))
        .service(at("/operator/logout").route(post().to(operator::logout)))
        .service(
            scope("/operator/organisations/{slug}")
                .service(at("").route(get().to(operator::show)))
                .service(at("/limits").route(post().to(operator::set_limits)))
                .service(at("/suspension").route(post().to(operator::suspend)))
                .service(at("/export").route(post().to(operator::export)))
                .service(at("/delete").route(post().to(operator::delete))),
        );
    for (path, content_type, content) in [
        ("/assets/app.css", "text/css; charset=utf-8", include_str!("../assets/app.css")),
        ("/assets/mail.css", "text/css; charset=utf-8", include_str!("../assets/mail.css")),
        ("/assets/reference.css", "text/css; charset=utf-8", include_str!("../assets/reference.css")),
        ("/assets/app.js", "text/javascript; charset=utf-8", include_str!("../assets/app.js")),
        ("/assets/editor.js", "text/javascript; charset=utf-8", include_str!("../assets/editor.js")),
        ("/assets/keyboard.js", "text/javascript; charset=utf-8", include_str!("../assets/keyboard.js")),
        ("/assets/live.js", "text/javascript; charset=utf-8", include_str!("../assets/live.js")),
        ("/assets/icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
    ] {
        let serve = move || async move {
            HttpResponse::Ok().content_type(content_type).insert_header(("cache-control", "max-age=300")).body(content)
        };
        config.service(at(path).route(get().to(serve)));
    }
}

/// A page for those who have not signed in, and its form.
fn door(path: &str, door: Door) -> Resource {
    at(path)
        .route(get().to(move |visitor| login::show(visitor, door)))
        .route(post().to(move |visitor| login::submit(visitor, door)))
}
