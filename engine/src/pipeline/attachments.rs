//! Attachments on their way in and out. Whatever takes as long as a file is large is done off the async threads.

use std::collections::HashMap;

use bytes::Bytes;
use serde_json::Value;
use writgate_domain::call::MAX_BODY_BYTES;
use writgate_domain::evidence::Exchange;
use writgate_domain::mail::{self, File, Filling, Upload};
use writgate_domain::operation::Operation;
use writgate_domain::prepare::Request;
use writgate_domain::refusal::Refusal;

use crate::access::{Access, MayOversee, Principal};
use crate::error::{in_time, off_thread};
use crate::share::aside_if_large;
use crate::tenant::Tenant;
use crate::upstream::Route;
use crate::{Engine, Result};

impl Principal {
    /// How large a call to this tool, or to any in scope, may be. A retry keeps the limit that its call had.
    pub async fn call_limit(&self, tool: Option<&str>) -> Result<usize> {
        let snapshot = in_time(self.tenant.current_snapshot()).await?;
        let is_meant = |id: &&String| tool.is_none_or(|tool| tool == *id) && self.may_use(id);
        let mut is_mail = snapshot.config.tools.iter().any(|(id, tool)| tool.mail.is_some() && is_meant(&id));
        for id in snapshot.former_versions.keys().filter(is_meant) {
            is_mail =
                is_mail || in_time(self.tenant.former_tools(&snapshot, id)).await?.iter().any(|it| it.mail.is_some());
        }
        Ok(if is_mail { mail::MAX_CALL_BYTES } else { MAX_BODY_BYTES })
    }
}

/// Leaves each attachment's digest in its place.
pub(super) async fn take_files(tenant: &Tenant, arguments: &mut Value) -> Result<Result<Vec<Upload>, Refusal>> {
    let mut taken = arguments.take();
    let (uploads, rest) =
        tenant.share.compute(mail::MAX_CALL_BYTES, move || (mail::take_files(&mut taken), taken)).await?;
    *arguments = rest;
    Ok(uploads)
}

impl Engine {
    /// One of the operation's attachments, with its bytes.
    pub async fn attachment(&self, reader: &Access<MayOversee>, id: &str, sha256: &str) -> Result<(File, Bytes)> {
        let operation = reader.operation(id).await?;
        let file = operation.file(sha256).ok_or_else(|| Refusal::not_found("attachment"))?;
        reader.tenant.share.make_room(&reader.taken, file.bytes).await?;
        let (store, file, id, bytes) = (reader.tenant.store.clone(), file.clone(), operation.id, file.bytes);
        let load = async move { in_time(store.file_content(id, &file)).await.map(|content| (file, content)) };
        aside_if_large(bytes, Box::pin(load)).await
    }

    /// Sends an email's stored request, with its attachments back in their places.
    pub(super) async fn send_mail(&self, route: Route<'_>, operation: &Operation, request: &Request) -> Exchange {
        let not_sent = |reason: &str, is_final| Exchange::NotSent { reason: reason.into(), is_final };
        let filled = async {
            let mut files = HashMap::new();
            for file in operation.attached() {
                files.insert(file.sha256.clone(), route.tenant.store.file_content(operation.id, file).await?);
            }
            let (stored, reference) = (request.body.clone(), operation.plan.reference.clone());
            off_thread(move || Ok(Filling::new(&stored, &reference, &files))).await
        };
        let message = match in_time(filled).await {
            Ok(Some(message)) => message,
            Ok(None) => return not_sent("A stored attachment is not the one that was approved.", true),
            Err(_) => return not_sent("The attachments could not be loaded in time.", false),
        };
        if route.connection.mail.is_some() {
            return self.local.outbound.submit_mail(route, request, &operation.plan.reference, &message).await;
        }
        match off_thread(move || Ok(message.whole())).await {
            Ok(body) => self.local.outbound.exchange(route, &Request { body, ..request.clone() }).await,
            Err(_) => not_sent("The request could not be put together.", false),
        }
    }
}
