//! Compiles the `confirmation` block.

use std::time::Duration;

use serde_json::Value;

use super::values::Values;
use crate::document::{Field, Fields};
use crate::privacy::PrivateFields;
use crate::refusal::Code;
use crate::tool::{Approvers, AutoApprove, EffectKind, Review};
use crate::value::Template;

const KEYS: &[&str] = &["required", "ttl_ms", "review_within", "summary", "preview", "auto_approve", "approvers"];
const DEFAULT_TTL: Duration = Duration::from_mins(5);
const DEFAULT_REVIEW_WITHIN: Duration = Duration::from_hours(24);

#[derive(PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum Who {
    Reviewer,
    Host,
}

pub fn compile(
    behavior: Option<Fields>,
    effect: EffectKind,
    values: &Values,
    private_fields: &PrivateFields,
) -> Review {
    let fields = behavior.and_then(|behavior| behavior.get("confirmation")).map(|field| field.fields(KEYS));
    let get = |name| fields.and_then(|fields| fields.get(name));
    let is_sensitive = behavior.and_then(|behavior| behavior.read("sensitive", Field::flag)).unwrap_or(false);

    if effect != EffectKind::ReadOnly
        && get("required").and_then(Field::flag) != Some(true)
        && let Some(place) = get("required").or(fields.or(behavior).map(|fields| fields.owner))
    {
        let hint = "Set `confirmation: {required: true}`. To approve by rule, add `auto_approve`.";
        place.report(Code::ConfigConfirmationInvalid, "a tool with an effect must require confirmation", hint);
    }

    let auto_approve = get("auto_approve").and_then(|field| match field.scalar() {
        Some(Value::Bool(false)) => None,
        _ if values.is_mail => field.reject(
            Code::ConfigConfirmationInvalid,
            "mail cannot be recalled, so sending it is never approved by rule",
            "Remove `auto_approve`.",
        ),
        _ if effect == EffectKind::Destructive || is_sensitive => field.reject(
            Code::ConfigConfirmationInvalid,
            "a destructive or sensitive tool cannot be approved by rule",
            "Remove `auto_approve`.",
        ),
        Some(Value::Bool(true)) => Some(AutoApprove::Always),
        _ => values.expression(field, &values.in_approval()).map(AutoApprove::When),
    });
    let shown = values.in_preview(private_fields);
    let named: Vec<Who> = get("approvers").into_iter().flat_map(Field::items).filter_map(Field::one_of).collect();
    let approvers =
        Approvers { reviewer: named.is_empty() || named.contains(&Who::Reviewer), host: named.contains(&Who::Host) };
    let ttl = get("ttl_ms").and_then(Field::millis).unwrap_or(DEFAULT_TTL);
    Review {
        ttl,
        approvers,
        within: get("review_within").and_then(Field::duration).unwrap_or(if approvers.reviewer {
            DEFAULT_REVIEW_WITHIN
        } else {
            ttl
        }),
        summary: get("summary").and_then(|summary| match values.template(summary, &shown)? {
            Template::Map(_) | Template::List(_) => summary.reject(
                Code::ConfigConfirmationInvalid,
                "`summary` must be one line",
                "Write text, a path or {expr: …}.",
            ),
            line => Some(line),
        }),
        preview: get("preview").map(|preview| values.templates(preview, &shown)),
        auto_approve: auto_approve.unwrap_or_default(),
    }
}
