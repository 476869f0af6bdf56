//! What an import tells the person who will apply its file.

use std::collections::BTreeSet;

use writgate_domain::text::{printable, shorten};

const MAX_NOTE_CHARACTERS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// It has no tool.
    Skipped,
    /// The tool accepts arguments that the document would refuse.
    Loosened,
    /// The document does not say, or cannot be taken at its word.
    Decide,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Skipped => "SKIPPED",
            Self::Loosened => "LOOSENED",
            Self::Decide => "DECIDE",
        }
    }
}

/// Both texts are one line, with no invisible character.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub kind: Kind,
    /// A tool's id, an upstream, or an operation that was skipped.
    pub subject: String,
    pub message: String,
}

impl Note {
    pub fn new(kind: Kind, subject: &str, message: &str) -> Self {
        Self { kind, subject: one_line(subject), message: one_line(message) }
    }
}

/// The notes on one subject, as they are gathered. Each is kept once.
#[derive(Clone, Debug, Default)]
pub struct Remarks(BTreeSet<(Kind, String)>);

impl Remarks {
    pub fn decide(&mut self, message: impl Into<String>) {
        self.0.insert((Kind::Decide, message.into()));
    }

    pub fn loosened(&mut self, message: impl Into<String>) {
        self.0.insert((Kind::Loosened, message.into()));
    }

    pub fn extend(&mut self, more: &Self) {
        self.0.extend(more.0.iter().cloned());
    }

    pub fn about(self, subject: &str) -> Vec<Note> {
        self.0.into_iter().map(|(kind, message)| Note::new(kind, subject, &message)).collect()
    }
}

/// Fit for a YAML comment and for a terminal.
pub fn one_line(text: &str) -> String {
    printable(&Vec::from_iter(shorten(text, MAX_NOTE_CHARACTERS).split_ascii_whitespace()).join(" "))
}
