//! One operation as one tool.

use serde_json::{Value, json};
use writgate_domain::text::shorten;
use writgate_domain::tool::Method;

use super::auth::Schemes;
use super::body::is_json;
use super::document::{Document, entries, list};
use super::inputs::{Input, Inputs};
use super::operation::{Operation, Operations};
use super::parameters::Slot;
use super::schema::{Detail, Schemas};
use super::servers::Server;
use crate::note::{Remarks, one_line};
use crate::patterns::Patterns;
use crate::tool_file::prose;

const MAX_TITLE_CHARACTERS: usize = 120;
/// Some model APIs take no more than 1,024.
const MAX_DESCRIPTION_CHARACTERS: usize = 1000;

/// What all the tools of a document share.
pub struct Api<'d> {
    pub document: &'d Document,
    pub operations: &'d Operations<'d>,
    /// Of the upstream.
    pub name: String,
    pub server: Server,
    pub schemes: Schemes<'d>,
    pub patterns: Patterns,
}

/// A tool in the making. Its parts are added in `parameters`, `body`, `key` and `record`.
pub struct Draft<'a, 'd> {
    pub document: &'d Document,
    pub operations: &'d Operations<'d>,
    pub operation: &'a Operation<'d>,
    /// The operation's path, without a fragment.
    pub path: &'d str,
    pub remarks: &'a mut Remarks,
    pub schemas: Schemas<'a>,
    pub inputs: Inputs,
    /// One for each placeholder, in the order of the path.
    pub slots: Vec<Slot>,
    /// The body's own fields: the name, the type and the input of each.
    pub sent_fields: Vec<(String, String, Input)>,
    pub request: Value,
    pub response: Value,
    pub behavior: Value,
}

impl<'d> Api<'d> {
    /// An error is the reason why the operation can have no tool.
    pub fn tool(&self, operation: &Operation<'d>, detail: Detail, remarks: &mut Remarks) -> Result<Value, String> {
        let Ok(method) = operation.method.parse::<Method>() else {
            return Err(format!("A tool cannot send {} requests.", operation.method));
        };
        let mut draft = Draft {
            document: self.document,
            operations: self.operations,
            operation,
            path: path_below_base(operation.path)?,
            remarks,
            schemas: Schemas::new(self.document, &self.patterns, detail),
            inputs: Inputs::default(),
            slots: Vec::new(),
            sent_fields: Vec::new(),
            request: json!({"method": method}),
            response: Value::Null,
            behavior: Value::Null,
        };
        if let Some(base_url) = self.server.own_of(operation, draft.remarks) {
            draft.request["base_url"] = base_url.into();
        }
        let auth_header = self.schemes.set_own(operation, &mut draft.request, draft.remarks);
        draft.add_parameters(auth_header.as_deref());
        draft.add_body()?;
        draft.ask_for_json();
        draft.add_record();
        draft.add_effect(method);
        Ok(draft.finish(&self.name))
    }
}

/// Some documents tell operations of one path apart by a fragment, which is never sent.
fn path_below_base(path: &str) -> Result<&str, String> {
    let path = path.split('#').next().unwrap_or_default();
    let climbs = path.to_lowercase().replace("%2e", ".").split(['/', '\\', '?']).any(|segment| segment == "..");
    match path.contains("://") || climbs || path.contains(char::is_control) {
        true => Err("Its path does not stay below the API's address.".into()),
        false => Ok(path),
    }
}

impl Draft<'_, '_> {
    /// An API that also speaks XML may answer with that unless it is asked.
    fn ask_for_json(&mut self) {
        let produced = list(self.operation.node.get("produces").unwrap_or(&self.document.root["produces"]));
        let answers = self.operation.successes(self.document);
        let offered =
            answers.iter().flat_map(|(_, answer)| entries(&answer["content"]).map(|(media_type, _)| media_type));
        let offered = Vec::from_iter(offered.chain(produced.iter().filter_map(Value::as_str)));
        if offered.contains(&"application/json") && !offered.iter().all(|media_type| is_json(media_type)) {
            self.request["headers"] = json!({"Accept": "application/json"});
        }
    }

    fn add_effect(&mut self, method: Method) {
        if method.is_safe() {
            return;
        }
        self.behavior["effect"] = if method == Method::Delete { "destructive" } else { "side-effect" }.into();
        self.behavior["confirmation"] = json!({"required": true});
        if self.request.get("idempotency").is_none() {
            self.remarks.decide("No idempotency key is described, so a lost answer goes to a person. Add `request.idempotency` or `behavior.reconcile` if the API allows.");
        }
    }

    fn finish(self, upstream: &str) -> Value {
        let (node, origin) = (self.operation.node, self.operation.origin());
        let summary = prose(&node["summary"], MAX_DESCRIPTION_CHARACTERS);
        let description = prose(&node["description"], MAX_DESCRIPTION_CHARACTERS).or(summary.clone());
        let warning = if node["deprecated"] == true { "Deprecated. " } else { "" };
        let mut about = json!({
            "title": shorten(&one_line(summary.as_ref().unwrap_or(&origin)), MAX_TITLE_CHARACTERS),
            "description": format!("{warning}{}", description.unwrap_or_else(|| one_line(&origin))),
        });
        about["input_schema"] = self.schemas.finish(self.inputs.into_schema(), self.remarks);
        let (id, upstream) = (self.operation.id.as_str().into(), upstream.into());
        let parts = [
            ("id", id),
            ("upstream", upstream),
            ("tool", about),
            ("request", self.request),
            ("response", self.response),
            ("behavior", self.behavior),
        ];
        parts.into_iter().filter(|(_, part)| !part.is_null()).collect()
    }
}
