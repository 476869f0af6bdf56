//! Compiles an `mcp` block into the request that carries the call.

use std::sync::{Arc, LazyLock};

use serde_json::Value;

use super::address;
use super::headers::header_name;
use super::request::{Built, Owner, check_credentials, connection};
use super::settings::{self, Settings};
use super::values::Values;
use crate::document::Field;
use crate::mcp::HEADER_ANNOTATION;
use crate::refusal::Code;
use crate::tool::{Connection, Encoding, InputSchema, KeyPlace, McpTool, Method, RequestTemplate};
use crate::value::{Path, Template, Variable};

static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let shared = settings::KEYS.iter().filter(|key| !["base_url", "encoding"].contains(key));
    ["url", "tool", "map"].iter().chain(shared).copied().collect()
});

pub fn compile(field: Field, owner: &Owner, values: &Values, schema: Option<&InputSchema>) -> Option<Built> {
    let fields = field.fields(&KEYS);
    let mut own = Settings::read_with(fields, owner.server, &["argument"], values);
    if let Some(KeyPlace::Body(names)) = own.idempotency.as_mut().map(|key| &mut key.place) {
        names.insert(0, "arguments".into());
    }
    let name = fields.require("tool").and_then(Field::text);
    let arguments = match fields.get("map") {
        Some(map) => arguments(map, values),
        None => Path::parse("$").ok().map(|all| Template::Path(Variable::Args, all)),
    };
    if owner.inherited.is_unreadable {
        return None;
    }
    let base_url = owner.inherited.base_url.as_ref();
    let url = match base_url {
        Some(base_url) if fields.get("url").is_none() => base_url.clone(),
        _ => address::of_request(fields.require("url")?, base_url, owner.server)?,
    };
    let place = fields.get("url").unwrap_or(field);
    if url.path().contains("%7B") {
        place.report(Code::ConfigUrlInvalid, "an MCP server's address has no placeholders", "Pass values in `map`.");
    }
    let inherited = match base_url {
        Some(base_url) if base_url.origin() != url.origin() => owner.inherited.for_another_origin(),
        // Where an HTTP API takes its key says nothing of whether this tool honours one.
        _ => Settings { idempotency: None, ..owner.inherited.clone() },
    };
    let settings = own.over(inherited);
    if let Some((header, _)) = settings.headers.iter().find(|(header, _)| is_the_protocols(header)) {
        let message = format!("the header `{header}` is set by the protocol");
        fields.get("headers").unwrap_or(field).report(Code::ConfigMappingInvalid, message, "Remove it.");
    }
    let mut tool = McpTool { name: name?.to_owned(), repeated_in_headers: Vec::new() };
    find_repeated(field, schema?.document(), &[], &mut tool);
    let params = vec![("name".into(), Template::Literal(name.into())), ("arguments".into(), arguments?)];
    let request = RequestTemplate {
        method: Method::Post,
        base: url,
        path: Vec::new(),
        query: Vec::new(),
        headers: Vec::new(),
        body: Some(Template::Map(params)),
        encoding: Encoding::Json,
        connection: Arc::new(Connection { mcp: Some(tool), ..connection(&settings, owner) }),
    };
    check_credentials(&request, &settings, place);
    // The protocol does not tell reads from writes, so the tool's `effect` is taken at its word.
    Some(Built { request, settings, is_safe: true })
}

fn arguments(map: Field, values: &Values) -> Option<Template> {
    match values.template(map, &values.in_request())? {
        Template::Literal(Value::Object(fixed)) => Some(Template::Literal(fixed.into())),
        Template::Literal(_) | Template::List(_) | Template::Uuid => map.reject(
            Code::ConfigMappingInvalid,
            "`map` must give the MCP tool's arguments by name",
            "Write a mapping such as {customer: $.customer}, or leave it out to pass all arguments on.",
        ),
        template => Some(template),
    }
}

fn is_the_protocols(header: &str) -> bool {
    header.starts_with("mcp-") || ["accept", "content-type"].contains(&header)
}

fn find_repeated(field: Field, schema: &Value, names: &[String], tool: &mut McpTool) {
    for (name, input) in schema["properties"].as_object().into_iter().flatten() {
        let names = [names, std::slice::from_ref(name)].concat();
        let header = input[HEADER_ANNOTATION].as_str().and_then(|it| header_name(field, &format!("mcp-param-{it}")));
        tool.repeated_in_headers.extend(header.map(|header| (header, names.clone())));
        find_repeated(field, input, &names, tool);
    }
}
