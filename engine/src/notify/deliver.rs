//! One try at one delivery.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use uuid::Uuid;
use writgate_domain::fingerprint::Hasher;
use writgate_domain::id::{DeliveryId, MemberId, OperationId};
use writgate_domain::notification::{About, Destination, Notice, Subscription, Topic};
use writgate_domain::operation::Operation;
use writgate_domain::text::shorten;
use writgate_domain::time::{Timestamp, backoff};

use super::{reminder, webhook};
use crate::access::{MemberInfo, MemberRole};
use crate::clock::{now, random};
use crate::error::in_time;
use crate::store::{DeliveryRow, Letter, NewDelivery, time_of};
use crate::tenant::{Snapshot, Tenant};
use crate::{DeliveryState, Engine, Result};

/// With these, a destination has about three days to come back.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_hours(4);
const MAX_ATTEMPTS: i32 = 30;
/// A fraction of a tenant's room in the worker, so that a destination which hangs holds up no other.
const AT_ONCE_TO_A_DESTINATION: usize = 32;
const ROOM_PATIENCE: Duration = Duration::from_secs(1);

/// By how much the clocks of replicas and the database may differ.
const CLOCK_MARGIN: Duration = Duration::from_secs(5);

enum Tried {
    Delivered(String),
    /// With the pause that the destination asked for.
    Refused(String, Option<Duration>),
    Dropped(&'static str),
    /// A reminder that is not needed, which the log has no use for.
    Needless,
    /// Its destination has all the room that it may have. The claim lapses, and it is due again.
    Crowded,
}

impl Engine {
    pub(crate) async fn deliver(&self, tenant: &Tenant, id: Uuid, attempts: i32) -> Result<()> {
        let (store, snapshot) = (&tenant.store, in_time(tenant.current_snapshot()).await?);
        let Some(row) = in_time(store.delivery(id)).await?.filter(|row| row.attempts == attempts) else {
            return Ok(());
        };
        let tried = match serde_json::from_slice(&row.letter)? {
            Letter::Notice(notice) => self.tell(tenant, &snapshot, &row, notice).await?,
            Letter::Reminder { operation, number, since } => {
                match in_time(remind(tenant, &snapshot, &row, operation, number, since)).await? {
                    Some(notice) => self.tell(tenant, &snapshot, &row, notice).await?,
                    None if attempts == 0 => Tried::Needless,
                    None => Tried::Dropped("It is no longer needed."),
                }
            }
            Letter::Mail(member, notice) => self.mail(tenant, DeliveryId(id), member, Some(notice)).await?,
            Letter::PasswordLink(member) => self.mail(tenant, DeliveryId(id), member, None).await?,
        };
        let (state, again_in, answer) = match tried {
            Tried::Crowded => return Ok(()),
            Tried::Needless => return in_time(store.forget_delivery(id)).await,
            Tried::Delivered(answer) => (DeliveryState::Delivered, None, answer),
            Tried::Dropped(why) => (DeliveryState::Dropped, None, why.into()),
            Tried::Refused(why, _) if attempts + 1 >= MAX_ATTEMPTS => (DeliveryState::Failed, None, why),
            Tried::Refused(why, asked) => {
                let pause = backoff(FIRST_PAUSE, attempts.unsigned_abs() + 1, LONGEST_PAUSE, random());
                (DeliveryState::Waiting, Some(pause.max(asked.unwrap_or_default().min(LONGEST_PAUSE))), why)
            }
        };
        in_time(store.record_try(&row, state, again_in, &shorten(&answer, 500))).await
    }

    async fn tell(&self, tenant: &Tenant, snapshot: &Snapshot, row: &DeliveryRow, notice: Notice) -> Result<Tried> {
        let Some(subscription) = subscription_of(snapshot, row, notice.topic, &notice.data.tool) else {
            return Ok(Tried::Dropped("Its notification has been removed."));
        };
        let secret = |name: &String| snapshot.secrets.get(name).map_or("", String::as_str);
        let request = match &subscription.to {
            Destination::Webhook { url, secret: name } => {
                webhook::signed(url, secret(name), DeliveryId(row.id), &notice, now())
            }
            Destination::Slack { secret: name } => webhook::for_slack(secret(name), &notice),
            Destination::Email { group } => return self.share_out(tenant, row, group.as_ref(), notice).await,
        };
        let room = tenant
            .destinations
            .get_with_by_ref(&row.destination, || Arc::new(Semaphore::new(AT_ONCE_TO_A_DESTINATION)));
        let Ok(_turn) = tokio::time::timeout(ROOM_PATIENCE, room.acquire()).await else { return Ok(Tried::Crowded) };
        // An answer's body is left out of the log: it may echo an address that is a secret.
        Ok(match async { self.local.outbound.fetch(tenant, snapshot, &request?).await }.await {
            Ok(answer) if answer.is_success() => Tried::Delivered(format!("Answered {}.", answer.status)),
            Ok(answer) => Tried::Refused(format!("Answered {}.", answer.status), answer.retry_after()),
            Err(why) => Tried::Refused(why, None),
        })
    }

