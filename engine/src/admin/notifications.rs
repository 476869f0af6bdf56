//! Choosing who is notified, and reading the log of deliveries.

use std::collections::BTreeSet;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;
use writgate_domain::compile::{self, Server};
use writgate_domain::envelope::AsText;
use writgate_domain::fingerprint::{Digest, Hasher};
use writgate_domain::id::{DeliveryId, OperationId};
use writgate_domain::json::without_bom;
use writgate_domain::notification::Destination;
use writgate_domain::refusal::Refusal;
use writgate_domain::time::Timestamp;

use super::{Admin, Affects, diff};
use crate::clock::{random, shown};
use crate::error::{in_time, off_thread, stored};
use crate::notify::{reminder, unfit};
use crate::organisation::Preferences;
use crate::store::{IdRange, time_of};
use crate::{DeliveryState, Engine, Listing, Paging, Result};

const SOURCE: &str = "notifications";
const NONE: &str = "notifications: []\n";

#[derive(Serialize, JsonSchema)]
pub struct Delivery {
    /// A webhook's `webhook-id`.
    pub id: DeliveryId,
    pub created_at: AsText<Timestamp>,
    pub event: String,
    pub destination: String,
    pub operation_id: Option<OperationId>,
    pub state: DeliveryState,
    pub attempts: i32,
    pub last_tried_at: Option<AsText<Timestamp>>,
    pub last_answer: String,
    pub next_try_at: Option<AsText<Timestamp>>,
}

pub fn file_digest(file: &str) -> Digest {
    Hasher::new(SOURCE).bytes(file).finish()
}

impl Engine {
    pub async fn notifications_file(&self, admin: &Admin) -> Result<String> {
        Ok(in_time(admin.tenant.store.source(SOURCE)).await?.unwrap_or_else(|| NONE.into()))
    }

    /// Replaces the whole list, and returns how many it has. `seen` is the [`file_digest`] of the file that was edited.
    pub async fn put_notifications(&self, admin: &Admin, file: Bytes, seen: Option<Digest>) -> Result<usize> {
        let change = admin.tenant.begin_change().await?;
        let (snapshot, can_mail, checked) =
            (in_time(admin.tenant.current_snapshot()).await?, self.can_mail(), file.clone());
        let notifications = off_thread(move || {
            let secrets = BTreeSet::from_iter(snapshot.secrets.keys().cloned());
            let server = Server { secrets: &secrets, egress: &snapshot.egress, proxies: &[] };
            Ok(compile::notifications(&checked, &server, &|to: &Destination| unfit(to, &snapshot, can_mail))?)
        })
        .await?;
        let (count, file) = (notifications.len(), without_bom(&file));
        // What is escalated already must not be forgotten by whoever is to be told from now on.
        let (escalated, cause) = (change.open_escalations().await?, random().to_le_bytes());
        let remind = |it| escalated.iter().filter_map(move |id| reminder(admin.tenant.id, it, *id, 1, &cause));
        change.replace_reminders(notifications.iter().flat_map(remind)).await?;
        change.set_preferences(&Preferences { notifications, ..change.preferences()? }).await?;
        let earlier = change.put_source(SOURCE, file).await?.unwrap_or_else(|| NONE.into());
        if seen.is_some_and(|seen| seen != file_digest(&earlier)) {
            let hint = "Copy your change, open the page again, and make it in the newer file.";
            return Err(Refusal::conflict("The file has been changed since this page was opened.", hint).into());
        }
        let diff = diff::between(&earlier, &String::from_utf8_lossy(file));
        self.finish(&admin.tenant, change, [admin.did("notifications.changed", SOURCE, &diff)], Affects::Nothing)
            .await?;
        Ok(count)
    }

    /// Newest first.
    pub async fn deliveries(
        &self,
        admin: &Admin,
        state: Option<DeliveryState>,
        paging: &Paging,
    ) -> Result<Listing<Delivery>> {
        let range = IdRange::of(None, None).past(paging.after::<DeliveryId>()?.map(|id| id.0), false);
        let rows = in_time(admin.tenant.store.deliveries(state, range, paging.size()? + 1)).await?;
        paging.cut(rows, |row| DeliveryId(row.id).to_string())?.try_map(|row| {
            Ok(Delivery {
                id: DeliveryId(row.id),
                created_at: AsText(time_of(row.id)),
                state: stored(&row.state)?,
                event: row.topic,
                destination: row.destination,
                operation_id: row.operation_id.map(OperationId),
                attempts: row.attempts,
                last_tried_at: row.tried_at.map(shown),
                last_answer: row.answer,
                next_try_at: row.due_at.map(shown),
            })
        })
    }

    pub async fn retry_delivery(&self, admin: &Admin, id: &str) -> Result<()> {
        let not_found = || Refusal::not_found("delivery that is waiting or has failed");
        if !in_time(admin.tenant.store.retry_delivery(id.parse().map_err(|_| not_found())?)).await? {
            return Err(not_found().into());
        }
        self.shared.hints.deliveries.ring_in(Default::default());
        in_time(admin.tenant.store.add_to_audit(&admin.did("delivery.retried", id, ""))).await
    }
}
