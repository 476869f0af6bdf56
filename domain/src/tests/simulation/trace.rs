//! The words for causes and revisions in a printed history.

use super::gateway::Cause;
use crate::operation::Operation;
use crate::operation::machine::Event;

/// The end of its id, which is the random part.
pub fn name(operation: &Operation) -> String {
    format!("op_…{}", &operation.id.to_string()[31..])
}

pub fn of_cause(cause: &Cause) -> String {
    match cause {
        Cause::Call(asked) => format!("the call {} under the key {}", asked.arguments, asked.key),
        Cause::Event(_, Event::Answered { attempt, verdict }) => {
            format!("the answer {} to attempt {}", variant(verdict), attempt.0 % 1000)
        }
        Cause::Event(_, Event::Read { ticket, finding }) => {
            format!("{:?} finding {}", ticket.purpose, variant(finding))
        }
        Cause::Event(_, Event::Confirm { by, .. }) => format!("Confirm by {}", by.actor),
        Cause::Event(_, event) => variant(event),
    }
}

pub fn of_revision(operation: &Operation) -> String {
    let doubted = operation.progress.doubt.iter().flat_map(|doubt| &doubt.attempts).map(|attempt| attempt.0 % 1000);
    format!(
        "{} revision {}: {}, {:?}, {:?}; attempts in doubt {:?}. {}",
        name(operation),
        operation.revision,
        variant(&operation.progress.phase),
        operation.status(),
        operation.outcome(),
        Vec::from_iter(doubted),
        operation.trouble().unwrap_or_default(),
    )
}

fn variant(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}
