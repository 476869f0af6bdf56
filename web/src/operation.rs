//! An operation's page: the decision that it needs, the facts for it, and what has happened so far.

use std::sync::Arc;

use actix_web::web::Path;
use askama::Template;
use writgate_domain::operation::trail::{Entry, Kind};
use writgate_domain::operation::{Operation, Phase, Queue};
use writgate_domain::text::is_invisible;
use writgate_engine::access::MayDecide;

use crate::case::Case;
use crate::frame::Frame;
use crate::list::List;
use crate::mail::Message;
use crate::page::Answer;
use crate::queues::Row;
use crate::session::Member;
use crate::show::{Badge, Fact, Text, When};

/// The timeline has the rest.
const LOOKS_SHOWN: usize = 5;

#[derive(Template)]
#[template(path = "operation.html")]
struct OperationPage {
    frame: Frame,
    case: Case,
    mail: Option<Message>,
    operation: Arc<Operation>,
    notice: String,
    may_decide: bool,
    has_newer_tool: bool,
    similar: Vec<Row>,
    trail: Vec<Entry>,
}

/// For the template.
impl OperationPage {
    fn needs_finding(&self) -> bool {
        matches!(self.operation.queue(), Some(Queue::Doubt | Queue::Escalation)) && !self.operation.is_parent()
    }

    /// Send is not offered meanwhile, since it would send the message as it was.
    fn edits_mail(&self) -> bool {
        self.mail.is_some()
            && self.may_decide
            && self.case.confirmation.is_some()
            && !self.frame.typed("editing").is_empty()
    }

    fn is_moving(&self) -> bool {
        self.operation.status().is_moving() && self.operation.queue() != Some(Queue::Held)
    }

    fn is_in_flight(&self) -> bool {
        matches!(self.operation.progress.phase, Phase::Sending { .. })
    }

    fn can_be_cancelled(&self) -> bool {
        matches!(
            self.operation.progress.phase,
            Phase::Queued { .. } | Phase::Paused { .. } | Phase::Preparing | Phase::Selecting(_)
        )
    }

    /// The runbook, if it is a link that is safe to follow.
    fn runbook_link(&self) -> Option<&str> {
        self.runbook().filter(|text| {
            (text.starts_with("https://") || text.starts_with("http://")) && !text.contains(char::is_whitespace)
        })
    }

    fn runbook(&self) -> Option<&str> {
        let escalated =
            self.operation.progress.escalation.as_ref().and_then(|escalation| escalation.runbook.as_deref());
        escalated.or(self.case.tool.behavior.runbook.as_deref())
    }

    /// A marker is worth searching for only if the request carried it.
    fn was_sent(&self, marker: impl ToString) -> bool {
        self.case.request.as_ref().is_some_and(|request| request.0.contains(&marker.to_string()))
    }

    /// Invisible characters are escaped, since a text box cannot mark them.
    fn editable_arguments(&self) -> String {
        let mut arguments = self.operation.arguments().value();
        self.case.tool.response.private_fields.mask(&mut arguments, &mut |_| {});
        let escape =
            |it: char| String::from_iter(it.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        format!("{arguments:#}").chars().map(|it| if is_invisible(it) { escape(it) } else { it.into() }).collect()
    }

    fn saved_data(&self) -> Vec<Fact> {
        let data = self.operation.settlement().and_then(|settlement| settlement.record.data.as_ref());
        let Some(mut data) = data.map(|data| data.value()) else { return Vec::new() };
        self.case.tool.response.private_fields.mask(&mut data, &mut |_| {});
        Fact::all_of(&data)
    }

    /// Why it is in doubt, and why a person was asked, unless one says both.
    fn reasons(&self) -> Vec<&String> {
        let progress = &self.operation.progress;
        let asked = progress.escalation.as_ref().map(|escalation| &escalation.reason);
        let doubt = progress
            .doubt
            .as_ref()
            .map(|doubt| &doubt.reason)
            .filter(|doubt| asked.is_none_or(|it| !it.contains(*doubt)));
        doubt.into_iter().chain(asked).collect()
    }

    /// What has been seen since the first send, latest first, each with how many times running.
    fn looks(&self) -> Vec<(&Entry, usize)> {
        let since_sending = self.trail.iter().skip_while(|entry| entry.kind != Kind::Sent);
        let looks = Vec::from_iter(since_sending.filter(|entry| matches!(entry.kind, Kind::Read | Kind::LateEvidence)));
        let runs = looks.chunk_by(|a, b| a.detail == b.detail).rev().take(LOOKS_SHOWN);
        runs.map(|run| (run[run.len() - 1], run.len())).collect()
    }

    fn is_own(&self) -> bool {
        self.operation.progress.owner.as_ref().map(|owner| owner.by.to_string()) == self.frame.member
    }
}

pub async fn show(member: Member, id: Path<String>) -> Answer {
    let (engine, reader, case) = (&member.engine, &member.reader, Case::of(&member, &id).await?);
    let (operation, mut similar) = (Arc::clone(&case.operation), Vec::new());
    if matches!(operation.queue(), Some(Queue::Review | Queue::Doubt | Queue::Escalation)) {
        for earlier in engine.similar(&member.access, &operation, &case.tool).await? {
            let remark = match &earlier.differs_in[..] {
                [] => "The very same arguments.".into(),
                names => format!("Differs in {}.", writgate_domain::text::shorten(&names.join(", "), 160)),
            };
            similar.push(Row { remark: Some(Text(remark)), ..Row::of(&member, &earlier.operation).await? });
        }
    }
    let page = OperationPage {
        frame: Frame::of(&member, List::of(&operation).path()).await?,
        notice: member.query.text("notice").into(),
        may_decide: reader.has::<MayDecide>(),
        has_newer_tool: reader
            .config()
            .tools
            .get(&case.tool.id)
            .is_some_and(|current| current.version > case.tool.version),
        trail: engine.trail(reader, &operation).await?,
        similar,
        mail: Message::of(&case),
        operation,
        case,
    };
    page.frame.render(&page)
}
