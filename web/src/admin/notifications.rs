//! Who is notified, and the log of deliveries.

use actix_web::web::Path;
use askama::Template;
use writgate_engine::admin::{Delivery, file_digest};
use writgate_engine::{DeliveryState, Listing};

use super::after;
use super::editor::Editor;
use crate::frame::Frame;
use crate::page::Answer;
use crate::session::Admin;
use crate::show::{Badge, Text, When};

#[derive(Template)]
#[template(path = "admin/notifications.html")]
struct NotificationsPage {
    frame: Frame,
    editor: Editor,
    /// Of the file that the editor was opened with.
    seen: String,
    deliveries: Listing<Delivery>,
    can_mail: bool,
}

fn badge(delivery: &Delivery) -> Badge {
    let (words, tone) = match delivery.state {
        DeliveryState::Delivered => ("Delivered", "good"),
        DeliveryState::Failed => ("Given up", "bad"),
        DeliveryState::Dropped => ("Dropped", "quiet"),
        _ if delivery.attempts > 0 => ("Retrying", "doubt"),
        _ => ("Waiting", "waiting"),
    };
    Badge { words, tone }
}

pub async fn show(admin: Admin) -> Answer {
    let (engine, frame) = (&admin.engine, Frame::of(&admin, "/notifications").await?);
    let stored = engine.notifications_file(&admin.access).await?;
    let page = NotificationsPage {
        seen: frame.typed_or("seen", file_digest(&stored)),
        editor: Editor::of(&frame, stored, &[]),
        deliveries: engine.deliveries(&admin.access, admin.query.optional("state")?, &admin.query.paging()).await?,
        can_mail: engine.can_mail(),
        frame,
    };
    page.frame.render(&page)
}

pub async fn put(admin: Admin) -> Answer {
    let (file, seen) = (admin.form.text("file").to_owned(), admin.form.optional("seen")?);
    let outcome = admin.engine.put_notifications(&admin.access, file.into(), seen).await;
    after(admin, outcome, "/notifications?done=saved", show).await
}

pub async fn retry(admin: Admin, id: Path<String>) -> Answer {
    let outcome = admin.engine.retry_delivery(&admin.access, &id).await;
    after(admin, outcome, "/notifications?done=retrying", show).await
}
