//! `writgate tools import`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use writgate_engine::list_mcp_tools;
use writgate_import::{Imported, Kind, MAX_DOCUMENT_BYTES, McpServer, Options, import_mcp, mcp_address};

use crate::failure::{Exit, Failure};
use crate::output::{aside, print_file, with_progress};
use crate::show::count;
use crate::{input, settings};

/// The rest are marked in the file. Whatever was skipped is always named.
const MOST_SUBJECTS_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// An OpenAPI 3 or Swagger 2 document, in JSON or YAML; - for standard input
    #[arg(required_unless_present = "mcp")]
    file: Option<PathBuf>,
    /// The tools of the MCP server at this address, in place of a document. WRITGATE_MCP_TOKEN is its bearer token
    #[arg(long, value_name = "URL", conflicts_with = "file")]
    mcp: Option<String>,
    /// The API's address, in place of the document's
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Only operations whose id, path, "METHOD path" or tag matches, as in 'POST /orders*'. May be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// The upstream's name, which also starts the names of its secrets [default: from the document's title]
    #[arg(long, value_parser = input::name)]
    name: Option<String>,
}

pub async fn run(Arguments { file, mcp, base_url, only, name }: Arguments) -> Result<()> {
    let options = Options { base_url, only, name };
    let Some(file) = file else { return deliver(&from_mcp(&mcp.unwrap_or_default(), &options).await?) };
    let document = input::read(&file, MAX_DOCUMENT_BYTES)?;
    let work = tokio::task::spawn_blocking(move || writgate_import::import(&document, &options));
    deliver(&with_progress("Importing", work).await?.context(file.display().to_string())?)
}

async fn from_mcp(address: &str, options: &Options) -> Result<Imported> {
    let (url, token) = (mcp_address(address)?, settings::get("WRITGATE_MCP_TOKEN"));
    let tools = with_progress("Listing", list_mcp_tools(&url, token.as_deref())).await.map_err(|reason| {
        let hint =
            "Give the server's streamable HTTP endpoint, often /mcp. Set WRITGATE_MCP_TOKEN if it needs a token.";
        Failure::new(Exit::Failed, "MCP_LISTING_FAILED", reason, hint)
    })?;
    Ok(import_mcp(&McpServer { url, has_token: token.is_some(), tools }, options)?)
}

/// The file goes to the standard output, and its notes to the standard error, each said once.
fn deliver(imported: &Imported) -> Result<()> {
    print_file(&imported.text).context("cannot write the tool file")?;
    let mut grouped = BTreeMap::<_, Vec<&str>>::new();
    for note in &imported.notes {
        grouped.entry((note.kind, &note.message)).or_default().push(&note.subject);
    }
    for ((kind, message), subjects) in &grouped {
        let named = if *kind == Kind::Skipped { subjects.len() } else { subjects.len().min(MOST_SUBJECTS_NAMED) };
        let more = if named < subjects.len() { format!(" and {} more", subjects.len() - named) } else { String::new() };
        aside(format_args!("{} {}{more}: {message}", kind.label(), subjects[..named].join(", ")));
    }
    let total = |kind| imported.notes.iter().filter(|note| note.kind == kind).count();
    aside(format_args!(
        "Wrote {}: {} skipped, {} loosened, {} to decide. The file has each as a comment.",
        count(imported.tools.len(), "tool"),
        total(Kind::Skipped),
        count(total(Kind::Loosened), "check"),
        count(total(Kind::Decide), "point"),
    ));
    Ok(())
}
