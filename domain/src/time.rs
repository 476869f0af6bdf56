//! Points in time, and the pauses between tries.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat};
use serde::{Deserialize, Serialize};

/// RFC 3339 has no later year, yet an offset can name a later time.
const END_OF_9999: i64 = 253_402_300_799_999;

/// Milliseconds since 1970. Displayed in RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

/// Never before 1970.
impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(span.as_millis().try_into().unwrap_or(i64::MAX)).max(0))
    }
}

/// RFC 3339; or a date, or a date and time as a browser's field gives them, in UTC.
impl FromStr for Timestamp {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = ["", "Z", ":00Z", "T00:00:00Z"]
            .iter()
            .find_map(|rest| DateTime::parse_from_rfc3339(&format!("{text}{rest}")).ok());
        time.map(|time| Self(time.timestamp_millis().clamp(0, END_OF_9999)))
            .ok_or("a time is written like 2027-03-01 or 2027-03-01T09:30:00Z")
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let time = DateTime::from_timestamp_millis(self.0).unwrap_or(DateTime::<chrono::Utc>::MAX_UTC);
        f.write_str(&time.to_rfc3339_opts(SecondsFormat::Millis, true))
    }
}

/// Without months, since `10M` typed for ten minutes would silently mean ten months.
pub fn duration(text: &str) -> Option<Duration> {
    humantime::parse_duration(text).ok().filter(|_| !text.contains('M'))
}

/// The pause after `tries` tries: `first`, doubling up to `longest`, plus up to a quarter of jitter.
pub fn backoff(first: Duration, tries: u32, longest: Duration, dice: u128) -> Duration {
    let doubled = first.saturating_mul(2u32.saturating_pow(tries.saturating_sub(1)));
    let pause = doubled.min(longest.max(first));
    pause + pause * (dice % 256) as u32 / 1024
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_to_its_cap_and_jitter_only_adds() {
        let pause = |tries, dice| backoff(Duration::from_millis(200), tries, Duration::from_mins(1), dice).as_millis();
        assert_eq!([pause(1, 0), pause(2, 0), pause(4, 0), pause(500, 0)], [200, 400, 1600, 60_000]);
        assert_eq!(pause(1, 255), 249);
    }

    #[test]
    fn a_timestamp_is_shown_in_rfc_3339() {
        assert_eq!(Timestamp::from_millis(1_800_000_000_123).to_string(), "2027-01-15T08:00:00.123Z");
    }
}
