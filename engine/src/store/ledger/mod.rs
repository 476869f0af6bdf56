//! The ledger: operations, their revisions, and the work that is due.
//!
//! Every revision is written by one statement, `commit.sql`, under three fences. A first revision
//! needs its key and its guard to be free; a later one needs the stored revision to be the one
//! before it; and either may need the tenant's epoch to be the one that it was decided under. A
//! revision that fails a fence is left out, without an error, and its caller decides again.
//!
//! That makes a commit safe to repeat, which is how one in doubt is settled. Most commits share a
//! statement and a flush with others in a [`Lane`]. The few that need more than that statement run
//! it inside a transaction of their own.

mod attachments;
mod budgets;
mod due;
mod lane;
mod queries;
mod retention;
mod riders;
mod row;
mod search;
mod statement;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sqlx::PgConnection;
use uuid::Uuid;
use writgate_domain::call::GuardHash;
use writgate_domain::id::OperationId;
use writgate_domain::operation::Operation;
use writgate_domain::operation::trail::Entry;

pub use self::attachments::NewFiles;
pub use self::budgets::Spend;
pub use self::due::Work;
pub use self::lane::Lane;
pub use self::queries::Holder;
pub use self::riders::Riders;
pub use self::search::Filter;
pub use self::statement::COMMIT_STATEMENTS;

use self::row::Row;
use super::Store;
use crate::clock::{now, random};
use crate::{Error, Result};

/// A larger row would hold up the others in its group.
const MAX_GROUPED_BYTES: usize = 64 << 10;

/// A transaction that takes this long is taken to have lost its connection.
const COMMIT_PATIENCE: Duration = Duration::from_secs(30);

/// One revision to commit.
pub struct Change {
    pub operation: Arc<Operation>,
    /// Nothing for a new operation.
    pub previous: Option<Arc<Operation>>,
    pub entries: Vec<Entry>,
    /// The epoch of the configuration that the decision relied on, if it did.
    pub epoch: Option<i64>,
    pub guard: Option<GuardHash>,
    pub displaces: Vec<Displaced>,
    pub spends: Vec<Spend>,
    pub riders: Riders,
    pub files: NewFiles,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Committed {
    Applied,
    /// It failed a fence.
    Lost,
    /// This budget has no room for it.
    OverBudget(String),
}

/// An earlier operation whose key or guard a new one takes, if it is still as it was read.
#[derive(Clone)]
pub enum Displaced {
    Key(Arc<Operation>),
    Guard(GuardHash, Arc<Operation>),
}

impl Change {
    fn reopens(&self) -> bool {
        self.previous.as_ref().is_some_and(|previous| previous.is_closed())
    }

    /// An edited operation guards its new arguments too, through a row that stands for it.
    fn further_guard(&self) -> Option<GuardHash> {
        self.guard.filter(|_| self.previous.is_some())
    }
}

impl Store {
    /// Applies all of the changes or none, and says which.
    pub async fn commit(&self, lane: &Lane, changes: &[Change]) -> Result<Committed> {
        let mut rows = Vec::from_iter(changes.iter().map(|change| Row::of(self.tenant, change)));
        if let [change] = changes
            && change.displaces.is_empty()
            && !change.reopens()
            && change.further_guard().is_none()
            && matches!(change.files, NewFiles::None)
            && let Some(row) = rows.pop_if(|row| row.size() <= MAX_GROUPED_BYTES)
        {
            return lane.commit(row).await;
        }
        let alone = Box::pin(tokio::time::timeout(COMMIT_PATIENCE, self.commit_alone(changes, rows)));
        alone.await.unwrap_or_else(|_| Err(Error::CommitInDoubt("no answer in time".into())))
    }

    /// A commit whose session was ended while it waited for the standby can be read, and may still be lost in a
    /// failover. A row's lock is logged after it, so this commits only once the standby has both.
    /// Returns false if there is no such operation.
    pub async fn wait_for_standby(&self, id: OperationId) -> Result<bool> {
        let lock = sqlx::query("SELECT FROM operation WHERE (tenant_id, id) = ($1, $2) FOR KEY SHARE");
        Ok(lock.bind(self.tenant.0).bind(id.0).execute(&self.database.pool).await?.rows_affected() > 0)
    }

    async fn commit_alone(&self, changes: &[Change], rows: Vec<Row>) -> Result<Committed> {
        let (mut transaction, _turn) = self.database.pool.begin().await?;
        // Before any lock is taken, since this may be slow.
        for change in changes {
            self.add_files(&mut transaction, change).await?;
        }
        let spends = Vec::from_iter(changes.iter().flat_map(|change| change.spends.iter().cloned()));
        let spenders = [(self.tenant.0, &spends[..])];
        let outcome = match budgets::check(&mut transaction, &spenders).await?.pop().flatten() {
            Some(budget) => Committed::OverBudget(budget),
            None if self.apply(&mut transaction, changes, rows).await? => Committed::Applied,
            None => Committed::Lost,
        };
        if outcome == Committed::Applied {
            budgets::charge(&mut transaction, &spenders).await?;
            riders::insert(&mut transaction, &Vec::from_iter(changes.iter().map(|change| &change.riders))).await?;
            transaction.commit().await.map_err(|error| Error::CommitInDoubt(error.to_string()))?;
        } else {
            transaction.rollback().await?;
        }
        Ok(outcome)
    }

