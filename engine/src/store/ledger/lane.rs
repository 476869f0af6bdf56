//! Grouped commits: whatever arrives while one statement is out shares the next one, and its flush.
//!
//! A statement costs as much as about 15 of its rows. So a busy lane waits a moment for the callers
//! that it has just answered, most of whom soon commit again. A lone caller waits for no timer.
//!
//! In a busy lane, new operations and later revisions also take turns. Each kind needs only half of
//! the statement, and callers who write again and again fall into step.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use sqlx::postgres::{PgDatabaseError, PgSeverity};
use sqlx::{Connection, PgConnection};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::row::Row;
use super::{Committed, budgets, riders, statement};
use crate::store::Database;
use crate::store::connect::Route;
use crate::{Error, Result};

/// Larger groups save no more, and keep their first member waiting.
const MAX_GROUP: usize = 256;
/// The share of recent callers that a group waits for, unless they are fewer than `FEW`.
const AWAITED_PERCENT: usize = 80;
const FEW: usize = 4;
/// With more callers than this, it is better that some are served while the others' commit is out.
const MOST_AWAITED: usize = 48;
const LONGEST_GATHERING: Duration = Duration::from_millis(1);
/// After this long without a commit, the lane is not busy.
const LULL: Duration = Duration::from_millis(3);
/// Past this many waiting commits, callers are told to come back.
const MAX_WAITING: usize = 8192;
/// A connection that is silent for this long is taken for lost.
const STATEMENT_PATIENCE: Duration = Duration::from_secs(15);
const NO_PRIVILEGE: &str = "42501";

struct Waiting {
    row: Box<Row>,
    reply: oneshot::Sender<Result<Committed>>,
}

/// Commits that touch a budget or have riders need a transaction, so they have a connection of their own.
pub struct Lane {
    plain: mpsc::Sender<Waiting>,
    transacted: mpsc::Sender<Waiting>,
}

impl Lane {
    /// Its connection is opened on first use, on the current runtime.
    pub fn open(database: &Database) -> Self {
        let [plain, transacted] = [(); 2].map(|()| {
            let (sender, receiver) = mpsc::channel(MAX_WAITING);
            tokio::spawn(Committer { route: Arc::clone(&database.pool.route), connection: None }.run(receiver));
            sender
        });
        Self { plain, transacted }
    }

    pub(super) fn commit(&self, row: Row) -> impl Future<Output = Result<Committed>> + use<> {
        let (reply, outcome) = oneshot::channel();
        let queue = if row.is_plain() { &self.plain } else { &self.transacted };
        let is_queued = queue.try_send(Waiting { row: Box::new(row), reply }).is_ok();
        async move {
            if !is_queued {
                return Err(Error::unavailable("too many commits are waiting"));
            }
            outcome.await.unwrap_or_else(|_| Err(Error::CommitInDoubt("its lane has stopped".into())))
        }
    }
}

struct Committer {
    route: Arc<Route>,
    connection: Option<PgConnection>,
}

enum Failure {
    /// Postgres refused the statement and rolled it back. One of its rows may be to blame.
    Refused(Error),
    Other(Error),
}

impl Committer {
    async fn run(mut self, mut waiting: mpsc::Receiver<Waiting>) {
        let (mut gathered, mut awaited, mut answered_at, mut were_new) = (Vec::new(), 0, Instant::now(), false);
        while !gathered.is_empty() || waiting.recv_many(&mut gathered, MAX_GROUP).await > 0 {
            let is_busy = awaited >= FEW && answered_at.elapsed() < LULL;
            // Requests that have already arrived get their turn first, and so join this group.
            tokio::task::yield_now().await;
            let room = MAX_GROUP - gathered.len();
            gathered.extend(std::iter::from_fn(|| waiting.try_recv().ok()).take(room));
            if is_busy {
                let _ = timeout(LONGEST_GATHERING, gather(&mut waiting, &mut gathered, awaited)).await;
            }
            let has_turn = |member: &Waiting| member.row.is_new() != were_new;
            let takes_all = !is_busy || !gathered.iter().any(has_turn);
            let mut group = Vec::from_iter(gathered.extract_if(.., |member| takes_all || has_turn(member)));
            were_new = group[0].row.is_new();
            group.sort_by_key(|member| member.row.lock_order());
            let outcomes = self.commit_group(&Vec::from_iter(group.iter().map(|member| &*member.row))).await;
            awaited = ((group.len() + gathered.len() + waiting.len()) * AWAITED_PERCENT / 100).min(MOST_AWAITED);
            answered_at = Instant::now();
            for (member, outcome) in group.into_iter().zip(outcomes) {
                let _ = member.reply.send(outcome);
            }
        }
    }

