//! Compiles the four blocks that read from the upstream: `verify`, `reconcile`, `poll` and `target`.

use std::time::Duration;

use super::Sources;
use super::request::{self, Built, Owner};
use super::response::{Judges, rules};
use super::values::{self, Answerer, Noted, OF_MCP_RESULTS, Place, Values};
use crate::document::{Field, Fields};
use crate::refusal::Code;
use crate::tool::{
    Absence, Behavior, Dependency, Expectation, Method, Poll, PollSource, Proof, Read, Reconcile, Response, Target,
    Verify,
};
use crate::value::{Template, Variable};

pub const BLOCKS: [&str; 4] = ["verify", "reconcile", "poll", "target"];
pub const VERIFY_KEYS: &[&str] = &["request", "tool", "arguments", "expect", "every"];
pub const POLL_KEYS: &[&str] =
    &["request", "tool", "arguments", "location_header", "rules", "id_path", "every", "escalate_after"];
pub const TARGET_KEYS: &[&str] = &["request", "tool", "arguments", "id_path", "watch"];
pub const RECONCILE_KEYS: &[&str] = &[
    "request",
    "tool",
    "arguments",
    "items_path",
    "match",
    "id_path",
    "rules",
    "saved_when",
    "absence",
    "every",
    "escalate_after",
    "runbook",
];

pub struct Context<'a, 's> {
    pub sources: &'a Sources<'s>,
    pub values: &'a Values<'a>,
    pub write: Option<&'a Built>,
    pub owner: &'a Owner<'s>,
    pub response: &'a Response,
    pub dependencies: &'a [Dependency],
    /// Whether the write carries `operation.reference`.
    pub sends_reference: bool,
}

pub fn of(behavior: &Behavior) -> impl Iterator<Item = &Read> {
    let polled = behavior.poll.as_ref().and_then(|poll| match &poll.source {
        PollSource::Read(read) => Some(read),
        PollSource::LocationHeader(_) => None,
    });
    let others = [
        behavior.verify.as_ref().map(|it| &it.read),
        behavior.reconcile.as_ref().map(|it| &it.read),
        behavior.target.as_ref().map(|it| &it.read),
    ];
    others.into_iter().chain([polled]).flatten()
}

impl Context<'_, '_> {
    pub fn verify(&self, fields: Fields) -> Option<Verify> {
        let read = self.read(fields, self.values.in_follow_up());
        let every = every(fields, 5);
        let returns_new_id = self
            .response
            .id
            .as_ref()
            .is_some_and(|id| !matches!(id, Template::Path(Variable::Args, _) | Template::Literal(_)));
        let expect = match (fields.get("expect"), self.write?.request.method) {
            (Some(expect), _) => Expectation::When(self.values.expression(expect, &self.in_answer_to(read.as_ref()))?),
            (None, Method::Delete) if !read.as_ref().is_some_and(|read| read.request().is_mcp()) => Expectation::Gone,
            (None, Method::Post) if returns_new_id => Expectation::Exists,
            (None, _) => {
                let hint =
                    "That the record exists does not show that this write changed it. Say what the read must show.";
                return fields.owner.reject(Code::ConfigInvalid, "`verify` needs `expect`", hint);
            }
        };
        Some(Verify { read: read?, expect, every })
    }

    /// Nothing for a block that only says when and how to ask a person.
    pub fn reconcile(&self, fields: Fields) -> Option<Reconcile> {
        let is_for_the_mailbox = |name| self.values.is_mail && name == "every";
        fields.known().find(|it| !["escalate_after", "runbook"].contains(&it.name) && !is_for_the_mailbox(it.name))?;
        let take_notes = || [Noted::Reference, Noted::OwnItem].map(|noted| self.values.take_note_of(noted));
        take_notes();
        let read = self.read(fields, self.values.in_follow_up());
        let proof = self.proof(fields, self.in_answer_to(read.as_ref()));
        let [reads_reference, reads_own_item] = take_notes();
        if self.values.is_native_bulk() && !reads_own_item {
            let hint = "All items share one marker. Use `item` in the request, or the item's own values, such as args.lines[0].sku, in `match`.";
            fields.owner.report(
                Code::ConfigMappingInvalid,
                "the look-up cannot tell the items of a native bulk write apart",
                hint,
            );
        }
        if reads_reference && !self.sends_reference && self.write.is_some() {
            let (message, hint) = (
                "the look-up searches for `operation.reference`, which the write does not send",
                "Map it into the request.",
            );
            match fields.get("absence") {
                Some(absence) => absence.report(Code::ConfigMappingInvalid, message, hint),
                None => fields.owner.warn(message, hint),
            }
        }
        Some(Reconcile {
            id_path: fields.read("id_path", values::path),
            every: every(fields, 2),
            read: read?,
            proof: proof?,
        })
    }

