//! The pages for administrators.

pub mod audit;
pub mod editor;
pub mod import;
pub mod keys;
pub mod members;
pub mod notifications;
pub mod secrets;
pub mod settings;
pub mod start;
pub mod tool;
pub mod tools;

use crate::page::{Answer, PageError, redirect};
use crate::session::Member;

/// Leads on to `next`, or shows the form's page again with its refusal.
async fn after<P, T>(
    mut member: Member<P>,
    outcome: Result<T, impl Into<PageError>>,
    next: &str,
    again: impl AsyncFnOnce(Member<P>) -> Answer,
) -> Answer {
    match member.visit.note(outcome) {
        Some(_) => Ok(redirect(next)),
        None => again(member).await,
    }
}
