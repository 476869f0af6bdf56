//! A route's part of the OpenAPI document, which is read off its handler's signature.
//!
//! A [`Route`](crate::route::Route) takes only a handler whose every argument, and whose answer, is [`Describe`].
//! The types that parse and render a request are thus the ones that describe it, and the two cannot drift apart.

pub mod credentials;
mod operation;
pub mod refusals;
mod schemas;

use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use writgate_engine::Engine;

pub use self::operation::Operation;
pub use self::schemas::Schemas;

pub const JSON: &str = "application/json";

/// Something that a handler takes or returns. By default, it adds nothing that a caller must know.
pub trait Describe {
    fn describe(_: &mut Operation) {}
}

impl Describe for Data<Engine> {}

impl Describe for HttpRequest {}

/// Its name is in the route's path.
impl Describe for Path<String> {
    fn describe(operation: &mut Operation) {
        operation.refuses(&[404]);
    }
}

macro_rules! describe_arguments {
    () => {
        impl Describe for () {}
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Describe, $($rest: Describe),*> Describe for ($first, $($rest,)*) {
            fn describe(operation: &mut Operation) {
                $first::describe(operation);
                $($rest::describe(operation);)*
            }
        }

        describe_arguments!($($rest)*);
    };
}

describe_arguments!(A B C D E F G);
