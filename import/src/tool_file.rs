//! A tool file in the making, whatever it is made from. It takes only what compiles.

use serde_json::{Value, json};
use writgate_domain::compile::{Catalog, MAX_FILE_BYTES, MAX_TOOLS, compile};
use writgate_domain::document::to_yaml;
use writgate_domain::refusal::{Code, Refusal};
use writgate_domain::text::shorten;

use crate::Imported;
use crate::note::{Kind, Note, Remarks, one_line};

pub struct ToolFile {
    /// The upstreams as text, without comments, to compile each tool against.
    upstreams: String,
    imported: Imported,
    /// Skipped operations are listed at the file's end.
    ending: String,
}

/// The file has reached the size, or the number of tools, that can be applied.
#[derive(Debug)]
pub struct Full;

impl From<Full> for Refusal {
    fn from(_: Full) -> Self {
        let detail = "The tools do not fit in one file, which holds 5,000 of them and 16 MiB.";
        Self::new(Code::TooLarge, detail, "Choose the ones that agents need, with --only.")
    }
}

impl ToolFile {
    /// `source` says what it is imported from. Its tools share one upstream, which has these `settings`.
    pub fn new(source: &str, name: &str, settings: &Value, remarks: Remarks) -> Self {
        let mut text = format!(
            "# Imported from {}.\n# Every write waits for a person. Read each DECIDE and LOOSENED before you apply it.\n\n",
            one_line(source)
        );
        let notes = remarks.about(&format!("upstream {name}"));
        let upstreams = to_yaml(&json!({"upstreams": {name: settings}}), 0) + "\n";
        text += &format!("{}{upstreams}tools:", comments(&notes, ""));
        Self { upstreams, imported: Imported { text, tools: Vec::new(), notes }, ending: String::new() }
    }

    /// A tool that does not compile is skipped with the compiler's reason, under the name of its `origin`.
    pub fn add(&mut self, origin: &str, tool: &Value, remarks: Remarks) -> Result<(), Full> {
        let (id, entry) = (tool["id"].as_str().unwrap_or_default(), to_yaml(&json!([tool]), 1));
        if let Err(refusal) =
            compile(format!("{}tools:\n{entry}", self.upstreams).as_bytes(), &Catalog::default(), None)
        {
            let cause = refusal.errors.first().map_or(&refusal.detail, |first| &first.message);
            return self.skip(origin, &format!("Its tool would not compile: {cause}."));
        }
        let notes = remarks.about(id);
        self.imported.text += &format!("\n  # {}\n{}{entry}", one_line(origin), comments(&notes, "  "));
        self.imported.tools.push(id.to_owned());
        self.imported.notes.extend(notes);
        self.check_room()
    }

    pub fn skip(&mut self, origin: &str, reason: &str) -> Result<(), Full> {
        let note = Note::new(Kind::Skipped, origin, reason);
        self.ending += &format!("# {} {}: {}\n", note.kind.label(), note.subject, note.message);
        self.imported.notes.push(note);
        self.check_room()
    }

    fn check_room(&self) -> Result<(), Full> {
        let fits =
            self.imported.text.len() + self.ending.len() < MAX_FILE_BYTES && self.imported.tools.len() <= MAX_TOOLS;
        if fits { Ok(()) } else { Err(Full) }
    }

    /// A file with no tool is refused: applying it could only remove tools.
    pub fn finish(mut self) -> Result<Imported, Refusal> {
        if self.imported.tools.is_empty() {
            let skipped = Vec::from_iter(self.imported.notes.iter().filter(|note| note.kind == Kind::Skipped).take(20));
            let reasons = String::from_iter(skipped.iter().map(|note| format!(" {}: {}", note.subject, note.message)));
            let detail = format!("There is nothing that can become a tool.{reasons}");
            return Err(Refusal::new(Code::InputInvalid, detail, "Write the tool file by hand."));
        }
        if !self.ending.is_empty() {
            self.imported.text += &format!("\n{}", self.ending);
        }
        Ok(self.imported)
    }
}

fn comments(notes: &[Note], indent: &str) -> String {
    notes.iter().map(|note| format!("{indent}# {}: {}\n", note.kind.label(), note.message)).collect()
}

/// Words for an agent or a reviewer, of at most `most` characters.
pub fn prose(value: &Value, most: usize) -> Option<String> {
    let words = shorten(value.as_str()?.trim(), most).replace(['\0', '\r'], "");
    (!words.is_empty()).then_some(words)
}
