//! The way of an operation through the engine: decide, commit, act.
//!
//! `submit` admits calls and `review` takes people's decisions; `due` takes up what timers bring.
//! All three hand an event to `advance`, which commits the machine's step and performs its effect.

mod advance;
mod attachments;
mod commit;
mod due;
mod effects;
mod parents;
mod queries;
mod recovery;
mod rehearsal;
mod retries;
mod review;
mod rivals;
mod similar;
mod submit;
mod wait;

pub use due::{Claim, ClaimLimits, DueWork};
pub(crate) use parents::Parents;
pub use recovery::Recovered;
pub use rehearsal::DryRun;
pub use review::{Decision, ResolveRequest};
pub use similar::Similar;
pub use submit::{CallContent, CallRequest, Reply};
pub use wait::Wait;
