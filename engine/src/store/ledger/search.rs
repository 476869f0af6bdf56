//! Finding operations. `open_work` is small and is read through; `result` is entered by the index
//! for the narrowest thing that was asked.

use sqlx::AssertSqlSafe;
use uuid::Uuid;
use writgate_domain::call::KeyHash;
use writgate_domain::id::OperationId;
use writgate_domain::operation::{Approver, Outcome, Queue, Status};
use writgate_domain::time::Timestamp;

use super::row::searchable;
use crate::Result;
use crate::store::{IdRange, Store, storable};

/// Each pair of a key and a tool is one look into an index. With more, reading in order is no slower.
const MAX_SOURCES: usize = 10_000;

const MATCHES: &str = "($5::text[] IS NULL OR tool = ANY ($5)) AND ($6::uuid[] IS NULL OR agent = ANY ($6))
    AND ($7::text IS NULL OR subject = $7) AND ($8::text IS NULL OR status = $8)
    AND ($9::text IS NULL OR outcome = $9) AND ($10::text IS NULL OR record_id = $10)";
const IS_FOR_APPROVER: &str =
    "($14::bool IS NULL OR $14 = coalesce(audience -> 'groups' ?| $12 AND NOT audience -> 'except' ? $13, false))";

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub tool: Option<String>,
    /// A key's name or id.
    pub agent: Option<String>,
    pub idempotency_key: Option<String>,
    pub record_id: Option<String>,
    pub status: Option<Status>,
    pub outcome: Option<Outcome>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub queue: Option<Queue>,
    /// Those that this member's approval would count for, or with `false` the others.
    pub needs: Option<(Approver, bool)>,
    /// Continues after this one.
    pub cursor: Option<OperationId>,
    pub oldest_first: bool,
}

impl Filter {
    fn is_open_only(&self) -> bool {
        let is_open = |status: Status| {
            status.is_moving()
                || matches!(status, Status::NeedsSelection | Status::NeedsConfirmation | Status::Escalated)
        };
        self.queue.is_some() || self.outcome.is_some_and(|it| !it.is_settled()) || self.status.is_some_and(is_open)
    }
}

impl Store {
    /// `in_scope` and `subject` limit it to what its reader may see.
    pub async fn find_operations(
        &self,
        filter: &Filter,
        in_scope: Option<&(dyn Fn(&str) -> bool + Sync)>,
        subject: Option<&str>,
        limit: usize,
    ) -> Result<Vec<OperationId>> {
        let is_never_sent = matches!(filter.status, Some(Status::Rejected | Status::Cancelled | Status::Expired));
        let outcome = filter.outcome.or(is_never_sent.then_some(Outcome::Failed));
        let sources = match filter.tool.is_some() || filter.agent.is_some() || in_scope.is_some() {
            true => Some(self.sources(filter, in_scope).await?),
            false => None,
        };

        let order = if filter.oldest_first { "ASC" } else { "DESC" };
        let in_order = |table: &str, also: &str| match filter.idempotency_key {
            // The few with that key are looked up one by one. Asked for their order, the planner would walk all.
            Some(_) => format!(
                "SELECT found.id FROM operation o, LATERAL (SELECT id FROM {table} WHERE (tenant_id, id) = ($1, o.id)
            AND (id > $2 AND id < $3 AND {MATCHES} AND {also}) IS TRUE LIMIT 1) found
         WHERE o.tenant_id = $1 AND key_hash BETWEEN $15 AND $16"
            ),
            None => format!(
                "SELECT id FROM {table} WHERE tenant_id = $1 AND id > $2 AND id < $3 AND {MATCHES} AND {also}
         ORDER BY id {order} LIMIT $4"
            ),
        };
        let is_unsaved = outcome.is_some_and(|outcome| outcome != Outcome::Saved);
        let by_index = |leading: &str| {
            format!(
                "SELECT id FROM result WHERE tenant_id = $1 AND {leading} AND uuid_send(id) > uuid_send($2)
                 AND uuid_send(id) < uuid_send($3) AND {MATCHES} ORDER BY uuid_send(id) {order} LIMIT $4"
            )
        };
        let closed = if filter.is_open_only() {
            "SELECT NULL::uuid WHERE false".to_owned()
        } else if filter.idempotency_key.is_some() {
            in_order("result", "true")
        } else if filter.record_id.is_some() {
            by_index("record_id <> '' AND record_id = $10")
        } else if subject.is_some_and(|subject| !subject.is_empty()) {
            by_index("subject <> '' AND subject = $7")
        } else if sources.as_ref().is_some_and(|(tools, keys)| tools.len() * keys.len() <= MAX_SOURCES) {
            let among = if is_unsaved { "outcome <> 'saved'" } else { "tool <> ''" };
            let of_source = by_index(&format!("{among} AND agent = each_key AND tool = each_tool"));
            format!(
                "SELECT id FROM unnest($5::text[]) each_tool, unnest($6::uuid[]) each_key, LATERAL ({of_source}) found"
            )
        } else if is_never_sent {
            by_index("status <> 'completed' AND status = $8")
        } else if is_unsaved {
            by_index("outcome <> 'saved' AND outcome = $9")
        } else {
            in_order("result", "true")
        };
        let open = in_order(
            "open_work",
            &filter.queue.map_or("true".into(), |_| format!("queue = $11 AND {IS_FOR_APPROVER}")),
        );
        // One statement, so that an operation which closes meanwhile is found once.
        let sql = format!("SELECT id FROM (({open}) UNION ALL ({closed})) found ORDER BY id {order} LIMIT $4");

