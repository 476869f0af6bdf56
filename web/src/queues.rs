//! The lists: what waits for approval, what is in doubt, what needs a person, and the search of everything.

use std::sync::Arc;

use askama::Template;
use writgate_domain::envelope::AsText;
use writgate_domain::id::OperationId;
use writgate_domain::operation::Operation;
use writgate_domain::preview::Disclosure;
use writgate_domain::text::shorten;
use writgate_engine::access::{MayAdminister, MayDecide};
use writgate_engine::{Filter, Listing, Paging};

use crate::fields::Fields;
use crate::frame::Frame;
use crate::list::List;
use crate::page::{Answer, PageError, redirect};
use crate::session::Member;
use crate::show::{Badge, Text, When};

/// A list is not where anything is decided. The operation's page shows all of it.
const LINE_CHARACTERS: usize = 160;

#[derive(Template)]
#[template(path = "list.html")]
struct ListPage {
    frame: Frame,
    list: List,
    parts: Vec<Part>,
    is_search: bool,
}

struct Part {
    heading: Option<&'static str>,
    rows: Vec<Row>,
    /// The query of the next page.
    next: Option<String>,
    is_for_deciding: bool,
}

pub struct Row {
    pub id: OperationId,
    pub summary: Text,
    pub tool: String,
    pub agent: Text,
    pub asked: When,
    pub badge: Badge,
    pub deadline: Option<When>,
    /// Why it is held or in doubt, or what it became.
    pub remark: Option<Text>,
    pub owner: Option<Text>,
}

impl Row {
    pub async fn of<P>(member: &Member<P>, operation: &Operation) -> Result<Self, PageError> {
        let (progress, tool) = (&operation.progress, member.engine.tool_of(&member.reader, operation).await?);
        let trouble =
            progress.escalation.as_ref().map(|it| &it.reason).or(progress.doubt.as_ref().map(|it| &it.reason));
        let remark = match operation.confirmation() {
            Some(_) => Some(why_held(operation)),
            None if operation.is_closed() => operation.record_id().map(|id| format!("Record {id}")),
            None => trouble.cloned(),
        };
        Ok(Self {
            id: operation.id,
            summary: Text::of(shorten(&Disclosure::summary(operation, &tool), LINE_CHARACTERS)),
            tool: operation.call.tool.clone(),
            agent: Text::of(&operation.call.agent.name),
            asked: When(operation.call.at),
            badge: Badge::of(operation),
            deadline: operation.confirmation().and(progress.review_deadline).map(When),
            remark: remark.map(|remark| Text::of(shorten(&remark, LINE_CHARACTERS))),
            owner: progress.owner.as_ref().filter(|_| !operation.is_closed()).map(|owner| Text::of(&owner.by)),
        })
    }
}

fn why_held(operation: &Operation) -> String {
    let policies = Vec::from_iter(operation.demands().iter().map(|demand| format!("\"{}\"", demand.policy)));
    let (given, lacking) = (operation.progress.signatures.len(), operation.approvals_lacking() as usize);
    let count = if given + lacking > 1 { format!(" {given} of {} approvals.", given + lacking) } else { String::new() };
    match (&policies[..], operation.plan.approvers()) {
        ([], Some(approvers)) if !approvers.reviewer => "Its tool asks the end user to approve.".into(),
        ([], _) => "Its tool asks for a person's approval.".into(),
        _ => format!("Held by the policy {}.{count}", policies.join(" and ")),
    }
}

pub async fn home(member: Member) -> Answer {
    let is_new = member.reader.has::<MayAdminister>() && member.reader.config().tools.is_empty();
    Ok(redirect(if is_new { "/start" } else { List::Approvals.path() }))
}

pub async fn show(mut member: Member, list: List) -> Answer {
    let parts = match list {
        List::Approvals if member.reader.has::<MayDecide>() => Some(inbox(&member).await?),
        List::Operations => {
            let found = async { part(&member, search(&member.query)?, &member.query).await }.await;
            member.visit.note(found).map(|part| vec![part])
        }
        _ => Some(vec![part(&member, queued(list), &member.query).await?]),
    };
    let is_search = SEARCHED_BY.iter().any(|name| member.query.has(name));
    let mut page =
        ListPage { frame: Frame::of(&member, list.path()).await?, list, parts: parts.unwrap_or_default(), is_search };
    page.parts.retain(|part| !part.rows.is_empty());
    page.frame.render(&page)
}

/// Leads to the oldest write that waits for this member, past the one that they have just seen.
pub async fn next(member: Member<MayDecide>) -> Answer {
    let found = member
        .engine
        .operations(&member.reader, waiting(&member, true), &Paging { limit: Some(1), ..member.query.paging() })
        .await?;
    Ok(redirect(
        &found.items.first().map_or_else(|| List::Approvals.path().to_owned(), |it| format!("/operations/{}", it.id)),
    ))
}

/// What waits for this member comes first, and the rest follows its last page.
async fn inbox(member: &Member) -> Result<Vec<Part>, PageError> {
    let (mut parts, mut query) = (Vec::new(), member.query.clone());
    if !query.has("others") {
        parts.push(Part {
            heading: Some("For you"),
            is_for_deciding: true,
            ..part(member, waiting(member, true), &query).await?
        });
        query = Fields::parse(b"others=yes");
    }
    if parts.iter().all(|part| part.next.is_none()) {
        parts.push(Part {
            heading: Some("Waiting for someone else"),
            ..part(member, waiting(member, false), &query).await?
        });
    }
    Ok(parts)
}

async fn part(member: &Member, filter: Filter, query: &Fields) -> Result<Part, PageError> {
    let Listing::<Arc<Operation>> { items, next_cursor } =
        member.engine.operations(&member.reader, filter, &query.paging()).await?;
    let mut rows = Vec::new();
    for operation in &items {
        rows.push(Row::of(member, operation).await?);
    }
    Ok(Part {
        heading: None,
        rows,
        next: next_cursor.map(|cursor| query.with("cursor", &cursor)),
        is_for_deciding: false,
    })
}

fn queued(list: List) -> Filter {
    Filter { queue: list.queue(), oldest_first: true, ..Filter::default() }
}

fn waiting<P>(member: &Member<P>, is_for_them: bool) -> Filter {
    Filter { needs: member.reader.approver().map(|approver| (approver, is_for_them)), ..queued(List::Approvals) }
}

const SEARCHED_BY: [&str; 7] = ["idempotency_key", "record_id", "tool", "agent", "outcome", "since", "until"];

fn search(query: &Fields) -> Result<Filter, PageError> {
    let time = |name| query.optional(name).map(|time| time.map(|AsText(time)| time));
    Ok(Filter {
        idempotency_key: query.given("idempotency_key"),
        record_id: query.given("record_id"),
        tool: query.given("tool"),
        agent: query.given("agent"),
        outcome: query.optional("outcome")?,
        since: time("since")?,
        until: time("until")?,
        ..Filter::default()
    })
}
