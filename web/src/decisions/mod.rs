//! The forms of an operation's page. Each leads back to that page, and decides only under the
//! confirmation that was on it.

pub mod mail;

use actix_web::web::Path;
use writgate_domain::json;
use writgate_domain::operation::Outcome;
use writgate_domain::refusal::{Code, Refusal};
use writgate_engine::access::{MayConfirm, MayDecide, MayRefresh, MaySteer};
use writgate_engine::{Decision, Error, ResolveRequest, Wait};

use crate::case::Case;
use crate::fields::Fields;
use crate::operation;
use crate::page::{Answer, redirect};
use crate::session::Member;

pub async fn approve(member: Member<MayConfirm>, id: Path<String>) -> Answer {
    let outcome =
        member.engine.confirm(&member.access, member.form.text("confirmation"), Decision::default(), Wait::USUAL).await;
    back_to(member, id, outcome, "decided").await
}

pub async fn reject(member: Member<MayConfirm>, id: Path<String>) -> Answer {
    let decision = Decision { reason: member.form.given("reason"), ..Decision::default() };
    let outcome = member.engine.reject(&member.access, member.form.text("confirmation"), decision).await;
    back_to(member, id, outcome, "decided").await
}

pub async fn edit(member: Member<MayConfirm>, id: Path<String>) -> Answer {
    let edit = async {
        let decision =
            Decision { arguments: Some(json::parse(member.form.text("arguments").as_bytes())?), ..Decision::default() };
        member.engine.edit(&member.access, member.form.text("confirmation"), decision, Wait::USUAL).await
    };
    let outcome = edit.await;
    back_to(member, id, outcome, "edited").await
}

pub async fn refresh(member: Member<MayRefresh>, id: Path<String>) -> Answer {
    // A notice that was on the page must still get to be read.
    let notice = if member.form.has("after") { "renewed" } else { "fresh" };
    let outcome = member.engine.refresh(&member.access, &id, Wait::USUAL).await;
    back_to(member, id, outcome, notice).await
}

pub async fn select(member: Member<MaySteer>, id: Path<String>) -> Answer {
    let [selection, choice] = ["selection", "choice"].map(|name| member.form.text(name).to_owned());
    let outcome = member.engine.select(&member.access, &id, selection, choice, Wait::USUAL).await;
    back_to(member, id, outcome, "chosen").await
}

pub async fn cancel(member: Member<MaySteer>, id: Path<String>) -> Answer {
    let outcome = member.engine.cancel(&member.access, &id).await;
    back_to(member, id, outcome, "decided").await
}

pub async fn own(member: Member<MayDecide>, id: Path<String>) -> Answer {
    let outcome = member.engine.take_ownership(&member.access, &id).await;
    back_to(member, id, outcome, "owned").await
}

pub async fn recheck(member: Member<MayDecide>, id: Path<String>) -> Answer {
    let outcome = member.engine.recheck(&member.access, &id, member.form.has("use_current_tool"), Wait::USUAL).await;
    back_to(member, id, outcome, "looked").await
}

pub async fn resolve(member: Member<MayDecide>, id: Path<String>) -> Answer {
    let (outcome, resubmit) = match member.form.text("finding") {
        "saved" => (Outcome::Saved, false),
        "failed" => (Outcome::Failed, false),
        "resubmit" => (Outcome::Failed, true),
        _ => {
            return back_to(member, id, Err::<(), _>(Refusal::invalid_input("Say whether it was saved.").into()), "")
                .await;
        }
    };
    let request = ResolveRequest {
        outcome,
        record_id: member.form.given("record_id"),
        note: member.form.text("note").into(),
        resubmit,
    };
    let outcome = member.engine.resolve(&member.access, &id, request).await;
    back_to(member, id, outcome, "resolved").await
}

async fn back_to<P, T>(mut member: Member<P>, id: Path<String>, outcome: Result<T, Error>, notice: &str) -> Answer {
    let is_stale = matches!(&outcome, Err(Error::Refused(refusal)) if refusal.code == Code::ConfirmationStale);
    // A redirect would lose what was typed.
    if is_stale
        && member.form.named("").any(|name| !["form_token", "confirmation"].contains(&name))
        && Case::renewed(&member, &id).await?.confirmation.is_some()
    {
        member.visit.query = Fields::parse(b"notice=stale");
        return operation::show(member.with().await?, id).await;
    }
    let notice = if is_stale { Some("stale") } else { member.visit.note(outcome).map(|_| notice) };
    match notice.zip(id.parse::<writgate_domain::id::OperationId>().ok()) {
        Some((notice, id)) => Ok(redirect(&format!("/operations/{id}?notice={notice}"))),
        None => operation::show(member.with().await?, id).await,
    }
}
