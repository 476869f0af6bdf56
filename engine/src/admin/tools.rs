//! Applying tool files, and removing tools.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use writgate_domain::compile::{self, Catalog, Compiled, Server};
use writgate_domain::fingerprint::{Digest, Hasher, fingerprint};
use writgate_domain::refusal::{Problem, Refusal};
use writgate_domain::tool::EffectKind;

use super::{Admin, Affects, diff};
use crate::error::off_thread;
use crate::{Engine, Listing, Paging, Result};

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Apply {
    /// Only for tools: removes those that the file does not have.
    pub prune: bool,
    /// Says what would change, and changes nothing.
    pub dry_run: bool,
    /// The `plan` of a dry run. It is applied only if that is still what would change.
    pub plan: Option<Digest>,
}

impl Apply {
    pub(super) fn check(&self, plan: Digest) -> Result<(), Refusal> {
        match self.plan {
            Some(seen) if seen != plan => Err(Refusal::conflict(
                "This is no longer the change that was checked: the file or the configuration has changed since.",
                "Check it again, and read the new difference.",
            )),
            _ => Ok(()),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Applied {
    pub items: Vec<AppliedTool>,
    pub upstreams: Vec<AppliedFile>,
    pub removed: Vec<String>,
    pub warnings: Vec<Problem>,
    pub plan: Digest,
}

#[derive(Serialize, JsonSchema)]
pub struct AppliedTool {
    pub id: String,
    pub version: i32,
    pub changed: bool,
    /// Only of a dry run.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
}

#[derive(Serialize, JsonSchema)]
pub struct AppliedFile {
    pub name: String,
    pub diff: String,
}

#[derive(Serialize, JsonSchema)]
pub struct ToolInfo {
    pub id: String,
    pub version: i32,
    pub title: Option<String>,
    pub description: String,
    pub effect: EffectKind,
    pub hidden: bool,
    pub paused: bool,
}

impl Engine {
    /// All or nothing.
    pub async fn apply_tools(&self, admin: &Admin, file: Bytes, apply: Apply) -> Result<Applied> {
        let change = admin.tenant.begin_change().await?;
        let (registered, latest_versions) = change.catalog().await?;
        let secrets = BTreeSet::from_iter(change.secrets().await?.into_iter().map(|row| row.name));
        let (engine, egress) = (self.clone(), admin.snapshot.egress.clone());
        let (compiled, applied) = off_thread(move || {
            let without_tools = Catalog { upstreams: registered.upstreams.clone(), ..Catalog::default() };
            let server = Server { secrets: &secrets, egress: &egress, proxies: &engine.shared.settings.proxies };
            let compiled =
                compile::compile(&file, if apply.prune { &without_tools } else { &registered }, Some(&server))?;
            let applied = compare(&registered, &latest_versions, &compiled, apply);
            Ok((compiled, applied))
        })
        .await?;
        apply.check(applied.plan)?;
        if apply.dry_run {
            return Ok(applied);
        }

        let changed = applied.items.iter().filter(|tool| tool.changed);
        let changed = Vec::from_iter(changed.map(|tool| (&tool.id, tool.version, &compiled.definitions[&tool.id])));
        change.put_upstreams(&compiled.upstreams).await?;
        change.put_tools(&changed, &admin.actor().to_string()).await?;
        change.remove_tools(&applied.removed).await?;
        let audit = (applied.upstreams.iter().map(|it| admin.did("upstream.changed", &it.name, &it.diff)))
            .chain(changed.iter().map(|(id, version, _)| admin.did("tool.changed", id, &format!("Version {version}."))))
            .chain(applied.removed.iter().map(|id| admin.did("tool.removed", id, "")));
        let affected = changed.iter().map(|(id, ..)| *id).chain(&applied.removed).cloned().collect();
        self.finish(&admin.tenant, change, Vec::from_iter(audit), Affects::Tools(affected)).await?;
        Ok(applied)
    }

    /// Hidden ones too. `search` is a part of an id.
    pub fn registered_tools(&self, admin: &Admin, search: &str, paging: &Paging) -> Result<Listing<ToolInfo>> {
        let (config, search) = (admin.config(), search.trim().to_lowercase());
        let found = config
            .tools
            .values()
            .filter(|tool| Some(&tool.id) > paging.cursor.as_ref() && tool.id.to_lowercase().contains(&search));
        Ok(paging.cut(found, |tool| tool.id.clone())?.map(|tool| ToolInfo {
            id: tool.id.clone(),
            version: tool.version,
            title: tool.title.clone(),
            description: tool.description.clone(),
            effect: tool.behavior.effect,
            hidden: tool.is_hidden,
            paused: config.pause.holds(&tool.id),
        }))
    }

    pub async fn remove_tool(&self, admin: &Admin, id: &str) -> Result<()> {
        let change = admin.tenant.begin_change().await?;
        let (Catalog { definitions, .. }, _) = change.catalog().await?;
        if !definitions.contains_key(id) {
            return Err(Refusal::not_found("tool").into());
        }
        let reads_through_it =
            |definition: &Value| definition["tools"].as_array().into_iter().flatten().skip(1).any(|it| it["id"] == id);
        if let Some((user, _)) = definitions.iter().find(|(_, definition)| reads_through_it(definition)) {
            return Err(Refusal::conflict(
                format!("The tool `{user}` reads through it."),
                "Change or remove that one first.",
            )
            .into());
        }
        change.remove_tools(&[id.to_owned()]).await?;
        self.finish(&admin.tenant, change, [admin.did("tool.removed", id, "")], Affects::Tools(vec![id.to_owned()]))
            .await
    }
}

fn compare(
    registered: &Catalog,
    latest_versions: &BTreeMap<String, i32>,
    compiled: &Compiled,
    apply: Apply,
) -> Applied {
    let mut plan = Hasher::new("tools");
    let mut items = Vec::new();
    for (id, definition) in &compiled.definitions {
        let (stored, new) = (registered.definitions.get(id), fingerprint(definition));
        let changed = stored.map(fingerprint) != Some(new);
        let version = latest_versions.get(id).unwrap_or(&0) + i32::from(changed);
        let diff = if changed && apply.dry_run { diff::of_values(stored, Some(definition)) } else { String::new() };
        plan = plan.bytes(new.0).bytes(version.to_be_bytes());
        items.push(AppliedTool { id: id.clone(), version, changed, diff });
    }
    let upstreams = compiled.upstreams.iter().map(|(name, upstream)| AppliedFile {
        name: name.clone(),
        diff: diff::of_values(registered.upstreams.get(name), Some(upstream)),
    });
    let upstreams = Vec::from_iter(upstreams.filter(|upstream| !upstream.diff.is_empty()));
    let removed = Vec::from_iter(
        registered.definitions.keys().filter(|id| apply.prune && !compiled.definitions.contains_key(*id)).cloned(),
    );
    let plan = plan.json(&serde_json::json!([upstreams, removed])).finish();
    Applied { items, upstreams, removed, warnings: compiled.warnings.clone(), plan }
}
