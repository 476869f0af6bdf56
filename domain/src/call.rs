//! What an agent asks for, and the hashes under which it is known.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::fingerprint::{Digest, Hasher, fingerprint};
use crate::id::{KeyId, OperationId};
use crate::json::{self, Json, scalar_text};
use crate::mail::File;
use crate::refusal::{Code, Refusal};
use crate::text::shorten;
use crate::time::Timestamp;
use crate::tool::Tool;

pub const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_KEY_LENGTH: usize = 255;

/// The body of a call.
#[derive(Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct CallBody {
    /// As the tool's `input_schema` describes them. Only these are compared on a retry.
    #[schemars(with = "Map<String, Value>", default = "Map::new")]
    pub arguments: Value,
    /// Why the agent asks, for the reviewer.
    pub reason: Option<String>,
    /// Echoed in envelopes and webhooks.
    pub metadata: Option<Json>,
    /// The settled operation that this one repeats on purpose, to get past the duplicate guard.
    pub repeat_of: Option<OperationId>,
    /// Answers with the preview and the policies' verdict, and stores and sends nothing.
    #[schemars(rename = "dry_run", with = "Option<bool>")]
    pub is_dry_run: bool,
}

impl CallBody {
    pub fn parse(bytes: &[u8]) -> Result<Self, Refusal> {
        Self::from_parsed(json::parse(bytes)?)
    }

    /// `value` must have been read by [`json::parse`], which holds it to the limits.
    pub fn from_parsed(value: Value) -> Result<Self, Refusal> {
        let refuse = |detail: &str| Refusal::invalid_input(detail);
        let Value::Object(members) = value else {
            return Err(refuse("The body must be a JSON object, such as {\"arguments\": {}}."));
        };
        let mut body =
            Self { arguments: Map::new().into(), reason: None, metadata: None, repeat_of: None, is_dry_run: false };
        for (name, value) in members {
            match (name.as_str(), value) {
                ("arguments", arguments @ Value::Object(_)) => body.arguments = arguments,
                ("arguments", _) => return Err(refuse("`arguments` must be a JSON object.")),
                ("reason" | "metadata" | "repeat_of" | "dry_run", Value::Null) => {}
                ("dry_run", flag) => {
                    body.is_dry_run = flag.as_bool().ok_or_else(|| refuse("`dry_run` must be true or false."))?
                }
                ("reason", Value::String(reason)) => body.reason = Some(reason),
                ("reason", _) => return Err(refuse("`reason` must be a string.")),
                ("metadata", metadata) => body.metadata = Some(Json::of(&metadata)),
                ("repeat_of", id) => {
                    let id = id.as_str().and_then(|id| id.parse().ok());
                    body.repeat_of = Some(id.ok_or_else(|| refuse("`repeat_of` must be the id of an operation."))?);
                }
                (other, _) => {
                    let other = shorten(other, 100);
                    return Err(refuse(&format!(
                        "The body has an unknown member {other:?}. It takes arguments, reason, metadata, repeat_of and dry_run."
                    )));
                }
            }
        }
        Ok(body)
    }
}

/// What was asked. It never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub key: IdempotencyKey,
    /// As they were sent, before defaults.
    pub arguments: Json,
    pub fingerprint: Digest,
    pub agent: Agent,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<User>,
    /// Set for an email: its attachments, whose bytes are stored apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<File>>,
    /// The span of the call, if traces were on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
}

impl Call {
    /// Keys and guards are scoped to it. It is empty for a call with no end user.
    pub fn subject(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.subject)
    }
}

/// The end user that a host's token speaks for. No request body can set any of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct User {
    pub subject: String,
    pub session: String,
    pub context: Json,
}

impl User {
    /// A session whose latest token has another one has moved on.
    pub fn identity(&self) -> Digest {
        Hasher::new("user").bytes(&self.subject).json(&self.context.value()).finish()
    }
}

/// What a retry must have in common with its call.
pub fn fingerprint_of(arguments: &Value, user: Option<&User>) -> Digest {
    user.map_or_else(
        || fingerprint(arguments),
        |user| Hasher::new("call").json(arguments).json(&user.context.value()).finish(),
    )
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub key: KeyId,
    pub name: String,
}

/// The earlier operation that a call follows from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    /// A repeat takes over the guard of what it repeats, and keeps it up even if it fails itself.
    Repeat { of: OperationId, guarded_until: Timestamp },
    /// A reviewer found that the earlier one had failed, and asked for it again.
    Resubmission {
        of: OperationId,
        /// What that one repeated, whose guard it keeps up in turn.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repeats: Option<(OperationId, Timestamp)>,
    },
}

