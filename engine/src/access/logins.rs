//! Hashing and checking passwords, a few at a time and a few tries for each account.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use argon2::password_hash::phc::PasswordHash;
use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use tokio::sync::{Mutex, Semaphore};
use writgate_domain::fingerprint::Digest;
use writgate_domain::id::TenantId;
use writgate_domain::refusal::Refusal;

use crate::error::{in_time, off_thread};
use crate::{Error, Result};

const MIN_PASSWORD_CHARACTERS: usize = 12;
const MAX_TRIES: u32 = 10;
const TRIES_FORGOTTEN_AFTER: Duration = Duration::from_mins(5);
const MAX_THROTTLED_ACCOUNTS: u64 = 100_000;
/// Each hash takes 19 MiB and a core.
const MAX_HASHES_AT_ONCE: usize = 2;

/// Checked when there is no such member, so that the time taken does not tell.
static DECOY_HASH: LazyLock<String> = LazyLock::new(|| hash("no member has this password").unwrap_or_default());

pub struct Logins {
    tries: moka::sync::Cache<Digest, u32>,
    /// Each organisation has a line, so that a flood of tries holds up no other. Those of none share one.
    lines: moka::sync::Cache<Option<TenantId>, Arc<Mutex<()>>>,
    hashing: Arc<Semaphore>,
}

impl Default for Logins {
    fn default() -> Self {
        let tries = moka::sync::Cache::builder()
            .max_capacity(MAX_THROTTLED_ACCOUNTS)
            .time_to_live(TRIES_FORGOTTEN_AFTER)
            .build();
        let lines = moka::sync::Cache::builder().time_to_idle(TRIES_FORGOTTEN_AFTER).build();
        Self { tries, lines, hashing: Arc::new(Semaphore::new(MAX_HASHES_AT_ONCE)) }
    }
}

impl Logins {
    /// A try is counted before it is judged, so that tries made together cannot pass the limit.
    pub(super) fn count_try(&self, account: Digest) -> Result<(), Refusal> {
        if self.tries.get(&account).unwrap_or(0) < MAX_TRIES
            && self.tries.entry(account).and_upsert_with(|tries| tries.map_or(1, |it| it.into_value() + 1)).into_value()
                <= MAX_TRIES
        {
            return Ok(());
        }
        Err(Refusal::rate_limited(
            "There have been too many tries to sign in to this account. Wait five minutes.",
            TRIES_FORGOTTEN_AFTER.as_secs(),
        ))
    }

    pub(super) fn forget_tries(&self, account: &Digest) {
        self.tries.invalidate(account);
    }

    pub(super) async fn is_password(
        &self,
        of: Option<TenantId>,
        password: String,
        stored: Option<String>,
    ) -> Result<bool> {
        self.in_turn(of, move || {
            let parsed = PasswordHash::new(stored.as_ref().unwrap_or(&DECOY_HASH))
                .map_err(|error| Error::Internal(error.to_string()))?;
            Ok(Argon2::default().verify_password(password.as_bytes(), &parsed).is_ok() && stored.is_some())
        })
        .await
    }

    pub async fn hash(&self, of: Option<TenantId>, password: String) -> Result<String> {
        if password.chars().count() < MIN_PASSWORD_CHARACTERS {
            return Err(Refusal::invalid_input(format!(
                "A password has at least {MIN_PASSWORD_CHARACTERS} characters."
            ))
            .into());
        }
        self.in_turn(of, move || hash(&password)).await
    }

    async fn in_turn<T: Send + 'static>(
        &self,
        of: Option<TenantId>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let line = self.lines.get_with(of, Arc::default);
        let turn = in_time(async {
            let _first = line.lock().await;
            Arc::clone(&self.hashing).acquire_owned().await.map_err(|error| Error::Internal(error.to_string()))
        })
        .await?;
        off_thread(move || {
            let _turn = turn;
            work()
        })
        .await
    }
}

fn hash(password: &str) -> Result<String> {
    Argon2::default()
        .hash_password(password.as_bytes())
        .map(|hash| hash.to_string())
        .map_err(|error| Error::Internal(error.to_string()))
}
