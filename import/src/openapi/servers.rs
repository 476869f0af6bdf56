//! The address of the API.

use serde_json::Value;
use url::{Position, Url};
use writgate_domain::egress::is_loopback;
use writgate_domain::refusal::Refusal;

use super::document::{Document, Version, list, text};
use super::operation::{Operation, placeholders};
use crate::note::Remarks;

/// A name that never resolves (RFC 6761), so a file that is applied as it is sends nothing anywhere.
const NOWHERE: &str = "https://change-me.invalid";

pub struct Server {
    pub url: Url,
    /// By the person who imports, and not by the document.
    is_given: bool,
}

impl Server {
    pub fn choose(document: &Document, given: Option<&str>, remarks: &mut Remarks) -> Result<Self, Refusal> {
        let listed = match document.version {
            Version::Swagger2 => vec![of_swagger(&document.root)],
            _ => list(&document.root["servers"]).iter().map(with_defaults).collect(),
        };
        let (absolute, relative) = (listed.iter().find_map(|it| usable(it)), listed.first().map_or("", String::as_str));
        let path = match &absolute {
            Some(url) => url.path(),
            None if relative.starts_with('/') && !relative.contains('{') => relative,
            None => "",
        };
        let path = path.trim_end_matches('/').to_owned();
        let Some(given) = given else {
            let mut url = absolute.unwrap_or_else(|| NOWHERE.parse().expect("it is an address"));
            url.set_path(&path);
            if url.as_str().starts_with(NOWHERE) {
                remarks
                    .decide("The document does not say where the API is. Set `base_url`, or import with --base-url.");
            } else if listed.len() > 1 || text(&document.root["servers"][0]["url"]).contains('{') {
                remarks.decide(format!("`base_url` is the first of what the document offers: {}.", listed.join(", ")));
            }
            return Ok(Self { url: secured(url, remarks), is_given: false });
        };
        let mut url = usable(given).filter(|_| !given.starts_with('/')).ok_or_else(|| {
            Refusal::invalid_input(
                "The base URL must be an http or https address, with no password, query or fragment.",
            )
        })?;
        match absolute {
            _ if url.path() != "/" || path.is_empty() => {}
            // A document with no host describes the server that it came from, whose origin is what was given.
            None => url.set_path(&path),
            Some(_) => remarks.decide(format!("The document's own address ends in {path}, and `base_url` does not.")),
        }
        Ok(Self { url, is_given: true })
    }

    pub fn base_url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// The `base_url` of an operation that names a server of its own.
    pub fn own_of(&self, operation: &Operation, remarks: &mut Remarks) -> Option<String> {
        let own =
            with_defaults(list(&operation.node["servers"]).first().or(list(&operation.path_item["servers"]).first())?);
        let url = usable(&own).or_else(|| usable(self.url.join(&own).ok()?.as_str()));
        match url {
            Some(url) if url.as_str().trim_end_matches('/') == self.base_url() => None,
            Some(url) if url.origin() == self.url.origin() => Some(url.into()),
            Some(url) if !self.is_given => {
                let origin = &url[..Position::BeforePath];
                remarks.decide(format!(
                    "It goes to {origin}, which gets no credential unless you add `auth` to its request."
                ));
                Some(secured(url, remarks).into())
            }
            _ => {
                remarks.decide(format!("The document sends it to {own}. Here it goes to the upstream's `base_url`."));
                None
            }
        }
    }
}

fn of_swagger(root: &Value) -> String {
    let is_only_http = matches!(list(&root["schemes"]), [only] if only == "http");
    match (text(&root["host"]), text(&root["basePath"])) {
        (host, path) if host.is_empty() => path.into(),
        (host, path) => {
            format!("{}://{host}/{}", if is_only_http { "http" } else { "https" }, path.trim_start_matches('/'))
        }
    }
}

fn with_defaults(server: &Value) -> String {
    let template = text(&server["url"]);
    placeholders(&template).take(20).fold(template.to_string(), |url, name| match &server["variables"][name]["default"]
    {
        Value::Null => url,
        default => url.replacen(&format!("{{{name}}}"), &text(default), 1),
    })
}

fn usable(address: &str) -> Option<Url> {
    let url = Url::parse(&if address.starts_with("//") { format!("https:{address}") } else { address.into() }).ok()?;
    let is_plain = !url.authority().contains('@') && url[Position::AfterPath..].is_empty() && !address.contains('{');
    (is_plain && matches!(url.scheme(), "http" | "https")).then_some(url)
}

/// A document alone cannot have credentials or records sent across a network in the clear.
pub fn secured(mut url: Url, remarks: &mut Remarks) -> Url {
    if url.scheme() == "http" && !is_loopback(&url) && url.set_scheme("https").is_ok() {
        let host = url.authority();
        remarks.decide(format!("The document gives http: for {host}, and this file https:. Check that it is served."));
    }
    url
}
