//! The requests of a webhook, signed as Standard Webhooks says, and of a Slack message.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use writgate_domain::egress::web_address;
use writgate_domain::id::DeliveryId;
use writgate_domain::json::Json;
use writgate_domain::notification::Notice;
use writgate_domain::prepare::Request;
use writgate_domain::time::Timestamp;
use writgate_domain::tool::Method;

pub fn signing_key(secret: &str) -> Result<hmac::Key, String> {
    let bytes = secret.trim().strip_prefix("whsec_").and_then(|digits| BASE64_STANDARD.decode(digits).ok());
    let key = bytes.filter(|bytes| bytes.len() >= 24).map(|bytes| hmac::Key::new(hmac::HMAC_SHA256, &bytes));
    key.ok_or_else(|| "a webhook's secret must be whsec_ and at least 24 bytes in base64".into())
}

pub fn slack_address(secret: &str) -> Result<String, String> {
    web_address(secret.trim())
        .map(String::from)
        .ok_or_else(|| "Slack's secret must be the address of an incoming webhook".into())
}

pub fn signed(url: &str, secret: &str, id: DeliveryId, notice: &Notice, now: Timestamp) -> Result<Request, String> {
    let (body, timestamp) = (Json::of(notice), now.millis() / 1000);
    let signature = hmac::sign(&signing_key(secret)?, format!("{id}.{timestamp}.{}", body.text()).as_bytes());
    let mut request = post(url.to_owned(), &body);
    request.headers.extend([
        ("webhook-id".into(), id.to_string()),
        ("webhook-timestamp".into(), timestamp.to_string()),
        ("webhook-signature".into(), format!("v1,{}", BASE64_STANDARD.encode(signature))),
    ]);
    Ok(request)
}

pub fn for_slack(secret: &str, notice: &Notice) -> Result<Request, String> {
    Ok(post(slack_address(secret)?, &Json::of(&notice.for_slack())))
}

fn post(url: String, body: &Json) -> Request {
    let headers = vec![("content-type".into(), "application/json".into())];
    Request { method: Method::Post, url, headers, body: body.text().to_owned().into() }
}
