//! `/reference`: the API's OpenAPI document, for people. Anyone may read it.

mod shape;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use actix_web::http::StatusCode;
use actix_web::web::Data;
use askama::Template;
use serde_json::Value;

use self::shape::{Field, Piece, Shape, items, members, name_in, prose, text};
use crate::page::{Answer, html};

/// Gives the document, which the dashboard does not make.
pub struct ApiDocument(pub fn() -> &'static Value);

const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];

pub async fn show(document: Data<ApiDocument>) -> Answer {
    static PAGE: OnceLock<Reference> = OnceLock::new();
    html(StatusCode::OK, PAGE.get_or_init(|| Reference::of(document.0())))
}

#[derive(Template)]
#[template(path = "reference/page.html")]
struct Reference {
    version: &'static str,
    introduction: Vec<Piece>,
    credentials: Vec<(&'static str, Vec<Piece>)>,
    sections: Vec<Section>,
    refusals: Vec<Response>,
    schemas: Vec<(&'static str, Shape)>,
}

struct Section {
    name: &'static str,
    about: Vec<Piece>,
    routes: Vec<Route>,
}

struct Route {
    id: &'static str,
    method: String,
    path: &'static str,
    summary: &'static str,
    who: &'static str,
    parameters: Vec<Field>,
    body: Option<Content>,
    answers: Vec<Response>,
    /// The statuses whose responses are the shared ones.
    refusals: Vec<&'static str>,
}

struct Response {
    status: &'static str,
    about: Vec<Piece>,
    content: Option<Content>,
    headers: Vec<Field>,
}

struct Content {
    media_types: String,
    shape: Shape,
}

impl Reference {
    fn of(document: &'static Value) -> Self {
        let components = &document["components"];
        let mut operations = Vec::new();
        for (path, item) in members(&document["paths"]) {
            operations.extend(METHODS.into_iter().filter_map(|method| Some((method, path, item.get(method)?))));
        }
        // In the order of their paths, but with /mcp after the plain call.
        operations.sort_by_key(|(_, path, _)| !path.starts_with("/v1/"));
        let section = |tag: &'static Value| Section {
            name: text(&tag["name"]),
            about: prose(&tag["description"]),
            routes: (operations.iter().filter(|(.., operation)| operation["tags"][0] == tag["name"]))
                .map(|(method, path, operation)| Route::of(method, path, operation))
                .collect(),
        };
        let responses = operations.iter().flat_map(|(.., operation)| members(&operation["responses"]));
        let shared = BTreeMap::from_iter(
            responses.filter_map(|(status, response)| Some((status, &components["responses"][name_in(response)?]))),
        );
        Self {
            version: text(&document["info"]["version"]),
            introduction: prose(&document["info"]["description"]),
            credentials: members(&components["securitySchemes"])
                .map(|(name, scheme)| (name, prose(&scheme["description"])))
                .collect(),
            sections: items(&document["tags"]).map(section).collect(),
            refusals: shared
                .into_iter()
                .map(|(status, it)| Response { content: None, ..Response::of((status, it)) })
                .collect(),
            schemas: members(&components["schemas"]).map(|(name, schema)| (name, Shape::of(schema))).collect(),
        }
    }
}

impl Route {
    fn of(method: &str, path: &'static str, operation: &'static Value) -> Self {
        let (shared, own): (Vec<_>, Vec<_>) =
            members(&operation["responses"]).partition(|(_, response)| name_in(response).is_some());
        let parameters = items(&operation["parameters"]).filter(|parameter| parameter["in"] != "path");
        Self {
            id: text(&operation["operationId"]),
            method: method.to_uppercase(),
            path,
            summary: text(&operation["summary"]),
            who: text(&operation["description"]),
            parameters: parameters.map(|it| Field::outside_body(text(&it["name"]), text(&it["in"]), it)).collect(),
            body: Content::of(&operation["requestBody"]),
            answers: own.into_iter().map(Response::of).collect(),
            refusals: shared.into_iter().map(|(status, _)| status).collect(),
        }
    }
}

impl Response {
    fn of((status, response): (&'static str, &'static Value)) -> Self {
        Self {
            status,
            about: prose(&response["description"]),
            content: Content::of(response),
            headers: members(&response["headers"]).map(|(name, it)| Field::outside_body(name, "header", it)).collect(),
        }
    }
}

impl Content {
    /// With the schema of its first media type.
    fn of(message: &'static Value) -> Option<Self> {
        let (_, first) = members(&message["content"]).next()?;
        let media_types = Vec::from_iter(members(&message["content"]).map(|(name, _)| name)).join(", ");
        Some(Self { media_types, shape: Shape::of(&first["schema"]) })
    }
}
