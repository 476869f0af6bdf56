//! Compiles `depends_on` and `recovery`.

use std::time::Duration;

use super::Sources;
use super::values::{self, Values};
use crate::document::{Field, nearest};
use crate::refusal::Code;
use crate::tool::{Dependency, Recovery, Select, Tool};
use crate::value::{Path, Template, Variable};

const DEFAULT_TTL: Duration = Duration::from_mins(1);
/// Counting nested ones. Each is a read that a call waits for.
const MAX_LOOK_UPS: usize = 16;

pub fn compile(field: Option<Field>, sources: &Sources, values: &Values) -> Vec<Dependency> {
    let mut dependencies: Vec<Dependency> = Vec::new();
    for item in field.into_iter().flat_map(Field::items) {
        let Some(next) = dependency(item, sources, values) else { continue };
        if dependencies.iter().any(|earlier| earlier.tool.id == next.tool.id) {
            item.report(
                Code::ConfigDependencyInvalid,
                format!("`{}` is named twice", next.tool.id),
                "Keep one of them.",
            );
        }
        values.declare(Variable::Dependency, [next.tool.id.as_str()]);
        values.declare(Variable::Selection, next.select.iter().flat_map(|it| &it.facts).map(|(name, _)| name.as_str()));
        dependencies.push(next);
        if count(&dependencies) > MAX_LOOK_UPS {
            item.report(
                Code::ConfigDependencyInvalid,
                format!("a tool has at most {MAX_LOOK_UPS} look-ups, with nested ones"),
                "Use fewer.",
            );
            return Vec::new();
        }
    }
    dependencies
}

fn count(dependencies: &[Dependency]) -> usize {
    dependencies.iter().map(|dependency| 1 + count(&dependency.tool.dependencies)).sum()
}

fn dependency(field: Field, sources: &Sources, values: &Values) -> Option<Dependency> {
    let fields = field.fields(&["tool", "arguments", "select", "map", "ttl_ms", "when"]);
    let arguments =
        fields.get("arguments").map_or(Some(Template::Map(Vec::new())), |it| values.template(it, &values.in_look_up()));
    let fills = fields.get("map").into_iter().flat_map(Field::members).filter_map(|fill| {
        let input = Path::parse(fill.name).ok().filter(Path::is_names_only);
        let input = input.or_else(|| {
            fill.reject(
                Code::ConfigInvalid,
                format!("`{}` does not name an input", fill.name),
                "Write a path such as $.slot_token.",
            )
        })?;
        values.check_input(fill, &input);
        Some((input, values::path(fill)?))
    });
    let fills = fills.collect();
    if let Some(when) = fields.get("when").filter(|when| when.scalar().is_none_or(|word| word != "missing")) {
        when.report(Code::ConfigInvalid, "`when` can only be `missing`", "Remove it to look up every time.");
    }
    let ttl = fields.read("ttl_ms", Field::millis).unwrap_or(DEFAULT_TTL);
    let tool = sources.named_tool(fields.require("tool")?, arguments.as_ref());
    let select = fields.read("select", |it| select(it, tool.as_deref(), values));
    Some(Dependency {
        tool: tool?,
        arguments: arguments?,
        select,
        fills,
        ttl,
        is_only_if_missing: fields.get("when").is_some(),
    })
}

fn select(field: Field, tool: Option<&Tool>, values: &Values) -> Option<Select> {
    let fields = field.fields(&["items_path", "id_path", "label_path", "facts", "match", "id_sensitive"]);
    let hidden = |path: &Path| {
        path.names()
            .iter()
            .find(|name| tool.is_some_and(|it| it.response.private_fields.hides_from_reviewers(name)))
            .cloned()
    };
    let shown = |field: Field| {
        let path = values::path(field)?;
        match hidden(&path) {
            Some(name) => field.reject(
                Code::ConfigConfirmationInvalid,
                format!("`{name}` is private or looks like a credential, so it cannot be shown"),
                "Show a label in its place.",
            ),
            None => Some(path),
        }
    };
    let matching = fields.get("match").map(|it| it.fields(&["input_path", "item_path"])).and_then(|it| {
        let input =
            it.require("input_path").and_then(|path| values.path_into(path, Variable::Args, &values.in_arguments()));
        input.zip(it.require("item_path").and_then(values::path))
    });
    let facts = fields
        .get("facts")
        .into_iter()
        .flat_map(Field::members)
        .filter_map(|fact| Some((fact.name.to_owned(), shown(fact)?)))
        .collect();
    let (items_path, id_path) =
        (fields.require("items_path").and_then(values::path), fields.require("id_path").and_then(values::path));
    let is_id_sensitive =
        fields.read("id_sensitive", Field::flag).unwrap_or(false) || id_path.as_ref().and_then(hidden).is_some();
    Some(Select {
        label_path: fields.read("label_path", shown),
        facts,
        matching,
        is_id_sensitive,
        items_path: items_path?,
        id_path: id_path?,
    })
}

pub fn recovery(field: Field, dependencies: &[Dependency]) -> Option<Recovery> {
    let fields = field.fields(&["refresh_dependency", "statuses"]);
    let statuses = fields.get("statuses").map_or(vec![409, 410], |it| {
        it.items().filter_map(|status| status.count(400..=499)).map(|it| it as u16).collect()
    });
    let named = fields.require("refresh_dependency")?;
    let (id, ids) = (named.text()?, dependencies.iter().map(|it| it.tool.id.as_str()));
    let dependency = ids.clone().position(|it| it == id);
    let dependency = dependency.or_else(|| {
        named.reject(
            Code::ConfigDependencyInvalid,
            format!("`{id}` is not in this tool's own `depends_on`"),
            nearest(id, ids),
        )
    })?;
    Some(Recovery { dependency, statuses })
}
