//! An organisation's upstreams and tools, with every version of each tool.

use std::collections::BTreeMap;

use chrono::Utc;
use sea_orm::sea_query::{Expr, OnConflict};
use sea_orm::{ColumnTrait, ConnectionTrait, DbBackend, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Statement};
use serde_json::Value;
use writgate_domain::compile::{Catalog, identity};
use writgate_domain::id::TenantId;

use super::entities::{tool, tool_version, upstream};
use super::{ConfigChange, Store};
use crate::Result;
use crate::error::in_time;

impl Store {
    /// Removed ones too.
    pub async fn tools(&self) -> Result<Vec<tool::Model>> {
        tools(&self.database.orm, self.tenant).await
    }

    pub async fn upstreams(&self) -> Result<BTreeMap<String, Value>> {
        upstreams(&self.database.orm, self.tenant).await
    }

    pub async fn definitions(&self, versions: Vec<(String, i32)>) -> Result<Vec<tool_version::Model>> {
        definitions(&self.database.orm, self.tenant, versions).await
    }

    /// Newest first, from `latest` back.
    pub async fn versions(&self, tool: &str, latest: i32, limit: usize) -> Result<Vec<tool_version::Model>> {
        use tool_version::Column::*;
        let of_tool = tool_version::Entity::find().filter(TenantId.eq(self.tenant.0)).filter(Tool.eq(tool));
        Ok(of_tool
            .filter(Version.lte(latest))
            .order_by_desc(Version)
            .limit(limit as u64)
            .all(&self.database.orm)
            .await?)
    }

    /// The last version of each tool with each identity but its current one. A removed tool has no current one.
    pub async fn former_versions(&self) -> Result<Vec<(String, i32)>> {
        let sql = "SELECT v.tool, max(v.version) FROM tool_version v WHERE v.tenant_id = $1 GROUP BY v.tool, v.identity
                   HAVING (SELECT is_removed OR version <> max(v.version) FROM tool WHERE (tenant_id, id) = ($1, v.tool))";
        in_time(async { Ok(sqlx::query_as(sql).bind(self.tenant.0).fetch_all(&self.database.pool).await?) }).await
    }
}

impl ConfigChange {
    /// What is registered, and the latest version of every tool that there has ever been.
    pub async fn catalog(&self) -> Result<(Catalog, BTreeMap<String, i32>)> {
        let tools = tools(&self.transaction, self.tenant).await?;
        let current =
            tools.iter().filter(|tool| !tool.is_removed).map(|tool| (tool.id.clone(), tool.version)).collect();
        let mut catalog = Catalog::default();
        for row in definitions(&self.transaction, self.tenant, current).await? {
            catalog.definitions.insert(row.tool, serde_json::from_str(&row.definition)?);
        }
        catalog.upstreams = upstreams(&self.transaction, self.tenant).await?;
        Ok((catalog, tools.into_iter().map(|tool| (tool.id, tool.version)).collect()))
    }

    pub async fn put_upstreams(&self, upstreams: &BTreeMap<String, Value>) -> Result<()> {
        use upstream::Column::*;
        let rows = upstreams.iter().map(|(name, it)| upstream::Model {
            tenant_id: self.tenant.0,
            name: name.clone(),
            definition: it.to_string(),
        });
        self.insert_all(Vec::from_iter(rows), OnConflict::columns([TenantId, Name]).update_column(Definition)).await
    }

    pub async fn put_tools(&self, tools: &[(&String, i32, &Value)], by: &str) -> Result<()> {
        use tool::Column::*;
        let (tenant_id, created_at) = (self.tenant.0, Utc::now());
        let versions = Vec::from_iter(tools.iter().map(|&(id, version, definition)| tool_version::Model {
            tenant_id,
            tool: id.clone(),
            version,
            definition: definition.to_string(),
            identity: identity(definition).0.to_vec(),
            created_by: by.to_owned(),
            created_at,
        }));
        self.insert_all(versions, OnConflict::new().do_nothing()).await?;
        let current = Vec::from_iter(tools.iter().map(|&(id, version, _)| tool::Model {
            tenant_id,
            id: id.clone(),
            version,
            is_removed: false,
        }));
        self.insert_all(current, OnConflict::columns([TenantId, Id]).update_columns([Version, IsRemoved])).await
    }

    /// Their versions stay, for the operations that were prepared under them.
    pub async fn remove_tools(&self, ids: &[String]) -> Result<()> {
        use tool::Column::*;
        let remove = tool::Entity::update_many().col_expr(IsRemoved, Expr::value(true));
        remove.filter(TenantId.eq(self.tenant.0)).filter(Id.is_in(ids)).exec(&self.transaction).await?;
        Ok(())
    }

    pub async fn remove_upstream(&self, name: &str) -> Result<()> {
        Ok(upstream::Entity::delete_by_id((self.tenant.0, name.to_owned())).exec(&self.transaction).await.map(drop)?)
    }
}

async fn upstreams(connection: &impl ConnectionTrait, tenant: TenantId) -> Result<BTreeMap<String, Value>> {
    let rows = upstream::Entity::find().filter(upstream::Column::TenantId.eq(tenant.0)).all(connection).await?;
    rows.into_iter().map(|row| Ok((row.name, serde_json::from_str(&row.definition)?))).collect()
}

async fn tools(connection: &impl ConnectionTrait, tenant: TenantId) -> Result<Vec<tool::Model>> {
    Ok(tool::Entity::find().filter(tool::Column::TenantId.eq(tenant.0)).all(connection).await?)
}

async fn definitions(
    connection: &impl ConnectionTrait,
    tenant: TenantId,
    versions: Vec<(String, i32)>,
) -> Result<Vec<tool_version::Model>> {
    let (ids, numbers): (Vec<_>, Vec<_>) = versions.into_iter().unzip();
    let sql = "SELECT v.* FROM unnest($2::text[], $3::int[]) AS wanted (tool, version),
               LATERAL (SELECT * FROM tool_version WHERE (tenant_id, tool, version) = ($1, wanted.tool, wanted.version) LIMIT 1) v";
    let statement =
        Statement::from_sql_and_values(DbBackend::Postgres, sql, [tenant.0.into(), ids.into(), numbers.into()]);
    Ok(tool_version::Entity::find().from_raw_sql(statement).all(connection).await?)
}
