//! Deciding several writes at once. Each is shown whole, and is decided under its own confirmation.

use askama::Template;
use futures_util::future::{join_all, try_join_all};

use writgate_domain::refusal::Refusal;
use writgate_engine::access::{Access, MayConfirm, MayDecide};
use writgate_engine::{Decision, Wait};

use crate::case::Case;
use crate::fields::Fields;
use crate::frame::Frame;
use crate::list::List;
use crate::mail::{is_for_an_email, leave_to_its_own_page};
use crate::page::{Answer, redirect};
use crate::queues::Row;
use crate::session::Member;
use crate::show::{Text, When};

/// One page of the inbox.
const MAX_AT_ONCE: usize = 50;

type Reviewer = Member<MayDecide>;

#[derive(Template)]
#[template(path = "batch.html")]
struct BatchPage {
    frame: Frame,
    /// What the last form has settled.
    decided: Vec<Row>,
    cases: Vec<Case>,
    /// Whether the cases are those whose decisions could not be taken.
    is_again: bool,
}

impl BatchPage {
    fn typed(&self, field: &str, case: &Case) -> String {
        self.frame.typed_or(&format!("{field}:{}", case.operation.id), "")
    }

    /// A mark is kept only on the very request that it was made on.
    fn is_marked(&self, case: &Case, verdict: &str) -> bool {
        self.typed("verdict", case) == verdict && !self.has_changed(case)
    }

    fn has_changed(&self, case: &Case) -> bool {
        self.is_again && self.typed("binding", case) != case.binding()
    }
}

pub async fn open(member: Reviewer) -> Answer {
    let cases =
        try_join_all(at_most(member.form.named("pick:"))?.into_iter().map(|id| Case::renewed(&member, id))).await?;
    let ids = Vec::from_iter(cases.iter().map(|case| case.operation.id.to_string())).join(",");
    Ok(redirect(&if ids.is_empty() {
        List::Approvals.path().into()
    } else {
        format!("/approvals/together?{}", Fields::default().with("ids", &ids))
    }))
}

pub async fn show(member: Reviewer) -> Answer {
    let ids = member.query.list("ids");
    let cases = try_join_all(at_most(ids.iter())?.into_iter().map(|id| Case::of(&member, id))).await?;
    let page = BatchPage {
        frame: Frame::of(&member, List::Approvals.path()).await?,
        cases: cases.into_iter().map(leave_to_its_own_page).collect(),
        decided: Vec::new(),
        is_again: false,
    };
    page.frame.render(&page)
}

pub async fn decide(member: Reviewer) -> Answer {
    let (confirmer, ids) = (member.reader.clone().require().await?, at_most(member.form.named("shown:"))?);
    // If they are too large to show together, that is said before any is decided.
    try_join_all(ids.iter().map(|id| member.engine.operation(&member.reader, id, Wait::NONE))).await?;
    let outcomes = join_all(ids.iter().map(|id| decide_one(&member, &confirmer, id))).await;
    let (mut decided, mut cases) = (Vec::new(), Vec::new());
    for (id, outcome) in ids.into_iter().zip(outcomes) {
        let case = if outcome.is_ok() { Case::of(&member, id).await? } else { Case::renewed(&member, id).await? };
        let case = leave_to_its_own_page(case);
        match outcome {
            Ok(()) => decided.push(Row::of(&member, &case.operation).await?),
            Err(_) if case.confirmation.is_some() && case.is_needed => cases.push(case),
            Err(refusal) => decided.push(Row {
                remark: Some(Text(format!("Your decision was not taken. {}", refusal.detail))),
                ..Row::of(&member, &case.operation).await?
            }),
        }
    }
    let page = BatchPage { frame: Frame::of(&member, List::Approvals.path()).await?, decided, cases, is_again: true };
    page.frame.render(&page)
}

async fn decide_one(member: &Reviewer, confirmer: &Access<MayConfirm>, id: &str) -> Result<(), Refusal> {
    let [confirmation, verdict, reason] =
        ["shown", "verdict", "reason"].map(|field| member.form.given(&format!("{field}:{id}")));
    let (engine, confirmation) = (&member.engine, confirmation.unwrap_or_default());
    let outcome = match verdict.as_deref() {
        None if reason.is_some() => return Err(Refusal::invalid_input("It has a reason, and no mark.")),
        verdict => match verdict.unwrap_or(member.form.text("unmarked")) {
            "approve" if is_for_an_email(member, &confirmation).await? => {
                return Err(Refusal::invalid_input("An email is sent from its own page, which shows it whole."));
            }
            "approve" => engine.confirm(confirmer, &confirmation, Decision::default(), Wait::USUAL).await,
            "reject" => engine.reject(confirmer, &confirmation, Decision { reason, ..Decision::default() }).await,
            _ => return Ok(()),
        },
    };
    outcome.map(drop).map_err(writgate_engine::Error::into_refusal)
}

fn at_most<T>(ids: impl Iterator<Item = T>) -> Result<Vec<T>, Refusal> {
    let ids = Vec::from_iter(ids.take(MAX_AT_ONCE + 1));
    (ids.len() <= MAX_AT_ONCE)
        .then_some(ids)
        .ok_or_else(|| Refusal::invalid_input(format!("At most {MAX_AT_ONCE} can be decided at once.")))
}
