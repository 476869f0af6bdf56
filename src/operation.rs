//! What `call` and `op` share: following an operation, and telling its outcome by the exit status.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::client::{Client, LONGEST_WAIT_SECONDS, Request};
use crate::failure::{Exit, Failure};
use crate::output::{Output, with_progress};
use crate::show::{self, text};

/// A replica that is stopping answers at once, whatever wait is asked for.
const PAUSE_BETWEEN_READS: Duration = Duration::from_millis(200);
/// Far beyond any use, and far from overflowing a clock.
const LONGEST_TOTAL_WAIT_SECONDS: u64 = 365 * 24 * 3600;

/// The next actions that are waited out.
pub const WHILE_UNDER_WAY: &[&str] = &["poll"];
pub const THROUGH_REVIEW: &[&str] = &["poll", "wait"];

/// Sends `request`, and waits for up to `seconds` while the next action is one of `actions`.
pub async fn follow(
    client: &Client,
    request: Request,
    seconds: Option<u64>,
    actions: &[&str],
) -> Result<Value, Failure> {
    let work = async {
        let deadline = Instant::now() + Duration::from_secs(seconds.unwrap_or(0).min(LONGEST_TOTAL_WAIT_SECONDS));
        let mut envelope = client.send(&request.wait(seconds)).await?;
        let replayed = envelope["replayed"].clone();
        while let left @ 1.. = deadline.saturating_duration_since(Instant::now()).as_secs()
            && actions.iter().any(|action| envelope["next"]["action"] == *action)
            && let Some(id) = envelope["id"].as_str()
        {
            sleep(PAUSE_BETWEEN_READS).await;
            // A read also waits through a review, so a wait that must end at one is taken in short steps.
            let step = if actions == THROUGH_REVIEW { LONGEST_WAIT_SECONDS } else { 2 };
            match client.send(&Request::get(&["v1", "operations", id]).wait(left.min(step))).await {
                Ok(later) => envelope = later,
                // What is known stays true, and has the id to come back to.
                Err(failure) if failure.code == "AUTH_REQUIRED" || failure.code == "NOT_FOUND" => break,
                Err(_) => {}
            }
            envelope["replayed"] = replayed.clone();
        }
        Ok(envelope)
    };
    with_progress("Waiting for the gateway", work).await
}

/// Prints the envelope. Only `saved`, or a read that succeeded, ends well.
pub fn report(envelope: Value, output: &Output) -> Result<()> {
    let (exit, code) = match envelope["outcome"].as_str() {
        Some("saved") => (None, ""),
        None if envelope["status"] == "completed" => (None, ""),
        Some("failed") => (Some(Exit::Failed), "TOOL_EXECUTION_FAILED"),
        Some("pending") => (Some(Exit::Pending), "OUTCOME_PENDING"),
        Some("saved-unverified") => (Some(Exit::SavedUnverified), "OUTCOME_SAVED_UNVERIFIED"),
        Some("partial") => (Some(Exit::Partial), "OUTCOME_PARTIAL"),
        _ => (Some(Exit::Unknown), "TOOL_EXECUTION_UNCERTAIN"),
    };
    let words = show::envelope(&envelope);
    let Some(exit) = exit else {
        output.success(envelope, words);
        return Ok(());
    };
    let error = &envelope["error"];
    let summary = || format!("The outcome is {} ({}).", text(&envelope["outcome"]), text(&envelope["status"]));
    let message = error["message"].as_str().filter(|message| !message.is_empty()).map_or_else(summary, str::to_owned);
    let failure =
        Failure::new(exit, error["code"].as_str().unwrap_or(code), message, text(&envelope["next"]["message"]));
    Err(failure.with_result(envelope, words).into())
}
