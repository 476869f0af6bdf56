//! Deciding several writes at once. Each is shown whole, and is decided under its own confirmation.

use askama::Template;
use futures_util::future::{join_all, try_join_all};
use writgate_domain::id::ConfirmationId;
use writgate_domain::refusal::{Code, Refusal};
use writgate_engine::access::{Access, MayConfirm, MayDecide};
use writgate_engine::{Decision, Wait};

use crate::case::Case;
use crate::fields::Fields;
use crate::frame::Frame;
use crate::page::{Answer, PageError, redirect, render};
use crate::queues::{List, Row};
use crate::session::Member;
use crate::show::{Text, When};

/// One page of the inbox.
const MAX_AT_ONCE: usize = 50;

type Reviewer = Member<MayDecide>;

#[derive(Template)]
#[template(path = "batch.html")]
struct BatchPage {
    frame: Frame,
    cases: Vec<Case>,
}

#[derive(Template)]
#[template(path = "decided.html")]
struct DecidedPage {
    frame: Frame,
    rows: Vec<Row>,
    not_taken: usize,
}

/// Renews the confirmations that have lapsed in the inbox, which a GET may not do.
pub async fn open(member: Reviewer) -> Answer {
    let (ids, refresher) = (at_most(member.form.named("pick:"))?, member.reader.clone().require().await?);
    let renew = async |id: &&str| {
        let case = Case::of(&member, id).await?;
        if case.confirmation.is_none() && case.operation.confirmation().is_some() {
            // If it has been decided meanwhile, the page says so.
            let _ = member.engine.refresh(&refresher, id, Wait::USUAL).await;
        }
        Ok::<_, PageError>(case.operation.id.to_string())
    };
    let ids = try_join_all(ids.iter().map(renew)).await?;
    Ok(redirect(&if ids.is_empty() {
        List::Approvals.path().into()
    } else {
        format!("/approvals/together?{}", Fields::default().with("ids", &ids.join(",")))
    }))
}

pub async fn show(member: Reviewer) -> Answer {
    let ids = member.query.list("ids");
    let cases = try_join_all(at_most(ids.iter())?.into_iter().map(|id| Case::of(&member, id))).await?;
    let cases = cases.into_iter().map(crate::mail::leave_to_its_own_page).collect();
    let page = BatchPage { frame: Frame::of(&member, List::Approvals.path()).await?, cases };
    render(&page.frame, &page)
}

pub async fn decide(member: Reviewer) -> Answer {
    let confirmer = member.reader.clone().require().await?;
    let decided = at_most(member.form.named("shown:"))?.into_iter().map(|id| decide_one(&member, &confirmer, id));
    let rows = join_all(decided).await.into_iter().collect::<Result<Vec<_>, _>>()?;
    let not_taken = rows.iter().filter(|(_, is_taken)| !is_taken).count();
    let page = DecidedPage {
        frame: Frame::of(&member, List::Approvals.path()).await?,
        not_taken,
        rows: rows.into_iter().map(|(row, _)| row).collect(),
    };
    render(&page.frame, &page)
}

/// How it stands afterwards, and false if a decision was refused.
async fn decide_one(member: &Reviewer, confirmer: &Access<MayConfirm>, id: &str) -> Result<(Row, bool), PageError> {
    let (engine, form) = (&member.engine, &member.form);
    let confirmation: ConfirmationId = id.parse().map_err(|_| Refusal::stale_confirmation())?;
    let read = async || engine.operation(&member.reader, &confirmation.operation.to_string(), Wait::NONE).await;
    let reason = form.given(&format!("reason:{id}"));
    // A reason says "reject" more surely than an empty mark says "approve".
    let unmarked = if reason.is_some() { "leave" } else { form.text("unmarked") };
    let outcome = match form.given(&format!("verdict:{id}")).as_deref().unwrap_or(unmarked) {
        "approve" if read().await?.call.files.is_some() => {
            Err(Refusal::invalid_input("An email is sent from its own page, which shows it whole.").into())
        }
        "approve" => engine.confirm(confirmer, id, Decision::default(), Wait::USUAL).await,
        "reject" => engine.reject(confirmer, id, Decision { reason, ..Decision::default() }).await,
        _ => read().await,
    };
    Ok(match outcome.map_err(writgate_engine::Error::into_refusal) {
        Ok(operation) => (Row::of(member, &operation).await?, true),
        Err(refusal) => {
            let why = match refusal.code {
                Code::ConfirmationStale => "Not decided: it had expired, changed or been decided since you saw it.",
                _ => &refusal.detail,
            };
            (Row { remark: Some(Text::of(why)), ..Row::of(member, &*read().await?).await? }, false)
        }
    })
}

fn at_most<T>(ids: impl Iterator<Item = T>) -> Result<Vec<T>, Refusal> {
    let ids = Vec::from_iter(ids.take(MAX_AT_ONCE + 1));
    (ids.len() <= MAX_AT_ONCE)
        .then_some(ids)
        .ok_or_else(|| Refusal::invalid_input(format!("At most {MAX_AT_ONCE} can be decided at once.")))
}
