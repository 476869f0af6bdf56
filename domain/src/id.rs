//! Typed ids. Each is written with a prefix that says what it names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use uuid::Uuid;

use crate::Random;
use crate::schemas::written_as;
use crate::time::Timestamp;

#[derive(Debug, thiserror::Error)]
#[error("not a well-formed id")]
pub struct MalformedId;

macro_rules! text_serde {
    ($name:ident) => {
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

macro_rules! prefixed_id {
    ($($name:ident $prefix:literal),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub Uuid);

        impl $name {
            /// Ids sort by the time at which they were made.
            pub fn new(now: Timestamp, random: Random) -> Self {
                Self(time_ordered(now, random))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0.simple())
            }
        }

        impl FromStr for $name {
            type Err = MalformedId;

            fn from_str(text: &str) -> Result<Self, MalformedId> {
                let digits = text.strip_prefix($prefix).ok_or(MalformedId)?;
                digits.parse().map(Self).map_err(|_| MalformedId)
            }
        }

        text_serde!($name);
        written_as!($name, {"type": "string", "pattern": concat!("^", $prefix, "[0-9a-f]{32}$")});
    )*};
}

prefixed_id!(TenantId "org_", OperationId "op_", KeyId "key_", MemberId "mem_", SessionId "ses_", AuditId "aud_", DeliveryId "msg_");

impl OperationId {
    /// Items follow their parent, so that one range of the ledger's key holds them all.
    pub fn of_item(self, index: usize) -> Self {
        Self(Uuid::from_u128(self.0.as_u128() + 1 + index as u128))
    }
}

fn time_ordered(now: Timestamp, random: Random) -> Uuid {
    let [bits @ .., _, _, _, _, _, _] = random().to_le_bytes();
    uuid::Builder::from_unix_timestamp_millis(now.millis().unsigned_abs(), &bits).into_uuid()
}

pub fn random_uuid(random: Random) -> Uuid {
    uuid::Builder::from_random_bytes(random().to_le_bytes()).into_uuid()
}

/// Random, so that a process can tell its own attempt from a rival's after a commit in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptId(pub u64);

/// Holds its operation's id, so that finding a confirmation needs no index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConfirmationId {
    pub operation: OperationId,
    pub nonce: u64,
}

impl fmt::Display for ConfirmationId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cf_{}{:016x}", self.operation.0.simple(), self.nonce)
    }
}

impl FromStr for ConfirmationId {
    type Err = MalformedId;

    fn from_str(text: &str) -> Result<Self, MalformedId> {
        let digits = text.strip_prefix("cf_").ok_or(MalformedId)?;
        let (operation, nonce) = digits.split_at_checked(32).ok_or(MalformedId)?;
        Ok(Self {
            operation: OperationId(operation.parse().map_err(|_| MalformedId)?),
            nonce: u64::from_str_radix(nonce, 16).map_err(|_| MalformedId)?,
        })
    }
}

text_serde!(ConfirmationId);
written_as!(ConfirmationId, {"type": "string", "pattern": "^cf_[0-9a-f]{48}$"});
