//! The pause switch, retention and single sign-on.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use writgate_domain::config::Pause;
use writgate_domain::refusal::Refusal;

use super::{Admin, Affects};
use crate::access::{Access, MayOwn, Sso};
use crate::clock::span;
use crate::organisation::{Limits, Preferences};
use crate::{Engine, Result};

const DAY: Duration = Duration::from_hours(24);

#[derive(Serialize, JsonSchema)]
pub struct OrganisationSettings {
    pub org: String,
    pub paused: bool,
    pub paused_tools: Vec<String>,
    /// Nothing while `default_retention` holds.
    pub retention: Option<String>,
    pub default_retention: String,
    pub sso: Option<Sso>,
    pub sso_redirect_uri: String,
    /// The operator sets these.
    pub limits: Limits,
}

impl Engine {
    pub fn settings(&self, admin: &Admin) -> OrganisationSettings {
        let (snapshot, pause) = (&admin.snapshot, &admin.config().pause);
        OrganisationSettings {
            org: admin.organisation().to_owned(),
            paused: pause.everything,
            paused_tools: pause.tools.iter().cloned().collect(),
            retention: snapshot.preferences.retention.map(in_days),
            default_retention: in_days(self.shared.settings.retention),
            sso: snapshot.preferences.sso.clone(),
            sso_redirect_uri: self.sso_redirect_uri(),
            limits: snapshot.limits.clone(),
        }
    }

    /// With no tool, it sets the switch for the whole organisation and leaves each tool's own as it is.
    pub async fn set_pause(&self, admin: &Admin, is_paused: bool, tool: Option<String>) -> Result<Pause> {
        let change = admin.tenant.begin_change().await?;
        let mut pause = change.pause()?;
        match &tool {
            None => pause.everything = is_paused,
            Some(tool) if !admin.config().tools.contains_key(tool) && !pause.tools.contains(tool) => {
                return Err(Refusal::not_found("tool").into());
            }
            Some(tool) if is_paused => drop(pause.tools.insert(tool.clone())),
            Some(tool) => drop(pause.tools.remove(tool)),
        }
        change.set_pause(&pause).await?;
        let audit = admin.did(
            if is_paused { "writes.paused" } else { "writes.resumed" },
            tool.as_deref().unwrap_or("every tool"),
            "",
        );
        self.finish(
            &admin.tenant,
            change,
            [audit],
            tool.map_or(Affects::Everything, |tool| Affects::Tools(vec![tool])),
        )
        .await?;
        Ok(pause)
    }

    /// With nothing, the operator's default holds again.
    pub async fn set_retention(&self, admin: &Admin, retention: Option<&str>) -> Result<()> {
        let retention = retention.map(|text| span("retention", text, DAY..=36_500 * DAY)).transpose()?;
        let change = admin.tenant.begin_change().await?;
        change.set_preferences(&Preferences { retention, ..change.preferences()? }).await?;
        let audit = admin.did("retention.changed", "retention", &retention.map_or("The default.".into(), in_days));
        self.finish(&admin.tenant, change, [audit], Affects::Nothing).await
    }

    /// For owners alone, since whoever runs the identity provider can sign in as any member.
    pub async fn set_sso(&self, owner: &Access<MayOwn>, sso: Option<Sso>) -> Result<()> {
        if let Some(sso) = &sso {
            self.check_sso(owner, sso).await?;
        }
        let change = owner.tenant.begin_change().await?;
        let earlier = change.preferences()?;
        let is_required = |sso: &Option<Sso>| sso.as_ref().is_some_and(|sso| sso.required);
        if is_required(&sso) && !is_required(&earlier.sso) {
            change.end_sessions_but_owners().await?;
        }
        let audit =
            owner.did("sso.changed", "single sign-on", &sso.as_ref().map_or(Ok("Off.".into()), serde_json::to_string)?);
        change.set_preferences(&Preferences { sso, ..earlier }).await?;
        self.finish(&owner.tenant, change, [audit], Affects::Nothing).await
    }
}

fn in_days(span: Duration) -> String {
    match span.as_secs() {
        seconds if seconds % DAY.as_secs() == 0 => format!("{}d", seconds / DAY.as_secs()),
        seconds => format!("{seconds}s"),
    }
}
