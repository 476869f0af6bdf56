//! Limits on waiting for Postgres.
//!
//! When its machine dies or a route is lost, a connection falls silent and gives no error for a quarter
//! of an hour or more. sqlx sets no limit on a statement, nor on the ping that ends each use of a
//! pooled connection. Without these, each silent connection would keep its task and its place in the pool.

use std::ops::Deref;
use std::time::Duration;

use sea_orm::{ConnectionTrait, DbBackend, DbErr, ExecResult, QueryResult, RuntimeErr, Statement};
use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

/// Longer than a caller waits, since it is for work that goes on without one.
const STATEMENT_PATIENCE: Duration = Duration::from_secs(10);
/// Less than the pool waits for a connection, so that it has time to open another.
const PING_PATIENCE: Duration = Duration::from_secs(2);

/// An error makes the pool close the connection.
pub async fn still_answers(connection: &mut PgConnection) -> sqlx::Result<bool> {
    timeout(PING_PATIENCE, connection.ping()).await.map_err(std::io::Error::from)?.map(|()| true)
}

/// A pool or a transaction, whose every statement has a limit.
#[derive(Clone)]
pub struct Limited<C>(pub C);

impl<C> Deref for Limited<C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.0
    }
}

#[async_trait::async_trait]
impl<C: ConnectionTrait> ConnectionTrait for Limited<C> {
    fn get_database_backend(&self) -> DbBackend {
        self.0.get_database_backend()
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        limited(self.0.execute_raw(statement)).await
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        limited(self.0.execute_unprepared(sql)).await
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        limited(self.0.query_one_raw(statement)).await
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        limited(self.0.query_all_raw(statement)).await
    }
}

async fn limited<T>(statement: impl Future<Output = Result<T, DbErr>>) -> Result<T, DbErr> {
    let silence = |_| Err(DbErr::Conn(RuntimeErr::Internal("no answer in time".into())));
    timeout(STATEMENT_PATIENCE, statement).await.unwrap_or_else(silence)
}
