//! Compiles the `response` block, and lists of rules wherever they stand.

use super::values::{self, Answerer, Place, Values};
use crate::document::Field;
use crate::privacy::PrivateFields;
use crate::refusal::Code;
use crate::tool::{Response, Rule, RuleOutcome};
use crate::value::{Path, Template, Variable};

pub fn compile(field: Option<Field>, values: &Values) -> Response {
    let Some(field) = field else { return Response::default() };
    let fields = field.fields(&["id_path", "id", "data", "private_fields", "rules"]);
    let names =
        fields.get("private_fields").into_iter().flat_map(Field::items).filter_map(|name| match name.text()? {
            text if Path::is_meant(text) => name.reject(
                Code::ConfigInvalid,
                "`private_fields` takes names, not paths",
                "A name is hidden at any depth.",
            ),
            text => Some(text.to_owned()),
        });
    Response {
        id: fields.either(&["id_path", "id"]).and_then(|id| match id.name {
            "id_path" => values::path(id).map(|path| Template::Path(Variable::Body, path)),
            _ if values.is_native_bulk() => values.template(id, &values.in_answer().and(&[Variable::Item])),
            _ => values.template(id, &values.in_answer()),
        }),
        // `data` is the upstream's and never an echo, so its paths lead into the answer.
        data: fields.read("data", |data| {
            values.template(data, &values.in_answer().only(&[Variable::Body, Variable::Status, Variable::Headers]))
        }),
        private_fields: PrivateFields(names.collect()),
        rules: rules(fields.get("rules"), values, &values.in_answer(), Judges::Write),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Judges {
    Write,
    Read,
}

pub fn rules(field: Option<Field>, values: &Values, place: &Place, judges: Judges) -> Vec<Rule> {
    field.into_iter().flat_map(Field::items).filter_map(|field| rule(field, values, place, judges)).collect()
}

fn rule(field: Field, values: &Values, place: &Place, judges: Judges) -> Option<Rule> {
    let fields = field.fields(&["when", "outcome", "message_path", "conclusive", "retry_after"]);
    let when = fields.require("when").and_then(|field| {
        let when = values.expression(field, place)?;
        let tells_the_shape = |variable| matches!(variable, Variable::Status | Variable::IsError | Variable::Text);
        // Of an MCP server's answers, such a rule sees only the tool's results.
        if judges == Judges::Write
            && values.answerer != Answerer::Mcp
            && !when.accesses().iter().any(|access| tells_the_shape(access.variable))
        {
            field.warn("this rule does not test `status`", "On an answer of another shape it cannot be evaluated, and the outcome is unknown. Start it with `status == 200 &&`.");
        }
        Some(when)
    });
    let outcome = fields.require("outcome").and_then(|field| match field.one_of()? {
        RuleOutcome::Retry if judges == Judges::Read => {
            field.reject(Code::ConfigInvalid, "only the answer to a write can say `retry`", "Use `failed`.")
        }
        outcome => Some(outcome),
    });
    Some(Rule {
        message_path: fields.read("message_path", values::path),
        retry_after: fields.read("retry_after", |seconds| values.template(seconds, place)),
        is_conclusive: fields.read("conclusive", Field::flag).unwrap_or(false),
        when: when?,
        outcome: outcome?,
    })
}
