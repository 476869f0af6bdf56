//! The tool compiler: from a file to checked [`Tool`]s, or to all of the file's faults at once.
//!
//! Each tool is stored as a *definition*: a tool file of its own, holding the tool, the read-only
//! tools that it names, and their upstreams. A definition compiles by itself for ever after, which
//! is how an operation is reconciled under the version that it was prepared under.

mod address;
mod auth;
mod behavior;
mod bulk;
mod dependencies;
mod file_schema;
mod headers;
mod mail;
mod mail_server;
mod mcp;
mod notifications;
mod policies;
mod reads;
mod request;
mod response;
mod review;
mod schema;
mod settings;
mod sources;
mod tool;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use url::Url;

pub use self::file_schema::file_schema;
pub use self::headers::is_mappable_header;
pub use self::notifications::notifications;
pub use self::policies::{MAX_POLICY_FILE_BYTES, check_policies, load_policies};

use self::settings::Settings;
use self::sources::Sources;
use crate::document::{self, Field, Node, Problems};
use crate::egress::EgressFilter;
use crate::fingerprint::{Digest, Hasher, fingerprint};
use crate::refusal::{Code, Position, Problem, Refusal};
use crate::tool::Tool;

pub const MAX_FILE_BYTES: usize = 16 << 20;
pub const MAX_TOOLS: usize = 5000;
/// Each definition holds a copy of its upstream, and of the tools that it reads through.
const MAX_DEFINITION_BYTES: usize = 4 * MAX_FILE_BYTES;
const TOP: Position = Position { line: 1, column: 1 };

/// What a server checks and an offline check cannot.
pub struct Server<'a> {
    pub secrets: &'a BTreeSet<String>,
    pub egress: &'a EgressFilter,
    pub proxies: &'a [Url],
}

/// What an organisation has registered: upstreams as they were written, and tools as definitions.
#[derive(Default)]
pub struct Catalog {
    pub upstreams: BTreeMap<String, Value>,
    pub definitions: BTreeMap<String, Value>,
}

#[derive(Debug)]
pub struct Compiled {
    /// The file's upstreams.
    pub upstreams: BTreeMap<String, Value>,
    /// The file's tools, and the registered ones whose definition it changes.
    pub definitions: BTreeMap<String, Value>,
    pub warnings: Vec<Problem>,
}

/// Compiles a file on top of what is registered.
pub fn compile(file: &[u8], registered: &Catalog, server: Option<&Server>) -> Result<Compiled, Refusal> {
    if file.len() > MAX_FILE_BYTES {
        return Err(Refusal::new(Code::TooLarge, "A tool file has at most 16 MiB.", "Split it into several files."));
    }
    let problems = Problems::default();
    let (mut upstreams, mut definitions) = (BTreeMap::new(), BTreeMap::new());
    if let Some(root) = document::parse(file, &problems) {
        let stored_upstreams =
            Vec::from_iter(registered.upstreams.iter().map(|(name, it)| (name, Node::from_json(it, TOP))));
        let stored_tools =
            Vec::from_iter(registered.definitions.iter().map(|(id, it)| (id, Node::from_json(&it["tools"][0], TOP))));

        let mut sources = Sources::of_file(Field::root("the file", &root, &problems), server);
        upstreams.extend(sources.upstreams.iter().map(|(name, (field, _))| (name.to_string(), field.node.to_json())));
        let in_file = BTreeSet::from_iter(sources.tools.keys().copied());
        for (name, node) in &stored_upstreams {
            let field = Field::root(name, node, &problems);
            sources.upstreams.entry(name).or_insert_with(|| (field, Settings::of_upstream(field, None)));
        }
        for (id, node) in &stored_tools {
            sources.tools.entry(id).or_insert(Field::root("tools", node, &problems));
        }
        if sources.tools.len() > MAX_TOOLS {
            return Err(Refusal::new(
                Code::TooLarge,
                "An organisation has at most 5,000 tools.",
                "Remove the ones that agents do not use.",
            ));
        }
        let mut size = 0;
        for (&id, &field) in &sources.tools {
            let definition = sources.definition(field.node.to_json());
            size += definition.to_string().len();
            if size > MAX_DEFINITION_BYTES {
                return Err(Refusal::new(
                    Code::TooLarge,
                    "The tools, each with its upstream, come to more than 64 MiB.",
                    "Make the upstreams smaller.",
                ));
            }
            let is_unchanged =
                registered.definitions.get(id).is_some_and(|stored| fingerprint(stored) == fingerprint(&definition));
            if in_file.contains(id) {
                tool::compile(field, &sources, true);
            } else if is_unchanged {
                continue;
            } else if let Err(broken) = load(&definition, 0) {
                let cause = broken.errors.first().map_or("", |first| &first.message);
                problems.report(
                    TOP,
                    broken.code,
                    format!("this file breaks the registered tool `{id}`: {cause}"),
                    broken.hint,
                );
            }
            definitions.insert(id.to_owned(), definition);
        }
    }
    problems.finish().map(|warnings| Compiled { upstreams, definitions, warnings })
}

/// The same for two definitions that give every call the same key and the same guards.
pub fn identity(definition: &Value) -> Digest {
    fn defaults(schema: &Value, hasher: Hasher, place: &str) -> Hasher {
        let members = schema.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member));
        let children = members.chain(schema.as_array().into_iter().flatten().map(|item| ("", item)));
        children.fold(hasher, |hasher, (name, child)| match name {
            "default" | "$ref" => hasher.bytes(place).json(child),
            _ => defaults(child, hasher, &format!("{place}/{name}")),
        })
    }
    let (tool, behavior) = (&definition["tools"][0], &definition["tools"][0]["behavior"]);
    let is_write = behavior["confirmation"].is_object();
    let parts =
        json!([is_write, behavior["idempotency"]["key"], behavior["duplicates"]["by"], behavior["bulk"]["items_path"]]);
    let hasher = Hasher::new("identity").json(&parts);
    defaults(&tool["tool"]["input_schema"], if tool["email"].is_object() { hasher.bytes("email") } else { hasher }, "")
        .finish()
}

/// Compiles a stored definition.
pub fn load(definition: &Value, version: i32) -> Result<Tool, Refusal> {
    let (problems, root) = (Problems::default(), Node::from_json(definition, TOP));
    let sources = Sources::of_file(Field::root("the file", &root, &problems), None);
    let field = definition["tools"][0]["id"].as_str().and_then(|id| sources.tools.get(id));
    let tool = field.and_then(|field| tool::compile(*field, &sources, true));
    problems.finish()?;
    tool.map(|tool| Tool { version, ..tool }).ok_or_else(|| Refusal::not_found("tool in this definition"))
}
