//! OpenAPI 3 and Swagger 2. The document is walked as JSON, since real ones are seldom quite valid.

mod auth;
mod body;
mod document;
mod inputs;
mod key;
mod operation;
mod parameters;
mod record;
mod schema;
mod servers;
mod tool;

use serde_json::json;
use writgate_domain::compile::MAX_TOOLS;
use writgate_domain::config::is_name;
use writgate_domain::refusal::{Code, Refusal};

use self::auth::Schemes;
use self::document::{Document, text};
use self::operation::{Operation, Operations};
use self::schema::{DETAILS, Detail};
use self::servers::Server;
use self::tool::Api;
use crate::names::legal_id;
use crate::note::Remarks;
use crate::patterns::Patterns;
use crate::tool_file::{Full, ToolFile};
use crate::{Imported, Options};

pub const MAX_DOCUMENT_BYTES: usize = 64 << 20;
/// Leaves room for the endings of secrets' names.
const MAX_NAME_CHARACTERS: usize = 24;

/// Makes a tool file from an OpenAPI 3 or Swagger 2 document, in JSON or YAML.
pub fn import(bytes: &[u8], options: &Options) -> Result<Imported, Refusal> {
    let mut remarks = Remarks::default();
    let document = &Document::read(bytes, &mut remarks)?;
    let operations = &Operations::of(document);
    let chosen = choose(operations, &options.only)?;
    let name = upstream_name(document, options)?;
    let server = Server::choose(document, options.base_url.as_deref(), &mut remarks)?;
    let schemes = Schemes::of(document, &name, &server, &chosen, &mut remarks);

    let mut upstream = json!({"base_url": server.base_url()});
    schemes.set_usual(&mut upstream);
    let api = Api { document, operations, name, server, schemes, patterns: Patterns::default() };
    let title = &document.root["info"];
    let source = format!("the OpenAPI document of {} {}", text(&title["title"]), text(&title["version"]));
    let write = |detail: &Detail| {
        let mut remarks = remarks.clone();
        detail.caveat.into_iter().for_each(|caveat| remarks.decide(caveat));
        let mut file = ToolFile::new(source.trim_end(), &api.name, &upstream, remarks);
        for operation in &chosen {
            let mut remarks = Remarks::default();
            match api.tool(operation, *detail, &mut remarks) {
                Ok(tool) => file.add(&operation.origin(), &tool, remarks)?,
                Err(reason) => file.skip(&operation.origin(), &reason)?,
            }
        }
        // What cannot be read has no id or tag to match, so it is reported whatever was chosen.
        operations.others.iter().try_for_each(|(origin, reason)| file.skip(origin, reason))?;
        Ok::<_, Full>(file)
    };
    DETAILS.iter().find_map(|detail| write(detail).ok()).ok_or(Full)?.finish()
}

fn choose<'o, 'd>(operations: &'o Operations<'d>, only: &[String]) -> Result<Vec<&'o Operation<'d>>, Refusal> {
    let patterns = Vec::from_iter(only.iter().map(|pattern| wildmatch::WildMatch::new(pattern)));
    if let Some(idle) = patterns.iter().find(|pattern| !operations.all.iter().any(|it| it.matches(pattern))) {
        let hint = "A pattern matches a whole id, path, `METHOD path` or tag, as in 'create*' or 'POST /orders*'.";
        return Err(Refusal::new(Code::InputInvalid, format!("No operation matches `{idle}`."), hint));
    }
    let is_wanted = |operation: &&Operation| patterns.is_empty() || patterns.iter().any(|it| operation.matches(it));
    let chosen = Vec::from_iter(operations.all.iter().filter(is_wanted));
    if chosen.len() > MAX_TOOLS { Err(Full.into()) } else { Ok(chosen) }
}

fn upstream_name(document: &Document, options: &Options) -> Result<String, Refusal> {
    match &options.name {
        Some(name) if is_name(name) => Ok(name.clone()),
        Some(_) => Err(Refusal::invalid_input("An upstream's name is 1 to 64 letters, digits, _ and -.")),
        None => {
            let title = legal_id(&text(&document.root["info"]["title"])).unwrap_or_default().to_lowercase();
            let is_telling = |word: &&str| {
                word.len() > 1
                    && word.trim_start_matches('v').starts_with(char::is_alphabetic)
                    && !["the", "api", "rest", "openapi", "swagger"].contains(word)
            };
            let name = Vec::from_iter(title.split(['_', '-']).filter(is_telling).take(2)).join("_");
            Ok(if name.is_empty() { "upstream".into() } else { name.chars().take(MAX_NAME_CHARACTERS).collect() })
        }
    }
}
