//! The engine's errors, and the one place where they become refusals.

use std::time::Duration;

use futures_util::FutureExt;
use sea_orm::{DbErr, RuntimeErr};
use writgate_domain::refusal::{Code, Refusal};

use crate::metrics::METRICS;

/// A caller hears within 5 s that the database cannot be reached.
const DATABASE_PATIENCE: Duration = Duration::from_millis(4500);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(Box<Refusal>),
    /// It may pass.
    #[error("{0}")]
    Unavailable(String),
    /// A commit was sent, and no word came back: it may or may not have been applied.
    #[error("the database did not acknowledge a commit: {0}")]
    CommitInDoubt(String),
    #[error("{0}")]
    Setting(String),
    /// A fault of Writgate's own, or of its stored data.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn unavailable(cause: impl Into<String>) -> Self {
        Self::Unavailable(cause.into())
    }

    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::CommitInDoubt(_))
    }

    /// Logs the cause of anything that is not the caller's fault, and keeps it from the caller.
    pub fn into_refusal(self) -> Refusal {
        let hint = "Send the same request again, with the same idempotency key. It may have been taken.";
        match self {
            Self::Refused(refusal) => *refusal,
            Self::Unavailable(_) | Self::CommitInDoubt(_) => {
                METRICS.faults.add("unavailable");
                tracing::warn!(cause = %self, "refused a request for now");
                Refusal::new(
                    Code::Unavailable,
                    "Writgate cannot reach its database, is overloaded or is shutting down.",
                    hint,
                )
            }
            Self::Setting(_) | Self::Internal(_) => {
                METRICS.faults.add("internal");
                tracing::error!(cause = %self, "a request failed");
                Refusal::new(Code::Internal, "Writgate met a fault of its own, which is in its log.", hint)
            }
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(Box::new(refusal))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Internal(format!("stored data cannot be read: {error}"))
    }
}

impl From<&sqlx::Error> for Error {
    fn from(error: &sqlx::Error) -> Self {
        use sqlx::Error::*;
        let may_pass = match error {
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => true,
            // SQLSTATE classes: connection, read-only after a failover, rollback, resources, shutdown, I/O.
            Database(error) => error
                .code()
                .is_some_and(|code| ["08", "25", "40", "53", "57", "58"].iter().any(|class| code.starts_with(class))),
            _ => false,
        };
        // In full, it ends with a line of the server's own source.
        let words = error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().to_owned());
        let cause = format!("the database: {words}");
        if may_pass { Self::Unavailable(cause) } else { Self::Internal(cause) }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::from(&error)
    }
}

impl From<DbErr> for Error {
    fn from(error: DbErr) -> Self {
        match &error {
            DbErr::Conn(RuntimeErr::SqlxError(cause))
            | DbErr::Exec(RuntimeErr::SqlxError(cause))
            | DbErr::Query(RuntimeErr::SqlxError(cause)) => Self::from(&**cause),
            DbErr::ConnectionAcquire(_) | DbErr::Conn(_) => Self::Unavailable(format!("the database: {error}")),
            _ => Self::Internal(format!("the database: {error}")),
        }
    }
}

/// A word that was stored, as the enum that it came from.
pub(crate) fn stored<T: std::str::FromStr>(word: &str) -> Result<T> {
    word.parse().map_err(|_| Error::Internal(format!("stored data has the unknown word {word}")))
}

/// A database that is frozen or cut off gives no error of its own.
pub(crate) fn in_time<T>(work: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
    // As an `async fn` it would hold `work` twice, and every call would copy both.
    tokio::time::timeout(DATABASE_PATIENCE, work)
        .map(|outcome| outcome.unwrap_or_else(|_| Err(Error::unavailable("the database did not answer in time"))))
}

/// For work that would hold up every other request on an async thread.
pub(crate) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))?
}
