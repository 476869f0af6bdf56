//! The time and the randomness that the domain is handed.

use std::ops::RangeInclusive;
use std::time::Duration;

use chrono::{DateTime, Utc};
use writgate_domain::envelope::AsText;
use writgate_domain::refusal::Refusal;
use writgate_domain::time::Timestamp;

pub fn now() -> Timestamp {
    Timestamp::from_millis(Utc::now().timestamp_millis())
}

pub fn date_time(at: Timestamp) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(at.millis()).unwrap_or_default()
}

pub fn shown(at: DateTime<Utc>) -> AsText<Timestamp> {
    AsText(Timestamp::from_millis(at.timestamp_millis()))
}

/// A duration that someone has typed in the field `name`.
pub fn span(name: &str, text: &str, allowed: RangeInclusive<Duration>) -> Result<Duration, Refusal> {
    writgate_domain::time::duration(text.trim()).filter(|span| allowed.contains(span)).ok_or_else(|| {
        let [least, most] = [allowed.start(), allowed.end()].map(|span| span.as_secs() / 86_400);
        Refusal::invalid_input(format!(
            "`{name}` is a duration with a unit, such as 36h or 7d, of {least} to {most} days."
        ))
    })
}

/// From a generator that is fit for keys.
pub fn random() -> u128 {
    rand::random()
}

/// 128 random bits, in hexadecimal.
pub fn random_token() -> String {
    format!("{:032x}", random())
}
