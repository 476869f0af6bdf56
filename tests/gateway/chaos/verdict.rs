//! Once the faults are over: waits for everything to come to rest, and sets the ledger against the upstream's record.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use sqlx::PgConnection;
use sqlx::types::Uuid;
use writgate_domain::id::OperationId;

use super::load::{Load, WITH_WEBHOOK};
use crate::support::*;

/// Only there to end a run in which something is forgotten.
const PATIENCE: Duration = Duration::from_secs(120);

const OPERATIONS: &str = "
    SELECT id, tool, status, outcome, record_id, position('\"doubt\"' IN progress) > 0 AS was_in_doubt FROM open_work
    UNION ALL
    SELECT id, tool, status, outcome, record_id, position('\"doubt\"' IN progress) > 0 FROM result WHERE $1";

#[derive(sqlx::FromRow, Debug)]
struct Stored {
    id: Uuid,
    tool: String,
    status: String,
    outcome: String,
    record_id: Option<String>,
    was_in_doubt: bool,
}

#[derive(Debug, Default)]
#[expect(dead_code, reason = "some figures are only printed")]
pub struct Verdict {
    /// Less the bulk writes themselves, whose items are counted.
    operations: usize,
    answers: usize,
    pub effects: usize,
    pub saved: usize,
    failed: usize,
    escalated: usize,
    pub ever_in_doubt: usize,
    /// Writes in doubt that did land, at an upstream with a key or a look-up.
    pub provable: usize,
    /// Those of them that were settled as saved. Nobody in this run resolves anything.
    pub proved: usize,
    notified: usize,
}

impl Verdict {
    pub async fn reach(stack: &mut Stack, depot: &Depot, mut load: Load) -> Self {
        load.closing.cancel();
        let (mut database, deadline) = (stack.database().await, Instant::now() + PATIENCE);
        while Instant::now() < deadline && !(load.callers.is_empty() && is_at_rest(&mut database, depot).await) {
            std::iter::from_fn(|| load.callers.try_join_next().or_else(|| load.reviewers.try_join_next()))
                .for_each(Result::unwrap);
            stack.restart_ended();
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        assert!(load.callers.is_empty(), "a caller is still not answered");
        let log = stack.log();
        let errors = Vec::from_iter(
            log.lines()
                .filter(|line| {
                    (line.contains(r#""level":"ERROR""#) && line.contains(r#""target":"writgate"#))
                        || line.contains("panicked")
                })
                .take(5),
        );
        assert!(errors.is_empty(), "{errors:#?}");
        Self::of(&read(&mut database, true).await, &mut depot.witness())
    }

    fn of(ledger: &[(String, Stored)], witness: &mut Witness) -> Self {
        let (answers, effects, notified) = (witness.answers, witness.records.len(), witness.notified.len());
        let mut verdict = Self { answers, effects, notified, ..Self::default() };
        let parents = HashSet::<String>::from_iter(witness.operation_of_key.values().cloned());
        for (id, stored) in ledger {
            let is_settled = !matches!(&stored.outcome[..], "pending" | "unknown");
            witness.require(is_settled || stored.status == "escalated", "forgotten", &format_args!("{id} {stored:?}"));
            if stored.tool == "bulk" && (parents.contains(id) || stored.record_id.is_none()) {
                continue;
            }
            witness.hears_outcome(&json!({"id": id, "outcome": stored.outcome, "record_id": stored.record_id}));
            let is_saved = stored.outcome.starts_with("saved");
            let is_provable = stored.was_in_doubt && Depot::can_end_doubt(&stored.tool) && witness.has_landed(id);
            verdict.operations += 1;
            verdict.saved += usize::from(is_saved);
            verdict.failed += usize::from(stored.outcome == "failed");
            verdict.escalated += usize::from(!is_settled);
            verdict.ever_in_doubt += usize::from(stored.was_in_doubt);
            verdict.provable += usize::from(is_provable);
            verdict.proved += usize::from(is_provable && is_saved);
        }

        let kept = HashSet::<&String>::from_iter(ledger.iter().map(|(id, _)| id));
        let written = witness.records.iter().map(|record| text(&record["operation"]));
        for id in Vec::from_iter(written.chain(parents)) {
            witness.require(kept.contains(&id), "missing from the ledger", &id);
        }
        let subscribed = witness.operation_of_key.iter().filter(|(key, _)| key.starts_with(WITH_WEBHOOK));
        let subscribed = HashSet::<String>::from_iter(subscribed.map(|(_, id)| id.clone()));
        for (id, stored) in ledger.iter().filter(|(id, stored)| stored.outcome != "unknown" && subscribed.contains(id))
        {
            witness.require(witness.notified.contains_key(id), "never notified", &format_args!("{id} {stored:?}"));
        }
        verdict
    }
}

async fn read(database: &mut PgConnection, with_closed: bool) -> Vec<(String, Stored)> {
    let rows: Vec<Stored> = sqlx::query_as(OPERATIONS).bind(with_closed).fetch_all(database).await.unwrap();
    rows.into_iter().map(|row| (OperationId(row.id).to_string(), row)).collect()
}

/// All that is open is before a person, and no look-up is still to find its record.
async fn is_at_rest(database: &mut PgConnection, depot: &Depot) -> bool {
    let is_stuck = |(id, stored): &(String, Stored)| {
        let will_be_found = matches!(&stored.tool[..], "looked_up" | "with_absence") && depot.witness().has_landed(id);
        stored.status == "escalated" && !will_be_found
    };
    let are_all_stuck = read(database, false).await.iter().all(is_stuck);
    // Spares the wait for a delivery's lease, or for its next try.
    let hurry =
        sqlx::query("UPDATE outbox SET due_at = least(due_at, now() + interval '1 s') WHERE due_at IS NOT NULL");
    hurry.execute(database).await.unwrap().rows_affected() == 0 && are_all_stuck
}
