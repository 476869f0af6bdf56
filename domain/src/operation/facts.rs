//! The variables that an operation offers to its tool's values.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::{Need, Operation};
use crate::evidence::TargetRecord;
use crate::json::Json;
use crate::mail::Action;
use crate::prepare::PrepareError;
use crate::tool::Tool;
use crate::value::effort::metered;
use crate::value::{Scope, Template, Variable};

pub struct Facts<'a> {
    pub arguments: Cow<'a, Value>,
    /// The next look-up, if the arguments are not yet complete.
    pub need: Option<Need<'a>>,
    tool: &'a Tool,
    is_item: bool,
    others: Vec<(Variable, Value)>,
}

impl<'a> Facts<'a> {
    /// For what follows the preparing of a request, which has shown that the dependencies fit.
    pub fn of(operation: &Operation, tool: &'a Tool) -> Self {
        let bare = || Self {
            arguments: Cow::Owned(operation.arguments().value()),
            need: None,
            tool,
            is_item: false,
            others: Vec::new(),
        };
        let arguments = tool.schema.with_defaults(&operation.arguments().value()).into_owned();
        Self::with(operation, tool, Cow::Owned(arguments), operation.plan.target()).unwrap_or_else(|_| bare())
    }

    /// `arguments` have their defaults.
    pub(super) fn with(
        operation: &Operation,
        tool: &'a Tool,
        mut arguments: Cow<'a, Value>,
        target: Option<&TargetRecord>,
    ) -> Result<Self, PrepareError> {
        let (plan, progress) = (&operation.plan, &operation.progress);
        if progress.is_revived {
            // Policies and requests must see what will be done, and not what was first asked.
            let action = <&str>::from(Action::of(&arguments, operation));
            arguments.to_mut()["action"] = action.into();
        }
        let mut known = json!({"id": operation.id, "reference": plan.reference, "reference_digits": plan.reference_digits(), "upstream_key": plan.upstream_key});
        // A send that the ledger has forgotten came no sooner than the call.
        if let Some(at) = progress.first_sent_at.or(operation.is_doubted_since_restore().then_some(operation.call.at)) {
            known["first_sent_at"] = at.to_string().into();
        }
        if let Some(id) = operation.record_id() {
            known["record_id"] = id.into();
        }
        let context = operation.call.user.as_ref().map_or_else(|| Map::new().into(), |user| user.context.value());
        let (mut others, mut need) = (vec![(Variable::Operation, known)], None);
        if !tool.dependencies.is_empty() {
            let filled = plan.inputs.fill(tool, arguments.into_owned(), &context, &[])?;
            (arguments, need) = (Cow::Owned(filled.arguments), filled.need);
            others.extend([(Variable::Dependency, filled.dependency), (Variable::Selection, filled.selection)]);
        }
        others.push((Variable::Context, context));
        others.extend(
            target
                .into_iter()
                .flat_map(|it| [(Variable::Target, it.record.value()), (Variable::TargetHeaders, it.headers.value())]),
        );
        others.extend(
            progress
                .leads
                .as_ref()
                .and_then(|leads| leads.response.as_ref())
                .map(|it| (Variable::Response, Json::value(it))),
        );
        let mut facts = Self { arguments, need, tool, is_item: operation.parent().is_some(), others };
        facts.others.push((Variable::Vars, vars(tool, &facts.scope())));
        Ok(facts)
    }

    pub fn scope(&self) -> Scope<'_> {
        let item = self
            .tool
            .behavior
            .bulk
            .as_ref()
            .filter(|_| self.is_item)
            .and_then(|bulk| bulk.list(&self.arguments).first());
        let scope = Scope::default().with(Variable::Args, &*self.arguments).with(Variable::Item, item);
        self.others.iter().fold(scope, |scope, (variable, value)| scope.with(*variable, value))
    }

    /// As a reviewer may see them. Values are computed again, so that none can bring a hidden one to light.
    pub fn masked(&self, on_hidden: &mut impl FnMut(&Value)) -> Facts<'a> {
        let mut mask = |value: &Value| {
            let mut value = value.clone();
            self.tool.response.private_fields.mask(&mut value, on_hidden);
            value
        };
        let others = self
            .others
            .iter()
            .filter(|(variable, _)| *variable != Variable::Vars)
            .map(|(variable, value)| (*variable, mask(value)))
            .collect();
        let mut masked = Self {
            arguments: Cow::Owned(mask(&self.arguments)),
            need: None,
            tool: self.tool,
            is_item: self.is_item,
            others,
        };
        masked.others.push((Variable::Vars, vars(self.tool, &masked.scope())));
        masked
    }
}

/// One that cannot be computed is left out, so whatever reads it falls on its own safe side.
fn vars(tool: &Tool, scope: &Scope) -> Value {
    let computed = |(name, value): &(String, Template)| Some((name.clone(), value.evaluate(scope).ok()??.into_owned()));
    metered(|| tool.vars.iter().filter_map(computed).collect())
}
