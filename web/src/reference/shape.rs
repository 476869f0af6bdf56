//! A JSON Schema in words, with its nested members as one flat list.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Text(String),
    Code(String),
    /// Leads to the schema of this name.
    Link(&'static str),
}

pub struct Shape {
    pub kind: Vec<Piece>,
    pub about: Vec<Piece>,
    pub fields: Vec<Field>,
}

pub struct Field {
    /// Such as `items[].id`.
    pub name: String,
    pub kind: Vec<Piece>,
    pub is_required: bool,
    pub about: Vec<Piece>,
}

impl Shape {
    pub fn of(schema: &'static Value) -> Self {
        let mut fields = Vec::new();
        gather(schema, "", &mut fields);
        let is_plain = schema.is_null() || (schema["type"] == "object" && !fields.is_empty());
        Self { kind: if is_plain { Vec::new() } else { kind(schema) }, about: about(schema), fields }
    }
}

impl Field {
    /// A parameter or a header.
    pub fn outside_body(name: &str, place: &str, object: &'static Value) -> Self {
        Self {
            name: name.into(),
            kind: [vec![words(format!("{place}: "))], kind(&object["schema"])].concat(),
            is_required: object["required"] == true,
            about: [prose(&object["description"]), about(&object["schema"])].concat(),
        }
    }
}

fn gather(schema: &'static Value, path: &str, fields: &mut Vec<Field>) {
    let is_required = |name: &str| items(&schema["required"]).any(|it| it == name);
    let mut own = Vec::from_iter(members(&schema["properties"]));
    own.sort_by_key(|(name, _)| !is_required(name));
    for (name, member) in own {
        let path = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        let field =
            Field { name: path.clone(), kind: kind(member), is_required: is_required(name), about: about(member) };
        if !fields.iter().any(|it| it.name == field.name && it.kind == field.kind) {
            fields.push(field);
        }
        gather(member, &path, fields);
    }
    for (step, inner) in [("[]", &schema["items"]), (".*", &schema["additionalProperties"])] {
        if inner.is_object() {
            gather(inner, &format!("{path}{step}"), fields);
        }
    }
    for alternative in alternatives(schema) {
        let first = fields.len();
        gather(alternative, path, fields);
        // What one alternative needs, another may not have.
        for field in &mut fields[first..] {
            field.is_required = false;
            field.about.extend(about(alternative));
        }
    }
}

fn kind(schema: &'static Value) -> Vec<Piece> {
    let mut choices = Vec::new();
    for choice in choices_of(schema) {
        if !choices.contains(&choice) {
            choices.push(choice);
        }
    }
    if choices.is_empty() { vec![words("any JSON")] } else { choices.join(&words(" or ")) }
}

fn choices_of(schema: &'static Value) -> Vec<Vec<Piece>> {
    let values = Vec::from_iter(items(&schema["enum"]).chain(schema.get("const")).map(|value| vec![literal(value)]));
    let types = Vec::from_iter(items(&schema["type"]).map(text).chain(schema["type"].as_str()).map(|name| {
        match (name, schema["format"].as_str()) {
            ("array", _) if schema["items"].is_object() => [vec![words("list of ")], kind(&schema["items"])].concat(),
            ("array", _) => vec![words("list")],
            ("string", Some(format)) => vec![words(format)],
            _ => vec![words(name)],
        }
    }));
    match name_in(schema) {
        Some(name) => vec![vec![Piece::Link(name)]],
        None if !values.is_empty() => values,
        None if !types.is_empty() => types,
        None => alternatives(schema).flat_map(choices_of).collect(),
    }
}

fn about(schema: &Value) -> Vec<Piece> {
    let mut about = prose(&schema["description"]);
    for (keyword, label) in [("default", " Default: "), ("maximum", " At most "), ("pattern", " Matches ")] {
        if !schema[keyword].is_null() && schema[keyword] != "" {
            about.extend([words(label), literal(&schema[keyword]), words(".")]);
        }
    }
    about
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["anyOf"]).chain(items(&schema["oneOf"]))
}

fn literal(value: &Value) -> Piece {
    Piece::Code(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn words(text: impl Into<String>) -> Piece {
    Piece::Text(text.into())
}

/// Of Markdown, descriptions use only backticks.
pub fn prose(description: &Value) -> Vec<Piece> {
    let spans = text(description).split('`').enumerate().filter(|(_, span)| !span.is_empty());
    let pieces = spans.map(|(at, span)| if at % 2 == 0 { words(span) } else { Piece::Code(span.into()) });
    description.is_string().then(|| words(" ")).into_iter().chain(pieces).collect()
}

/// The name of the component that it refers to.
pub fn name_in(reference: &Value) -> Option<&str> {
    reference["$ref"].as_str()?.rsplit('/').next()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member))
}
