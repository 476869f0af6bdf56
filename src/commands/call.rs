//! `writgate call`

use anyhow::Result;
use serde_json::json;
use writgate_domain::call::MAX_BODY_BYTES;
use writgate_domain::mail::MAX_CALL_BYTES;
use writgate_domain::refusal::Refusal;

use crate::client::{Client, Request};
use crate::operation::{WHILE_UNDER_WAY, follow, report};
use crate::output::Output;
use crate::{input, show};

#[derive(clap::Args)]
pub struct Arguments {
    /// The tool's id, as `writgate tools list` shows it
    #[arg(value_parser = input::name)]
    tool: String,
    /// The idempotency key: a new one for each intended write, and the same one on every retry. A read needs none
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// The arguments: a JSON object, @FILE, or - for standard input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// How long to wait while it is under way [default: 4]. A wait for a person always returns at once
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u64>,
    /// Why, for the reviewer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// A JSON value of your own, echoed in envelopes
    #[arg(long, value_name = "JSON")]
    metadata: Option<String>,
    /// Repeat this settled operation on purpose, past the duplicate guard
    #[arg(long, value_name = "OPERATION")]
    repeat_of: Option<String>,
    /// Show the preview and the policies' verdict. Nothing is stored or sent
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(arguments: Arguments, output: &Output) -> Result<()> {
    let Arguments { tool, key, args, wait, reason, metadata, repeat_of, dry_run } = arguments;
    let metadata = metadata.map(|given| input::json("--metadata", &given)).transpose()?;
    let body = json!({"arguments": input::json("--args", &args)?, "reason": reason, "metadata": metadata,
                      "repeat_of": repeat_of, "dry_run": dry_run});
    let (request, client) = (Request::call(&tool, key.as_deref(), &body)?, Client::from_environment()?);
    check_size(&client, &tool, body.to_string().len()).await?;
    let answer = follow(&client, request, wait, WHILE_UNDER_WAY).await?;
    if !dry_run {
        return report(answer, output);
    }
    let facts = [
        ("Verdict", "/verdict"),
        ("Reason", "/reason"),
        ("Policies", "/policies"),
        ("Summary", "/summary"),
        ("Preview", "/preview"),
        ("Options", "/options"),
    ];
    output.success(&answer, format_args!("{}\n\nNothing was stored or sent.", show::facts(&answer, &facts)));
    Ok(())
}

/// The gateway hangs up on a body that is too large, which would look like a lost answer.
async fn check_size(client: &Client, tool: &str, size: usize) -> Result<(), Refusal> {
    if size <= MAX_BODY_BYTES {
        return Ok(());
    }
    // A tool that has been removed may still answer a retry.
    let described = client.send(&Request::get(&["v1", "tools", tool])).await.unwrap_or_default();
    let limit = described["max_call_bytes"].as_u64().map_or(MAX_CALL_BYTES, |limit| limit as usize);
    if size > limit { Err(Refusal::too_large(limit)) } else { Ok(()) }
}
