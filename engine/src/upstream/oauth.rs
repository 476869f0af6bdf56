//! OAuth 2 (RFC 6749): access tokens by the client's own credentials, or by a refresh token.
//!
//! A server may replace the refresh token each time, and revoke the grant if an old one comes back.
//! So what a refresh token has brought is kept in Postgres, sealed, and one replica renews at a time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::AUTHORIZATION;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::time::sleep;
use url::form_urlencoded;
use writgate_domain::evidence::Exchange;
use writgate_domain::fingerprint::{Digest, Hasher};
use writgate_domain::json::{Json, scalar_text};
use writgate_domain::prepare::Request;
use writgate_domain::text::shorten;
use writgate_domain::time::Timestamp;
use writgate_domain::tool::{ClientAuth, Connection, Method, OAuthClient};

use super::{Credential, NotSent, Outbound, Route};
use crate::error::in_time;
use crate::secrets::Sealed;
use crate::{Error, now};

const TOKEN_TIMEOUT: Duration = Duration::from_secs(10);
const RENEWAL_LEASE: Duration = Duration::from_secs(30);
const RENEWAL_CHECK: Duration = Duration::from_millis(100);
/// A token is given up this long before it expires, or halfway through a shorter life.
const EXPIRY_MARGIN: Duration = Duration::from_mins(1);

/// One tenant's access tokens, each behind a lock so that callers share one renewal.
#[derive(Default)]
pub struct Tokens(parking_lot::Mutex<HashMap<OAuthClient, Arc<Mutex<Option<Grant>>>>>);

#[derive(Clone, Serialize, Deserialize)]
struct Grant {
    /// The client, scope and secrets that it was issued for.
    issued_for: Digest,
    access_token: String,
    good_until: Option<Timestamp>,
    refresh_token: Option<String>,
}

impl Grant {
    fn serves(&self, wanted: Digest, refused: Option<&str>) -> bool {
        self.issued_for == wanted
            && self.good_until.is_none_or(|until| now() < until)
            && refused != Some(&self.access_token)
    }
}

impl Outbound {
    /// A 401 means that the request was not applied, so it is tried once more with a new token.
    pub(super) async fn with_oauth(
        &self,
        route: Route<'_>,
        client: &OAuthClient,
        request: &Request,
    ) -> Result<Exchange, NotSent> {
        let bearer = |token: &str| Credential::new(AUTHORIZATION, "Bearer ", token);
        let token = self.access_token(route, client, None).await?;
        match self.send(route, request, bearer(&token)).await? {
            Exchange::Answered(answer) if answer.status == 401 => {
                let renewed = self.access_token(route, client, Some(&token)).await?;
                self.send(route, request, bearer(&renewed)).await
            }
            exchange => Ok(exchange),
        }
    }

    pub(super) async fn access_token(
        &self,
        route: Route<'_>,
        client: &OAuthClient,
        refused: Option<&str>,
    ) -> Result<String, NotSent> {
        let version = |name: &String| route.snapshot.config.secret_versions.get(name).copied().unwrap_or(0);
        let parts = (
            client.token_url.as_str(),
            &client.client_id,
            &client.scope,
            version(&client.secret),
            client.refresh_token_secret.as_ref().map(version),
        );
        let wanted = Hasher::new("oauth client").bytes(Json::of(&parts).text()).finish();

        let slot = Arc::clone(route.tenant.tokens.0.lock().entry(client.clone()).or_default());
        let mut held = slot.lock().await;
        if let Some(grant) = held.as_ref().filter(|grant| grant.serves(wanted, refused)) {
            return Ok(grant.access_token.clone());
        }
        if route.start_by.is_some_and(|start_by| tokio::time::Instant::now() > start_by) {
            return Err(NotSent::for_now("No access token could be had in time, so nothing was sent."));
        }
        let grant = match &client.refresh_token_secret {
            Some(name) => self.shared_grant(route, client, (name, version(name)), wanted, refused).await?,
            None => self.request_grant(route, client, None, wanted).await?,
        };
        Ok(held.insert(grant).access_token.clone())
    }

