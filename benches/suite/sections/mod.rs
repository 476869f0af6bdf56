//! One module for each section.

mod fairness;

use futures_util::future::LocalBoxFuture;

/// It is given what follows `=` after its name.
type Section = fn(&str) -> LocalBoxFuture<'_, ()>;

pub const SECTIONS: &[(&str, Section)] = &[("fairness", |only| Box::pin(fairness::run(only)))];
