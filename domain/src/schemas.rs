//! The JSON Schemas of the types that serialise themselves by hand. The rest derive theirs.

use crate::envelope::AsText;
use crate::fingerprint::Digest;
use crate::json::Json;
use crate::operation::trail::Actor;
use crate::time::Timestamp;

macro_rules! written_as {
    ($type:ty, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}

pub(crate) use written_as;

written_as!(AsText<Timestamp>, {"type": "string", "format": "date-time"});
written_as!(AsText<Actor>, {"type": "string"});
written_as!(Digest, {"type": "string", "pattern": "^[0-9a-f]{64}$"});
written_as!(Json, true);
