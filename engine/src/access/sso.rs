//! Signing in through an organisation's OpenID Connect provider: the code flow, with PKCE.
//!
//! The provider vouches for an address, and only someone who was invited under it gets in. From then
//! on the member is known by the provider's own subject, so an address that is handed on is not.

use std::time::Duration;

use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
    StandardClaims, TokenResponse,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};
use writgate_domain::fingerprint::Hasher;
use writgate_domain::id::TenantId;
use writgate_domain::prepare::Request;
use writgate_domain::privacy::Redactor;
use writgate_domain::refusal::{Code, Refusal};
use writgate_domain::text::shorten;

use super::Principal;
use super::sessions::typed;
use crate::clock::now;
use crate::error::in_time;
use crate::secrets::Signed;
use crate::store::MemberRow;
use crate::tenant::Tenant;
use crate::{Engine, Error, Result};

const ATTEMPT_LIFE: Duration = Duration::from_mins(10);

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sso {
    pub issuer: String,
    pub client_id: String,
    /// The name of the secret that holds the client's own.
    pub secret: String,
    /// Only owners may still use a password.
    #[serde(default)]
    pub required: bool,
    /// For a provider that controls its addresses, and does not send `email_verified`.
    #[serde(default)]
    pub trust_unverified_email: bool,
}

/// Kept in the browser's cookie while it is away, so that only that browser can finish.
#[derive(Serialize, Deserialize)]
struct Attempt {
    org: TenantId,
    state: String,
    nonce: String,
    verifier: String,
    next: String,
    exp: i64,
}

impl Engine {
    pub fn sso_redirect_uri(&self) -> String {
        format!("{}/sso", self.public_url())
    }

    pub(crate) async fn check_sso(&self, owner: &Principal, sso: &Sso) -> Result<()> {
        if sso.client_id.is_empty() || !owner.snapshot.secrets.contains_key(&sso.secret) {
            return Err(Refusal::invalid_input("Give `client_id`, and as `secret` the name of a stored secret.").into());
        }
        Ok(self
            .sso_client(&owner.tenant, sso)
            .await
            .map(drop)
            .map_err(|refusal| Refusal::invalid_input(refusal.detail))?)
    }

