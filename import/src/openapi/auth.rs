//! Security schemes, as `auth` blocks. An operation whose scheme has no such block is kept, without one.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use writgate_domain::compile::is_mappable_header;

use super::document::{Document, entries, list, text};
use super::operation::Operation;
use super::servers::{Server, secured};
use crate::names::Names;
use crate::note::Remarks;
use crate::tool_file::prose;

const TO_BE_FILLED: &str = "CHANGE_ME";

/// In the order in which they are preferred: first those that need nothing but a secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Bearer,
    KeyAsAuthorization,
    ClientCredentials,
    KeyInHeader,
    Basic,
    /// OAuth or OpenID Connect that needs a person at a browser.
    TokenFromElsewhere,
}

struct Scheme {
    way: Way,
    auth: Value,
    /// What to store, and what else to fill in.
    advice: Remarks,
}

pub struct Schemes<'d> {
    document: &'d Document,
    known: BTreeMap<&'d str, Scheme>,
    /// The one that most operations use, which the upstream holds.
    usual: Option<&'d str>,
    is_plain_http: bool,
}

impl<'d> Schemes<'d> {
    pub fn of(
        document: &'d Document,
        upstream: &str,
        server: &Server,
        chosen: &[&Operation<'d>],
        remarks: &mut Remarks,
    ) -> Self {
        let declared = entries(&document.root["components"]["securitySchemes"])
            .chain(entries(&document.root["securityDefinitions"]));
        let mut ways =
            Vec::from_iter(declared.filter_map(|(name, it)| Some((way(document.peek(it))?, name, document.peek(it)))));
        ways.sort_by_key(|(way, ..)| *way);
        let (prefix, mut secrets) = (upstream.to_uppercase().replace('-', "_"), Names::default());
        let known = (ways.into_iter())
            .map(|(way, name, node)| {
                (name, scheme(way, node, server, |ending| secrets.claim(&format!("{prefix}_{ending}"))))
            })
            .collect();
        let mut schemes = Self { document, known, usual: None, is_plain_http: server.url.scheme() == "http" };

        let mut uses = BTreeMap::<&str, usize>::new();
        for name in chosen.iter().filter_map(|operation| schemes.best(operation)?.0) {
            *uses.entry(name).or_default() += 1;
        }
        schemes.usual = uses.iter().max_by_key(|(_, count)| **count).map(|(name, _)| *name);
        for name in uses.keys() {
            remarks.extend(&schemes.known[name].advice);
            if schemes.is_in_the_clear(&schemes.known[name].auth) {
                remarks.decide(
                    "`allow_insecure_http` lets credentials go over http:. Keep it only on a network that you trust.",
                );
            }
        }
        if chosen.iter().all(|operation| schemes.best(operation).is_none()) {
            remarks.decide(format!("The document asks for no credential. If the API does, add `auth: {{type: bearer, secret: {prefix}_TOKEN}}`."));
        }
        schemes
    }

    pub fn set_usual(&self, upstream: &mut Value) {
        if let Some(usual) = self.usual {
            self.set(upstream, &self.known[usual].auth);
        }
    }

    /// Sets `auth` in the operation's `request` where it is not the upstream's. Returns the header that it fills.
    pub fn set_own(&self, operation: &Operation<'d>, request: &mut Value, remarks: &mut Remarks) -> Option<String> {
        let (name, unmet) = self.best(operation).unwrap_or_default();
        for name in unmet {
            remarks.decide(format!(
                "It needs the credential `{name}`, which a tool file cannot send beside or in place of the others: \
                 `auth` is one bearer token, header, basic login or OAuth client. Find out what else the API takes."
            ));
        }
        let auth = name.map_or(json!({"type": "none"}), |name| self.known[name].auth.clone());
        if name != self.usual && request.get("base_url").is_none() {
            self.set(request, &auth);
        }
        auth["header"].as_str().map(str::to_lowercase)
    }

    fn set(&self, settings: &mut Value, auth: &Value) {
        settings["auth"] = auth.clone();
        if self.is_in_the_clear(auth) {
            settings["allow_insecure_http"] = true.into();
        }
    }

    fn is_in_the_clear(&self, auth: &Value) -> bool {
        auth["type"] != "none" && (self.is_plain_http || text(&auth["token_url"]).starts_with("http:"))
    }

    /// The scheme to use, and those that are needed as well and cannot be. Nothing if no credential is asked for.
    fn best(&self, operation: &Operation<'d>) -> Option<(Option<&'d str>, BTreeSet<&'d str>)> {
        let alternatives = list(operation.node.get("security").unwrap_or(&self.document.root["security"]));
        let is_optional = alternatives.iter().any(|alternative| entries(alternative).next().is_none());
        let rank = |name: Option<&str>| name.map(|name| self.known[name].way);
        let judged = alternatives.iter().map(|alternative| {
            let mut names = BTreeSet::from_iter(entries(alternative).map(|(name, _)| name));
            let used =
                names.iter().copied().filter(|name| self.known.contains_key(name)).min_by_key(|name| rank(Some(name)));
            names.retain(|name| Some(*name) != used);
            (used, names)
        });
        judged
            .filter(|(used, unmet)| used.is_some() || !(unmet.is_empty() || is_optional))
            .min_by_key(|(used, unmet)| (used.is_none(), unmet.len(), rank(*used)))
    }
}

fn way(scheme: &Value) -> Option<Way> {
    let word = |name| text(&scheme[name]).to_lowercase();
    Some(match (word("type").as_str(), word("scheme").as_str()) {
        ("http", "bearer") => Way::Bearer,
        ("http", "basic") | ("basic", _) => Way::Basic,
        ("apikey", _) if word("in") != "header" => return None,
        ("apikey", _) if word("name") == "authorization" => Way::KeyAsAuthorization,
        ("apikey", _) if is_mappable_header(&word("name")) => Way::KeyInHeader,
        ("oauth2", _) if token_url(scheme).is_some() => Way::ClientCredentials,
        ("oauth2" | "openidconnect", _) => Way::TokenFromElsewhere,
        _ => return None,
    })
}

fn token_url(scheme: &Value) -> Option<&str> {
    let flow = if scheme["flow"] == "application" { scheme } else { &scheme["flows"]["clientCredentials"] };
    flow["tokenUrl"].as_str().filter(|url| !url.contains(['{', '#', '@']))
}

fn scheme(way: Way, node: &Value, server: &Server, mut name_secret: impl FnMut(&str) -> String) -> Scheme {
    let mut advice = Remarks::default();
    let (auth, what) = match way {
        Way::Bearer => (json!({"type": "bearer", "secret": name_secret("TOKEN")}), "the API's token.".into()),
        Way::KeyAsAuthorization | Way::KeyInHeader => {
            let (header, said) = (text(&node["name"]), prose(&node["description"], 200));
            let said = said.map(|said| format!(" The document says: {said}")).unwrap_or_default();
            let auth = json!({"type": "api-key", "header": header, "secret": name_secret("API_KEY")});
            (auth, format!("the whole value of the header {header}.{said}"))
        }
        Way::Basic => {
            let auth = json!({"type": "basic", "username": TO_BE_FILLED, "secret": name_secret("PASSWORD")});
            (auth, "the password. Set `username`.".into())
        }
        Way::ClientCredentials => {
            let written = token_url(node).unwrap_or_default();
            let url = server.url.join(written).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url.unwrap_or_else(|| server.url.clone());
            let url = if url.origin() == server.url.origin() { url } else { secured(url, &mut advice) };
            let auth = json!({"type": "oauth2", "token_url": url.as_str(), "client_id": TO_BE_FILLED, "secret": name_secret("CLIENT_SECRET")});
            (
                auth,
                format!(
                    "the OAuth client's secret, which goes to {url}. Set `client_id`, and `scope` if one is needed."
                ),
            )
        }
        Way::TokenFromElsewhere => {
            let what = "an OAuth access token. For one that expires, change `auth` to `oauth2` with a refresh token, or to `session`.";
            (json!({"type": "bearer", "secret": name_secret("TOKEN")}), what.into())
        }
    };
    advice.decide(format!("Store the secret {}: {what}", text(&auth["secret"])));
    Scheme { way, auth, advice }
}
