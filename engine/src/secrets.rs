//! The master key, and the keys that are derived from it.

use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::Serialize;
use serde::de::DeserializeOwned;
use strum::VariantArray;
use writgate_domain::id::TenantId;

use crate::{Error, Result};

/// Each kind of JWT has a key of its own, so none passes for another.
#[derive(Clone, Copy)]
pub enum Signed {
    Session = 1,
    Invitation = 2,
    AgentToken = 3,
    SsoAttempt = 4,
}

/// Each kind of value that is stored sealed. A rotation of the master key goes through them all.
#[derive(Clone, Copy, VariantArray)]
pub enum Sealed {
    Secret,
    /// What an OAuth refresh token has brought, by the name of its secret.
    Grant,
    /// By its subject, so that it cannot open for another who takes over the session's name.
    UserToken,
}

impl Sealed {
    pub fn label(self, name: &str) -> String {
        match self {
            Self::Secret => name.to_owned(),
            Self::Grant => format!("grant of {name}"),
            Self::UserToken => format!("token of {name}"),
        }
    }
}

#[derive(Clone)]
pub struct MasterKey {
    current: Arc<Derived>,
    /// During a rotation. It opens and verifies, and never seals or signs.
    spare: Option<Arc<Derived>>,
}

struct Derived {
    sealing: RandomizedNonceKey,
    tokens: hmac::Key,
    forms: hmac::Key,
}

impl Derived {
    fn of(text: &str, setting: &str) -> Result<Arc<Self>> {
        let malformed =
            || Error::Setting(format!("{setting} must be 32 bytes in base64; make one with: openssl rand -base64 32"));
        let bytes = BASE64_STANDARD.decode(text.trim()).ok().filter(|bytes| bytes.len() == 32).ok_or_else(malformed)?;
        let master = hmac::Key::new(hmac::HMAC_SHA256, &bytes);
        let derive = |purpose: &str| hmac::sign(&master, purpose.as_bytes());
        Ok(Arc::new(Self {
            sealing: RandomizedNonceKey::new(&AES_256_GCM, derive("sealing").as_ref()).map_err(|_| malformed())?,
            tokens: hmac::Key::new(hmac::HMAC_SHA256, derive("tokens").as_ref()),
            forms: hmac::Key::new(hmac::HMAC_SHA256, derive("forms").as_ref()),
        }))
    }

    fn open(&self, tenant: TenantId, label: &str, sealed: &[u8]) -> Option<String> {
        let (nonce, rest) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let mut bytes = rest.to_vec();
        let plain = self.sealing.open_in_place(Nonce::from(nonce), context(tenant, label), &mut bytes).ok()?;
        String::from_utf8(plain.to_vec()).ok()
    }

    fn token_secret(&self, kind: Signed) -> hmac::Tag {
        hmac::sign(&self.tokens, &[kind as u8])
    }
}

impl FromStr for MasterKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self { current: Derived::of(text, "WRITGATE_MASTER_KEY")?, spare: None })
    }
}

impl MasterKey {
    /// A new key, as it is written in `WRITGATE_MASTER_KEY`.
    pub fn generate() -> String {
        BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
    }

    pub fn with_spare(self, text: Option<&str>) -> Result<Self> {
        Ok(Self { spare: text.map(|text| Derived::of(text, "WRITGATE_SPARE_MASTER_KEY")).transpose()?, ..self })
    }

    pub(crate) fn without_spare(&self) -> Self {
        Self { spare: None, ..self.clone() }
    }

    fn both(&self) -> impl Iterator<Item = &Arc<Derived>> {
        [&self.current].into_iter().chain(&self.spare)
    }

    /// What is sealed opens only for the same tenant and label, so a copied row is of no use.
    pub(crate) fn seal(&self, tenant: TenantId, label: &str, plain: &str) -> Vec<u8> {
        let mut sealed = plain.as_bytes().to_vec();
        let nonce = self
            .current
            .sealing
            .seal_in_place_append_tag(context(tenant, label), &mut sealed)
            .expect("far below AES-GCM's limit");
        [nonce.as_ref(), &sealed[..]].concat()
    }

    pub(crate) fn open(&self, tenant: TenantId, label: &str, sealed: &[u8]) -> Option<String> {
        self.both().find_map(|key| key.open(tenant, label, sealed))
    }

    pub(crate) fn sign(&self, kind: Signed, claims: &impl Serialize) -> Result<String> {
        EncodingKey::from_secret(self.current.token_secret(kind).as_ref())
            .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::HS256), claims, &key))
            .map_err(|error| Error::Internal(error.to_string()))
    }

    /// The claims, if the token is ours, of this kind, and has not expired.
    pub(crate) fn verify<T: DeserializeOwned>(&self, kind: Signed, token: &str) -> Option<T> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.leeway = 0;
        self.both().find_map(|key| {
            let key = DecodingKey::from_secret(key.token_secret(kind).as_ref()).ok()?;
            Some(jsonwebtoken::decode(token, &key, &validation).ok()?.claims)
        })
    }

    /// A token for a page's forms, which another site cannot work out from the browser's `cookie`.
    pub(crate) fn form_token(&self, cookie: &str) -> String {
        hex::encode(hmac::sign(&self.current.forms, cookie.as_bytes()))
    }

    pub(crate) fn is_form_token(&self, cookie: &str, token: &str) -> bool {
        hex::decode(token)
            .is_ok_and(|tag| self.both().any(|key| hmac::verify(&key.forms, cookie.as_bytes(), &tag).is_ok()))
    }
}

fn context(tenant: TenantId, label: &str) -> Aad<Vec<u8>> {
    Aad::from([tenant.0.as_bytes(), label.as_bytes()].concat())
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    #[test]
    fn a_secret_opens_only_for_its_key_tenant_and_name() {
        let [key, other_key] = [(); 2].map(|()| MasterKey::generate().parse::<MasterKey>().unwrap());
        let [tenant, other_tenant] = [1, 2].map(|n| TenantId(Uuid::from_u128(n)));
        let sealed = key.seal(tenant, "SHOP", "the credential");
        assert_eq!(key.open(tenant, "SHOP", &sealed).as_deref(), Some("the credential"));
        assert_eq!(key.open(other_tenant, "SHOP", &sealed), None);
        assert_eq!(key.open(tenant, "MAIL", &sealed), None);
        assert_eq!(other_key.open(tenant, "SHOP", &sealed), None);
    }
}
