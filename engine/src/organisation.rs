//! What is stored of an organisation as a whole.

use std::num::NonZeroU32;
use std::time::Duration;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};
use writgate_domain::notification::Subscription;

use crate::access::Sso;

#[derive(Clone, Copy, PartialEq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Active,
    Suspended,
    Deleted,
}

/// What the operator allows an organisation.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub calls_per_second: Option<NonZeroU32>,
    /// In each process.
    pub sends_in_flight: Option<NonZeroU32>,
    /// Ranges that are not public, and that this organisation alone may reach.
    #[schemars(with = "Vec<String>", example = ["10.1.0.0/16"])]
    pub egress_allow: Vec<IpNet>,
}

/// What an organisation chooses for itself.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Preferences {
    pub retention: Option<Duration>,
    pub sso: Option<Sso>,
    pub notifications: Vec<Subscription>,
}
