//! The request's body: its encoding, and an input for each of its fields.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::document::{Document, Version, entries, list, text};
use super::operation::Operation;
use super::schema::Fields;
use super::tool::Draft;
use crate::key;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";

/// One of the forms in which an operation takes its body.
struct Offer<'d> {
    media_type: &'d str,
    schema: Cow<'d, Value>,
    /// How a form's fields are written, by name.
    styles: &'d Value,
}

/// Its place among the media types that a tool can send, best first.
fn rank(media_type: &str) -> Option<usize> {
    match essence(media_type).as_str() {
        JSON => Some(0),
        _ if is_json(media_type) => Some(1),
        FORM => Some(2),
        MULTIPART => Some(3),
        _ => None,
    }
}

fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_lowercase()
}

pub fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json") || matches!(essence.as_str(), "*/*" | "application/*")
}

impl Draft<'_, '_> {
    /// An error is the reason why the operation can have no tool.
    pub fn add_body(&mut self) -> Result<(), String> {
        let (offers, is_required) = offers(self.document, self.operation)?;
        if offers.is_empty() {
            return Ok(());
        }
        let Some(offer) = offers.iter().filter(|it| rank(it.media_type).is_some()).min_by_key(|it| rank(it.media_type))
        else {
            let types = Vec::from_iter(offers.iter().map(|offer| offer.media_type)).join(" or ");
            return Err(format!("Its body is {types}. A tool sends JSON, a form or multipart form data."));
        };
        let media_type = essence(offer.media_type);
        let root = self.document.peek(&offer.schema);
        if root["format"] == "binary" || root["type"] == "file" {
            return Err("Its body is a bare file. A tool sends JSON, a form or multipart form data.".into());
        }
        self.schemas.takes_files = media_type == MULTIPART;
        let schema = self.schemas.convert(&offer.schema, "body");
        let fields = self.schemas.fields(&schema);
        let is_empty = fields.as_ref().is_some_and(|fields| fields.is_empty());
        match self.operation.is_write() {
            _ if is_empty && !(is_required && is_json(&media_type) && self.operation.is_write()) => return Ok(()),
            false if is_required => return Err("It needs a body, which a GET or HEAD request cannot have.".into()),
            false => {
                self.remarks.decide("Its optional body is left out, since a GET or HEAD request cannot have one.");
                return Ok(());
            }
            true => {}
        }
        match media_type.as_str() {
            FORM | MULTIPART => {
                self.request["encoding"] = if media_type == FORM { "form" } else { "multipart" }.into();
                self.check_form_styles(offer);
            }
            other if other == JSON || other.contains('*') => {}
            other => self.request["map"]["headers"]["Content-Type"] = other.into(),
        }
        // A mapping whose only member is `expr` would be read as an expression.
        self.request["map"]["body"] = match fields.filter(|fields| !fields.keys().eq(["expr"])) {
            Some(fields) => self.add_fields(fields, &offer.schema).into(),
            None => self.inputs.add("request", "body", schema, is_required).path().into(),
        };
        Ok(())
    }

    fn add_fields(&mut self, fields: Fields, written: &Value) -> Map<String, Value> {
        let (written, mut body) = (self.document.members(written), Map::new());
        for (name, (schema, is_required)) in fields {
            let source = written.get(name.as_str()).copied().unwrap_or(&Value::Null);
            let description = source.get("description").unwrap_or(&self.document.peek(source)["description"]);
            if key::is_meant(&name, &text(description)) && self.take_key("body", &name, source) {
                continue;
            }
            let input = self.inputs.add("body", &name, schema, is_required);
            body.insert(name.clone(), input.path().into());
            self.sent_fields.extend(self.document.type_of(source).map(|kind| (name, kind.to_owned(), input)));
        }
        body
    }

    /// The gateway writes nested values as `a[0][b]=c`, which OpenAPI calls `deepObject`.
    fn check_form_styles(&mut self, offer: &Offer) {
        for (name, schema) in self.document.members(&offer.schema) {
            let is_nested = matches!(self.document.type_of(schema), Some("array" | "object"));
            if is_nested && offer.styles[name]["style"] != "deepObject" {
                self.remarks.decide(format!("`{name}` is sent with brackets, as {name}[0]=a or {name}[b]=c, which the document does not promise to read."));
            }
        }
    }
}

/// The forms of the body, and whether one must be sent.
fn offers<'d>(document: &'d Document, operation: &Operation<'d>) -> Result<(Vec<Offer<'d>>, bool), String> {
    if document.version != Version::Swagger2 {
        let body = document
            .resolve(&operation.node["requestBody"])
            .map_err(|cause| format!("Its body cannot be read: {cause}."))?;
        let offer = |(media_type, it): (_, &'d Value)| Offer {
            media_type,
            schema: Cow::Borrowed(&it["schema"]),
            styles: &it["encoding"],
        };
        return Ok((entries(&body["content"]).map(offer).collect(), body["required"] == true));
    }
    let parameters = Vec::from_iter(operation.parameters(document).into_iter().flatten());
    let consumed = list(operation.node.get("consumes").unwrap_or(&document.root["consumes"]));
    let consumed = Vec::from_iter(consumed.iter().filter_map(Value::as_str));
    let offer = |media_type, schema| Offer { media_type, schema, styles: &Value::Null };
    if let Some(body) = parameters.iter().copied().find(|parameter| parameter["in"] == "body") {
        let types = if consumed.is_empty() { vec![JSON] } else { consumed };
        return Ok((
            types.into_iter().map(|it| offer(it, Cow::Borrowed(&body["schema"]))).collect(),
            body["required"] == true,
        ));
    }
    let fields = Vec::from_iter(parameters.into_iter().filter(|parameter| parameter["in"] == "formData"));
    let is_only_multipart = consumed.contains(&MULTIPART) && !consumed.contains(&FORM);
    let media_type =
        if is_only_multipart || fields.iter().any(|field| field["type"] == "file") { MULTIPART } else { FORM };
    let properties = Value::from_iter(fields.iter().map(|field| (text(&field["name"]), (*field).clone())));
    let form = (!fields.is_empty())
        .then(|| offer(media_type, Cow::Owned(json!({"type": "object", "properties": properties}))));
    Ok((Vec::from_iter(form), fields.iter().any(|field| field["required"] == true)))
}
