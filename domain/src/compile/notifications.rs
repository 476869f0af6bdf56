//! Compiles a notifications file.

use std::time::Duration;

use strum::{EnumString, VariantNames};

use super::policies::tool_scope;
use super::{Server, address, auth};
use crate::document::{self, Field, Problems};
use crate::notification::{Destination, Subscription};
use crate::refusal::{Code, Refusal};

/// Each is a row in the commit of every operation that it is told of.
const MAX_SUBSCRIPTIONS: usize = 50;
const DEFAULT_REMINDER: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Kind {
    Webhook,
    Slack,
    Email,
}

/// `unfit` says what would keep a destination from ever being reached.
pub fn notifications(
    file: &[u8],
    server: &Server,
    unfit: &dyn Fn(&Destination) -> Option<String>,
) -> Result<Vec<Subscription>, Refusal> {
    let problems = Problems::default();
    let root = document::parse(file, &problems);
    let list = root
        .as_ref()
        .and_then(|root| Field::root("the file", root, &problems).fields(&["notifications"]).require("notifications"));
    let mut subscriptions = Vec::<Subscription>::new();
    for (index, field) in list.into_iter().flat_map(Field::items).enumerate() {
        if index == MAX_SUBSCRIPTIONS {
            field.report(
                Code::ConfigInvalid,
                format!("there are more than {MAX_SUBSCRIPTIONS} notifications"),
                "Merge some.",
            );
            break;
        }
        let Some(subscription) = subscription(field, server) else { continue };
        if let Some(fault) = unfit(&subscription.to) {
            field.report(Code::ConfigInvalid, fault, "Correct that, or remove this notification.");
        }
        let settings = |it: &Subscription| (it.to.clone(), it.remind_after);
        if subscriptions
            .iter()
            .any(|it| it.to.to_string() == subscription.to.to_string() && settings(it) != settings(&subscription))
        {
            field.report(
                Code::ConfigInvalid,
                "an earlier notification goes to the same place with another `secret` or `remind_after`",
                "Make them the same.",
            );
        }
        subscriptions.push(subscription);
    }
    problems.finish().map(|_| subscriptions)
}

fn subscription(field: Field, server: &Server) -> Option<Subscription> {
    let fields = field.fields(&["type", "events", "tools", "remind_after", "url", "secret", "group"]);
    let topics =
        fields.require("events").and_then(|events| match events.is_list() && events.items().next().is_none() {
            true => {
                events.reject(Code::ConfigInvalid, "`events` is empty", "Name an event, or remove this notification.")
            }
            false => Some(events.items().filter_map(Field::one_of).collect()),
        });
    let (tools, remind_after) = (tool_scope(fields.get("tools")), fields.read("remind_after", Field::duration));
    let secret = || auth::secret(fields.require("secret")?, Some(server));
    let (to, others) = match fields.require("type")?.one_of()? {
        Kind::Webhook => {
            let url = fields.require("url").and_then(|url| address::absolute(url, url.text()?, Some(server)));
            (secret().zip(url).map(|(secret, url)| Destination::Webhook { url: url.into(), secret }), &["group"][..])
        }
        Kind::Slack => (secret().map(|secret| Destination::Slack { secret }), &["url", "group"][..]),
        Kind::Email => {
            let group = fields.read("group", Field::text).map(|group| group.trim().to_lowercase());
            (Some(Destination::Email { group }), &["url", "secret"][..])
        }
    };
    for other in others.iter().filter_map(|name| fields.get(name)) {
        other.report(Code::ConfigInvalid, format!("this type takes no `{}`", other.name), "Remove it.");
    }
    Some(Subscription { to: to?, topics: topics?, tools, remind_after: remind_after.unwrap_or(DEFAULT_REMINDER) })
}
