//! Private values that went into a request, and may come back in its answer under another name.

use std::sync::{Arc, OnceLock};

use crate::json::Json;
use crate::operation::{Operation, Plan};
use crate::privacy::{PrivateFields, Redactor};
use crate::tool::Tool;

/// They are looked for only once something needs them, and most answers do not.
pub(super) struct PrivateInputs {
    arguments: Json,
    plan: Arc<Plan>,
    fields: PrivateFields,
    redactor: OnceLock<Redactor>,
}

impl PrivateInputs {
    pub fn of(operation: &Operation, tool: &Tool) -> Self {
        Self {
            arguments: operation.arguments().clone(),
            plan: Arc::clone(&operation.plan),
            fields: tool.response.private_fields.clone(),
            redactor: OnceLock::new(),
        }
    }

    pub fn redactor(&self) -> &Redactor {
        self.redactor.get_or_init(|| self.find())
    }

    fn find(&self) -> Redactor {
        let mut redactor = Redactor::default();
        if !self.fields.0.is_empty() {
            let inputs = [Some(&self.arguments), self.plan.target().map(|target| &target.record)];
            let looked_up = self.plan.inputs.resolved.iter().map(|resolved| &resolved.item);
            for input in inputs.into_iter().flatten().chain(looked_up) {
                self.fields.collect(&input.value(), &mut redactor);
            }
        }
        // Reviewers are not shown these, so the upstream's echo must not show them.
        self.fields.mask(&mut self.arguments.value(), &mut |hidden| {
            hidden.as_str().into_iter().for_each(|text| redactor.add(text))
        });
        redactor
    }
}
