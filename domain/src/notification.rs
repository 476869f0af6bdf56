//! Who is told of what, and in which words. A notice has ids, the summary and a link, and never arguments.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

use crate::config::ToolScope;
use crate::fingerprint::{Digest, Hasher};
use crate::id::OperationId;
use crate::json::Json;
use crate::operation::{Operation, Outcome, Status};
use crate::preview::Disclosure;
use crate::text::{shorten, spell_out};
use crate::tool::Tool;

const SUMMARY_CHARACTERS: usize = 300;
const LONGEST_REMINDER_PAUSE: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, EnumString, IntoStaticStr, VariantNames)]
pub enum Topic {
    #[serde(rename = "confirmation.requested")]
    #[strum(serialize = "confirmation.requested")]
    ConfirmationRequested,
    #[serde(rename = "operation.escalated")]
    #[strum(serialize = "operation.escalated")]
    Escalated,
    #[serde(rename = "operation.settled")]
    #[strum(serialize = "operation.settled")]
    Settled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subscription {
    pub to: Destination,
    pub topics: Vec<Topic>,
    pub tools: ToolScope,
    /// Zero for no reminders.
    pub remind_after: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Destination {
    Webhook {
        url: String,
        secret: String,
    },
    /// The secret is the address.
    Slack {
        secret: String,
    },
    /// With no group, everyone who may decide.
    Email {
        group: Option<String>,
    },
}

impl Subscription {
    pub fn wants(&self, topic: Topic, tool: &str) -> bool {
        self.topics.contains(&topic) && self.tools.includes(tool)
    }

    /// The pause before the reminder with this number, from 1. It doubles, up to a day.
    pub fn pause_before(&self, reminder: u32) -> Option<Duration> {
        (!self.remind_after.is_zero())
            .then(|| crate::time::backoff(self.remind_after, reminder, LONGEST_REMINDER_PAUSE, 0))
    }
}

impl Destination {
    pub fn secret(&self) -> Option<&String> {
        match self {
            Self::Webhook { secret, .. } | Self::Slack { secret } => Some(secret),
            Self::Email { .. } => None,
        }
    }
}

/// The name by which a stored delivery finds its subscription again.
impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Webhook { url, .. } => write!(f, "webhook {url}"),
            Self::Slack { secret } => write!(f, "slack {secret}"),
            Self::Email { group: Some(group) } => write!(f, "email to the group {group}"),
            Self::Email { group: None } => f.write_str("email to reviewers"),
        }
    }
}

impl Topic {
    /// What a revision has to tell. Each comes with a mark that is the same whenever the news is.
    pub fn between(before: Option<&Operation>, after: &Operation) -> Vec<(Self, Digest)> {
        let is_news = |topic: &Self| {
            let mark = topic.mark(after)?;
            match before.and_then(|before| topic.mark(before)) {
                None => Some((*topic, mark)),
                Some(earlier) if earlier == mark => None,
                // It is news even if it has been in this very state before.
                Some(_) => {
                    Some((*topic, Hasher::new("change").bytes(mark.0).bytes(after.revision.to_be_bytes()).finish()))
                }
            }
        };
        [Self::ConfirmationRequested, Self::Escalated, Self::Settled].iter().filter_map(is_news).collect()
    }

    /// Nothing if the operation is not in this topic's state.
    fn mark(self, operation: &Operation) -> Option<Digest> {
        let (progress, plan) = (&operation.progress, &operation.plan);
        let state = match self {
            // A refresh issues a new confirmation, and asks nothing new of anyone.
            Self::ConfirmationRequested => operation.confirmation().map(|_| {
                let quorums = Vec::from_iter(operation.demands().iter().map(|demand| &demand.quorum));
                serde_json::json!([
                    progress.review_deadline,
                    progress.recoveries,
                    plan.tool_version,
                    plan.secrets_version,
                    quorums
                ])
            })?,
            Self::Escalated => progress.escalation.as_ref()?.opened_at.millis().into(),
            // A bulk write speaks for its items.
            Self::Settled => operation
                .settlement()
                .filter(|_| operation.parent().is_none())
                .map(|it| serde_json::json!([it.outcome, it.at]))?,
        };
        Some(Hasher::new(self.into()).bytes(operation.id.0).json(&state).finish())
    }
}

/// A webhook's body, as Standard Webhooks shapes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Notice {
    #[serde(rename = "type")]
    pub topic: Topic,
    pub timestamp: String,
    pub data: About,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct About {
    pub organisation: String,
    pub operation_id: OperationId,
    pub tool: String,
    pub status: Status,
    pub outcome: Outcome,
    pub record_id: Option<String>,
    pub summary: String,
    pub metadata: Option<Json>,
    pub url: String,
    /// From 1, if it repeats an escalation that is still open.
    pub reminder: Option<u32>,
}

impl About {
    pub fn of(operation: &Operation, tool: &Tool, organisation: &str, public_url: &str) -> Self {
        Self {
            organisation: organisation.to_owned(),
            operation_id: operation.id,
            tool: operation.call.tool.clone(),
            status: operation.status(),
            outcome: operation.outcome(),
            record_id: operation.record_id().map(str::to_owned),
            summary: shorten(&Disclosure::summary(operation, tool), SUMMARY_CHARACTERS).into(),
            metadata: operation.call.metadata.clone(),
            url: format!("{public_url}/operations/{}", operation.id),
            reminder: None,
        }
    }
}

impl Notice {
    /// One line, for a person.
    pub fn headline(&self) -> String {
        let what = match (self.topic, self.data.reminder) {
            (Topic::ConfirmationRequested, _) => "Approval needed".into(),
            (Topic::Escalated, None) => "An outcome needs a person".into(),
            (Topic::Escalated, Some(_)) => "Reminder: an outcome still needs a person".into(),
            (Topic::Settled, _) => format!("Ended as {}", <&str>::from(self.data.outcome)),
        };
        format!("{what}: {}", spell_out(&self.data.summary))
    }

    /// The summary goes in a plain-text block, where Slack makes no link, mention or formatting of it.
    pub fn for_slack(&self) -> serde_json::Value {
        let About { tool, url, .. } = &self.data;
        serde_json::json!({
            "text": format!("Writgate: {} for {tool}", <&str>::from(self.topic)),
            "blocks": [
                {"type": "section", "text": {"type": "plain_text", "text": shorten(&self.headline(), 2900), "emoji": false}},
                {"type": "section", "text": {"type": "mrkdwn", "text": format!("`{tool}` · <{url}|Open in Writgate>")}},
            ],
        })
    }

    pub fn for_email(&self) -> String {
        let About { organisation, tool, url, .. } = &self.data;
        format!(
            "Open it in Writgate:\n{url}\n\nOrganisation: {organisation}\nTool: {tool}\n{}\n\n\
             The last line holds an agent's words. Replying to this message decides nothing.\n",
            self.headline()
        )
    }
}
