//! Compiles one tool.

use std::sync::OnceLock;
use std::time::Duration;

use super::request::{self, Owner};
use super::settings::Settings;
use super::values::{Answerer, Noted, Values};
use super::{Sources, behavior, bulk, dependencies, mail, mcp, reads, response, schema};
use crate::document::{Field, nearest};
use crate::refusal::Code;
use crate::tool::{EffectKind, InputSchema, OWN_PREFIX, Read, Retry, Tool};
use crate::value::{Path, Template, Variable};

pub const KEYS: &[&str] = &[
    "id",
    "upstream",
    "hidden",
    "tool",
    "depends_on",
    "vars",
    "request",
    "mcp",
    "email",
    "response",
    "behavior",
    "samples",
];
pub const DEFAULT_RETRY: Retry = Retry { attempts: 12, backoff: Duration::from_millis(200) };

/// Goes on past each fault. What it returns is of use only if none was reported.
pub fn compile(field: Field, sources: &Sources, with_reads: bool) -> Option<Tool> {
    let fields = field.fields(KEYS);
    let id = fields.read("id", Field::text).unwrap_or_default();
    if let Some(field) = fields.get("id").filter(|_| id.starts_with(OWN_PREFIX)) {
        let message = format!("ids that start with `{OWN_PREFIX}` are kept for the built-in tools");
        field.report(Code::ConfigInvalid, message, "Choose another id.");
    }
    let email_block = fields.get("email");
    let sends = email_block.or_else(|| fields.either(&["request", "mcp"])).or_else(|| fields.require("request"));
    let is_mcp = sends.is_some_and(|block| block.name == "mcp");
    let is_hidden = fields.read("hidden", Field::flag).unwrap_or(false);
    // Only the drill reads them, but their shape is checked with the rest.
    fields.get("samples").into_iter().flat_map(Field::items).for_each(|sample| _ = sample.members());

    let about = fields.require("tool").map(|about| about.fields(&["title", "description", "input_schema"]));
    let description = about.and_then(|about| about.require("description")?.text());
    let title = about.and_then(|about| about.read("title", Field::text));
    let schema = match email_block {
        Some(_) => InputSchema::compile(crate::mail::input_schema()).ok(),
        None => about.and_then(|about| about.require("input_schema")).and_then(schema::compile),
    };

    let behavior_fields = fields.get("behavior").map(|behavior| behavior.fields(behavior::KEYS));
    let effect = match (behavior_fields.and_then(|behavior| behavior.get("effect")), sends) {
        (effect, Some(block))
            if email_block.is_some() && effect.is_none_or(|it| it.scalar().is_some_and(|it| it == "read-only")) =>
        {
            effect.unwrap_or(block).reject(
                Code::ConfigEffectInvalid,
                "an `email` tool must declare that it has an effect",
                "Set `behavior.effect` to side-effect, with `confirmation: {required: true}`.",
            )
        }
        (Some(effect), _) => effect.one_of(),
        (None, Some(block)) if is_mcp => block.reject(
            Code::ConfigEffectInvalid,
            "an `mcp` tool must declare its effect",
            "Set `behavior.effect` to read-only, side-effect or destructive.",
        ),
        (None, _) => Some(EffectKind::ReadOnly),
    };
    let has_target = behavior_fields.is_some_and(|behavior| behavior.get("target").is_some());
    let values =
        Values::new(schema.as_ref(), effect != Some(EffectKind::ReadOnly), has_target, bulk::mode(behavior_fields))
            .answered_by(if is_mcp { Answerer::Mcp } else { Answerer::Http })
            .for_mail(email_block.is_some());

    let dependencies = dependencies::compile(fields.get("depends_on"), sources, &values);
    if let Some(depends_on) = fields.get("depends_on").filter(|_| bulk::mode(behavior_fields).is_some()) {
        depends_on.report(Code::ConfigDependencyInvalid, "a bulk tool cannot have dependencies", "Remove one of them.");
    }
    let vars = fields.get("vars").map(|vars| values.templates(vars, &values.in_vars())).unwrap_or_default();
    values.declare(Variable::Vars, vars.iter().map(|(name, _)| name.as_str()));

    let upstream = fields.read("upstream", |upstream| {
        let name = upstream.text()?;
        let known = sources.upstreams.get(name).map(|(_, settings)| settings.clone());
        let hint = || nearest(name, sources.upstreams.keys().copied());
        known
            .or_else(|| upstream.reject(Code::ConfigInvalid, format!("there is no upstream `{name}`"), hint()))
            .or(Some(Settings::unreadable()))
    });
    let circuit =
        fields.read("upstream", Field::text).map_or_else(|| format!("tool {id}"), |name| format!("upstream {name}"));
    let owner = Owner { inherited: upstream.unwrap_or_default(), circuit, server: sources.server };
    let own_request =
        |block: Field| request::compile(None, block, &owner, &values, values.in_request().and(&[Variable::Mail]));
    let mut email = mail::compile(fields, sources, &owner, &values, own_request);
    let plain = sends.filter(|_| email_block.is_none()).and_then(|block| match is_mcp {
        true => mcp::compile(block, &owner, &values, schema.as_ref()),
        false => request::compile(None, block, &owner, &values, values.in_request()),
    });
    let built = email.as_ref().map(|email| &email.built).or(plain.as_ref());
    let sends_reference = values.take_note_of(Noted::Reference) || email.as_ref().is_some_and(|it| it.is_marked);

    if let Some((built, request)) = built.zip(sends) {
        behavior::check_effect(effect, is_hidden, built, request, fields.get("hidden"));
    }
    let mut response = response::compile(fields.get("response"), &values);
    for dependency in &dependencies {
        let private = &dependency.tool.response.private_fields;
        // An input that is filled from a private field is as private, whatever its name.
        let renamed = dependency
            .fills
            .iter()
            .filter(|(_, source)| source.names().iter().any(|name| private.hides_from_reviewers(name)));
        response
            .private_fields
            .0
            .extend(private.0.iter().chain(renamed.filter_map(|(input, _)| input.names().last())).cloned());
    }
    let reads = reads::Context {
        sources,
        values: &values,
        write: built,
        owner: &owner,
        response: &response,
        dependencies: &dependencies,
        sends_reference,
    };
    let mut behavior =
        behavior::compile(field, behavior_fields, effect.unwrap_or(EffectKind::SideEffect), &reads, with_reads);

    email.iter_mut().for_each(|email| email.complete(&mut behavior, behavior_fields));
    let (mail, built) = match email {
        Some(email) => (Some(email.mail), email.built),
        None => (None, plain?),
    };
    response.rules.extend(built.settings.rules);
    if built.request.connection.mail.is_some() {
        response.id = Path::parse("$.message_id").ok().map(|path| Template::Path(Variable::Body, path));
    }
    for read in reads::of(&behavior) {
        if let Read::Tool { tool, .. } = read {
            response.private_fields.0.extend_from_slice(&tool.response.private_fields.0);
        }
    }
    let secrets = reads::of(&behavior)
        .map(|read| read.request())
        .chain([&built.request])
        .flat_map(|it| it.connection.secrets())
        .chain(dependencies.iter().flat_map(|it| &it.tool.secrets))
        .chain(mail.iter().flat_map(|it| it.groups.iter().chain(&it.links)).flat_map(|it| &it.tool.secrets))
        .cloned()
        .collect();
    let reads_response = values.take_note_of(Noted::Response);
    let filled = |is_optional| {
        dependencies
            .iter()
            .filter(move |it| it.is_only_if_missing == is_optional)
            .flat_map(|it| &it.fills)
            .map(|(input, _)| input.clone())
    };
    Some(Tool {
        id: id.to_owned(),
        version: 0,
        title: title.map(str::to_owned),
        description: description?.to_owned(),
        schema: schema?.for_agents(filled(false).collect(), &Vec::from_iter(filled(true)))?,
        dependencies,
        vars,
        is_hidden,
        upstream_key: built.settings.idempotency.filter(|_| behavior.effect != EffectKind::ReadOnly),
        retry: built.settings.retry.unwrap_or(DEFAULT_RETRY),
        request: built.request,
        mail,
        response,
        behavior,
        secrets,
        reads_response,
        function: OnceLock::new(),
    })
}
