//! A tool's history, and going back in it.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use writgate_domain::config::is_name;
use writgate_domain::envelope::AsText;
use writgate_domain::refusal::Refusal;
use writgate_domain::time::Timestamp;

use super::{Admin, Applied, Apply, diff};
use crate::clock::shown;
use crate::error::{in_time, off_thread};
use crate::{Engine, Listing, Paging, Result};

#[derive(Serialize, JsonSchema)]
pub struct ToolVersion {
    pub version: i32,
    pub created_by: String,
    pub created_at: AsText<Timestamp>,
    /// From the version before, with the upstream and the tools that it reads through.
    pub diff: String,
}

impl Engine {
    /// Newest first. A removed tool keeps its history.
    pub async fn tool_versions(&self, admin: &Admin, id: &str, paging: &Paging) -> Result<Listing<ToolVersion>> {
        let latest = paging.after::<i32>()?.map_or(i32::MAX, |after| after.saturating_sub(1));
        let rows = in_time(admin.tenant.store.versions(tool_id(id)?, latest, paging.size()? + 1)).await?;
        if rows.is_empty() && paging.cursor.is_none() {
            return Err(Refusal::not_found("tool").into());
        }
        let paging = paging.clone();
        off_thread(move || {
            let definitions =
                rows.iter().map(|row| serde_json::from_str(&row.definition)).collect::<Result<Vec<Value>, _>>()?;
            let page = paging.cut(rows.into_iter().enumerate(), |(_, row)| row.version.to_string())?;
            Ok(page.map(|(at, row)| ToolVersion {
                version: row.version,
                created_by: row.created_by,
                created_at: shown(row.created_at),
                diff: diff::of_values(definitions.get(at + 1), definitions.get(at)),
            }))
        })
        .await
    }

    /// A file with that tool alone, at its latest version unless one is named.
    pub async fn tool_file(&self, admin: &Admin, id: &str, version: Option<i32>) -> Result<String> {
        let row = in_time(admin.tenant.store.versions(tool_id(id)?, version.unwrap_or(i32::MAX), 1)).await?.pop();
        let row = row
            .filter(|row| version.is_none_or(|it| it == row.version))
            .ok_or_else(|| Refusal::not_found("tool or version"))?;
        Ok(diff::as_file(&json!({"tools": [serde_json::from_str::<Value>(&row.definition)?["tools"][0]]})))
    }

    /// Applies that version's text as a new one. Its upstream is shared, and stays as it is now.
    pub async fn roll_back(&self, admin: &Admin, id: &str, version: i32, apply: Apply) -> Result<Applied> {
        let file = self.tool_file(admin, id, Some(version)).await?;
        self.apply_tools(admin, file.into(), Apply { prune: false, ..apply }).await
    }
}

fn tool_id(id: &str) -> Result<&str, Refusal> {
    is_name(id).then_some(id).ok_or_else(|| Refusal::not_found("tool"))
}
