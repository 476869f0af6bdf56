//! The operator's console.

use actix_web::web::Path;
use askama::Template;
use writgate_domain::refusal::Refusal;
use writgate_engine::operator::{CreatedOrganisation, NewOrganisation, OrganisationInfo};
use writgate_engine::{Limits, Listing};

use crate::fields::Fields;
use crate::frame::Frame;
use crate::page::{Answer, PageError, download, redirect};
use crate::session::{Console, OPERATOR_COOKIE};
use crate::show::{Count, When, or_blank};

#[derive(Template)]
#[template(path = "operator/organisations.html")]
struct OrganisationsPage {
    frame: Frame,
    organisations: Listing<OrganisationInfo>,
    created: Option<CreatedOrganisation>,
}

#[derive(Template)]
#[template(path = "operator/organisation.html")]
struct OrganisationPage {
    frame: Frame,
    organisation: OrganisationInfo,
    ranges: String,
}

pub async fn list(console: Console) -> Answer {
    list_with(console, None).await
}

async fn list_with(console: Console, created: Option<CreatedOrganisation>) -> Answer {
    let organisations = console.engine.organisations(&console.operator, &console.query.paging()).await?;
    let page = OrganisationsPage { frame: Frame::of_console(&console), organisations, created };
    page.frame.render(&page)
}

pub async fn create(mut console: Console) -> Answer {
    let [slug, owner] = ["slug", "owner"].map(|name| console.form.text(name).trim().to_lowercase());
    let created = console
        .engine
        .invite_organisation(&console.operator, NewOrganisation { slug, owner, limits: Limits::default() })
        .await;
    let created = console.visit.take(created);
    list_with(console, created).await
}

pub async fn show(console: Console, slug: Path<String>) -> Answer {
    let organisation = console.engine.organisation(&console.operator, &slug).await?;
    let ranges = Vec::from_iter(organisation.limits.egress_allow.iter().map(ToString::to_string)).join(", ");
    let page = OrganisationPage { frame: Frame::of_console(&console), organisation, ranges };
    page.frame.render(&page)
}

pub async fn set_limits(console: Console, slug: Path<String>) -> Answer {
    let outcome =
        async { Ok(console.engine.set_limits(&console.operator, &slug, &limits(&console.form)?).await?) }.await;
    after(console, slug, outcome).await
}

pub async fn suspend(console: Console, slug: Path<String>) -> Answer {
    let outcome = console.engine.set_suspended(&console.operator, &slug, console.form.has("suspended")).await;
    after(console, slug, outcome.map_err(Into::into)).await
}

pub async fn export(console: Console, slug: Path<String>) -> Answer {
    download(console.engine.export_organisation(&console.operator, &slug).await?)
}

pub async fn delete(mut console: Console, slug: Path<String>) -> Answer {
    let outcome = match console.form.text("slug").trim() == *slug {
        true => {
            console.engine.delete_organisation(&console.operator, &slug, console.form.has("abandon_unsettled")).await
        }
        false => Err(Refusal::invalid_input("That is not its slug. Nothing was deleted.").into()),
    };
    match console.visit.note(outcome) {
        Some(()) => Ok(redirect("/operator?done=removed")),
        None => show(console, slug).await,
    }
}

pub async fn logout(console: Console) -> Answer {
    console.engine.close_operator_session(&console.cookie).await?;
    Ok(console.leave("/operator/login", OPERATOR_COOKIE, String::new()))
}

async fn after(mut console: Console, slug: Path<String>, outcome: Result<(), PageError>) -> Answer {
    match console.visit.note(outcome) {
        Some(()) => Ok(redirect(&format!("/operator/organisations/{slug}?done=saved"))),
        None => show(console, slug).await,
    }
}

fn limits(form: &Fields) -> Result<Limits, Refusal> {
    let range = |text: &String| {
        text.parse().map_err(|_| Refusal::invalid_input(format!("{text} is not a range such as 10.1.0.0/16.")))
    };
    Ok(Limits {
        calls_per_second: form.number("calls_per_second")?,
        sends_in_flight: form.number("sends_in_flight")?,
        egress_allow: form.list("egress_allow").iter().map(range).collect::<Result<_, _>>()?,
    })
}
