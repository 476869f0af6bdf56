//! The `writgate` command.

mod client;
mod commands;
mod drill;
mod failure;
mod input;
mod log;
mod operation;
mod output;
mod server;
mod settings;
mod show;
mod traces;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::output::Output;

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const CLIENT_HELP: &str = "WRITGATE_URL names the gateway, and WRITGATE_KEY is the credential.

Exit status: 0 done or saved, 1 refused or failed, 2 wrong usage, 3 pending,
4 unknown (never write again under a new key), 5 saved-unverified, 6 partial.";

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
    /// Check the settings, the database, Redis and the master key, and say how to fix what is wrong
    Doctor,
    /// After a restore or a lossy failover: pause every organisation, and make every unsettled write unknown
    Recover,
    /// Encrypt under WRITGATE_MASTER_KEY whatever is still under WRITGATE_SPARE_MASTER_KEY
    Rekey,
    /// Manage organisations
    #[command(subcommand)]
    Org(commands::org::Command),
    /// Write, check, rehearse and register tools
    #[command(subcommand)]
    Tools(commands::tools::Command),
    /// Call a tool. The exit status is the outcome
    #[command(after_help = CLIENT_HELP)]
    Call(commands::call::Arguments),
    /// Follow, steer and settle operations
    #[command(subcommand, after_help = CLIENT_HELP)]
    Op(commands::op::Command),
    /// Serve a gateway's tools over MCP on standard input and output
    #[command(after_help = "WRITGATE_URL names the gateway, and WRITGATE_KEY is an agent's key or token.")]
    Mcp,
    /// Sign in as a member, and save the token for the other commands
    Login(commands::login::Arguments),
    /// End the saved sign-in
    Logout,
    /// Store upstreams' credentials. Needs an admin
    #[command(subcommand)]
    Secret(commands::access::SecretCommand),
    /// Manage the keys of agents, hosts and admins. Needs an admin
    #[command(subcommand)]
    Key(commands::access::KeyCommand),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return Output::new(std::env::args_os().any(|word| word == "--json")).wrong_usage(&error),
    };
    let output = Output::new(arguments.json);
    if let Err(error) = log::start() {
        return output.failure(&error.into());
    }
    let outcome = match arguments.command {
        Command::Demo(arguments) => commands::demo::run(arguments, &output).await,
        Command::Dev(arguments) => commands::dev::run(arguments, &output).await,
        Command::Serve(arguments) => commands::serve::run(arguments, &output).await,
        Command::Worker => commands::worker::run(&output).await,
        Command::Migrate => commands::migrate::run(&output).await,
        Command::Doctor => commands::doctor::run(&output).await,
        Command::Recover => commands::recover::run(&output).await,
        Command::Rekey => commands::rekey::run(&output).await,
        Command::Org(command) => commands::org::run(command, &output).await,
        Command::Tools(command) => commands::tools::run(command, &output).await,
        Command::Call(arguments) => commands::call::run(arguments, &output).await,
        Command::Op(command) => commands::op::run(command, &output).await,
        Command::Mcp => commands::mcp::run().await,
        Command::Login(arguments) => commands::login::run(arguments, &output).await,
        Command::Logout => commands::login::logout(&output).await,
        Command::Secret(command) => commands::access::secret(command, &output).await,
        Command::Key(command) => commands::access::key(command, &output).await,
        Command::Completions { shell } => print_completions(shell),
    };
    outcome.map_or_else(|error| output.failure(&error), |()| ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "writgate", &mut script);
    Ok(output::print_file(&String::from_utf8(script)?)?)
}
