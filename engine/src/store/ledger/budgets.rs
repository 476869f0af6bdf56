//! Rolling budgets, as counters in buckets of time.
//!
//! A budget is locked, checked and charged in the transaction that commits the operation, so it is
//! exact. A whole group of operations shares that lock, and so one budget can take thousands a second.

use std::collections::BTreeMap;

use bigdecimal::{BigDecimal, Signed, Zero};
use sqlx::PgConnection;
use uuid::Uuid;
use writgate_domain::operation::Operation;
use writgate_domain::policy::{Charge, Policies};
use writgate_domain::time::Timestamp;

use crate::Result;
use crate::store::Store;

/// An amount to add to a bucket. A release is negative.
#[derive(Clone)]
pub struct Spend {
    budget: String,
    bucket_ends_ms: i64,
    amount: BigDecimal,
    /// Buckets that end after this are in the period.
    since_ms: i64,
    per_ms: i64,
    /// Set for a new charge, which must fit.
    limit: Option<BigDecimal>,
    /// The earlier charge went over its budget. What replaces it must fit, even if it is smaller.
    was_over: bool,
}

impl Spend {
    pub fn between(before: Option<&Operation>, after: &Operation, policies: &Policies, now: Timestamp) -> Vec<Self> {
        let (held, holds) = (before.map_or(&[][..], Operation::charges), after.charges());
        // An operation that is reopened takes back what it had, whether or not that fits now.
        let was_admitted = |charge| {
            before.and_then(|it| it.progress.ruling.as_ref()).is_some_and(|ruling| ruling.charges.contains(charge))
        };
        let spend = |charge: &Charge, sign: i32, must_fit: bool| {
            let budget = policies.budget(&charge.budget);
            let per_ms = budget.map_or(0, |budget| budget.per.as_millis() as i64);
            Self {
                budget: charge.budget.clone(),
                bucket_ends_ms: charge.bucket_ends_at.millis(),
                amount: charge.amount.parse::<BigDecimal>().unwrap_or_default() * sign,
                since_ms: now.millis() - per_ms,
                per_ms,
                limit: budget.filter(|_| must_fit).map(|budget| budget.limit.clone()),
                was_over: held.iter().any(|it| it.budget == charge.budget && it.is_over),
            }
        };
        let released = held.iter().filter(|charge| !holds.contains(charge)).map(|charge| spend(charge, -1, false));
        released
            .chain(
                holds
                    .iter()
                    .filter(|charge| !held.contains(charge))
                    .map(|it| spend(it, 1, !it.is_over && !was_admitted(it))),
            )
            .collect()
    }
}

/// Locks the budgets, and names for each spender in turn the one that has no room for it, if any.
pub async fn check(connection: &mut PgConnection, spenders: &[(Uuid, &[Spend])]) -> sqlx::Result<Vec<Option<String>>> {
    let mut periods = BTreeMap::new();
    for (tenant, spend) in spenders.iter().flat_map(|(tenant, spends)| spends.iter().map(move |spend| (*tenant, spend)))
    {
        let since = periods.entry((tenant, spend.budget.as_str())).or_insert(spend.since_ms);
        *since = spend.since_ms.min(*since);
    }
    if periods.is_empty() {
        return Ok(vec![None; spenders.len()]);
    }
    let (tenants, names): (Vec<Uuid>, Vec<&str>) = periods.keys().copied().unzip();
    let lock = "SELECT pg_advisory_xact_lock(uuid_hash(tenant_id), hashtext(budget)) FROM unnest($1::uuid[], $2::text[]) AS b (tenant_id, budget)";
    sqlx::query(lock).bind(&tenants).bind(&names).execute(&mut *connection).await?;
    // A statement of its own, so that it sees what the last holder of the lock committed.
    let sum = "SELECT (SELECT coalesce(sum(spent), 0)::text FROM budget_bucket s
                       WHERE (s.tenant_id, s.budget) = (b.tenant_id, b.budget) AND s.ends_ms > b.since_ms)
               FROM unnest($1::uuid[], $2::text[], $3::bigint[]) AS b (tenant_id, budget, since_ms)";
    let sums: Vec<String> = sqlx::query_scalar(sum)
        .bind(&tenants)
        .bind(&names)
        .bind(Vec::from_iter(periods.values().copied()))
        .fetch_all(connection)
        .await?;
    let mut spent = BTreeMap::from_iter(
        periods.keys().copied().zip(sums.iter().map(|sum| sum.parse::<BigDecimal>().unwrap_or_default())),
    );

    let judge = |&(tenant, spends): &(Uuid, &[Spend])| {
        let net = |name: &str| {
            spends
                .iter()
                .filter(|it| it.budget == name && it.bucket_ends_ms > it.since_ms)
                .fold(BigDecimal::zero(), |net, it| net + &it.amount)
        };
        let total = |spent: &BTreeMap<(Uuid, &str), BigDecimal>, name: &str| {
            spent.iter().find(|(key, _)| **key == (tenant, name)).map(|(_, it)| it + net(name))
        };
        let overflows = |spend: &&Spend| {
            spend.limit.is_some()
                && (spend.was_over || net(&spend.budget).is_positive())
                && total(&spent, &spend.budget) > spend.limit
        };
        let full = spends.iter().find(overflows).map(|spend| spend.budget.clone());
        if full.is_none() {
            spent
                .iter_mut()
                .filter(|((owner, _), _)| *owner == tenant)
                .for_each(|((_, name), total)| *total += net(name));
        }
        full
    };
    Ok(spenders.iter().map(judge).collect())
}

pub async fn charge(connection: &mut PgConnection, spenders: &[(Uuid, &[Spend])]) -> sqlx::Result<()> {
    let all =
        Vec::from_iter(spenders.iter().flat_map(|(tenant, spends)| spends.iter().map(move |spend| (*tenant, spend))));
    if all.is_empty() {
        return Ok(());
    }
    let sql = "INSERT INTO budget_bucket AS b
               SELECT tenant_id, budget, ends_ms, ends_ms + max(per_ms), sum(amount::numeric)
               FROM unnest($1::uuid[], $2::text[], $3::bigint[], $4::bigint[], $5::text[]) AS s (tenant_id, budget, ends_ms, per_ms, amount)
               GROUP BY tenant_id, budget, ends_ms
               ON CONFLICT (tenant_id, budget, ends_ms) DO UPDATE SET spent = b.spent + excluded.spent";
    sqlx::query(sql)
        .bind(Vec::from_iter(all.iter().map(|(tenant, _)| *tenant)))
        .bind(Vec::from_iter(all.iter().map(|(_, spend)| spend.budget.as_str())))
        .bind(Vec::from_iter(all.iter().map(|(_, spend)| spend.bucket_ends_ms)))
        .bind(Vec::from_iter(all.iter().map(|(_, spend)| spend.per_ms)))
        .bind(Vec::from_iter(all.iter().map(|(_, spend)| spend.amount.to_plain_string())))
        .execute(connection)
        .await
        .map(drop)
}

impl Store {
    /// The budget that would have no room, for a dry run. Nothing is charged.
    pub async fn full_budget(&self, spends: &[Spend]) -> Result<Option<String>> {
        let (mut transaction, _turn) = self.database.pool.begin().await?;
        Ok(check(&mut transaction, &[(self.tenant.0, spends)]).await?.pop().flatten())
    }
}
