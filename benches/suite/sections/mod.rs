//! One module for each section.

mod backlog;
mod bodies;
mod bulk;
mod calls;
mod commands;
mod email;
mod fairness;
mod handoffs;
mod idle;
mod import;
mod mcp;
mod pages;
mod policies;
mod restate;
mod stored;
mod tenants;
mod waiting;

use futures_util::future::LocalBoxFuture;

/// It is given what follows `=` after its name.
type Section = fn(&str) -> LocalBoxFuture<'_, ()>;

/// It needs what `benches/restate/compare` prepares.
pub const ON_REQUEST: &str = "restate";

pub const SECTIONS: &[(&str, Section)] = &[
    ("calls", |only| Box::pin(calls::run(only))),
    ("bodies", |_| Box::pin(bodies::run())),
    ("policies", |_| Box::pin(policies::run())),
    ("bulk", |_| Box::pin(bulk::run())),
    ("mcp", |_| Box::pin(mcp::run())),
    ("commands", |_| Box::pin(commands::run())),
    ("import", |file| Box::pin(import::run(file))),
    ("email", |_| Box::pin(email::run())),
    ("pages", |_| Box::pin(pages::run())),
    ("fairness", |only| Box::pin(fairness::run(only))),
    ("tenants", |_| Box::pin(tenants::run())),
    ("waiting", |_| Box::pin(waiting::run())),
    ("backlog", |_| Box::pin(backlog::run())),
    ("handoffs", |_| Box::pin(handoffs::run())),
    ("idle", |_| Box::pin(idle::run())),
    ("stored", |_| Box::pin(stored::run())),
    (ON_REQUEST, |folder| Box::pin(restate::run(folder))),
];
