//! Writes tool files from descriptions of APIs. It does no I/O, and fetches nothing that a document refers to.
//!
//! A description is another party's text. It never decides what is approved, every tool that is written has been
//! compiled, and whatever is left out, loosened or guessed comes back as a [`Note`].

mod key;
mod mcp;
mod names;
mod note;
mod openapi;
mod patterns;
mod tool_file;

pub use self::mcp::{McpServer, import_mcp, mcp_address};
pub use self::note::{Kind, Note};
pub use self::openapi::{MAX_DOCUMENT_BYTES, import};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The API's address, in place of the one that the document gives.
    pub base_url: Option<String>,
    /// Patterns with `*` and `?`. If there are any, an operation's id, path, `METHOD path` or tag must match one.
    pub only: Vec<String>,
    /// The upstream's name, which also starts the names of its secrets. By default it comes from the title.
    pub name: Option<String>,
}

#[derive(Debug)]
pub struct Imported {
    /// The tool file, in block YAML.
    pub text: String,
    /// The ids of its tools.
    pub tools: Vec<String>,
    pub notes: Vec<Note>,
}

#[cfg(test)]
mod tests;
