//! What a set of policies would have made of writes that have already happened.

use std::collections::HashMap;

use bigdecimal::BigDecimal;
use schemars::JsonSchema;
use serde::Serialize;

use crate::operation::{Facts, Operation, Outcome};
use crate::policy::{Charge, Policies};
use crate::tool::Tool;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case", tag = "verdict", content = "reason")]
pub enum Judgement {
    Allow,
    Review(String),
    Deny(String),
}

/// Is shown writes oldest first. Its budgets count only those.
pub struct WhatIf {
    policies: Policies,
    charged: HashMap<String, Vec<Charge>>,
}

impl WhatIf {
    pub fn under(policies: Policies) -> Self {
        Self { policies, charged: HashMap::new() }
    }

    pub fn judge(&mut self, operation: &Operation, tool: &Tool) -> Judgement {
        let (call, facts) = (&operation.call, Facts::of(operation, tool));
        let rule = |full: &[String]| self.policies.judge(call, tool, &facts, &[], full, call.at);
        let ruling = rule(&[]).and_then(|first| {
            let full = first.charges.iter().filter(|charge| self.overflows(charge, operation));
            rule(&Vec::from_iter(full.map(|charge| charge.budget.clone())))
        });
        let ruling = match ruling {
            Ok(ruling) => ruling,
            Err(denial) => return Judgement::Deny(denial),
        };
        for charge in ruling.charges.into_iter().filter(|_| operation.outcome() != Outcome::Failed) {
            self.charged.entry(charge.budget.clone()).or_default().push(charge);
        }
        let asked = Vec::from_iter(ruling.demands.iter().map(|demand| {
            let group = demand.quorum.group.as_ref().map(|group| format!(" from {group}")).unwrap_or_default();
            let approvals = match demand.quorum.approvals {
                1 => "an approval".into(),
                count => format!("{count} approvals"),
            };
            format!("\"{}\" asks for {approvals}{group}.", demand.policy)
        }));
        if asked.is_empty() { Judgement::Allow } else { Judgement::Review(asked.join(" ")) }
    }

    fn overflows(&self, charge: &Charge, operation: &Operation) -> bool {
        self.policies.budget(&charge.budget).is_some_and(|budget| {
            let earlier = self.charged.get(&charge.budget).into_iter().flatten();
            let in_period = earlier.filter(|it| it.bucket_ends_at + budget.per > operation.call.at).chain([charge]);
            in_period.filter_map(|it| it.amount.parse::<BigDecimal>().ok()).sum::<BigDecimal>() > budget.limit
        })
    }
}
