//! The record that a write leaves: its id in the answer, and the GET that reads it back.
//!
//! Reading the wrong record would hand an agent another's data as its own. So a GET is used only where the
//! names and types show which value fills its path. An issue's `id`, for one, is seldom the number in its address.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use writgate_domain::privacy::is_credential_like;

use super::body::is_json;
use super::document::{Document, entries, text};
use super::operation::{Operation, placeholders, rename_placeholders};
use super::parameters::{Slot, schema_of};
use super::tool::Draft;
use crate::names::{legal_input, letters, member_path};

/// Keeps `expect` readable, and within the length of an expression.
const MAX_COMPARED_FIELDS: usize = 6;

/// The members that every successful answer has, and the path of the object that holds them.
#[derive(Default)]
struct Record<'d> {
    path: String,
    members: BTreeMap<&'d str, &'d Value>,
}

impl<'d> Record<'d> {
    /// Looks inside a wrapper such as `{"data": {…}}`, if that is where the only `id` is.
    fn of(document: &'d Document, operation: &Operation<'d>) -> Self {
        let finished = operation.successes(document).into_iter().filter(|(status, _)| *status != "202");
        let members = finished.map(|(_, answer)| {
            let content = entries(&answer["content"]).find(|(media_type, _)| is_json(media_type));
            document.members(&content.map_or(answer, |(_, content)| content)["schema"])
        });
        let shared = members.reduce(|mut shared, next| {
            shared.retain(|name, _| next.contains_key(name));
            shared
        });
        let mut members = shared.unwrap_or_default();
        members.retain(|name, _| legal_input(name) == *name);
        let path_letters = letters(operation.path);
        let is_wrapper = |name: &str| ["data", "result"].contains(&name) || path_letters.contains(&letters(name));
        let mut inner = (members.iter().filter(|(name, _)| members.len() <= 4 && is_wrapper(name)))
            .map(|(name, schema)| Self { path: member_path("$", name), members: document.members(schema) })
            .filter(|inner| inner.members.contains_key("id"));
        match (inner.next(), inner.next()) {
            (Some(only), None) if !members.contains_key("id") => only,
            _ => Self { path: "$".into(), members },
        }
    }

    /// The member of this name, in any spelling, if it can be an id.
    fn id_named(&self, document: &Document, wanted: &str) -> Option<&'d str> {
        let can_be_id = |name: &str, schema| {
            matches!(document.type_of(schema), Some("string" | "integer" | "number")) && !is_credential_like(name)
        };
        let mut members = self.members.iter().filter(|(name, _)| legal_input(name) == **name);
        members.find(|(name, schema)| letters(name) == wanted && can_be_id(name, schema)).map(|(name, _)| *name)
    }
}

