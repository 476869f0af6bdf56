//! What handlers return. Each type also describes what it sends.

use std::marker::PhantomData;

use actix_web::body::BoxBody;
use actix_web::http::header::ContentDisposition;
use actix_web::{HttpRequest, HttpResponse, Responder};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use writgate_engine::admin::Download;

use crate::Problem;
use crate::openapi::{Describe, Operation};

const NO_STORE: (&str, &str) = ("cache-control", "no-store");

pub type Answer<T> = Result<Reply<T>, Problem>;

/// A response that is already rendered, so a handler may name with `'static` a `T` that only borrowed.
pub struct Reply<T>(HttpResponse, PhantomData<fn(T)>);

/// Stands for a whole set of responses. Any type with a schema is a 200 with that body.
pub trait Responses {
    fn describe(operation: &mut Operation);
}

impl<T: JsonSchema> Responses for T {
    fn describe(operation: &mut Operation) {
        operation.answers_with::<T>(200, "Done.");
    }
}

pub fn ok<T: Serialize>(body: T) -> Answer<T> {
    Ok(Reply::of(body))
}

impl<T: Serialize> Reply<T> {
    pub fn of(body: T) -> Self {
        Self::rendered(HttpResponse::Ok().insert_header(NO_STORE).json(body))
    }
}

impl<T> Reply<T> {
    /// For what was serialised elsewhere. The compiler cannot check that it is a `T`.
    pub fn rendered(response: HttpResponse) -> Self {
        Self(response, PhantomData)
    }

    /// For JSON that the engine has already made of a `U`.
    pub fn standing_for<U>(self) -> Reply<U> {
        Reply::rendered(self.0)
    }
}

impl<T> Responder for Reply<T> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        self.0
    }
}

impl<T: Responses> Describe for Reply<T> {
    fn describe(operation: &mut Operation) {
        T::describe(operation);
    }
}

impl<T: Responses> Describe for Answer<T> {
    fn describe(operation: &mut Operation) {
        operation.refuses(&[500, 503]);
        T::describe(operation);
    }
}

/// A download of JSON Lines.
pub struct Export<const MAY_BE_CSV: bool = false>;

pub fn download<const MAY_BE_CSV: bool>(file: Download) -> Answer<Export<MAY_BE_CSV>> {
    let mut response = HttpResponse::Ok();
    response.content_type(file.content_type).insert_header(ContentDisposition::attachment(file.name));
    Ok(Reply::rendered(response.insert_header(NO_STORE).streaming(file.content)))
}

impl<const MAY_BE_CSV: bool> Responses for Export<MAY_BE_CSV> {
    fn describe(operation: &mut Operation) {
        let response = operation.answers(200, "A file, with one record to a line.");
        response["headers"]["Content-Disposition"] =
            json!({"description": "Names the file.", "required": true, "schema": {"type": "string"}});
        for media_type in ["application/jsonl"].into_iter().chain(MAY_BE_CSV.then_some("text/csv")) {
            response["content"][media_type] = json!({});
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}List")]
pub struct Items<T> {
    pub items: Vec<T>,
}

/// What was acted on.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Identified {
    pub id: String,
}

/// What was acted on.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Named {
    pub name: String,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct StoredFile {
    /// Its text, in YAML or JSON.
    pub file: String,
}