    fn in_answer_to(&self, read: Option<&Read>) -> Place<'static> {
        let is_mcp = read.is_some_and(|read| read.request().is_mcp());
        self.values.in_follow_up_answer().and(if is_mcp { OF_MCP_RESULTS } else { &[] })
    }

    fn proof(&self, fields: Fields, answer: Place) -> Option<Proof> {
        let values = self.values;
        if let Some(saved_when) = fields.get("saved_when") {
            for other in ["items_path", "match", "rules", "absence"] {
                fields.either(&["saved_when", other]);
            }
            return values.expression(saved_when, &answer).map(Proof::SavedWhen);
        }
        let item = answer.clone().and(&[Variable::Item]);
        let items_path = fields.require("items_path").and_then(values::path);
        let matches = fields.require("match").and_then(|it| values.expression(it, &item));
        let absence = fields.read("absence", |absence| {
            let fields = absence.fields(&["after", "complete_when"]);
            let after = fields.require("after").and_then(Field::duration);
            let complete_when = fields.require("complete_when").and_then(|it| values.expression(it, &answer));
            Some(Absence { after: after?, complete_when: complete_when? })
        });
        Some(Proof::Match {
            rules: rules(fields.get("rules"), values, &item, Judges::Read),
            absence,
            items_path: items_path?,
            matches: matches?,
        })
    }

    pub fn poll(&self, fields: Fields) -> Option<Poll> {
        let source = match fields.either(&["location_header", "request", "tool"]) {
            Some(header) if header.name == "location_header" && self.values.answerer == Answerer::Mcp => header.reject(
                Code::ConfigInvalid,
                "an MCP tool's result has no address to poll",
                "Name a read-only `tool` that reports on the work.",
            ),
            Some(header) if header.name == "location_header" => {
                header.text().map(|name| PollSource::LocationHeader(name.to_lowercase()))
            }
            _ => self.read(fields, self.values.in_follow_up()).map(PollSource::Read),
        };
        let answer = self.in_answer_to(match &source {
            Some(PollSource::Read(read)) => Some(read),
            _ => None,
        });
        Some(Poll {
            rules: rules(fields.require("rules"), self.values, &answer, Judges::Read),
            id_path: fields.read("id_path", values::path),
            every: every(fields, 1),
            escalate_after: fields.read("escalate_after", Field::duration).unwrap_or(Duration::from_hours(1)),
            source: source?,
        })
    }

    pub fn target(&self, fields: Fields) -> Option<Target> {
        Some(Target {
            id_path: fields.read("id_path", values::path),
            watch: fields.get("watch").into_iter().flat_map(Field::items).filter_map(values::path).collect(),
            read: self.read(fields, self.values.in_look_up())?,
        })
    }

    fn read(&self, fields: Fields, place: Place) -> Option<Read> {
        let Some(field) = fields.either(&["request", "tool"]) else {
            return fields.owner.reject(
                Code::ConfigInvalid,
                format!("`{}` needs a read", fields.owner.name),
                "Add `request`, or `tool` and `arguments`.",
            );
        };
        if field.name == "tool" {
            let arguments =
                fields.get("arguments").map_or(Some(Template::Map(Vec::new())), |it| self.values.template(it, &place));
            let arguments = arguments?;
            return Some(Read::Tool { tool: self.sources.single_request(field, &arguments)?, arguments });
        }
        fields.either(&["request", "arguments"]);
        let built = request::compile(self.write, field, self.owner, self.values, place)?;
        if !built.is_safe {
            let message = format!("a read cannot be a {} request", built.request.method);
            return field.reject(
                Code::ConfigEffectInvalid,
                message,
                "If it changes nothing, as a search or a GraphQL query does, add `safe: true`.",
            );
        }
        Some(Read::Inline(Box::new(built.request)))
    }
}

fn every(fields: Fields, default_seconds: u64) -> Duration {
    fields.read("every", Field::duration).unwrap_or(Duration::from_secs(default_seconds))
}
