//! One try at one delivery.

use std::time::Duration;

use uuid::Uuid;
use writgate_domain::fingerprint::Hasher;
use writgate_domain::id::{DeliveryId, MemberId};
use writgate_domain::notification::{About, Destination, Notice, Subscription, Topic};
use writgate_domain::text::shorten;
use writgate_domain::time::backoff;

use super::webhook;
use crate::access::MemberRole;
use crate::admin::MemberInfo;
use crate::clock::{now, random};
use crate::error::in_time;
use crate::store::{DeliveryRow, Letter, NewDelivery};
use crate::tenant::{Snapshot, Tenant};
use crate::{DeliveryState, Engine, Result};

/// With these, a destination has about three days to come back.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(4 * 3600);
const MAX_ATTEMPTS: i32 = 30;

enum Tried {
    Delivered(String),
    /// With the pause that the destination asked for.
    Refused(String, Option<Duration>),
    Dropped(&'static str),
    /// A reminder that is not needed, which the log has no use for.
    Needless,
}

impl Engine {
    pub(crate) async fn deliver(&self, tenant: &Tenant, id: Uuid, attempts: i32) -> Result<()> {
        let (store, snapshot) = (&tenant.store, in_time(tenant.current_snapshot()).await?);
        let Some(row) = in_time(store.delivery(id)).await?.filter(|row| row.attempts == attempts) else {
            return Ok(());
        };
        let tried = match serde_json::from_slice(&row.letter)? {
            Letter::Notice(notice) => self.tell(tenant, &snapshot, &row, notice).await?,
            Letter::Mail(member, notice) => self.mail(tenant, DeliveryId(id), member, Some(notice)).await?,
            Letter::PasswordLink(member) => self.mail(tenant, DeliveryId(id), member, None).await?,
        };
        let (state, again_in, answer) = match tried {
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
        let is_its_own =
            |it: &&Subscription| it.to.to_string() == row.destination && it.wants(notice.topic, &notice.data.tool);
        let Some(subscription) = snapshot.preferences.notifications.iter().find(is_its_own) else {
            return Ok(Tried::Dropped("Its notification has been removed."));
        };
        if notice.topic == Topic::Escalated && row.attempts == 0 {
            let is_left_alone = in_time(schedule_reminder(tenant, subscription, &notice)).await?;
            if notice.data.reminder.is_some() && !is_left_alone {
                return Ok(Tried::Needless);
            }
        }
        let secret = |name: &String| snapshot.secrets.get(name).map_or("", String::as_str);
        let request = match &subscription.to {
            Destination::Webhook { url, secret: name } => {
                webhook::signed(url, secret(name), DeliveryId(row.id), &notice, now())
            }
            Destination::Slack { secret: name } => webhook::for_slack(secret(name), &notice),
            Destination::Email { group } => return self.share_out(tenant, row, group.as_ref(), notice).await,
        };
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

/// Puts the next reminder in the outbox while the escalation is open. Says whether it is, with nobody
/// having taken it on since the last one.
async fn schedule_reminder(tenant: &Tenant, subscription: &Subscription, notice: &Notice) -> Result<bool> {
    let (number, operation) =
        (notice.data.reminder.unwrap_or(0), tenant.store.operation(notice.data.operation_id).await?);
    let (Some(operation), Some(delay)) = (operation, subscription.pause_before(number + 1)) else { return Ok(false) };
    let Some(escalation) = Topic::Escalated.mark(&operation) else { return Ok(false) };
    let data = About { reminder: Some(number + 1), ..notice.data.clone() };
    let reminder = NewDelivery {
        tenant: tenant.id,
        news: Hasher::new("reminder").bytes(escalation.0).bytes(number.to_be_bytes()).finish(),
        destination: subscription.to.to_string(),
        letter: Letter::Notice(Notice { topic: Topic::Escalated, timestamp: (now() + delay).to_string(), data }),
        delay: Some(delay),
    };
    tenant.store.post(&[reminder]).await?;
    let last_told_at = now() - subscription.pause_before(number).unwrap_or_default();
    Ok(operation.progress.owner.as_ref().is_none_or(|owner| owner.at < last_told_at))
}
