//! Compiles the `behavior` block, and checks it against the request.

use std::time::Duration;

use super::request::Built;
use super::{bulk, dependencies, reads, review};
use crate::document::{Field, Fields};
use crate::refusal::Code;
use crate::tool::{Behavior, Duplicates, EffectKind, Method, RuleOutcome};
use crate::value::Variable;

pub const KEYS: &[&str] = &[
    "effect",
    "sensitive",
    "confirmation",
    "idempotency",
    "duplicates",
    "verify",
    "reconcile",
    "poll",
    "target",
    "bulk",
    "recovery",
];

const DEFAULT_REPLAY_WINDOW: Duration = Duration::from_hours(7 * 24);
const DEFAULT_DUPLICATE_WINDOW: Duration = Duration::from_mins(10);
const DEFAULT_ESCALATE_AFTER: Duration = Duration::from_mins(15);

pub fn check_effect(effect: Option<EffectKind>, is_hidden: bool, built: &Built, request: Field, hidden: Option<Field>) {
    let method = built.request.method;
    match (effect, hidden) {
        (Some(EffectKind::ReadOnly), _)
            if !(method.is_safe() || built.request.is_mcp() || (is_hidden && built.is_safe)) =>
        {
            request.report(
                Code::ConfigEffectInvalid,
                format!("a {method} request cannot be read-only"),
                "Set `behavior.effect` to side-effect or destructive, with `confirmation: {required: true}`.",
            )
        }
        (Some(EffectKind::SideEffect | EffectKind::Destructive), Some(hidden)) if is_hidden => {
            hidden.report(
                Code::ConfigEffectInvalid,
                "only a read-only tool can be hidden",
                "Limit a key's `tools` to keep a write from an agent.",
            );
        }
        (Some(EffectKind::SideEffect | EffectKind::Destructive), _) => {
            if let Some(key) =
                built.settings.idempotency.as_ref().filter(|key| key.window <= built.request.connection.timeout)
            {
                let window = humantime::format_duration(key.window);
                request.warn(
                    &format!("no resend fits in the upstream's window of {window}"),
                    "Lower `timeout_ms`, or raise `idempotency.window` if the upstream allows.",
                );
            }
        }
        _ => {}
    }
}

pub fn compile(
    tool: Field,
    fields: Option<Fields>,
    effect: EffectKind,
    context: &reads::Context,
    with_reads: bool,
) -> Behavior {
    let values = context.values;
    let is_read_only = effect == EffectKind::ReadOnly;
    if is_read_only && context.write.is_some_and(|built| built.is_safe) {
        for block in fields.into_iter().flat_map(Fields::known).filter(|block| block.name != "effect") {
            block.report(
                Code::ConfigEffectInvalid,
                format!("`{}` is for tools that write", block.name),
                "Remove it, or declare an `effect`.",
            );
        }
    }
    let block = |name, keys| fields.and_then(|fields| fields.get(name)).map(|block| block.fields(keys));
    let read_block = |name, keys| block(name, keys).filter(|_| with_reads && !is_read_only);
    let (idempotency, duplicates) = (block("idempotency", &["window", "key"]), block("duplicates", &["window", "by"]));
    let reconcile = read_block("reconcile", reads::RECONCILE_KEYS);
    let window = |block: Option<Fields>| block?.read("window", Field::duration);
    let argument = |path| values.path_into(path, Variable::Args, &values.in_arguments());

    let behavior = Behavior {
        effect,
        review: review::compile(fields, effect, values, &context.response.private_fields),
        replay_window: window(idempotency).unwrap_or(DEFAULT_REPLAY_WINDOW),
        derived_key: idempotency.and_then(|block| block.read("key", argument)),
        duplicates: Duplicates {
            window: window(duplicates).unwrap_or(DEFAULT_DUPLICATE_WINDOW),
            by: duplicates
                .and_then(|block| block.get("by"))
                .into_iter()
                .flat_map(Field::items)
                .filter_map(argument)
                .collect(),
        },
        escalate_after: reconcile
            .and_then(|block| block.read("escalate_after", Field::duration))
            .unwrap_or(DEFAULT_ESCALATE_AFTER),
        runbook: reconcile.and_then(|block| block.read("runbook", Field::text)).map(str::to_owned),
        reconcile: reconcile.and_then(|block| context.reconcile(block)),
        verify: read_block("verify", reads::VERIFY_KEYS).and_then(|block| context.verify(block)),
        poll: read_block("poll", reads::POLL_KEYS).and_then(|block| context.poll(block)),
        target: read_block("target", reads::TARGET_KEYS).and_then(|block| context.target(block)),
        bulk: fields.filter(|_| !is_read_only).and_then(|fields| bulk::compile(fields, values)),
        recovery: fields
            .and_then(|fields| fields.read("recovery", |it| dependencies::recovery(it, context.dependencies))),
    };

    let has = |name| fields.is_some_and(|fields| fields.get(name).is_some());
    if !is_read_only
        && context.write.is_some_and(|built| built.request.method == Method::Delete)
        && !has("target")
        && context.response.id.is_none()
    {
        tool.report(
            Code::ConfigInvalid,
            "a DELETE must be able to say what it deleted",
            "Add `behavior.target`, or `response.id`, such as `id: $.id`.",
        );
    }
    if !has("poll") && context.response.rules.iter().any(|rule| rule.outcome == RuleOutcome::Pending) {
        tool.warn(
            "a rule says `pending`, but the tool has no `poll`",
            "Such an answer will be unknown. Add `behavior.poll`.",
        );
    }
    behavior
}
