//! Ids sort by the time at which they were made, so a span of time is a range of a primary key.

use uuid::Uuid;
use writgate_domain::time::Timestamp;

/// Neither end is in it.
#[derive(Clone, Copy)]
pub struct IdRange(pub Uuid, pub Uuid);

impl IdRange {
    /// From `since`, and up to but without `until`.
    pub fn of(since: Option<Timestamp>, until: Option<Timestamp>) -> Self {
        let before_all_at = |at: Timestamp| Uuid::from_u128((at.millis().clamp(0, (1 << 48) - 1) as u128) << 80);
        Self(since.map_or(Uuid::nil(), before_all_at), until.map_or(Uuid::max(), before_all_at))
    }

    /// What is left of it after a page that ended at `cursor`.
    pub fn past(self, cursor: Option<Uuid>, oldest_first: bool) -> Self {
        match cursor {
            Some(cursor) if oldest_first => Self(self.0.max(cursor), self.1),
            Some(cursor) => Self(self.0, self.1.min(cursor)),
            None => self,
        }
    }
}

pub fn time_of(id: Uuid) -> Timestamp {
    Timestamp::from_millis((id.as_u128() >> 80) as i64)
}
