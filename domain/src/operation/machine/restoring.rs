//! An operation as a backup has it, which may have gone on in ways that the ledger has forgotten.
//!
//! Whatever it was waiting for, it may have been sent since. It may also have been prepared again,
//! under another upstream key and marker: after an edit, or after an attempt that was not applied
//! and a change of tool or secret. So no resend is safe, even of one that had been sent, and finding
//! nothing proves nothing. Only finding the record, or a person, ends this doubt.

use super::Turn;
use crate::operation::Phase;
use crate::operation::trail::{Actor, Kind};

const REASON: &str = "The database was restored from a backup, and has forgotten what became of it.";
const WARNING: &str = "It may have been sent since, perhaps edited, or under another marker and key.";

impl Turn<'_> {
    pub(super) fn on_restored(&mut self) {
        let progress = &self.operation.progress;
        if !self.world.tool.is_write() || self.operation.is_doubted_since_restore() {
            return;
        }
        let in_flight = match progress.phase {
            // An item that is held moves with its parent, and one that is followed moves by itself.
            Phase::Settled(_) | Phase::Held | Phase::FollowingItems { .. } => return,
            Phase::Accepted { .. } | Phase::Verifying { .. } => return self.read_on_after_restore(),
            Phase::Sending { attempt, .. } => Some(attempt),
            _ => None,
        };
        let reason = format!("{REASON} {WARNING}");
        self.note(Kind::InDoubt, &reason);
        let doubt = self.open_doubt(String::new());
        (doubt.reason, doubt.is_restored) = (reason, true);
        doubt.attempts.extend(in_flight);
        (self.operation.progress.reads, self.operation.progress.asking) = (None, None);
        self.plan_next_move(None);
    }

    /// The upstream has it, so it was never sent again. Its reads can settle it, and any that was under way is lost.
    fn read_on_after_restore(&mut self) {
        let progress = &mut self.operation.progress;
        if let (Some(reads), None) = (&mut progress.reads, &progress.escalation) {
            reads.next_at = self.world.now;
        }
        self.escalate(&Actor::Writgate, REASON.into());
    }
}
