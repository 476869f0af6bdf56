//! A long history, made in SQL from operations that the gateway really stored.

use sqlx::{Executor, PgConnection};

/// Adds `total` closed operations, spread over 30 days. None is a copy of one of `except_tool`.
pub async fn copy_operations(database: &mut PgConnection, total: usize, except_tool: &str) {
    database.execute(include_str!("history.sql")).await.unwrap();
    let copy = sqlx::query("SELECT pg_temp.copy_operations($1, $2)").bind(i32::try_from(total).unwrap());
    copy.bind(except_tool).execute(database).await.unwrap();
}

/// Does now what Postgres would otherwise do during the measurement.
pub async fn settle(database: &mut PgConnection) {
    database.execute("VACUUM ANALYZE").await.unwrap();
    database.execute("CHECKPOINT").await.unwrap();
}

pub async fn number(database: &mut PgConnection, query: &'static str) -> f64 {
    sqlx::query_scalar::<_, i64>(query).fetch_one(database).await.unwrap() as f64
}
