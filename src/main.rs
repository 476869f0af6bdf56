//! The `writgate` command.

mod commands;
mod output;
mod server;
mod settings;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use self::output::Output;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DEFAULT_LOG: &str = "warn,writgate=info,sqlx=error,rmcp=error";

/// A gateway that makes the writes of AI agents safe.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Print one JSON document. This is the default when the output is not a terminal
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// See it work, against a sample shop that loses its answers
    Demo(commands::demo::Arguments),
    /// Run everything on a private Postgres and Redis, with data that persists
    Dev(commands::dev::Arguments),
    /// Serve the API and the dashboard, and run the worker
    Serve(commands::serve::Arguments),
    /// Run the worker alone
    Worker,
    /// Bring the database's schema up to date
    Migrate,
    /// Manage organisations
    #[command(subcommand)]
    Org(commands::org::Command),
    /// Work with tool files
    #[command(subcommand)]
    Tools(commands::tools::Command),
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return Output::new(std::env::args_os().any(|word| word == "--json")).wrong_usage(&error),
    };
    let filter = EnvFilter::try_from_env("WRITGATE_LOG").unwrap_or_else(|_| DEFAULT_LOG.into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();

    let output = Output::new(arguments.json);
    let outcome = match arguments.command {
        Command::Demo(arguments) => commands::demo::run(arguments, &output).await,
        Command::Dev(arguments) => commands::dev::run(arguments, &output).await,
        Command::Serve(arguments) => commands::serve::run(arguments, &output).await,
        Command::Worker => commands::worker::run(&output).await,
        Command::Migrate => commands::migrate::run(&output).await,
        Command::Org(command) => commands::org::run(command, &output).await,
        Command::Tools(command) => commands::tools::run(command, &output),
    };
    outcome.map_or_else(|error| output.failure(&error), |()| ExitCode::SUCCESS)
}