    async fn apply(&self, connection: &mut PgConnection, changes: &[Change], mut rows: Vec<Row>) -> Result<bool> {
        // A later change may take the guard of an operation that an earlier one settles.
        rows.sort_by_key(Row::lock_order);
        let (new, revised): (Vec<&Row>, Vec<&Row>) = rows.iter().partition(|row| row.is_new());

        self.reopen(
            connection,
            changes.iter().filter(|change| change.reopens()).map(|change| change.operation.id.0).collect(),
        )
        .await?;
        if !statement::commit_all(connection, &revised).await? {
            return Ok(false);
        }
        let displaced = Vec::from_iter(changes.iter().flat_map(|change| &change.displaces));
        Ok(self.displace(connection, &displaced).await?
            && self.add_guards(connection, changes).await?
            && statement::commit_all(connection, &new).await?)
    }

    async fn add_guards(&self, connection: &mut PgConnection, changes: &[Change]) -> Result<bool> {
        let sql = "INSERT INTO operation (tenant_id, id, keeps_key, stands_for, tool, subject, guard_hash, call, plan, request_body)
                   VALUES ($1, $2, false, $3, '', '', $4, '', '', '') ON CONFLICT DO NOTHING";
        for (operation, guard) in changes.iter().filter_map(|change| Some((&change.operation, change.further_guard()?)))
        {
            let add = sqlx::query(sql)
                .bind(self.tenant.0)
                .bind(OperationId::new(now(), &random).0)
                .bind(operation.id.0)
                .bind(guard.0);
            if add.execute(&mut *connection).await?.rows_affected() == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Moves closed operations back among the open ones, where the commit's fence will find them.
    async fn reopen(&self, connection: &mut PgConnection, ids: Vec<Uuid>) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let sql = "WITH closed AS (DELETE FROM result WHERE tenant_id = $1 AND id = ANY ($2) RETURNING *)
                   INSERT INTO open_work (tenant_id, id, due_at, revision, status, outcome, progress, tool, subject, agent)
            SELECT tenant_id, id, now(), revision, status, outcome, progress, tool, subject, agent FROM closed";
        sqlx::query(sql).bind(self.tenant.0).bind(ids).execute(connection).await?;
        Ok(())
    }

    /// Each holder's state is locked at the revision that was judged, so that it cannot reopen meanwhile.
    async fn displace(&self, connection: &mut PgConnection, displaced: &[&Displaced]) -> Result<bool> {
        if displaced.is_empty() {
            return Ok(true);
        }
        let (mut holders, mut guards, mut keys) = (BTreeMap::new(), Vec::new(), Vec::new());
        for displaced in displaced {
            let (Displaced::Key(holder) | Displaced::Guard(_, holder)) = displaced;
            holders.insert(holder.id.0, holder.revision);
            match displaced {
                Displaced::Key(_) => keys.push(holder.id.0),
                Displaced::Guard(guard, _) => guards.push(&guard.0[..]),
            }
        }
        let (ids, revisions): (Vec<Uuid>, Vec<i32>) = holders.into_iter().unzip();
        let lock = "SELECT count(*) FROM unnest($2::uuid[], $3::int[]) AS h (id, revision) WHERE h.revision = coalesce(
                        (SELECT revision FROM result WHERE (tenant_id, id) = ($1, h.id) FOR SHARE),
                        (SELECT revision FROM open_work WHERE (tenant_id, id) = ($1, h.id) FOR SHARE))";
        let unchanged: i64 =
            sqlx::query_scalar(lock).bind(self.tenant.0).bind(&ids).bind(revisions).fetch_one(&mut *connection).await?;
        let free_guards = "UPDATE operation SET guard_hash = NULL WHERE tenant_id = $1 AND guard_hash = ANY ($2) AND coalesce(stands_for, id) = ANY ($3)";
        sqlx::query(free_guards).bind(self.tenant.0).bind(guards).bind(&ids).execute(&mut *connection).await?;
        if !keys.is_empty() {
            let free_keys = "UPDATE operation SET key_hash = NULL WHERE tenant_id = $1 AND id = ANY ($2)";
            sqlx::query(free_keys).bind(self.tenant.0).bind(keys).execute(connection).await?;
        }
        Ok(unchanged as usize == ids.len())
    }
}
