//! The log, on the standard error.

use std::io::{IsTerminal, stderr};

use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

const DEFAULT_FILTER: &str = "warn,writgate=info,sqlx=error,rmcp=error";

pub fn start() {
    let wanted = EnvFilter::try_from_env("WRITGATE_LOG").unwrap_or_else(|_| DEFAULT_FILTER.into());
    let lines = fmt::layer().with_writer(stderr).with_ansi(stderr().is_terminal());
    tracing_subscriber::registry().with(wanted).with(filter_fn(keeps_secrets)).with(lines).init();
}

/// Below `warn`, libraries write out what they send and receive: a mailbox's password, for one.
fn keeps_secrets(about: &Metadata) -> bool {
    about.target().starts_with("writgate") || *about.level() <= Level::WARN
}
