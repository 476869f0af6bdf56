//! Reads: when each is made, and what its finding leads to.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::doubt::MAYBE_ANOTHER_ACCOUNT;
use super::{Effect, LEASE_MARGIN, ReadTicket, Turn};
use crate::evidence::{Finding, Purpose, Record};
use crate::operation::trail::{Actor, Kind};
use crate::operation::{Evidence, Facts, Outcome, Phase, Reads};
use crate::prepare::{PrepareError, Request};
use crate::time::backoff;
use crate::tool::{Connection, Method, PollSource, Tool};
use crate::value::{Scope, Variable};

const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// Once the outcome is settled or a person has been asked, there is no hurry.
const LONGEST_SLOW_PAUSE: Duration = Duration::from_mins(15);
const MISMATCHES_TO_ESCALATE: u32 = 3;

impl Turn<'_> {
    pub(super) fn read_if_due(&mut self, purpose: Purpose) {
        if self.operation.progress.reads.as_ref().is_some_and(|reads| reads.next_at <= self.world.now) {
            self.read(purpose);
        }
    }

    /// A read that cannot be built now never can be, so none is planned after it.
    pub(super) fn read(&mut self, purpose: Purpose) {
        let Err(error) = self.try_read(purpose) else { return };
        let reason = format!("The read cannot be built: {error}.");
        self.note(Kind::Read, &reason);
        self.operation.progress.reads = None;
        match self.operation.progress.phase.clone() {
            Phase::Preparing => self.fail(None, reason),
            Phase::Verifying { record, evidence } => self.save(Outcome::SavedUnverified, evidence, record),
            Phase::Accepted { attempt, .. } => self.fall_into_doubt(attempt, reason, None),
            _ => {}
        }
    }

    pub(super) fn try_read(&mut self, purpose: Purpose) -> Result<(), PrepareError> {
        let (request, connection) = self.read_request(purpose)?;
        let now = self.world.now;
        let reads = self.reads();
        // If this process stops before the finding is committed, the read is due again.
        reads.next_at = now + connection.timeout + LEASE_MARGIN;
        reads.count += 1;
        let ticket = ReadTicket { purpose, began_at: now, revision: self.operation.revision };
        self.effect = Some(Effect::Read { ticket, tool: Arc::clone(self.world.reader), request, connection });
        Ok(())
    }

    /// Leaves a read that was about to be made for the worker.
    pub(super) fn without_effect(mut self) -> Self {
        if self.effect.take().is_some() {
            let now = self.world.now;
            let reads = self.reads();
            (reads.next_at, reads.count) = (now, reads.count - 1);
        }
        self
    }

    fn read_request(&self, purpose: Purpose) -> Result<(Request, Arc<Connection>), PrepareError> {
        let tool = self.world.reader;
        let behavior = &tool.behavior;
        let facts = Facts::of(&self.operation, tool);
        let scope = facts.scope().generating(self.world.random);
        let plain =
            |tool: &Tool, scope: Scope| Ok((tool.request.prepare(&scope, None)?, Arc::clone(&tool.request.connection)));
        let read = match purpose {
            Purpose::Result => return plain(tool, scope),
            Purpose::Dependency => {
                let need = facts.need.as_ref().ok_or(PrepareError("nothing is left to look up".into()))?;
                return plain(
                    &need.dependency.tool,
                    scope.with(Variable::Args, &need.own.arguments).with(Variable::Dependency, &need.own.dependency),
                );
            }
            Purpose::Audience => {
                let asked = self.operation.progress.asking.as_ref().zip(tool.mail.as_ref());
                let (question, mail) = asked.ok_or(PrepareError("nothing is left to look up".into()))?;
                return question.request(mail, scope);
            }
            Purpose::Target => behavior.target.as_ref().map(|target| &target.read),
            Purpose::Verify => behavior.verify.as_ref().map(|verify| &verify.read),
            Purpose::LookUp => behavior.reconcile.as_ref().map(|reconcile| &reconcile.read),
            Purpose::Poll => match (behavior.poll.as_ref().map(|poll| &poll.source), &self.operation.progress.leads) {
                (Some(PollSource::Read(read)), _) => Some(read),
                (_, leads) => {
                    let url = leads
                        .as_ref()
                        .and_then(|leads| leads.poll_url.clone())
                        .ok_or(PrepareError("there is no address to poll".into()))?;
                    let connection = Arc::clone(&self.world.tool.request.connection);
                    return Ok((
                        Request { method: Method::Get, url, headers: connection.headers.clone(), body: Bytes::new() },
                        connection,
                    ));
                }
            },
        };
        let read = read.ok_or(PrepareError("the tool has no such read".into()))?;
        Ok((read.prepare(&scope)?, Arc::clone(&read.request().connection)))
    }

    pub(super) fn read_later(&mut self, purpose: Purpose, retry_after: Option<Duration>) {
        let (tool, now, dice) = (self.world.reader, self.world.now, (self.world.random)());
        let every = match purpose {
            Purpose::Target | Purpose::Dependency | Purpose::Result | Purpose::Audience => Some(tool.retry.backoff),
            Purpose::Poll => tool.behavior.poll.as_ref().map(|poll| poll.every),
            Purpose::Verify => tool.behavior.verify.as_ref().map(|verify| verify.every),
            Purpose::LookUp => tool.behavior.reconcile.as_ref().map(|reconcile| reconcile.every),
        };
        let is_slow = self.operation.progress.escalation.is_some() || self.operation.settlement().is_some();
        let longest = if is_slow { LONGEST_SLOW_PAUSE } else { LONGEST_PAUSE };
        let reads = self.reads();
        reads.next_at =
            now + backoff(every.unwrap_or(longest), reads.count, longest, dice).max(retry_after.unwrap_or_default());
    }

    fn reads(&mut self) -> &mut Reads {
        self.operation.progress.reads.get_or_insert(Reads { next_at: self.world.now, count: 0, mismatches: 0 })
    }

    pub(super) fn on_finding(&mut self, ticket: &ReadTicket, finding: Finding) {
        let operation = &self.operation;
        let is_latest = ticket.revision + 1 == operation.revision;
        match (ticket.purpose, &operation.progress.phase) {
            (Purpose::Target | Purpose::Dependency | Purpose::Result, Phase::Preparing) if is_latest => {
                self.on_prepared_read(ticket, finding)
            }
            (Purpose::Audience, Phase::Preparing) if is_latest => self.on_audience(finding),
            (Purpose::Poll, Phase::Accepted { .. }) => self.on_polled(finding),
            (Purpose::Verify, Phase::Verifying { .. }) => self.on_read_back(finding),
            (Purpose::Verify, Phase::Settled(it)) if it.outcome == Outcome::SavedUnverified => {
                self.on_read_back(finding)
            }
            (Purpose::LookUp, Phase::InDoubt { .. } | Phase::Sending { .. }) if operation.progress.doubt.is_some() => {
                self.on_look_up(ticket.began_at, finding);
            }
            (Purpose::Target | Purpose::Dependency | Purpose::Result | Purpose::Audience, _) => {}
            (_, Phase::Settled(_) | Phase::Verifying { .. } | Phase::Accepted { .. }) => match finding {
                Finding::Saved(record) => self.on_late_success(&record),
                Finding::Alarming(reason) => self.raise_alarm(reason),
                _ => {}
            },
            _ => {}
        }
    }

    fn on_prepared_read(&mut self, ticket: &ReadTicket, finding: Finding) {
        match finding {
            Finding::Offers(offers) => self.on_offers(offers, ticket.began_at),
            Finding::Saved(record) if ticket.purpose == Purpose::Result => {
                self.save(Outcome::Saved, Evidence::Response, record)
            }
            Finding::Target(target) => self.on_target(target),
            Finding::Failed { reason, .. } => self.fail(None, reason),
            other => {
                let (reason, after) = other.into_reason();
                let reason = format!("What it relies on could not be read. {reason}");
                if self.reads().count >= self.world.tool.retry.attempts || !self.world.tool.is_write() {
                    return self.fail(None, reason);
                }
                self.note(Kind::Read, reason);
                self.read_later(ticket.purpose, after);
            }
        }
    }

    pub(super) fn keep_polling(&mut self) {
        if matches!(self.operation.progress.phase, Phase::Accepted { escalate_at, .. } if self.world.now >= escalate_at)
        {
            self.escalate(&Actor::Writgate, "The upstream accepted the write, and has not finished it in time.".into());
        }
        self.read_if_due(Purpose::Poll);
    }

    fn on_polled(&mut self, finding: Finding) {
        let progress = &self.operation.progress;
        let Phase::Accepted { attempt, .. } = progress.phase else { return };
        let speaks_for_all = |is_conclusive| {
            (is_conclusive
                || progress.doubt.as_ref().is_none_or(|doubt| doubt.attempts.iter().all(|it| *it == attempt)))
                && self.has_same_secrets()
        };
        match finding {
            Finding::Saved(_) if !self.has_same_secrets() => {
                self.on_polled(Finding::Differs(MAYBE_ANOTHER_ACCOUNT.into()))
            }
            Finding::Saved(record) => {
                let expects_id = self.world.reader.behavior.poll.as_ref().is_some_and(|poll| poll.id_path.is_some());
                let is_complete = record.id.is_some() || !expects_id;
                self.on_written(record, is_complete, progress.leads.clone().unwrap_or_default(), Evidence::Poll);
            }
            Finding::Failed { reason, is_conclusive } if speaks_for_all(is_conclusive) => {
                self.fail(Some(Evidence::Poll), reason)
            }
            Finding::Failed { reason, .. } | Finding::Differs(reason) => {
                self.operation.progress.reads = None;
                self.fall_into_doubt(attempt, reason, None);
            }
            other => {
                let (reason, after) = other.into_reason();
                self.note(Kind::Read, format!("Polled. {reason}"));
                self.read_later(Purpose::Poll, after);
            }
        }
    }

    /// Whatever a read-back shows, the write is never sent again.
    fn on_read_back(&mut self, finding: Finding) {
        let (written, evidence) = match &self.operation.progress.phase {
            Phase::Verifying { record, evidence } => (record.clone(), Some(*evidence)),
            Phase::Settled(settlement) => (settlement.record.clone(), None),
            _ => return,
        };
        if let Finding::Saved(read) = finding {
            if !self.has_same_secrets() {
                self.note(Kind::Read, format!("Read it back. {MAYBE_ANOTHER_ACCOUNT}"));
                return match evidence {
                    Some(evidence) => self.save(Outcome::SavedUnverified, evidence, written),
                    None => self.operation.progress.reads = None,
                };
            }
            return self.save(
                Outcome::Saved,
                Evidence::ReadBack,
                Record { id: written.id.or(read.id), data: read.data.or(written.data) },
            );
        }
        let is_mismatch = matches!(finding, Finding::Differs(_));
        let (reason, after) = finding.into_reason();
        self.note(Kind::Read, format!("Read it back. {reason}"));
        if let Some(evidence) = evidence {
            self.save_for_now(evidence, written);
        }
        self.reads().mismatches += u32::from(is_mismatch);
        if self.reads().mismatches >= MISMATCHES_TO_ESCALATE {
            self.escalate(
                &Actor::Writgate,
                format!("The write was acknowledged, but reading it back shows something else. {reason}"),
            );
        }
        if self.operation.settlement().is_some_and(|settlement| self.world.now >= settlement.replay_until)
            && self.reads().count >= MISMATCHES_TO_ESCALATE
        {
            self.operation.progress.reads = None;
        } else {
            self.read_later(Purpose::Verify, after);
        }
    }
}
