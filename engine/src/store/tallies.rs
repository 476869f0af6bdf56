//! Counts by the hour, and when each key was last used.

use sqlx::postgres::PgBindIterExt;
use strum::VariantNames;
use writgate_domain::time::Timestamp;

use super::Store;
use crate::Result;
use crate::tally::{Counts, Metric};

pub fn hour_of(at: Timestamp) -> i32 {
    (at.millis() / 3_600_000) as i32
}

impl Store {
    pub async fn add_tallies(&self, at: Timestamp, counts: &Counts) -> Result<()> {
        // In one order everywhere, and in two statements, so that replicas cannot deadlock.
        let sql = "UPDATE api_key SET used_at = now() WHERE ctid = ANY (array(
            SELECT ctid FROM api_key WHERE tenant_id = $1 AND id = ANY ($2) FOR UPDATE SKIP LOCKED))";
        let keys = counts.used_keys.iter().map(|key| key.0).bind_iter();
        sqlx::query(sql).bind(self.tenant.0).bind(keys).execute(&self.database.pool).await?;

        let sql = "INSERT INTO tally AS t SELECT $1, metric, $2, label, count
            FROM unnest($3::text[], $4::text[], $5::bigint[]) AS new (metric, label, count)
            WHERE EXISTS (SELECT FROM organisation WHERE id = $1 AND state <> 'deleted')
            ON CONFLICT (tenant_id, metric, hour, label) DO UPDATE SET count = t.count + excluded.count";
        let rows =
            Vec::from_iter(counts.sums.iter().flat_map(|(metric, labels)| labels.iter().map(move |it| (metric, it))));
        sqlx::query(sql)
            .bind(self.tenant.0)
            .bind(hour_of(at))
            .bind(rows.iter().map(|(metric, _)| <&str>::from(**metric)).bind_iter())
            .bind(rows.iter().map(|(_, (label, _))| *label).bind_iter())
            .bind(rows.iter().map(|(_, (_, count))| **count).bind_iter())
            .execute(&self.database.pool)
            .await?;
        Ok(())
    }

    /// Sums from `first_hour` on. Those of `in_steps` are split into numbered steps of `hours` each.
    pub async fn tallies(
        &self,
        first_hour: i32,
        hours: i32,
        in_steps: &[Metric],
    ) -> Result<Vec<(usize, Metric, String, i64)>> {
        let sql =
            "SELECT CASE WHEN metric = ANY ($4) THEN (hour - $2) / $3 ELSE 0 END, metric, label, sum(count)::bigint
            FROM tally WHERE tenant_id = $1 AND metric = ANY ($5) AND hour >= $2 GROUP BY 1, 2, 3";
        let sums = sqlx::query_as(sql).bind(self.tenant.0).bind(first_hour).bind(hours);
        let sums = sums.bind(in_steps.iter().map(<&str>::from).bind_iter()).bind(Metric::VARIANTS);
        let rows: Vec<(i32, String, String, i64)> = sums.fetch_all(&self.database.pool).await?;
        Ok(rows
            .into_iter()
            .filter_map(|(step, metric, label, sum)| Some((step as usize, metric.parse().ok()?, label, sum)))
            .collect())
    }

    pub async fn purge_tallies(&self, before: Timestamp) -> Result<()> {
        let purge = sqlx::query("DELETE FROM tally WHERE tenant_id = $1 AND metric = ANY ($2) AND hour < $3");
        purge.bind(self.tenant.0).bind(Metric::VARIANTS).bind(hour_of(before)).execute(&self.database.pool).await?;
        Ok(())
    }
}
