//! Rows that are written if, and only if, the revision that they come with is.

use sqlx::PgConnection;

use crate::store::{AuditRow, NewDelivery, audit, outbox};

#[derive(Clone, Default)]
pub struct Riders {
    pub audit: Vec<AuditRow>,
    pub deliveries: Vec<NewDelivery>,
}

impl Riders {
    pub fn is_empty(&self) -> bool {
        self.audit.is_empty() && self.deliveries.is_empty()
    }
}

pub async fn insert(connection: &mut PgConnection, all: &[&Riders]) -> sqlx::Result<()> {
    audit::insert(connection, &Vec::from_iter(all.iter().flat_map(|riders| &riders.audit))).await?;
    outbox::insert(connection, &Vec::from_iter(all.iter().flat_map(|riders| &riders.deliveries))).await
}