impl Origin {
    /// The operation whose guard it keeps up, and until when.
    pub fn repeats(&self) -> Option<(OperationId, Timestamp)> {
        match *self {
            Self::Repeat { of, guarded_until } => Some((of, guarded_until)),
            Self::Resubmission { repeats, .. } => repeats,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum IdempotencyKey {
    Given(String),
    Derived(String),
    /// The name of an item in its bulk write. It is no key to call with.
    Item {
        parent: OperationId,
        key: String,
    },
    /// A read needs none.
    None,
}

impl IdempotencyKey {
    /// Reads the `Idempotency-Key` header, which may be bare or in double quotes.
    pub fn from_header(header: Option<&[u8]>) -> Result<Self, Refusal> {
        let hint = "Send one Idempotency-Key header: a new value for each intended write, and the same value on every retry of it.";
        let header = header
            .ok_or_else(|| Refusal::new(Code::IdempotencyKeyRequired, "A write needs an idempotency key.", hint))?;
        let key = header.strip_circumfix(b"\"", b"\"").unwrap_or(header);
        if !(1..=MAX_KEY_LENGTH).contains(&key.len()) || !key.iter().all(u8::is_ascii_graphic) {
            let detail =
                format!("An idempotency key is 1 to {MAX_KEY_LENGTH} visible ASCII characters, without spaces.");
            return Err(Refusal::new(Code::IdempotencyKeyInvalid, detail, hint));
        }
        Ok(Self::Given(String::from_utf8_lossy(key).into()))
    }

    /// Nothing if the tool does not derive its keys.
    pub fn derive(tool: &Tool, arguments: &Value) -> Option<Result<Self, Refusal>> {
        let path = tool.behavior.derived_key.as_ref()?;
        let arguments = tool.schema.with_defaults(arguments);
        let text = path.pick(&arguments).and_then(|value| match &*value {
            // However a number is spelled, it is one key.
            Value::Number(number) => json::Decimal::parse(number.as_str())?.to_integer().map(|whole| whole.to_string()),
            other => scalar_text(other).map(String::from),
        });
        Some(text.filter(|text| (1..=MAX_KEY_LENGTH).contains(&text.len())).map(Self::Derived).ok_or_else(|| {
            let detail = format!("This tool takes its idempotency key from the argument {path}, which must be a whole number or text of 1 to {MAX_KEY_LENGTH} bytes.");
            Refusal::new(Code::IdempotencyKeyRequired, detail, "Give that argument.")
        }))
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Given(text) | Self::Derived(text) | Self::Item { key: text, .. } => text,
            Self::None => "",
        }
    }

    /// Unique in an organisation. It starts with [`KeyHash::prefix`], so one index also finds a key in any tool.
    pub fn hash(&self, tool: &str, subject: &str) -> Option<KeyHash> {
        let scoped = match self {
            Self::Given(key) => Hasher::new("key").bytes(tool).bytes(subject).bytes(key),
            Self::Derived(key) => Hasher::new("derived key").bytes(tool).bytes(key),
            Self::Item { .. } | Self::None => return None,
        };
        let mut hash = [0; 24];
        hash[..8].copy_from_slice(&KeyHash::prefix(self.text()));
        hash[8..].copy_from_slice(&scoped.finish().0[..16]);
        Some(KeyHash(hash))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyHash(pub [u8; 24]);

impl KeyHash {
    pub fn prefix(key: &str) -> [u8; 8] {
        *Hasher::new("key text").bytes(key).finish().0.first_chunk().expect("a digest has 32 bytes")
    }
}

/// The same for two calls that the duplicate guard takes for one write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GuardHash(pub [u8; 16]);

impl GuardHash {
    /// `arguments` have their defaults.
    pub fn of(tool: &Tool, subject: &str, arguments: &Value) -> Self {
        let hasher = Hasher::new("guard").bytes(&tool.id).bytes(subject);
        let picked = Vec::from_iter(tool.behavior.duplicates.by.iter().map(|path| path.pick(arguments)));
        // Calls that have none of the compared arguments are not alike for that.
        let hasher = if picked.iter().all(Option::is_none) {
            hasher.json(arguments)
        } else {
            picked.iter().map(|value| value.as_deref().unwrap_or(&Value::Null)).fold(hasher, |hasher, value| match tool
                .mail
            {
                Some(_) => hasher.json(&crate::mail::comparable(value)),
                None => hasher.json(value),
            })
        };
        Self(*hasher.finish().0.first_chunk().expect("a digest has 32 bytes"))
    }
}
