//! The pool of connections, as sqlx and sea-orm use it. Behind PgBouncer it gives each statement a transaction.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryFutureExt, TryStreamExt};
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, ExecResult, QueryResult,
    SqlxPostgresConnector, Statement, TransactionTrait,
};
use sqlx::postgres::{PgPoolOptions, PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{Either, Execute, Executor, PgPool, PgTransaction, Postgres, SqlStr};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::connect::{CONNECT_PATIENCE, Route, TRANSACTION_SETTINGS, configure};
use super::patience::still_answers;
use crate::share::runtimes;

/// For everything but grouped commits, which have a connection for each runtime.
const POOL_SIZE: u32 = 16;
/// A tenant's flood then queues by itself, and leaves the others some.
const SHARE_OF_POOL: usize = 12;
/// A connection that has been idle for longer is asked whether it still answers.
const TRUSTED_IDLE: Duration = Duration::from_millis(250);

/// Of `serve` on this machine: the pool, and a lane's two for the worker and for each runtime that serves requests.
pub fn most_connections() -> usize {
    POOL_SIZE as usize + 2 * (1 + runtimes())
}

#[derive(Clone)]
pub struct Pool<P> {
    inner: P,
    pub route: Arc<Route>,
    turns: Arc<Semaphore>,
}

impl<P> Deref for Pool<P> {
    type Target = P;

    fn deref(&self) -> &P {
        &self.inner
    }
}

impl<P> std::fmt::Debug for Pool<P> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Pool")
    }
}

impl Pool<PgPool> {
    pub fn open(route: Route) -> Self {
        let is_pooled = route.is_pooled;
        let inner = PgPoolOptions::new()
            .max_connections(POOL_SIZE)
            .acquire_timeout(CONNECT_PATIENCE)
            .test_before_acquire(false)
            .before_acquire(|connection, about| {
                Box::pin(async move { Ok(about.idle_for < TRUSTED_IDLE || still_answers(connection).await?) })
            })
            .after_release(|connection, _| Box::pin(still_answers(connection)))
            .after_connect(move |connection, _| Box::pin(configure(connection, is_pooled)))
            .connect_lazy_with(route.options.clone());
        Self { inner, route: Arc::new(route), turns: Arc::new(Semaphore::new(SHARE_OF_POOL)) }
    }

    /// The same connections, with turns of its own.
    pub fn for_a_tenant(&self) -> Self {
        Self { turns: Arc::new(Semaphore::new(SHARE_OF_POOL)), ..self.clone() }
    }

    pub fn for_orm(&self) -> Pool<DatabaseConnection> {
        let inner = SqlxPostgresConnector::from_sqlx_postgres_pool(self.inner.clone());
        Pool { inner, route: Arc::clone(&self.route), turns: Arc::clone(&self.turns) }
    }

    /// The second value is the tenant's turn, to be held as long as the transaction.
    pub async fn begin(&self) -> sqlx::Result<(PgTransaction<'static>, Option<SemaphorePermit<'_>>)> {
        let turn = self.turns.acquire().await.ok();
        Ok((self.inner.begin_with(self.route.begin()).await?, turn))
    }
}

impl<'p> Executor<'p> for &'p Pool<PgPool> {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, sqlx::Result<Either<PgQueryResult, PgRow>>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let rows = async move {
            if !self.route.is_pooled {
                let turn = self.turns.acquire().await;
                return Ok(self
                    .inner
                    .fetch_many(query)
                    .inspect(move |_| {
                        let _held = &turn;
                    })
                    .boxed());
            }
            let (mut transaction, _turn) = self.begin().await?;
            let all: Vec<_> = transaction.fetch_many(query).try_collect().await?;
            transaction.commit().await?;
            Ok(stream::iter(all).map(Ok).boxed())
        };
        rows.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
    where
        'p: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        Box::pin(self.fetch_all(query).map_ok(|rows| rows.into_iter().next()))
    }

    fn prepare_with<'e>(self, sql: SqlStr, parameters: &'e [PgTypeInfo]) -> BoxFuture<'e, sqlx::Result<PgStatement>>
    where
        'p: 'e,
    {
        self.inner.prepare_with(sql, parameters)
    }
}

impl Pool<DatabaseConnection> {
    pub async fn begin(&self) -> Result<DatabaseTransaction, DbErr> {
        let transaction = self.inner.begin().await?;
        if self.route.is_pooled {
            transaction.execute_unprepared(&TRANSACTION_SETTINGS).await?;
        }
        Ok(transaction)
    }
}

macro_rules! run_alone {
    ($pool:ident.$method:ident($statement:ident)) => {{
        let _turn = $pool.turns.acquire().await;
        if !$pool.route.is_pooled {
            return $pool.inner.$method($statement).await;
        }
        let transaction = $pool.begin().await?;
        let outcome = transaction.$method($statement).await?;
        transaction.commit().await.map(|()| outcome)
    }};
}

#[async_trait::async_trait]
impl ConnectionTrait for Pool<DatabaseConnection> {
    fn get_database_backend(&self) -> DbBackend {
        DbBackend::Postgres
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        run_alone!(self.execute_raw(statement))
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        run_alone!(self.execute_unprepared(sql))
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        run_alone!(self.query_one_raw(statement))
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        run_alone!(self.query_all_raw(statement))
    }
}
