//! `writgate tools import`

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use writgate_import::{Imported, Kind, MAX_DOCUMENT_BYTES, Options};

use crate::input;
use crate::output::{aside, print_file, with_progress};
use crate::show::count;

/// The rest are marked in the file. Whatever was skipped is always named.
const MOST_SUBJECTS_NAMED: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// An OpenAPI 3 or Swagger 2 document, in JSON or YAML; - for standard input
    file: PathBuf,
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

pub async fn run(Arguments { file, base_url, only, name }: Arguments) -> Result<()> {
    let (document, options) = (input::read(&file, MAX_DOCUMENT_BYTES)?, Options { base_url, only, name });
    let work = tokio::task::spawn_blocking(move || writgate_import::import(&document, &options));
    deliver(&with_progress("Importing", work).await?.context(file.display().to_string())?)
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
