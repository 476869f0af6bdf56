//! Restores from backup, databases that earlier releases saved, and rotation of the master key.

mod fixtures;
mod restore;
mod rotation;
mod scene;

use std::path::Path;

use tokio::process::Command;

use crate::support::*;

/// Runs one of Postgres's own programs on the stack's database, and returns what it printed.
async fn postgres_tool(stack: &Stack, name: &str, arguments: &[&str]) -> String {
    let folder = sqlx::query_scalar("SELECT setting FROM pg_config WHERE name = 'BINDIR'");
    let folder: String = folder.fetch_one(&mut stack.database().await).await.unwrap();
    let mut command = Command::new(Path::new(&folder).join(name));
    command.args(["--dbname", &stack.postgres.url()]).args(arguments).env("PGOPTIONS", "-c bytea_output=escape");
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A command that talks to the database.
async fn run(stack: &Stack, command: &str) -> Answer {
    let settings = Vec::from_iter(stack.settings.iter().map(|(name, value)| (*name, value.as_str())));
    writgate(&settings, &[command], b"").await.answer
}