    /// Where to send the browser, and the attempt for it to bring back.
    pub async fn begin_sso(&self, org: &str, next: &str) -> Result<(String, String)> {
        let tenant = in_time(self.shared.database.tenant_named(&typed(org))).await?;
        let (tenant, sso) = self.sso_of(tenant).await?;
        let (client, (challenge, verifier)) =
            (self.sso_client(&tenant, &sso).await?, PkceCodeChallenge::new_random_sha256());
        let request =
            client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random);
        let (url, state, nonce) = request.add_scope(Scope::new("email".into())).set_pkce_challenge(challenge).url();
        require_private_channel(&url)?;
        let attempt = Attempt {
            org: tenant.id,
            state: state.into_secret(),
            nonce: nonce.secret().clone(),
            verifier: verifier.into_secret(),
            next: next.to_owned(),
            exp: (now() + ATTEMPT_LIFE).millis() / 1000,
        };
        Ok((url.into(), tenant.master_key.sign(Signed::SsoAttempt, &attempt)?))
    }

    /// The token of a new session, and the `next` that the attempt began with.
    pub async fn finish_sso(&self, attempt: &str, state: &str, code: &str) -> Result<(String, String)> {
        let attempt = self.shared.settings.master_key.verify::<Attempt>(Signed::SsoAttempt, attempt);
        let attempt = attempt
            .filter(|it| it.state == state)
            .ok_or_else(|| refused("This sign-in has expired, or was begun in another browser."))?;
        let (tenant, sso) = self.sso_of(Some(attempt.org)).await?;
        let (client, http) = (self.sso_client(&tenant, &sso).await?, |request| self.ask_provider(&tenant, request));

        let exchange = client.exchange_code(AuthorizationCode::new(code.into())).map_err(failed)?;
        let tokens = exchange
            .set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier))
            .request_async(&http)
            .await
            .map_err(failed)?;
        let id_token = tokens.id_token().ok_or_else(|| refused("The identity provider sent no ID token."))?;
        let claims = id_token.claims(&client.id_token_verifier(), &Nonce::new(attempt.nonce)).map_err(failed)?;
        let subject = claims.subject().clone();
        let (email, is_verified) = match claims.email() {
            Some(email) => (Some(email.clone()), claims.email_verified()),
            // In the code flow, a provider may keep the address for its UserInfo endpoint.
            None => {
                let request = client.user_info(tokens.access_token().clone(), Some(subject.clone())).map_err(failed)?;
                let info: openidconnect::core::CoreUserInfoClaims =
                    request.request_async(&http).await.map_err(failed)?;
                let info: &StandardClaims<_> = info.standard_claims();
                (info.email().cloned(), info.email_verified())
            }
        };

        let issuer = Hasher::new("issuer").bytes(&sso.issuer).finish().0;
        let identity = [issuer, Hasher::new("subject").bytes(subject.as_str()).finish().0].concat();
        let email = email.filter(|_| is_verified.unwrap_or(sso.trust_unverified_email)).map(|email| typed(&email));
        let members = in_time(tenant.store.members()).await?;
        let is_unbound =
            |member: &&MemberRow| member.sso_identity.as_ref().is_none_or(|bound| !bound.starts_with(&issuer));
        let member = (members.iter().find(|member| member.sso_identity.as_ref() == Some(&identity)))
            .or_else(|| members.iter().filter(is_unbound).find(|member| Some(&member.email) == email.as_ref()))
            .ok_or_else(|| match email {
                Some(_) => refused("That account is not a member here. Ask an administrator to invite its address."),
                None => refused("The identity provider gave no verified email address."),
            })?;
        let bound = MemberRow { sso_identity: Some(identity), ..member.clone() };
        Ok((self.open_session(member, bound, "member.signed_in", "By single sign-on.").await?, attempt.next))
    }

    async fn sso_of(&self, tenant: Option<TenantId>) -> Result<(std::sync::Arc<Tenant>, Sso)> {
        let none = || refused("That organisation has no single sign-on.");
        let tenant = in_time(self.tenant(tenant.ok_or_else(none)?)).await?.ok_or_else(none)?;
        let sso = in_time(tenant.current_snapshot()).await?.preferences.sso.clone().ok_or_else(none)?;
        Ok((tenant, sso))
    }

    /// The provider's keys are read afresh each time, so it can rotate them whenever it likes.
    async fn sso_client(&self, tenant: &Tenant, sso: &Sso) -> Result<Client, Refusal> {
        let issuer = IssuerUrl::new(sso.issuer.clone()).map_err(|_| refused("`issuer` is not an address."))?;
        let provider = CoreProviderMetadata::discover_async(issuer, &|request| self.ask_provider(tenant, request))
            .await
            .map_err(failed)?;
        let secret = tenant.last_snapshot().secrets.get(&sso.secret).cloned().map(ClientSecret::new);
        let redirect = RedirectUrl::new(self.sso_redirect_uri()).map_err(failed)?;
        Ok(CoreClient::from_provider_metadata(provider, ClientId::new(sso.client_id.clone()), secret)
            .set_redirect_uri(redirect))
    }

    /// Through the same client and address filter as any upstream.
    async fn ask_provider(&self, tenant: &Tenant, request: HttpRequest) -> Result<HttpResponse> {
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string()).map_err(failed)?;
        require_private_channel(&url)?;
        let headers =
            head.headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
        let request = Request {
            method: head.method.as_str().parse().map_err(failed)?,
            url: url.into(),
            headers: headers.collect(),
            body: body.into(),
        };
        let snapshot = tenant.last_snapshot();
        let answer = self.local.outbound.fetch(tenant, &snapshot, &request).await.map_err(refused)?;
        // Anyone can begin a sign-in, and is shown the provider's words if it fails.
        let mut redactor = Redactor::default();
        if !answer.is_success() {
            let secret = snapshot.preferences.sso.as_ref().and_then(|sso| snapshot.secrets.get(&sso.secret));
            let shown = head.headers.get("authorization").and_then(|it| it.to_str().ok()?.split(' ').next_back());
            secret.map(String::as_str).into_iter().chain(shown).for_each(|secret| redactor.add(secret));
        }
        let response = http::Response::builder().status(answer.status).header("content-type", "application/json");
        response
            .body(redactor.value(answer.body).to_string().into())
            .map_err(|error| Error::Internal(error.to_string()))
    }
}

fn require_private_channel(url: &Url) -> Result<(), Refusal> {
    let is_local =
        matches!(url.host(), Some(Host::Ipv4(address)) if address.is_loopback()) || url.host_str() == Some("localhost");
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_local => Ok(()),
        _ => Err(refused("The identity provider's addresses must begin with https://.")),
    }
}

fn refused(detail: impl Into<String>) -> Refusal {
    Refusal::new(Code::AuthRequired, detail, "Sign in again.")
}

fn failed(error: impl std::error::Error + 'static) -> Refusal {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    refused(format!(
        "Single sign-on failed: {}",
        shorten(&Vec::from_iter(causes.map(ToString::to_string)).join(": "), 400)
    ))
}
