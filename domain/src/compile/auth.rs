//! Compiles an `auth` block, and the name of a secret wherever one stands.

use strum::{EnumString, VariantNames};

use super::headers::header_name;
use super::{Server, address};
use crate::document::Field;
use crate::refusal::Code;
use crate::tool::{Auth, OAuthClient};

#[derive(Clone, Copy, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
enum AuthType {
    None,
    Bearer,
    ApiKey,
    Basic,
    Oauth2,
    Session,
}

pub fn compile(field: Field, server: Option<&Server>) -> Option<Auth> {
    let fields = field.fields(&[
        "type",
        "secret",
        "header",
        "username",
        "token_url",
        "client_id",
        "scope",
        "refresh_token_secret",
        "client_auth",
    ]);
    let named = fields
        .get("type")
        .or_else(|| field.reject(Code::ConfigAuthInvalid, "`auth` needs `type`", "Add `type: bearer`, for example."))?;
    let kind = named.one_of_as(Code::ConfigAuthInvalid)?;
    let (required, optional): (&[&str], &[&str]) = match kind {
        AuthType::None | AuthType::Session => (&[], &[]),
        AuthType::Bearer => (&["secret"], &[]),
        AuthType::ApiKey => (&["secret", "header"], &[]),
        AuthType::Basic => (&["secret", "username"], &[]),
        AuthType::Oauth2 => (&["secret", "token_url", "client_id"], &["scope", "refresh_token_secret", "client_auth"]),
    };
    for name in required.iter().filter(|name| fields.get(name).is_none()) {
        field.report(Code::ConfigAuthInvalid, format!("this type of `auth` needs `{name}`"), format!("Add `{name}`."));
    }
    for extra in
        fields.known().filter(|it| it.name != "type" && !required.contains(&it.name) && !optional.contains(&it.name))
    {
        extra.report(
            Code::ConfigAuthInvalid,
            format!("this type of `auth` takes no `{}`", extra.name),
            "Remove it, or change `type`.",
        );
    }
    let text = |name| fields.read(name, Field::text).map(str::to_owned);
    let main_secret = fields.read("secret", |name| secret(name, server));
    Some(match kind {
        AuthType::None => Auth::None,
        AuthType::Session => Auth::Session,
        AuthType::Bearer => Auth::Bearer { secret: main_secret? },
        AuthType::ApiKey => {
            let header = fields.read("header", |it| it.text().and_then(|name| credential_header(it, name)));
            Auth::ApiKey { header: header?, secret: main_secret? }
        }
        AuthType::Basic => {
            let username = fields.read("username", |it| match it.text()? {
                name if name.contains(':') => it.reject(
                    Code::ConfigAuthInvalid,
                    "a username cannot contain `:`",
                    "Put the password in the secret.",
                ),
                name => Some(name.to_owned()),
            });
            Auth::Basic { username: username?, secret: main_secret? }
        }
        AuthType::Oauth2 => Auth::OAuth2(OAuthClient {
            scope: text("scope"),
            refresh_token_secret: fields.read("refresh_token_secret", |name| secret(name, server)),
            client_auth: fields.read("client_auth", Field::one_of).unwrap_or_default(),
            token_url: fields.read("token_url", |url| address::absolute(url, url.text()?, server))?,
            client_id: text("client_id")?,
            secret: main_secret?,
        }),
    })
}

/// Never quotes the text: it is often the secret itself, pasted in place of its name.
pub fn secret(field: Field, server: Option<&Server>) -> Option<String> {
    let name = field.text()?;
    let hint = "Store it on the Secrets page or with `writgate secret set NAME`, and write that NAME here.";
    if !crate::config::is_name(name) {
        return field.reject(Code::ConfigAuthInvalid, format!("`{}` must be the name of a secret", field.name), hint);
    }
    if server.is_some_and(|server| !server.secrets.contains(name)) {
        let is_plainly_a_name = !name.contains(char::is_lowercase) && name.len() <= 32;
        let message = if is_plainly_a_name {
            format!("there is no secret `{name}`")
        } else {
            "there is no secret of this name".into()
        };
        field.report(Code::ConfigSecretMissing, message, hint);
    }
    Some(name.to_owned())
}

fn credential_header(field: Field, name: &str) -> Option<String> {
    if name.eq_ignore_ascii_case("authorization") { Some(name.to_lowercase()) } else { header_name(field, name) }
}
