//! An organisation's effect policies. They only tighten what tools allow, and all that apply hold together.

use std::time::Duration;

use bigdecimal::{BigDecimal, Signed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::{EnumString, VariantNames};

use crate::call::Call;
use crate::config::ToolScope;
use crate::operation::Facts;
use crate::time::Timestamp;
use crate::tool::{EffectKind, Tool};
use crate::value::effort::metered;
use crate::value::{Expression, Needs, Variable};

/// A period is counted in this many buckets. A charge counts until its whole bucket has left the period.
const BUCKETS: u32 = 200;

#[derive(Clone, Debug, Default)]
pub struct Policies {
    /// The epoch at which they last changed.
    pub version: i64,
    pub list: Vec<Policy>,
    /// What any of them reads, so that it is converted once for all.
    pub needs: Needs,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub name: String,
    pub tools: ToolScope,
    pub effects: Option<Vec<EffectKind>>,
    /// With its text, to say why it applied.
    pub when: Option<(Expression, String)>,
    pub deny: Option<String>,
    pub review: Option<Quorum>,
    pub budget: Option<Budget>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quorum {
    pub approvals: u32,
    pub group: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Budget {
    pub sum: Expression,
    pub limit: BigDecimal,
    pub per: Duration,
    pub over: Over,
}

#[derive(Clone, Copy, Debug, PartialEq, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Over {
    Review,
    Deny,
}

/// A policy's call for review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Demand {
    pub policy: String,
    pub reason: String,
    pub quorum: Quorum,
}

/// What an operation has reserved of a budget, which is known by its policy's name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub budget: String,
    /// In decimal digits.
    pub amount: String,
    pub bucket_ends_at: Timestamp,
    /// It did not fit, and is reserved all the same while a person decides.
    pub is_over: bool,
}

/// What the policies ask of a write that they do not deny.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ruling {
    pub version: i64,
    pub demands: Vec<Demand>,
    pub charges: Vec<Charge>,
}

impl Policies {
    /// `held` is what the operation has reserved so far, and `full` the budgets that the ledger found
    /// to have no room for it. A denial says which policy made it, and why.
    pub fn judge(
        &self,
        call: &Call,
        tool: &Tool,
        facts: &Facts,
        held: &[Charge],
        full: &[String],
        now: Timestamp,
    ) -> Result<Ruling, String> {
        metered(|| self.rule_on(call, tool, facts, held, full, now))
    }

    fn rule_on(
        &self,
        call: &Call,
        tool: &Tool,
        facts: &Facts,
        held: &[Charge],
        full: &[String],
        now: Timestamp,
    ) -> Result<Ruling, String> {
        let about = self.needs.has(Variable::Tool).then(|| json!({"id": tool.id, "effect": tool.behavior.effect}));
        let agent = self
            .needs
            .has(Variable::Agent)
            .then(|| json!({"id": call.agent.key, "name": call.agent.name, "subject": call.subject()}));
        let scope = &facts.scope().with(Variable::Tool, &about).with(Variable::Agent, &agent);
        let mut ruling = Ruling { version: self.version, ..Ruling::default() };
        let covers = |policy: &&Policy| {
            policy.tools.includes(&tool.id)
                && policy.effects.as_ref().is_none_or(|it| it.contains(&tool.behavior.effect))
        };
        let variables = std::cell::LazyCell::new(|| self.needs.convert(scope));
        let may_apply =
            |policy: &&Policy| policy.when.as_ref().is_none_or(|(when, _)| when.at_a_glance(scope) != Some(false));
        for policy in self.list.iter().filter(covers).filter(may_apply) {
            let cause = match policy.when.as_ref().map(|(when, text)| (when.holds_in(&variables), text)) {
                Some((Ok(false), _)) => continue,
                Some((Ok(true), text)) => format!("It applies because {text}."),
                Some((Err(error), _)) => format!("It applies because its condition could not be evaluated: {error}."),
                None => "It applies to every such write.".into(),
            };
            let deny = |why: &str| Err(format!("The policy \"{}\" forbids this write. {why}", policy.name));
            let demand = |reason, quorum| Demand { policy: policy.name.clone(), reason, quorum };
            if let Some(message) = &policy.deny {
                return deny(&format!("{message} {cause}"));
            }
            let Some(budget) = &policy.budget else {
                ruling.demands.extend(policy.review.clone().map(|quorum| demand(cause, quorum)));
                continue;
            };
            let amount = budget
                .sum
                .evaluate_in(&variables)
                .ok()
                .and_then(|sum| sum.as_number()?.as_str().parse::<BigDecimal>().ok());
            let charge = amount
                .filter(|amount| !amount.is_negative())
                .map(|amount| budget.charge(&policy.name, &amount, held, full, now));
            let limit = format!(
                "its budget of {} for each {}",
                budget.limit.to_plain_string(),
                humantime::format_duration(budget.per)
            );
            let over = match &charge {
                Some(charge) => charge.is_over.then(|| format!("It would go over {limit}.")),
                None => Some(format!("Its sum is negative or could not be evaluated, which counts as over {limit}.")),
            };
            match over {
                Some(why) if budget.over == Over::Deny => return deny(&why),
                Some(why) => ruling
                    .demands
                    .push(demand(why, policy.review.clone().unwrap_or(Quorum { approvals: 1, group: None }))),
                None => {}
            }
            ruling.charges.extend(charge);
        }
        Ok(ruling)
    }

    pub fn budget(&self, name: &str) -> Option<&Budget> {
        self.list.iter().find(|policy| policy.name == name)?.budget.as_ref()
    }
}

impl Budget {
    /// A charge that has not changed keeps its place in the period.
    fn charge(&self, name: &str, amount: &BigDecimal, held: &[Charge], full: &[String], now: Timestamp) -> Charge {
        let amount = amount.normalized().to_plain_string();
        let width = (self.per / BUCKETS).as_millis().max(1) as i64;
        let new = |amount| Charge {
            budget: name.to_owned(),
            amount,
            bucket_ends_at: Timestamp::from_millis((now.millis() / width + 1) * width),
            is_over: full.iter().any(|it| it == name),
        };
        held.iter()
            .find(|charge| charge.budget == name && charge.amount == amount)
            .cloned()
            .unwrap_or_else(|| new(amount))
    }
}
