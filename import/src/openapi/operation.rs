//! Finds a document's operations, and gives each an id.

use std::collections::HashMap;

use serde_json::Value;
use wildmatch::WildMatch;

use super::document::{Document, entries, list, text};
use crate::names::{Names, legal_id};

const METHODS: [&str; 9] = ["get", "head", "post", "put", "patch", "delete", "options", "trace", "query"];

pub struct Operation<'d> {
    pub id: String,
    /// In upper case.
    pub method: String,
    pub path: &'d str,
    pub node: &'d Value,
    pub path_item: &'d Value,
}

pub struct Operations<'d> {
    pub all: Vec<Operation<'d>>,
    /// What the document lists that is no operation to call, and why.
    pub others: Vec<(String, String)>,
    /// The index of each GET, by its path's [`shape`].
    reads: HashMap<String, usize>,
}

impl<'d> Operations<'d> {
    pub fn of(document: &'d Document) -> Self {
        let (mut all, mut others) = (Vec::new(), Vec::new());
        let paths = entries(&document.root["paths"]).chain(entries(&document.root["x-ms-paths"]));
        for (path, written) in paths.filter(|(path, _)| !path.starts_with("x-")) {
            let referred = written.get("$ref").map(|_| document.resolve(written)).transpose().unwrap_or_else(|cause| {
                others.push((path.to_owned(), format!("Its operations cannot be read: {cause}.")));
                None
            });
            for path_item in [written].into_iter().chain(referred) {
                let rank = |method: &str| METHODS.iter().position(|known| known.eq_ignore_ascii_case(method));
                let mut found = Vec::from_iter(entries(path_item).filter(|(method, _)| rank(method).is_some()));
                found.sort_by_key(|(method, _)| rank(method));
                for (method, node) in found.into_iter().chain(entries(&path_item["additionalOperations"])) {
                    let method = method.to_uppercase();
                    match document.resolve(node) {
                        Ok(node) => all.push(Operation { id: String::new(), method, path, node, path_item }),
                        Err(cause) => others.push((format!("{method} {path}"), format!("It cannot be read: {cause}."))),
                    }
                }
            }
        }
        let reason = "It is a request that the API makes, not one that it takes.";
        others.extend(entries(&document.root["webhooks"]).map(|(name, _)| (format!("webhook {name}"), reason.into())));
        name_all(&mut all);
        let gets = all.iter().enumerate().filter(|(_, operation)| operation.method == "GET");
        Self { reads: gets.map(|(index, operation)| (shape(operation.path), index)).collect(), all, others }
    }

    /// The GET of this path, whatever its placeholders are called.
    pub fn read_of(&self, path: &str) -> Option<&Operation<'d>> {
        self.reads.get(&shape(path)).map(|index| &self.all[*index])
    }
}

/// All are named, chosen or not, so that an id does not depend on `--only`. A legal `operationId` is served first.
fn name_all(operations: &mut [Operation]) {
    let mut names = Names::default();
    let wanted = |operation: &Operation| {
        let own = text(&operation.node["operationId"]);
        let made = || legal_id(&format!("{} {}", operation.method.to_lowercase(), operation.path));
        let id = legal_id(&own).or_else(made).unwrap_or_else(|| "operation".into());
        (id != own, id)
    };
    let mut wishes = Vec::from_iter(operations.iter_mut().map(|operation| (wanted(operation), operation)));
    wishes.sort_by_key(|((is_made_up, _), _)| *is_made_up);
    for ((_, id), operation) in wishes {
        operation.id = names.claim(&id);
    }
}

impl<'d> Operation<'d> {
    pub fn origin(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    pub fn is_write(&self) -> bool {
        !matches!(self.method.as_str(), "GET" | "HEAD")
    }

    pub fn matches(&self, pattern: &WildMatch) -> bool {
        let written = [&self.node["operationId"]].into_iter().chain(list(&self.node["tags"])).filter_map(Value::as_str);
        written.chain([&self.id, self.path, &self.origin()]).any(|name| pattern.matches(name))
    }

    /// Its own parameters, and those of its path that it does not replace. A broken reference gives its cause.
    pub fn parameters(&self, document: &'d Document) -> Vec<Result<&'d Value, String>> {
        let mut seen = std::collections::HashSet::new();
        let written = list(&self.node["parameters"]).iter().chain(list(&self.path_item["parameters"]));
        let identity = |parameter: &Value| match (text(&parameter["in"]), text(&parameter["name"])) {
            (place, name) if place == "header" => format!("header {}", name.to_lowercase()),
            (place, name) => format!("{place} {name}"),
        };
        (written.map(|parameter| document.resolve(parameter)))
            .filter(|parameter| parameter.as_ref().map_or(true, |parameter| seen.insert(identity(parameter))))
            .collect()
    }

    /// Its answers from 200 to 299, by status.
    pub fn successes(&self, document: &'d Document) -> Vec<(&'d str, &'d Value)> {
        let answers = entries(&self.node["responses"]).filter(|(status, _)| status.starts_with('2'));
        answers.map(|(status, answer)| (status, document.peek(answer))).collect()
    }
}

/// The names between braces, in order.
pub fn placeholders(path: &str) -> impl Iterator<Item = &str> {
    path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// The path with each placeholder renamed.
pub fn rename_placeholders(path: &str, mut rename: impl FnMut(&str) -> String) -> String {
    let mut pieces = path.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |path, piece| match piece.split_once('}') {
        Some((name, after)) => format!("{path}{{{}}}{after}", rename(name)),
        None => format!("{path}{{{piece}"),
    })
}

fn shape(path: &str) -> String {
    rename_placeholders(path.trim_end_matches('/'), |_| String::new())
}