    async fn commit_group(&mut self, rows: &[&Row]) -> Vec<Result<Committed>> {
        match self.commit(rows).await {
            Ok(applied) => applied.into_iter().map(Ok).collect(),
            Err(Failure::Refused(_)) if rows.len() > 1 => {
                let mut outcomes = Vec::new();
                for row in rows {
                    let alone = self.commit(&[row]).await;
                    outcomes.push(
                        alone
                            .map(|applied| applied[0].clone())
                            .map_err(|(Failure::Refused(error) | Failure::Other(error))| error),
                    );
                }
                outcomes
            }
            Err(Failure::Refused(error) | Failure::Other(error)) => vec![Err(error); rows.len()],
        }
    }

    async fn commit(&mut self, rows: &[&Row]) -> Result<Vec<Committed>, Failure> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                self.route.connect().await.map_err(|error| Failure::Other(Error::unavailable(error.to_string())))?
            }
        };
        match timeout(STATEMENT_PATIENCE, commit_rows(&self.route, &mut connection, rows)).await {
            Ok(Ok(applied)) => {
                self.connection = Some(connection);
                Ok(applied)
            }
            // The connection is not kept: after a failover it may lead to a server that is read-only.
            Ok(Err(error)) if is_rolled_back(&error) => {
                // It may have been taken away since the start, and would then fail every group.
                if error.as_database_error().and_then(|it| it.code()).is_some_and(|code| code == NO_PRIVILEGE) {
                    self.route.may_skip_wal_zeros.store(false, Relaxed);
                }
                Err(Failure::Refused(error.into()))
            }
            Ok(Err(error)) => Err(Failure::Other(Error::CommitInDoubt(error.to_string()))),
            Err(_) => Err(Failure::Other(Error::CommitInDoubt("no answer in time".into()))),
        }
    }
}

async fn gather(waiting: &mut mpsc::Receiver<Waiting>, group: &mut Vec<Waiting>, count: usize) {
    while group.len() < count && waiting.recv_many(group, MAX_GROUP - group.len()).await > 0 {}
}

async fn commit_rows(route: &Route, connection: &mut PgConnection, rows: &[&Row]) -> sqlx::Result<Vec<Committed>> {
    let outcome = |is_applied| if is_applied { Committed::Applied } else { Committed::Lost };
    let skips_zeros = route.may_skip_wal_zeros.load(Relaxed) && rows.len() >= FEW;
    if !route.is_pooled && rows.iter().all(|row| row.is_plain()) {
        return Ok(statement::commit(connection, rows, skips_zeros).await?.into_iter().map(outcome).collect());
    }
    let mut transaction = connection.begin_with(route.begin()).await?;
    let full = budgets::check(&mut transaction, &Vec::from_iter(rows.iter().map(|row| row.spender()))).await?;
    let fitting = Vec::from_iter(rows.iter().zip(&full).filter(|(_, full)| full.is_none()).map(|(row, _)| *row));
    let applied = statement::commit(&mut transaction, &fitting, skips_zeros).await?;
    let written = || fitting.iter().zip(&applied).filter(|(_, is_applied)| **is_applied).map(|(row, _)| *row);
    budgets::charge(&mut transaction, &Vec::from_iter(written().map(Row::spender))).await?;
    riders::insert(&mut transaction, &Vec::from_iter(written().map(|row| &row.riders))).await?;
    transaction.commit().await?;
    // Room that was counted for a row which then lost its fence may be what another one lacked.
    let (is_exact, mut applied) = (!applied.contains(&false), applied.into_iter());
    let of_row = |full| match full {
        Some(budget) if is_exact => Committed::OverBudget(budget),
        Some(_) => Committed::Lost,
        None => outcome(applied.next() == Some(true)),
    };
    Ok(full.into_iter().map(of_row).collect())
}

/// A fatal error can also come after the commit, when the server is stopped.
fn is_rolled_back(error: &sqlx::Error) -> bool {
    let reported = error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>());
    reported.is_some_and(|error| error.severity() == PgSeverity::Error)
}
