//! What one tool may refer to: the upstreams and the other tools, of its file or registered before.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::settings::Settings;
use super::{Server, reads, tool};
use crate::config::is_name;
use crate::document::{Field, nearest};
use crate::refusal::Code;
use crate::tool::Tool;
use crate::value::Template;

const MAX_NESTING: usize = 8;

pub(super) struct Sources<'a> {
    pub upstreams: BTreeMap<&'a str, (Field<'a>, Settings)>,
    pub tools: BTreeMap<&'a str, Field<'a>>,
    pub server: Option<&'a Server<'a>>,
    read_tools: RefCell<BTreeMap<&'a str, Option<Arc<Tool>>>>,
    /// The tools whose compiling has led to the present one.
    trail: RefCell<Vec<&'a str>>,
}

impl<'a> Sources<'a> {
    pub fn of_file(root: Field<'a>, server: Option<&'a Server<'a>>) -> Self {
        let file = root.fields(&["upstreams", "tools"]);
        let mut sources = Self {
            upstreams: BTreeMap::new(),
            tools: BTreeMap::new(),
            server,
            read_tools: RefCell::default(),
            trail: RefCell::default(),
        };
        if file.get("upstreams").is_none() {
            file.require("tools");
        }
        for upstream in file.get("upstreams").into_iter().flat_map(Field::members) {
            check_name(upstream, upstream.name);
            sources.upstreams.insert(upstream.name, (upstream, Settings::of_upstream(upstream, server)));
        }
        for tool in file.get("tools").into_iter().flat_map(Field::items) {
            let id = tool.fields(tool::KEYS).require("id");
            match id.and_then(|id| id.text().filter(|name| check_name(id, name))) {
                Some(name) if !sources.tools.contains_key(name) => drop(sources.tools.insert(name, tool)),
                name => {
                    if let Some((id, name)) = id.zip(name) {
                        id.report(
                            Code::ConfigToolDuplicate,
                            format!("the id `{name}` is used twice"),
                            "Give each tool its own id.",
                        );
                    }
                    // It will not be kept, but its other faults are worth knowing.
                    tool::compile(tool, &sources, false);
                }
            }
        }
        sources
    }

    /// The read-only tool that `field` names, checked against the arguments that it is given.
    pub fn named_tool(&self, field: Field, arguments: Option<&Template>) -> Option<Arc<Tool>> {
        let wanted = field.text()?;
        let Some((&id, &source)) = self.tools.get_key_value(wanted) else {
            return field.reject(
                Code::ConfigDependencyInvalid,
                format!("there is no tool `{wanted}`"),
                nearest(wanted, self.tools.keys().copied()),
            );
        };
        if self.trail.borrow().contains(&id) || self.trail.borrow().len() > MAX_NESTING {
            return field.reject(
                Code::ConfigDependencyCycle,
                format!("`{id}` depends on itself, or nests too deeply"),
                "Remove one of the dependencies.",
            );
        }
        if !self.read_tools.borrow().contains_key(id) {
            self.trail.borrow_mut().push(id);
            let compiled = tool::compile(source, self, false).map(Arc::new);
            self.trail.borrow_mut().pop();
            self.read_tools.borrow_mut().insert(id, compiled);
        }
        let tool = self.read_tools.borrow()[id].clone()?;
        if tool.is_write() {
            return field.reject(
                Code::ConfigDependencyInvalid,
                format!("`{id}` is not read-only"),
                "Name a tool that only reads.",
            );
        }
        if let (Some(Template::Map(given)), Some(inputs)) = (arguments, tool.schema.declared()) {
            for (name, _) in given.iter().filter(|(name, _)| !inputs.contains(name)) {
                field.report(
                    Code::ConfigMappingInvalid,
                    format!("`{id}` has no input `{name}`"),
                    nearest(name, inputs.iter().map(String::as_str)),
                );
            }
        }
        Some(tool)
    }

    /// The same, for a read that must be one request.
    pub fn single_request(&self, field: Field, arguments: &Template) -> Option<Arc<Tool>> {
        match self.named_tool(field, Some(arguments))? {
            tool if tool.dependencies.is_empty() && tool.vars.is_empty() => Some(tool),
            tool => field.reject(
                Code::ConfigDependencyInvalid,
                format!("`{}` has dependencies or vars of its own", tool.id),
                "Name a tool that is one request.",
            ),
        }
    }

    pub fn definition(&self, tool: Value) -> Value {
        let (mut tools, mut next) = (vec![tool], 0);
        while let Some(tool) = tools.get(next).filter(|_| next <= MAX_NESTING * MAX_NESTING) {
            let read = reads::BLOCKS
                .iter()
                .map(|block| &tool["behavior"][block])
                .chain([&tool["email"]["groups"], &tool["email"]["links"]])
                .chain(tool["depends_on"].as_array().into_iter().flatten());
            let named = BTreeSet::from_iter(
                read.filter_map(|it| it["tool"].as_str()).filter(|id| tools.iter().all(|known| known["id"] != *id)),
            );
            tools.extend(Vec::from_iter(
                named.iter().filter_map(|id| self.tools.get(id)).map(|field| field.node.to_json()),
            ));
            next += 1;
        }
        let upstreams: Map<_, _> =
            (tools.iter().filter_map(|tool| self.upstreams.get_key_value(tool["upstream"].as_str()?)))
                .map(|(name, (field, _))| (name.to_string(), field.node.to_json()))
                .collect();
        json!({"upstreams": upstreams, "tools": tools})
    }
}

fn check_name(field: Field, name: &str) -> bool {
    if !is_name(name) {
        field.report(
            Code::ConfigInvalid,
            format!("`{name}` is not a usable name"),
            "Use 1 to 64 letters, digits, _ and -.",
        );
    }
    is_name(name)
}
