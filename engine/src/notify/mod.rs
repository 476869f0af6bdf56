//! Notifications: put in the outbox by the commit that they tell of, and delivered at least once.

mod deliver;
mod webhook;

use writgate_domain::fingerprint::Hasher;
use writgate_domain::id::{OperationId, TenantId};
use writgate_domain::notification::{About, Destination, Notice, Subscription, Topic};
use writgate_domain::operation::Operation;
use writgate_domain::tool::Tool;

use crate::store::{Letter, NewDelivery};
use crate::tenant::{Snapshot, Tenant};
use crate::{Engine, now};

impl Engine {
    pub fn can_mail(&self) -> bool {
        self.shared.settings.mailer.is_some()
    }
}

/// What a revision puts in the outbox. With no subscriber, that costs nothing.
pub fn deliveries(
    tenant: &Tenant,
    snapshot: &Snapshot,
    tool: &Tool,
    before: Option<&Operation>,
    after: &Operation,
) -> Vec<NewDelivery> {
    let subscriptions = &snapshot.preferences.notifications;
    if subscriptions.is_empty() || !tool.is_write() {
        return Vec::new();
    }
    let about = std::cell::LazyCell::new(|| About::of(after, tool, &tenant.slug, &tenant.public_url));
    let mut deliveries = Vec::new();
    for (topic, news) in Topic::between(before, after) {
        for subscription in subscriptions.iter().filter(|it| it.wants(topic, &tool.id)) {
            let letter = Letter::Notice(Notice { topic, timestamp: now().to_string(), data: about.clone() });
            deliveries.push(NewDelivery {
                tenant: tenant.id,
                news,
                destination: subscription.to.to_string(),
                letter,
                delay: None,
            });
            deliveries.extend(
                (topic == Topic::Escalated).then(|| reminder(tenant.id, subscription, after.id, 1, &news.0)).flatten(),
            );
        }
    }
    deliveries
}

/// Nothing if the subscription wants none. Each `cause` leads to one reminder, however often it is given.
pub fn reminder(
    tenant: TenantId,
    subscription: &Subscription,
    operation: OperationId,
    number: u32,
    cause: &[u8],
) -> Option<NewDelivery> {
    Some(NewDelivery {
        tenant,
        news: Hasher::new("reminder").bytes(operation.0).bytes(cause).finish(),
        destination: subscription.to.to_string(),
        letter: Letter::Reminder { operation, number, since: now() },
        delay: Some(subscription.pause_before(number).filter(|_| subscription.topics.contains(&Topic::Escalated))?),
    })
}

/// What would keep a destination from ever being reached.
pub fn unfit(to: &Destination, snapshot: &Snapshot, can_mail: bool) -> Option<String> {
    match to {
        Destination::Webhook { secret, .. } => webhook::signing_key(snapshot.secrets.get(secret)?).err(),
        Destination::Slack { secret } => webhook::slack_address(snapshot.secrets.get(secret)?).err(),
        Destination::Email { .. } => {
            (!can_mail).then(|| "this service sends no mail until its operator sets WRITGATE_SMTP_URL".into())
        }
    }
}