    async fn shared_grant(
        &self,
        route: Route<'_>,
        client: &OAuthClient,
        (name, version): (&str, i64),
        wanted: Digest,
        refused: Option<&str>,
    ) -> Result<Grant, NotSent> {
        let (tenant, label) = (route.tenant, Sealed::Grant.label(name));
        let no_database =
            |error: Error| NotSent::for_now(format!("No access token could be had: {}", error.into_refusal()));
        for _ in 0..TOKEN_TIMEOUT.as_millis() / RENEWAL_CHECK.as_millis() {
            let (revision, sealed) = in_time(tenant.store.grant(name, version)).await.map_err(no_database)?;
            let stored: Option<Grant> = sealed
                .and_then(|sealed| serde_json::from_str(&tenant.master_key.open(tenant.id, &label, &sealed)?).ok());
            if let Some(grant) = stored.as_ref().filter(|grant| grant.serves(wanted, refused)) {
                return Ok(grant.clone());
            }
            if !in_time(tenant.store.lease_grant(name, version, revision, RENEWAL_LEASE)).await.map_err(no_database)? {
                sleep(RENEWAL_CHECK).await;
                continue;
            }
            let refresh_token =
                stored.and_then(|grant| grant.refresh_token).unwrap_or(route.secret(name)?.trim().to_owned());
            let renewed = self.request_grant(route, client, Some(&refresh_token), wanted).await;
            let sealed =
                renewed.as_ref().ok().map(|grant| tenant.master_key.seal(tenant.id, &label, Json::of(grant).text()));
            // The old refresh token may be dead by now, so the new one must not be lost to an outage.
            while in_time(tenant.store.release_grant(name, version, revision, sealed.as_deref()))
                .await
                .is_err_and(|error| error.may_pass())
                && sealed.is_some()
            {
                sleep(RENEWAL_CHECK).await;
            }
            return renewed;
        }
        Err(NotSent::for_now("Another replica is still renewing the access token."))
    }

    async fn request_grant(
        &self,
        route: Route<'_>,
        client: &OAuthClient,
        refresh_token: Option<&str>,
        issued_for: Digest,
    ) -> Result<Grant, NotSent> {
        let secret = route.secret(&client.secret)?.trim();
        let mut fields = match refresh_token {
            Some(token) => vec![("grant_type", "refresh_token"), ("refresh_token", token)],
            None => vec![("grant_type", "client_credentials")],
        };
        fields.extend(client.scope.as_deref().map(|scope| ("scope", scope)));
        let mut credential = match client.client_auth {
            ClientAuth::Basic => {
                let [id, secret] = [&client.client_id, secret]
                    .map(|part| String::from_iter(form_urlencoded::byte_serialize(part.as_bytes())));
                Credential::basic(&id, &secret)
            }
            ClientAuth::Body => {
                fields.extend([("client_id", &*client.client_id), ("client_secret", secret)]);
                Credential::default()
            }
        };
        [secret].into_iter().chain(refresh_token).for_each(|secret| credential.redactor.add(secret));
        let redactor = credential.redactor.clone();
        let request = Request {
            method: Method::Post,
            url: client.token_url.to_string(),
            headers: [("content-type", "application/x-www-form-urlencoded"), ("accept", "application/json")]
                .map(|(name, value)| (name.into(), value.into()))
                .into(),
            body: form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish().into(),
        };
        let connection =
            Connection { timeout: TOKEN_TIMEOUT, max_response_bytes: 1 << 20, mcp: None, ..route.connection.clone() };
        let failed = |reason: &str| format!("No access token could be had, so nothing was sent. {reason}");
        let answer =
            match self.send(Route { connection: &connection, start_by: None, ..route }, &request, credential).await {
                Ok(Exchange::Answered(answer)) => answer,
                Ok(Exchange::InDoubt { reason } | Exchange::NotSent { reason, .. }) => {
                    return Err(NotSent::for_now(failed(&reason)));
                }
                Err(not_sent) => return Err(NotSent { reason: failed(&not_sent.reason), ..not_sent }),
            };
        let Some(access_token) = answer.body["access_token"].as_str().filter(|_| answer.is_success()) else {
            let said =
                ["error", "error_description"].map(|name| answer.body[name].as_str().unwrap_or_default()).join(" ");
            let reason =
                format!("The token endpoint answered {}: {}", answer.status, shorten(redactor.text(said).trim(), 300));
            return Err(NotSent { reason: failed(&reason), is_final: matches!(answer.status, 400 | 401 | 403) });
        };
        let life =
            scalar_text(&answer.body["expires_in"]).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        Ok(Grant {
            issued_for,
            access_token: access_token.to_owned(),
            good_until: life.map(|life| now() + (life - EXPIRY_MARGIN.min(life / 2))),
            refresh_token: answer.body["refresh_token"].as_str().or(refresh_token).map(str::to_owned),
        })
    }
}