impl<'d> Draft<'_, 'd> {
    pub fn add_record(&mut self) {
        let record = Record::of(self.document, self.operation);
        let own_read = self.read_of(self.path);
        // What a read-back or a target shows reaches the agent too.
        let reads = [own_read, self.read_of_member()].into_iter().flatten().filter(|_| self.operation.is_write());
        let shown = reads.flat_map(|read| Record::of(self.document, read).members);
        self.hide_credentials(shown.chain(record.members.clone()).collect());
        match self.operation.method.as_str() {
            "GET" | "HEAD" => return,
            "DELETE" => self.add_deletion(own_read, &record),
            "POST" if self.add_creation(&record) => {}
            method => {
                self.add_plain_id(&record);
                if let Some(read) = own_read.filter(|_| method != "POST" || self.path.ends_with('}')) {
                    self.add_update(read);
                }
            }
        }
        if self.operation.successes(self.document).iter().any(|(status, _)| *status == "202") {
            self.remarks.decide("It may answer 202 and finish later. Add `behavior.poll`, or such a write is unknown.");
        }
    }

    fn hide_credentials(&mut self, members: BTreeMap<&str, &Value>) {
        let is_secret =
            |name: &str, schema| is_credential_like(name) && self.document.type_of(schema) == Some("string");
        let names =
            Vec::from_iter(members.into_iter().filter_map(|(name, schema)| is_secret(name, schema).then_some(name)));
        if !names.is_empty() {
            self.remarks
                .decide(format!("`private_fields` keeps {} from agents. Remove what they need.", names.join(", ")));
            self.response["private_fields"] = names.into();
        }
    }

    /// `GET /orders/{id}`, if this is `POST /orders`.
    fn read_of_member(&self) -> Option<&'d Operation<'d>> {
        let collection = self.path.trim_end_matches('/');
        let is_creation = self.operation.method == "POST" && !collection.ends_with('}');
        self.read_of(&format!("{collection}/{{}}")).filter(|_| is_creation)
    }

    /// A GET on the same server that needs nothing but its path.
    fn read_of(&self, path: &str) -> Option<&'d Operation<'d>> {
        let read =
            self.operations.read_of(path).filter(|read| read.node["servers"] == self.operation.node["servers"])?;
        let is_met = |parameter: &Value| parameter["in"] == "path" || parameter["required"] != true;
        let needs_no_more = read.parameters(self.document).into_iter().all(|parameter| parameter.is_ok_and(is_met));
        (needs_no_more && read.path_item["servers"] == self.operation.path_item["servers"]).then_some(read)
    }

    /// The read's placeholders are filled in order: as the write's are, and then by the record's id.
    fn read_request(&self, read: &Operation) -> Value {
        let taken = self.slots.iter().any(|slot| slot.name == "record_id");
        let last = Slot {
            name: if taken { "new_record_id" } else { "record_id" }.into(),
            value: json!({"source": "operation", "path": "$.record_id"}),
        };
        let (mut slots, mut values) = (self.slots.iter(), Map::new());
        let url = rename_placeholders(read.path, |_| {
            let slot = slots.next().unwrap_or(&last);
            values.insert(slot.name.clone(), slot.value.clone());
            slot.name.clone()
        });
        let mut request = json!({"method": "GET", "url": url});
        if !values.is_empty() {
            request["map"]["path"] = values.into();
        }
        request
    }

    fn add_plain_id(&mut self, record: &Record) {
        if let Some(id) = ["id", "uuid", "sid"].into_iter().find_map(|name| record.id_named(self.document, name)) {
            self.response["id_path"] = member_path(&record.path, id).into();
        }
    }

    /// Returns whether the new record can be read back.
    fn add_creation(&mut self, record: &Record<'d>) -> bool {
        let Some(read) = self.read_of_member() else { return false };
        let collection = self.path.trim_end_matches('/');
        let Some(id) = self.id_for(read, collection.rsplit('/').next().unwrap_or_default(), record) else {
            self.remarks.decide(format!(
                "{} may read it back, but it is not clear by which value. Add `behavior.verify`.",
                read.origin()
            ));
            return false;
        };
        self.response["id_path"] = member_path(&record.path, id).into();
        self.behavior["verify"] = json!({"request": self.read_request(read)});
        true
    }

    /// The member of the answer that fills the last placeholder of `read`.
    fn id_for(&self, read: &Operation<'d>, collection: &str, record: &Record<'d>) -> Option<&'d str> {
        let placeholder = placeholders(read.path).last()?;
        let (wanted, collection) = (letters(placeholder), letters(collection));
        let is_the_thing = wanted.len() > 2 && collection.contains(wanted.trim_end_matches('y'));
        let ending =
            ["uuid", "sid", "id", "number", "slug", "name", "key", "sha"].into_iter().filter(|it| wanted.ends_with(it));
        let guesses = ending.chain((wanted == "index").then_some("number")).chain(is_the_thing.then_some("id"));
        let declared = read
            .parameters(self.document)
            .into_iter()
            .flatten()
            .find(|it| it["in"] == "path" && text(&it["name"]) == placeholder);
        let is_text = |schema| self.document.type_of(schema).map(|kind| kind == "string");
        let wants_text = declared.and_then(|parameter| is_text(schema_of(self.document, parameter)));
        // A document that calls it an id in both places is believed, though one says text and the other a number.
        let fits =
            |id: &&str| wanted.ends_with("id") || wants_text.is_none_or(|it| is_text(record.members[id]) == Some(it));
        let named = record.id_named(self.document, &wanted);
        named.or_else(|| guesses.filter_map(|name| record.id_named(self.document, name)).find(fits))
    }

    /// That the record exists shows nothing of an update, so the plain values that were sent are compared.
    fn add_update(&mut self, read: &Operation<'d>) {
        let record = Record::of(self.document, read);
        let is_comparable = |name: &str, kind: &str| {
            let schema = self.document.peek(record.members.get(name).copied().unwrap_or(&Value::Null));
            let is_respelled = kind == "string" && !schema["format"].is_null();
            ["string", "integer", "boolean"].contains(&kind)
                && self.document.type_of(schema) == Some(kind)
                && !(is_respelled || is_credential_like(name) || schema["writeOnly"] == true)
        };
        let holder = record.path.replacen('$', "body", 1);
        let compared =
            self.sent_fields.iter().filter(|(name, kind, _)| is_comparable(name, kind)).take(MAX_COMPARED_FIELDS);
        let tests = String::from_iter(compared.map(|(name, _, input)| {
            format!(" && (!({}) || {holder}['{name}'] == {})", input.is_given(), input.value())
        }));
        if tests.is_empty() {
            return self
                .remarks
                .decide("A GET of the same path may read it back. Add `behavior.verify`, with what to `expect`.");
        }
        self.behavior["verify"] =
            json!({"request": self.read_request(read), "expect": format!("status == 200{tests}")});
        self.remarks.decide("`verify` compares some fields as they were sent. Take out those that the API rewrites, or that move the record to another address.");
    }

    fn add_deletion(&mut self, read: Option<&Operation>, answer: &Record) {
        self.response["id"] = self.slots.last().map_or(self.path.into(), |slot| slot.value.clone());
        // Deleting from a collection, or a setting, leaves its address in place.
        let Some(read) = read.filter(|_| self.path.trim_end_matches('/').ends_with('}')) else { return };
        self.behavior["target"] = json!({"request": self.read_request(read)});
        self.behavior["verify"] = json!({"request": self.read_request(read)});
        if answer.path == "$" && answer.members.contains_key("deleted") {
            let is_marked = "status == 200 && has(body.deleted) && body.deleted == true";
            self.behavior["verify"]["expect"] = format!("status in [404, 410] || ({is_marked})").into();
        }
    }
}
