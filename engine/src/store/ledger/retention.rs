//! Forgetting old operations. Only `result` is searched, so nothing unsettled can be reached from here.

use writgate_domain::id::OperationId;
use writgate_domain::time::Timestamp;

use crate::Result;
use crate::clock::date_time;
use crate::store::Store;

impl Store {
    /// Purges up to `limit` operations that were closed before `cutoff` and whose windows have ended.
    /// A derived key stays taken, unless its operation failed. Returns how many were purged.
    pub async fn purge(&self, cutoff: Timestamp, limit: u32) -> Result<u64> {
        let sql = "WITH purged AS (
                       DELETE FROM result WHERE ctid = ANY (array(
                           SELECT ctid FROM result
                           WHERE tenant_id = $1 AND id < $2 AND closed_at < $3 AND needed_until < now()
                           ORDER BY id LIMIT $4 FOR UPDATE SKIP LOCKED))
                       RETURNING id, outcome
                   ), placed AS MATERIALIZED (
                       SELECT o.ctid AS place, o.keeps_key AND p.outcome <> 'failed' AS stays
                       FROM purged p, LATERAL (SELECT ctid, keeps_key FROM operation WHERE (tenant_id, id) = ($1, p.id) LIMIT 1) o
                   ), trails AS (
                       DELETE FROM event WHERE tenant_id = $1 AND operation_id = ANY (array(SELECT id FROM purged))
                   ), attachments AS (
                       DELETE FROM attachment WHERE tenant_id = $1 AND operation_id = ANY (array(SELECT id FROM purged))
                   ), stand_ins AS (
                       DELETE FROM operation WHERE tenant_id = $1 AND stands_for = ANY (array(SELECT id FROM purged))
                   ), emptied AS (
                       UPDATE operation SET guard_hash = NULL, call = '', plan = '', request_body = ''
                       WHERE ctid = ANY (array(SELECT place FROM placed WHERE stays))
                   ), removed AS (
                       DELETE FROM operation WHERE ctid = ANY (array(SELECT place FROM placed WHERE NOT stays))
                   )
                   SELECT count(*) FROM purged";
        // Ids sort by time, so the old ones are one range of the primary key.
        let first_kept = OperationId::new(cutoff, &|| 0);
        let purge = sqlx::query_scalar(sql)
            .bind(self.tenant.0)
            .bind(first_kept.0)
            .bind(date_time(cutoff))
            .bind(i64::from(limit));
        let counts: Vec<i64> = purge.fetch_all(&self.database.pool).await?;
        Ok(counts.into_iter().map(i64::unsigned_abs).sum())
    }
}
