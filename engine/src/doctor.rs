//! Checks what the promises assume of the database, the master key and Redis. It changes nothing.

use std::time::Duration;

use chrono::Utc;
use serde::Serialize;
use url::Url;
use writgate_domain::egress::is_loopback;

use crate::cache::RedisAddress;
use crate::error::in_time;
use crate::store::{Database, most_connections};
use crate::{Result, Settings, rotation};

const OLDEST_POSTGRES: i32 = 14;
const CLOCKS_APART: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// It runs, and keeps its promises for now.
    Warning,
    /// It will not run, or can break a promise.
    Problem,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub verdict: Verdict,
    pub found: String,
    pub fix: Option<&'static str>,
}

impl Check {
    pub fn ok(name: &'static str, found: impl ToString) -> Self {
        Self { name, verdict: Verdict::Ok, found: found.to_string(), fix: None }
    }

    fn warning(name: &'static str, found: impl ToString, fix: &'static str) -> Self {
        Self { verdict: Verdict::Warning, fix: Some(fix), ..Self::ok(name, found) }
    }

    pub fn problem(name: &'static str, found: impl ToString, fix: &'static str) -> Self {
        Self { verdict: Verdict::Problem, ..Self::warning(name, found, fix) }
    }
}

pub async fn examine(settings: &Settings) -> Vec<Check> {
    let mut checks = vec![public_url(&settings.public_url)];
    if let Err(error) = database(settings, &mut checks).await {
        let fix =
            "See that Postgres is up, and that the address, user, password and TLS settings in the URL are right.";
        checks.push(Check::problem("database", error, fix));
    }
    checks.push(redis(settings.redis.as_ref()).await);
    checks
}

fn public_url(url: &str) -> Check {
    const NAME: &str = "public address";
    if url.starts_with("https:") {
        return Check::ok(NAME, url);
    }
    let fault = match Url::parse(url).is_ok_and(|url| is_loopback(&url)) {
        true => "review links will work on this machine only",
        false => "passwords and keys will cross the network in the clear",
    };
    Check::warning(NAME, format!("{url}: {fault}"), "Put TLS in front, and set WRITGATE_PUBLIC_URL to its address.")
}

async fn database(settings: &Settings, checks: &mut Vec<Check>) -> Result<()> {
    let database = Database::connect(&settings.database_url).await?;
    let (asked_at, server, answered_at) = (Utc::now(), in_time(database.server()).await?, Utc::now());
    let version = format!("Postgres {}{}", server.version, if database.is_pooled() { ", behind a pooler" } else { "" });
    checks.push(match () {
        _ if server.version < OLDEST_POSTGRES => Check::problem("database", version, "Use Postgres 14 or later."),
        _ if server.is_standby => Check::problem("database", "it is a standby", "Give the address of the primary."),
        _ if server.is_in_the_clear && !database.is_pooled() => {
            Check::warning("database", format!("{version}, without TLS"), "Add sslmode=verify-full to the URL.")
        }
        _ => Check::ok("database", version),
    });
    checks.push(match (server.has_fsync, server.has_full_page_writes) {
        (false, _) => Check::problem(
            "durability",
            "fsync is off, so after a crash a write can be sent twice",
            "ALTER SYSTEM SET fsync = on, and reload.",
        ),
        (_, false) => Check::warning(
            "durability",
            "full_page_writes is off, so a crash can corrupt the ledger",
            "ALTER SYSTEM SET full_page_writes = on, unless the storage writes each page whole.",
        ),
        _ => Check::ok("durability", "commits reach the disk"),
    });
    checks.push(match (server.has_synchronous_names, server.standbys) {
        (false, 0) => Check::ok("failover", "there is no standby"),
        (false, _) => Check::warning(
            "failover",
            "no standby is synchronous, so a failover can forget writes",
            "Set synchronous_standby_names, or run `writgate recover` after every failover.",
        ),
        (true, _) if server.synchronous_standbys == 0 => Check::problem(
            "failover",
            "commits wait for a standby, and no synchronous one is connected",
            "Start the standby, or clear synchronous_standby_names.",
        ),
        (true, _) => Check::ok("failover", "commits wait for a standby"),
    });
    if !server.has_autovacuum {
        checks.push(Check::warning("vacuum", "autovacuum is off", "ALTER SYSTEM SET autovacuum = on, and reload."));
    }
    if server.free_connections < most_connections() as i64 && !database.is_pooled() {
        let found = format!("only {} more can be opened", server.free_connections);
        checks.push(Check::warning("connections", found, "Raise max_connections, or use PgBouncer."));
    }
    let apart = (asked_at - server.clock).max(server.clock - answered_at).to_std().unwrap_or_default();
    if apart > CLOCKS_APART {
        let found = format!("this machine's clock and the database's are {} s apart", apart.as_secs());
        checks.push(Check::problem("clocks", found, "Run NTP on both."));
    }
    let applied = in_time(database.migrations()).await?;
    checks.push(schema(&applied));
    checks.push(master_key(&database, settings, !applied.is_empty()).await?);
    Ok(())
}

fn schema(applied: &[String]) -> Check {
    let known = writgate_migrations::names();
    match applied.iter().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Check::problem("schema", format!("it has {name}, of a later release"), "Run that release."),
        None if applied.len() < known.len() => {
            let found = format!("migrations to apply: {}", known.len() - applied.len());
            Check::warning("schema", found, "Take a backup, and run `writgate migrate`.")
        }
        None => Check::ok("schema", "it is up to date"),
    }
}

async fn master_key(database: &Database, settings: &Settings, has_schema: bool) -> Result<Check> {
    const NAME: &str = "master key";
    let stored = if has_schema { in_time(database.stored_master_key_checks()).await? } else { None };
    Ok(match stored.map(|checks| rotation::require_fit(&checks, &settings.master_key)) {
        None => Check::ok(NAME, "the database has none yet, and will take this one"),
        Some(Ok(())) => Check::ok(NAME, "it is this database's"),
        Some(Err(error)) => Check::problem(NAME, error, "Set the key that the running processes have."),
    })
}

async fn redis(address: Option<&RedisAddress>) -> Check {
    const NAME: &str = "Redis";
    let Some(address) = address else {
        return Check::ok(NAME, "none is set, so rate limits are counted by each replica, and callers poll");
    };
    match address.memory_limit().await {
        Ok(Some(0)) => Check::warning(
            NAME,
            "it answers, and has no limit on its memory",
            "Set maxmemory 256mb and maxmemory-policy allkeys-lru.",
        ),
        Ok(_) => Check::ok(NAME, "it answers"),
        Err(cause) => Check::warning(
            NAME,
            format!("it cannot be used, which costs only speed: {cause}"),
            "See that it is up, and that WRITGATE_REDIS_URL has the right address, password and scheme.",
        ),
    }
}
