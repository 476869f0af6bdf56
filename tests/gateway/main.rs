//! Tests of the real binary, on real Postgres and Redis. They are judged by what the upstream saw.

#![expect(clippy::disallowed_methods, reason = "tests play the agent")]

mod access;
mod admin;
mod approvals;
mod browser;
mod bulk;
mod calls;
mod chaos;
mod client;
mod commands;
mod counterparts;
mod crashes;
mod credentials;
mod dependencies;
mod documents;
mod doubt;
mod drill;
mod fairness;
mod faults;
mod hosts;
mod import;
mod ledger;
#[cfg(target_os = "linux")]
mod limits;
mod mail;
mod manual;
mod mcp;
mod members;
mod monitoring;
mod notifications;
mod openapi;
mod operator;
mod policies;
mod reads;
mod recovery;
mod routes;
mod search;
mod shutdown;
mod silence;
mod storage;
mod support;