    /// Each member gets a delivery of their own, so that one bad address holds up no other.
    async fn share_out(
        &self,
        tenant: &Tenant,
        row: &DeliveryRow,
        group: Option<&String>,
        notice: Notice,
    ) -> Result<Tried> {
        let mut mails = Vec::new();
        for member in in_time(tenant.store.members()).await? {
            let member = MemberInfo::of(member)?;
            if member.joined && group.map_or(member.role >= MemberRole::Reviewer, |group| member.groups.contains(group))
            {
                mails.push(NewDelivery {
                    tenant: tenant.id,
                    news: Hasher::new("mail").bytes(&row.mark).finish(),
                    destination: format!("email to {}", member.email),
                    letter: Letter::Mail(member.id, notice.clone()),
                    delay: None,
                });
            }
        }
        if mails.is_empty() {
            return Ok(Tried::Refused("Nobody who has joined is in that group.".into(), None));
        }
        in_time(tenant.store.post(&mails)).await?;
        self.shared.hints.deliveries.ring_in(Duration::ZERO);
        Ok(Tried::Delivered(format!("Passed on to each member, {} in all.", mails.len())))
    }

    /// With no notice, it is a link to set a password.
    async fn mail(&self, tenant: &Tenant, id: DeliveryId, member: MemberId, notice: Option<Notice>) -> Result<Tried> {
        let Some(member) = in_time(tenant.store.member(member)).await? else {
            return Ok(Tried::Dropped("The member has been removed."));
        };
        let Some(mailer) = &self.shared.settings.mailer else {
            return Ok(Tried::Refused("This worker has no WRITGATE_SMTP_URL.".into(), None));
        };
        let (org, link) = (&tenant.slug, self.password_link(&member)?.invite_url);
        let (subject, text) = match notice {
            Some(notice) => (format!("[{org}] {}", shorten(&notice.headline(), 150)), notice.for_email()),
            None if member.has_joined() => (
                format!("Set a new password for {org} on Writgate"),
                format!(
                    "This link sets a new password for your account in {org}. It works once, within an hour.\n\n{link}\n\nIf you did not ask for it, do nothing.\n"
                ),
            ),
            None => (
                format!("You are invited to {org} on Writgate"),
                format!(
                    "You have been invited to {org} as {}. This link works once, within 7 days.\n\n{link}\n",
                    member.role
                ),
            ),
        };
        Ok(match mailer.send(id, &member.email, &subject, text).await {
            Ok(()) => Tried::Delivered("The mail relay took it.".into()),
            Err(why) => Tried::Refused(why, None),
        })
    }
}

/// While the escalation is open, puts the next reminder in the outbox. This one's notice is needed
/// unless somebody has taken the escalation on since the last.
async fn remind(
    tenant: &Tenant,
    snapshot: &Snapshot,
    row: &DeliveryRow,
    id: OperationId,
    number: u32,
    since: Timestamp,
) -> Result<Option<Notice>> {
    // A later escalation of the same operation has reminders of its own.
    let is_open = |it: &Arc<Operation>| {
        it.progress.escalation.as_ref().is_some_and(|escalation| escalation.opened_at <= since + CLOCK_MARGIN)
    };
    let Some(operation) = tenant.store.operation(id).await?.filter(is_open) else { return Ok(None) };
    let Some(subscription) = subscription_of(snapshot, row, Topic::Escalated, &operation.call.tool) else {
        return Ok(None);
    };
    if row.attempts == 0 {
        tenant.store.post(reminder(tenant.id, subscription, id, number + 1, &row.mark).as_slice()).await?;
    }
    let tool = tenant.tool_version(snapshot, &operation.call.tool, operation.plan.tool_version).await?;
    let data = About { reminder: Some(number), ..About::of(&operation, &tool, &tenant.slug, &tenant.public_url) };
    let is_left_alone = operation.progress.owner.as_ref().is_none_or(|owner| owner.at < since);
    Ok(is_left_alone.then(|| Notice { topic: Topic::Escalated, timestamp: time_of(row.id).to_string(), data }))
}

fn subscription_of<'a>(
    snapshot: &'a Snapshot,
    row: &DeliveryRow,
    topic: Topic,
    tool: &str,
) -> Option<&'a Subscription> {
    snapshot.preferences.notifications.iter().find(|it| it.to.to_string() == row.destination && it.wants(topic, tool))
}
