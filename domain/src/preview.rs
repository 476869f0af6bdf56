//! What a reviewer is shown of a write.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::json::{Json, scalar_text};
use crate::operation::{Facts, Operation};
use crate::prepare::PrepareError;
use crate::privacy::Redactor;
use crate::text::shorten;
use crate::tool::Tool;
use crate::value::{EvalError, Variable};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    pub summary: String,
    pub fields: Json,
}

impl Preview {
    pub fn of(tool: &Tool, facts: &Facts) -> Result<Self, PrepareError> {
        let masked = facts.masked(&mut |_| {});
        let (scope, arguments) = (masked.scope(), &*masked.arguments);
        let review = &tool.behavior.review;

        let summary = review.summary.as_ref().and_then(|summary| summary.evaluate(&scope).ok().flatten());
        let summary = summary
            .as_deref()
            .and_then(scalar_text)
            .map_or_else(|| tool.name().to_owned(), |line| line.replace(['\r', '\n'], " "));

        let Some(templates) = &review.preview else {
            let mut fields = arguments.clone();
            for (input, _) in tool.dependencies.iter().filter(|it| !it.is_only_if_missing).flat_map(|it| &it.fills) {
                let Some((name, parents)) = input.names().split_last() else { continue };
                parents
                    .iter()
                    .try_fold(&mut fields, |it, name| it.get_mut(name))
                    .and_then(Value::as_object_mut)
                    .map(|it| it.remove(name));
            }
            return Ok(Self { summary, fields: Json::of(&fields) });
        };
        let mut fields = Map::new();
        for (name, template) in templates {
            match template.evaluate(&scope) {
                Ok(Some(value)) => drop(fields.insert(name.clone(), value.into_owned())),
                Ok(None) => {}
                // An optional argument is left out. Any other gap is shown, or the reviewer would not know of it.
                Err(EvalError::Missing(input))
                    if tool.schema.declared().is_some_and(|it| it.contains(&input))
                        && arguments.get(&input).is_none() => {}
                Err(error @ EvalError::Missing(_)) => {
                    drop(fields.insert(name.clone(), format!("[not computed: {error}]").into()))
                }
                Err(error) => return Err(PrepareError(format!("in the preview's `{name}`, {error}"))),
            }
        }
        Ok(Self { summary, fields: Json::of(&fields) })
    }
}

/// All that a reviewer may see of an operation, whether or not it needed a review.
pub struct Disclosure {
    pub preview: Preview,
    /// Every argument, with its defaults.
    pub arguments: Value,
    pub target: Option<Value>,
    /// As it is sent, but for hidden values and the credentials that are added on sending.
    pub request: Option<String>,
}

impl Disclosure {
    pub fn summary(operation: &Operation, tool: &Tool) -> String {
        match (operation.plan.preview(), &tool.behavior.review.summary) {
            (Some(preview), _) => preview.summary.clone(),
            (None, Some(_)) => {
                Preview::of(tool, &Facts::of(operation, tool)).map_or_else(|_| tool.name().to_owned(), |it| it.summary)
            }
            (None, None) => tool.name().to_owned(),
        }
    }

    pub fn of(operation: &Operation, tool: &Tool) -> Self {
        let facts = Facts::of(operation, tool);
        let preview = operation.plan.preview().cloned().or_else(|| Preview::of(tool, &facts).ok());
        // A hidden value may be sent under another name, so the request is cleared of the values themselves.
        let mut redactor = Redactor::default();
        let masked = facts.masked(&mut |hidden| redactor.add_all_in(hidden));
        let (arguments, target) =
            (masked.arguments.clone().into_owned(), masked.scope().get(Variable::Target).cloned());
        redactor.forget_those_in(&format!("{} {}", json!([arguments, target]), tool.request.base));
        let request = operation.plan.request().map(|request| {
            let headers = String::from_iter(request.headers.iter().map(|(name, value)| format!("\n{name}: {value}")));
            let text =
                format!("{} {}{headers}\n\n{}", request.method, request.url, String::from_utf8_lossy(&request.body));
            redactor.text(text.trim_end_matches('\n').to_owned())
        });
        let preview =
            preview.unwrap_or_else(|| Preview { summary: tool.name().to_owned(), fields: Json::of(&arguments) });
        Self { preview, arguments, target, request }
    }
}

/// For the trail and the audit. A hidden value is named, and not shown.
pub fn edits_in_words(tool: &Tool, before: Value, after: Value) -> String {
    let names = [&before, &after].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    let changed = BTreeSet::from_iter(names.filter(|name| before.get(name) != after.get(name)).cloned());
    let shown = [before, after].map(|mut arguments| {
        tool.response.private_fields.mask(&mut arguments, &mut |_| {});
        arguments
    });
    let change = |name: &String| {
        let [from, to] = shown
            .each_ref()
            .map(|it| it.get(name).map_or("nothing".into(), |value| shorten(&value.to_string(), 200).into_owned()));
        format!(" {} was {from}, and is {to}.", shorten(name, 100))
    };
    format!("Edited the arguments.{}", shorten(&String::from_iter(changed.iter().map(change)), 4000))
}
