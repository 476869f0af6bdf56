//! `writgate recover`

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use writgate_engine::{Engine, Recovered};

use crate::output::{Output, with_progress};
use crate::settings::Backing;

/// For bulk writes to hear of their items.
const DRAIN_PATIENCE: Duration = Duration::from_secs(10);
const NEXT_STEPS: &str = "Every organisation is paused, and every member is signed out. Start Writgate again.
Writes and changes made after the backup are forgotten, and a retry of such a write would be sent again.
Each organisation's administrators must check for those before they resume writes.";

pub async fn run(output: &Output) -> Result<()> {
    let engine = Engine::start(Backing::from_environment()?.settings(None)?).await?;
    let organisations = with_progress("Recovering", engine.recover())
        .await
        .context("the recovery has not finished, so run it again before starting Writgate")?;
    engine.drain(DRAIN_PATIENCE).await;
    let lines = String::from_iter(organisations.iter().map(in_words));
    output.success(json!({"organisations": organisations}), format_args!("{lines}{NEXT_STEPS}"));
    Ok(())
}

fn in_words(Recovered { org, last_call_at, unknown, escalated }: &Recovered) -> String {
    let last_call = last_call_at.as_ref().map(|at| format!(" Its last remembered call was at {}.", at.0));
    format!("{org}: {unknown} unknown, {escalated} of them before a person.{}\n", last_call.unwrap_or_default())
}
