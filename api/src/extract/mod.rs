//! What handlers take from a request. Each extractor also describes what it takes.
//!
//! Only the credential can refuse a request before its handler runs, so a caller without one learns nothing else.

mod auth;
mod body;
mod files;
mod headers;
mod query;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::auth::{Auth, OperatorAuth};
pub use self::body::Body;
pub use self::files::{File, NotificationFile, PolicyFile, ToolFile};
pub use self::headers::{IdempotencyKey, Prefer, Traceparent};
pub use self::query::{Apart, Paged, Query, Split};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Nothing {}
