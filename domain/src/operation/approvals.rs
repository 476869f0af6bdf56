//! Whose approval a write still needs: the tool's own approvers', and those that policies call for.

use serde::{Deserialize, Serialize};

use super::trail::Actor;
use super::{Operation, Outcome};
use crate::fingerprint::Digest;
use crate::policy::{Charge, Demand, Quorum};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approver {
    pub actor: Actor,
    pub groups: Vec<String>,
    /// Set for a host, which speaks for one session's end user.
    pub session: Option<String>,
}

/// One approval of one plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub by: Approver,
    pub binding: Digest,
}

/// The members whose approval would count, in a form that the ledger can search.
#[derive(Debug, PartialEq, Serialize)]
pub struct Audience<'a> {
    /// The empty name stands for every reviewer.
    pub groups: Vec<&'a str>,
    pub except: Vec<String>,
}

impl Operation {
    pub fn demands(&self) -> &[Demand] {
        self.progress.ruling.as_ref().map_or(&[], |ruling| &ruling.demands)
    }

    /// What it holds of budgets. Failure gives that back.
    pub fn charges(&self) -> &[Charge] {
        self.progress
            .ruling
            .as_ref()
            .filter(|_| self.outcome() != Outcome::Failed)
            .map_or(&[], |ruling| &ruling.charges)
    }

    /// Whether this approval would bring it closer to being sent.
    pub fn needs_approval_of(&self, approver: &Approver) -> bool {
        let counts_for_policy = self.lacking().any(|quorum| self.counts_for(quorum, approver));
        let is_wanted = match approver.session {
            Some(_) => self.lacks_tools_approval() && self.counts_for_tool(approver),
            None => counts_for_policy || self.takes_any_member(),
        };
        is_wanted && self.progress.signatures.iter().all(|signature| signature.by.actor != approver.actor)
    }

    /// An approval for a policy is the tool's own too, so while one is lacking, nobody else's is of use.
    /// Once the policy that held a write is lifted, nobody in particular is needed.
    fn takes_any_member(&self) -> bool {
        self.lacking().next().is_none()
            && (!self.lacks_tools_approval() || self.plan.approvers().is_some_and(|approvers| approvers.reviewer))
    }

    fn lacking(&self) -> impl Iterator<Item = &Quorum> {
        self.demands().iter().map(|demand| &demand.quorum).filter(|quorum| self.lacks(quorum) > 0)
    }

    /// Nothing unless it waits for review.
    pub fn audience(&self) -> Option<Audience<'_>> {
        self.confirmation()?;
        let is_for_anyone = self.takes_any_member();
        let groups =
            self.lacking().map(|quorum| quorum.group.as_deref().unwrap_or_default()).chain(is_for_anyone.then_some(""));
        let editors = self
            .progress
            .editors
            .iter()
            .filter(|_| !is_for_anyone && self.lacking().all(|quorum| quorum.approvals > 1));
        let except = self.progress.signatures.iter().map(|signature| &signature.by.actor).chain(editors);
        Some(Audience { groups: groups.collect(), except: except.map(Actor::to_string).collect() })
    }

    pub(super) fn is_approved(&self) -> bool {
        self.approvals_lacking() == 0
    }

    /// The fewest approvals that could still complete it.
    pub fn approvals_lacking(&self) -> u32 {
        let for_policies = self.demands().iter().map(|demand| self.lacks(&demand.quorum)).max().unwrap_or(0);
        let is_shared = for_policies > 0 && self.plan.approvers().is_some_and(|approvers| approvers.reviewer);
        for_policies + u32::from(self.lacks_tools_approval() && !is_shared)
    }

    fn lacks_tools_approval(&self) -> bool {
        self.plan.approvers().is_some()
            && !self.progress.signatures.iter().any(|signature| self.counts_for_tool(&signature.by))
    }

    fn counts_for_tool(&self, approver: &Approver) -> bool {
        self.plan
            .approvers()
            .is_some_and(|approvers| if approver.session.is_some() { approvers.host } else { approvers.reviewer })
    }

    fn lacks(&self, quorum: &Quorum) -> u32 {
        quorum
            .approvals
            .saturating_sub(self.progress.signatures.iter().filter(|it| self.counts_for(quorum, &it.by)).count() as u32)
    }

    /// Never a host's; and where several are needed, not that of whoever shaped the request.
    fn counts_for(&self, quorum: &Quorum, approver: &Approver) -> bool {
        approver.session.is_none()
            && quorum.group.as_ref().is_none_or(|group| approver.groups.contains(group))
            && (quorum.approvals == 1 || !self.progress.editors.contains(&approver.actor))
    }
}
