//! Compiles a policy file.

use std::collections::BTreeSet;

use bigdecimal::{BigDecimal, Signed};
use serde_json::Value;

use super::values::Values;
use super::{MAX_FILE_BYTES, TOP};
use crate::config::ToolScope;
use crate::document::{self, Field, Node, Problems};
use crate::json::scalar_text;
use crate::policy::{Budget, Over, Policies, Policy, Quorum};
use crate::refusal::{Code, Refusal};
use crate::tool::EffectKind;
use crate::value::{Expression, Variable};

pub const MAX_POLICY_FILE_BYTES: usize = MAX_FILE_BYTES / 16;

/// Checks a file whole, and returns it as it is stored.
pub fn check_policies(file: &[u8]) -> Result<Value, Refusal> {
    let problems = Problems::default();
    let root = document::parse(file, &problems);
    root.iter().for_each(|root| drop(read(root, &problems)));
    problems.finish().map(|_| root.map(|root| root.to_json()).unwrap_or_default())
}

pub fn load_policies(stored: &Value, version: i64) -> Result<Policies, Refusal> {
    let problems = Problems::default();
    let policies = read(&Node::from_json(stored, TOP), &problems);
    problems.finish().map(|_| Policies { version, ..policies })
}

fn read(root: &Node, problems: &Problems) -> Policies {
    let (mut policies, mut names) = (Policies::default(), BTreeSet::new());
    for field in Field::root("the file", root, problems)
        .fields(&["policies"])
        .require("policies")
        .into_iter()
        .flat_map(Field::items)
    {
        let Some(policy) = policy(field) else { continue };
        if !names.insert(policy.name.clone()) {
            field.report(
                Code::ConfigInvalid,
                format!("the name `{}` is used twice", policy.name),
                "Give each policy its own name.",
            );
        }
        let expressions =
            policy.when.iter().map(|(when, _)| when).chain(policy.budget.iter().map(|budget| &budget.sum));
        expressions.for_each(|expression| policies.needs.add(expression.accesses()));
        policies.list.push(policy);
    }
    policies
}

fn policy(field: Field) -> Option<Policy> {
    let fields = field.fields(&["name", "tools", "effects", "when", "deny", "review", "budget"]);
    fields.either(&["deny", "review"]);
    if fields.either(&["deny", "budget"]).or(fields.get("review")).is_none() {
        field.report(Code::ConfigInvalid, "a policy needs `deny`, `review` or `budget`", "Say what it does.");
    }
    let effect = |it: Field| match it.one_of()? {
        EffectKind::ReadOnly => {
            it.reject(Code::ConfigInvalid, "policies apply to writes alone", "Use side-effect or destructive.")
        }
        effect => Some(effect),
    };
    Some(Policy {
        tools: tool_scope(fields.get("tools")),
        effects: fields.get("effects").map(|effects| effects.items().filter_map(effect).collect()),
        when: fields.read("when", |when| Some((expression(when)?, scalar_text(when.scalar()?)?.into()))),
        deny: fields.read("deny", Field::text).map(str::to_owned),
        review: fields.get("review").map(|review| review.fields(&["approvals", "group"])).map(|review| Quorum {
            approvals: review.read("approvals", |it| it.count(1..=10)).unwrap_or(1) as u32,
            group: review.read("group", Field::text).map(|group| group.trim().to_lowercase()),
        }),
        budget: fields.read("budget", budget),
        name: fields.require("name")?.text()?.to_owned(),
    })
}

pub(super) fn tool_scope(tools: Option<Field>) -> ToolScope {
    let pattern = |it: Field| match it.text()? {
        text if ToolScope::is_pattern(text) => Some(text.to_owned()),
        _ => it.reject(
            Code::ConfigInvalid,
            "this is not a tool's id or a pattern",
            "Write an id, or a pattern such as refund_*.",
        ),
    };
    ToolScope(tools.map(|tools| tools.items().filter_map(pattern).collect()))
}

fn budget(field: Field) -> Option<Budget> {
    let fields = field.fields(&["sum", "limit", "per", "over"]);
    let (sum, per) = (fields.require("sum").and_then(expression), fields.require("per").and_then(Field::duration));
    let limit = fields.require("limit").and_then(|limit| {
        let number = limit
            .scalar()
            .and_then(|it| it.as_number()?.as_str().parse::<BigDecimal>().ok())
            .filter(|it| !it.is_negative());
        number.or_else(|| {
            limit.reject(
                Code::ConfigInvalid,
                "`limit` must be a number, and not negative",
                "Write digits alone, without quotes.",
            )
        })
    });
    Some(Budget { over: fields.read("over", Field::one_of).unwrap_or(Over::Deny), sum: sum?, limit: limit?, per: per? })
}

fn expression(field: Field) -> Option<Expression> {
    let values = Values::new(None, true, false, None);
    values.expression(field, &values.in_arguments().and(&[Variable::Vars, Variable::Tool, Variable::Agent]))
}
