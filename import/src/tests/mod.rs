//! Imports are judged by the requests that their tools prepare, and the arguments that they take.

mod damaged;
mod documents;
mod records;
mod requests;
mod schemas;

use serde_json::{Value, json};
use writgate_domain::compile::{Catalog, compile, load};
use writgate_domain::prepare::Request;
use writgate_domain::tool::Tool;
use writgate_domain::value::{Scope, Variable};

use crate::{Imported, Kind, Options, import};

struct Made {
    imported: Imported,
    definitions: std::collections::BTreeMap<String, Value>,
}

fn made_with(document: &str, options: &Options) -> Made {
    let imported = import(document.as_bytes(), options).unwrap();
    let compiled = compile(imported.text.as_bytes(), &Catalog::default(), None).unwrap();
    assert!(compiled.warnings.is_empty(), "{:?}", compiled.warnings);
    Made { imported, definitions: compiled.definitions }
}

/// `rest` is the document below its version and server.
fn of_version(version: &str, rest: &str) -> Made {
    made_with(
        &format!("openapi: {version}\ninfo: {{title: Shop API}}\nservers: [{{url: 'https://shop.test/v1'}}]\n{rest}"),
        &Options::default(),
    )
}

fn made(rest: &str) -> Made {
    of_version("3.0.3", rest)
}

impl Made {
    fn tool(&self, id: &str) -> Tool {
        load(self.definitions.get(id).unwrap_or_else(|| panic!("no {id} in {}", self.imported.text)), 0).unwrap()
    }

    fn written(&self, id: &str) -> &Value {
        &self.definitions[id]["tools"][0]
    }

    fn takes(&self, id: &str, arguments: Value) -> bool {
        self.tool(id).schema.accept(&arguments).is_ok()
    }

    fn request(&self, id: &str, arguments: Value) -> Request {
        let tool = self.tool(id);
        let arguments = tool.schema.accept(&arguments).unwrap();
        let key = tool.upstream_key.as_ref().map(|key| (&key.place, "OUR-KEY"));
        tool.request.prepare(&Scope::default().with(Variable::Args, &*arguments), key).unwrap()
    }

    /// The address that `verify` reads, for a record whose id is 77.
    fn read_back(&self, id: &str, arguments: Value) -> Option<String> {
        let operation = json!({"record_id": "77"});
        let scope = Scope::default().with(Variable::Args, &arguments).with(Variable::Operation, &operation);
        Some(self.tool(id).behavior.verify?.read.prepare(&scope).unwrap().url)
    }

    #[track_caller]
    fn notes(&self, kind: Kind, subject: &str, words: &str) {
        let notes = &self.imported.notes;
        let note = notes.iter().find(|it| it.kind == kind && it.subject == subject && it.message.contains(words));
        assert!(
            note.is_some_and(|note| self.imported.text.contains(&note.message)),
            "no {words:?} for {subject} in {notes:#?}"
        );
    }
}

fn body(request: &Request) -> &str {
    str::from_utf8(&request.body).unwrap()
}

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers.iter().find(|(it, _)| it == name).map(|(_, value)| value.as_str())
}
