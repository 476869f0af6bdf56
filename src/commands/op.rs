//! `writgate op`

use anyhow::Result;
use serde_json::{Value, json};
use writgate_domain::refusal::{Code, Refusal};

use crate::client::{Client, Request};
use crate::failure::Failure;
use crate::operation::{THROUGH_REVIEW, WHILE_UNDER_WAY, follow, report};
use crate::output::Output;
use crate::{input, show};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show an operation. The exit status is its outcome
    Get(Id),
    /// Wait until an operation has settled, or needs a choice, or is with a person to resolve
    Wait {
        #[command(flatten)]
        operation: Id,
        /// Give up after this long. The operation goes on
        #[arg(long, visible_alias = "wait", value_name = "SECONDS", default_value_t = 60)]
        timeout: u64,
    },
    /// List operations, newest first
    List(Search),
    /// Show what has happened to an operation
    Events(Id),
    /// Choose one of the options that an operation offers
    Select {
        #[command(flatten)]
        operation: Id,
        /// The option's id
        #[arg(long, allow_hyphen_values = true)]
        choice: String,
        /// The selection in which you saw the option, so that a newer one is refused [default: the open one]
        #[arg(long, value_name = "ID")]
        selection: Option<String>,
        /// How long to wait while it is under way [default: 4]
        #[arg(long, value_name = "SECONDS")]
        wait: Option<u64>,
    },
    /// Cancel an operation that cannot have been applied
    Cancel(Id),
    /// Ask a person to look at an operation that is unknown or saved-unverified
    Escalate {
        #[command(flatten)]
        operation: Id,
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: String,
    },
    /// Look again now, and resend if that is still safe. Needs a reviewer
    Recheck {
        #[command(flatten)]
        operation: Id,
        /// Look as the tool now says, and not as it did when the write was sent
        #[arg(long)]
        use_current_tool: bool,
        /// How long to wait while it is under way [default: 4]
        #[arg(long, value_name = "SECONDS")]
        wait: Option<u64>,
    },
    /// Say what became of an operation that is in doubt. Needs a reviewer
    Resolve {
        #[command(flatten)]
        operation: Id,
        #[arg(long, value_parser = ["saved", "failed"])]
        outcome: String,
        /// How you know
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: String,
        /// The upstream's id of the saved record
        #[arg(long, value_name = "ID")]
        record_id: Option<String>,
        /// Open the same call again, for review
        #[arg(long)]
        resubmit: bool,
    },
}

#[derive(clap::Args)]
pub struct Id {
    /// The operation's id
    #[arg(value_parser = input::name)]
    id: String,
}

#[derive(clap::Args)]
pub struct Search {
    #[arg(long)]
    tool: Option<String>,
    /// The idempotency key of the call
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// Such as needs_confirmation or escalated
    #[arg(long)]
    status: Option<String>,
    /// Such as saved, failed or unknown
    #[arg(long)]
    outcome: Option<String>,
    /// The name or id of the key that made the call
    #[arg(long)]
    agent: Option<String>,
    /// The upstream's id of what was written
    #[arg(long)]
    record_id: Option<String>,
    /// A date, or a time such as 2027-03-01T09:30:00Z
    #[arg(long)]
    since: Option<String>,
    #[arg(long)]
    until: Option<String>,
    /// At most 200 [default: 50]
    #[arg(long)]
    limit: Option<u32>,
    /// The next_cursor of the page before
    #[arg(long)]
    cursor: Option<String>,
}

impl Id {
    fn read(&self) -> Request {
        Request::get(&["v1", "operations", &self.id])
    }

    fn act(&self, action: &str, body: Value) -> Request {
        Request::post(&["v1", "operations", &self.id, action], &body)
    }
}

pub async fn run(command: Command, output: &Output) -> Result<()> {
    let client = &Client::from_environment()?;
    // These end well once the decision is taken, whatever that makes the outcome.
    let decided = |envelope: Value| output.success(&envelope, show::envelope(&envelope));
    match command {
        Command::Get(operation) => report(client.send(&operation.read()).await?, output)?,
        Command::Wait { operation, timeout } => {
            report(follow(client, operation.read(), Some(timeout), THROUGH_REVIEW).await?, output)?
        }
        Command::List(search) => list(client, search, output).await?,
        Command::Events(Id { id }) => {
            let events = client.send(&Request::get(&["v1", "operations", &id, "events"])).await?;
            let columns = [("AT", "/at"), ("EVENT", "/kind"), ("BY", "/actor"), ("DETAIL", "/detail")];
            output.success(&events, show::listing(&events["items"], columns));
        }
        Command::Select { operation, choice, selection, wait } => {
            let selection = match selection {
                Some(selection) => selection,
                None => open_selection(client, &operation).await?,
            };
            let select = operation.act("select", json!({"selection_id": selection, "choice": choice}));
            report(follow(client, select, wait, WHILE_UNDER_WAY).await?, output)?
        }
        Command::Cancel(operation) => decided(client.send(&operation.act("cancel", json!({}))).await?),
        Command::Escalate { operation, note } => {
            decided(client.send(&operation.act("escalate", json!({"note": note}))).await?)
        }
        Command::Recheck { operation, use_current_tool, wait } => {
            let recheck = operation.act("recheck", json!({"use_current_tool": use_current_tool}));
            report(follow(client, recheck, wait, WHILE_UNDER_WAY).await.map_err(for_reviewers)?, output)?
        }
        Command::Resolve { operation, outcome, note, record_id, resubmit } => {
            let body = json!({"outcome": outcome, "note": note, "record_id": record_id, "resubmit": resubmit});
            decided(client.send(&operation.act("resolve", body)).await.map_err(for_reviewers)?)
        }
    }
    Ok(())
}

async fn list(client: &Client, search: Search, output: &Output) -> Result<()> {
    let request = Request::get(&["v1", "operations"])
        .query("tool", search.tool)
        .query("idempotency_key", search.key)
        .query("status", search.status)
        .query("outcome", search.outcome)
        .query("agent", search.agent)
        .query("record_id", search.record_id)
        .query("since", search.since)
        .query("until", search.until)
        .query("limit", search.limit)
        .query("cursor", search.cursor);
    let page = client.send(&request).await?;
    let columns = [
        ("OPERATION", "/id"),
        ("TOOL", "/tool"),
        ("KEY", "/idempotency_key"),
        ("STATUS", "/status"),
        ("OUTCOME", "/outcome"),
        ("RECORD", "/record_id"),
    ];
    let more = page["next_cursor"].as_str().map(|cursor| format!("\n\nFor more, add --cursor {cursor}"));
    match show::items(&page["items"]) {
        [] => output.success(&page, "No operation matches."),
        _ => output.success(&page, show::listing(&page["items"], columns) + &more.unwrap_or_default()),
    }
    Ok(())
}

async fn open_selection(client: &Client, operation: &Id) -> Result<String> {
    let envelope = client.send(&operation.read()).await?;
    let none = || {
        let detail = format!("No choice is open: the operation is {}.", show::text(&envelope["status"]));
        Refusal::new(Code::InputSelectionStale, detail, "Read the operation.")
    };
    Ok(envelope["selection"]["id"].as_str().ok_or_else(none)?.to_owned())
}

fn for_reviewers(failure: Failure) -> Failure {
    let hint = "A reviewer must do this. Sign in with `writgate login`, and unset WRITGATE_KEY, which comes first.";
    if failure.code == "FORBIDDEN" { Failure { hint: hint.into(), ..failure } } else { failure }
}
