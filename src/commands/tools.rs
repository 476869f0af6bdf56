//! `writgate tools`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Value, json};
use writgate_domain::compile::{self, Catalog, Compiled, MAX_FILE_BYTES};
use writgate_domain::text::shorten;

use crate::client::{Client, Request};
use crate::input;
use crate::output::{Output, print_file, with_progress};
use crate::show::{self, count, items, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a tool file made from an OpenAPI document. What needs your attention goes to standard error
    Import(super::import::Arguments),
    /// Compile a tool file and report all of its faults. Secrets and addresses are not checked
    Check(Files),
    /// Rehearse tools against a disposable upstream, with faults, and test what the file claims of it
    Drill(super::drill::Arguments),
    /// Register a tool file, whole or not at all. Needs an admin
    Apply {
        /// YAML or JSON; - for standard input
        file: PathBuf,
        /// Remove the registered tools that the file lacks
        #[arg(long)]
        prune: bool,
    },
    /// Print the JSON Schema of tool files, for an editor
    Schema,
    /// List the tools that this credential may see
    List,
    /// Show a tool's input schema and guarantees
    Show {
        #[arg(value_parser = input::name)]
        tool: String,
    },
}

#[derive(clap::Args)]
pub struct Files {
    /// YAML or JSON; - for standard input
    file: PathBuf,
    /// A file that would be applied before it, such as one with its upstreams
    #[arg(long, value_name = "FILE")]
    after: Vec<PathBuf>,
}

impl Files {
    pub fn compile(&self) -> Result<Compiled> {
        let one = |file: &Path, registered: &Catalog| {
            compile::compile(&input::read(file, MAX_FILE_BYTES)?, registered, None).context(file.display().to_string())
        };
        let mut registered = Catalog::default();
        for earlier in &self.after {
            let compiled = one(earlier, &registered)?;
            registered.upstreams.extend(compiled.upstreams);
            registered.definitions.extend(compiled.definitions);
        }
        one(&self.file, &registered)
    }
}

pub async fn run(command: Command, output: &Output) -> Result<()> {
    match command {
        Command::Import(arguments) => super::import::run(arguments).await,
        Command::Check(files) => check(&files, output),
        Command::Drill(arguments) => super::drill::run(arguments, output).await,
        Command::Apply { file, prune } => apply(&file, prune, output).await,
        Command::Schema => Ok(print_file(&format!("{:#}\n", compile::file_schema()))?),
        Command::List => list(output).await,
        Command::Show { tool } => describe(&tool, output).await,
    }
}

fn check(files: &Files, output: &Output) -> Result<()> {
    let compiled = files.compile()?;
    let data = json!({"tools": Vec::from_iter(compiled.definitions.keys()), "warnings": compiled.warnings});
    let verdict = if compiled.definitions.len() == 1 { "compiles" } else { "compile" };
    let (warnings, tools) = (warnings(&files.file, &data), count(compiled.definitions.len(), "tool"));
    output.success(data, format_args!("{warnings}{}: {tools} {verdict}.", files.file.display()));
    Ok(())
}

async fn apply(file: &Path, prune: bool, output: &Output) -> Result<()> {
    // JSON is read as the YAML that it also is.
    let request = (Request::new(Method::PUT, &["v1", "admin", "tools"]).query("prune", prune.then_some(true)))
        .body("application/yaml", input::read(file, MAX_FILE_BYTES)?);
    let client = Client::from_environment()?;
    let applied = with_progress("Applying", client.send(&request)).await.context(file.display().to_string())?;

    let (changed, same): (Vec<_>, Vec<_>) = items(&applied["items"]).iter().partition(|tool| tool["changed"] == true);
    let removed = items(&applied["removed"]);
    let rows = (changed.iter().map(|tool| [text(&tool["id"]), format!("version {}", tool["version"])]))
        .chain(removed.iter().map(|id| [text(id), "removed".into()]));
    let totals =
        format!("{} changed, {} unchanged, {} removed.", count(changed.len(), "tool"), same.len(), removed.len());
    output.success(&applied, format!("{}{}\n{totals}", warnings(file, &applied), show::table(rows)).trim_start());
    Ok(())
}

async fn list(output: &Output) -> Result<()> {
    let tools = Client::from_environment()?.send(&Request::get(&["v1", "tools"])).await?;
    let row = |tool: &Value| {
        let about = tool["title"].as_str().or(tool["description"].as_str()).and_then(|about| about.lines().next());
        [text(&tool["id"]), text(&tool["effect"]), shorten(about.unwrap_or_default(), 70).into()]
    };
    let heading = ["TOOL", "EFFECT", "ABOUT"].map(String::from);
    match items(&tools["items"]) {
        [] => {
            output.success(&tools, "There are no tools yet. An admin registers them with `writgate tools apply FILE`.")
        }
        listed => output.success(&tools, show::table([heading].into_iter().chain(listed.iter().map(row)))),
    }
    Ok(())
}

async fn describe(id: &str, output: &Output) -> Result<()> {
    let tool = Client::from_environment()?.send(&Request::get(&["v1", "tools", id])).await?;
    let facts = [
        ("Tool", "/id"),
        ("Version", "/version"),
        ("Effect", "/effect"),
        ("Title", "/title"),
        ("Description", "/description"),
        ("Input", "/input_schema"),
    ];
    let guarantees = String::from_iter(items(&tool["guarantees"]).iter().map(|line| format!("\n- {}", text(line))));
    output.success(&tool, format_args!("{}\n{guarantees}", show::facts(&tool, &facts)));
    Ok(())
}

fn warnings(file: &Path, result: &Value) -> String {
    let name = file.display().to_string();
    items(&result["warnings"]).iter().map(|warning| show::located(&name, "warning", warning) + "\n").collect()
}