        let IdRange(after, before) =
            IdRange::of(filter.since, filter.until).past(filter.cursor.map(|id| id.0), filter.oldest_first);
        let [first_key, last_key] = [0, 0xff].map(|filler| {
            filter.idempotency_key.as_ref().map(|key| [&KeyHash::prefix(key)[..], &[filler; 16]].concat())
        });
        let (approver, (tools, keys)) = (filter.needs.as_ref().map(|(approver, _)| approver), sources.unzip());
        let ids: Vec<Uuid> = sqlx::query_scalar(AssertSqlSafe(sql))
            .bind(self.tenant.0)
            .bind(after)
            .bind(before)
            .bind(limit as i64)
            .bind(tools)
            .bind(keys)
            .bind(subject)
            .bind(filter.status.map(<&str>::from))
            .bind(outcome.map(<&str>::from))
            .bind(filter.record_id.as_deref().map(searchable))
            .bind(filter.queue.map(<&str>::from))
            .bind(approver.map(|it| [&it.groups[..], &[String::new()]].concat()))
            .bind(approver.map(|it| it.actor.to_string()))
            .bind(filter.needs.as_ref().map(|(_, is_needed)| *is_needed))
            .bind(first_key)
            .bind(last_key)
            .fetch_all(&self.database.pool)
            .await?;
        Ok(ids.into_iter().map(OperationId).collect())
    }

    /// The tools and keys that the filter admits, removed and revoked ones too.
    async fn sources(
        &self,
        filter: &Filter,
        in_scope: Option<&(dyn Fn(&str) -> bool + Sync)>,
    ) -> Result<(Vec<String>, Vec<Uuid>)> {
        let mut tools = match &filter.tool {
            Some(tool) => vec![tool.clone()],
            None => self.tools().await?.into_iter().map(|tool| tool.id).collect(),
        };
        tools.retain(|tool| in_scope.is_none_or(|includes| includes(tool)));
        let sql = "SELECT id FROM api_key WHERE tenant_id = $1 AND role <> 'admin'
            AND ($2::text IS NULL OR $2 IN (name, 'key_' || replace(id::text, '-', '')))";
        let keys = sqlx::query_scalar(sql).bind(self.tenant.0).bind(filter.agent.as_deref().map(storable));
        Ok((tools, keys.fetch_all(&self.database.pool).await?))
    }
}
