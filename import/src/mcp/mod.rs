//! The tools that an MCP server lists.

mod schema;
mod tool;

use serde_json::{Value, json};
use url::{Host, Position, Url};
use wildmatch::WildMatch;
use writgate_domain::config::is_name;
use writgate_domain::egress::web_address;
use writgate_domain::refusal::{Code, Refusal};
use writgate_domain::tool::OWN_PREFIX;

use crate::names::{Names, legal_id};
use crate::note::Remarks;
use crate::patterns::Patterns;
use crate::tool_file::ToolFile;
use crate::{Imported, Options};

/// Leaves room for the ending of a secret's name.
const MAX_NAME_CHARACTERS: usize = 48;

pub struct McpServer {
    pub url: Url,
    /// It was asked with a bearer token.
    pub has_token: bool,
    /// The entries of `tools/list`.
    pub tools: Vec<Value>,
}

/// An address that a tool file may have.
pub fn mcp_address(text: &str) -> Result<Url, Refusal> {
    let is_usable = |url: &Url| !url.authority().contains('@') && url.fragment().is_none();
    web_address(text).filter(is_usable).ok_or_else(|| {
        Refusal::invalid_input("An MCP server's address is http or https, with no password or fragment.")
    })
}

pub fn import_mcp(server: &McpServer, options: &Options) -> Result<Imported, Refusal> {
    let url = options.base_url.as_deref().map_or(Ok(server.url.clone()), mcp_address)?;
    let name = options.name.clone().unwrap_or_else(|| name_of(&url));
    let (upstream, remarks) = upstream(&name, &url, server.has_token);
    let source = format!("the MCP server at {}", &server.url[..Position::AfterPath]);
    let mut file = ToolFile::new(&source, &name, &upstream, remarks);

    let (mut ids, patterns) = (Names::default(), Patterns::default());
    let chosen = choose(&server.tools, &options.only)?;
    // A name that is a legal id keeps it, even if an earlier one would be made into the same.
    let is_legal = |name: &&str| is_name(name) && !name.starts_with(OWN_PREFIX);
    let kept = Vec::from_iter(chosen.iter().map(|it| it["name"].as_str().filter(is_legal).map(|name| ids.claim(name))));
    for (listed, kept) in chosen.into_iter().zip(kept) {
        let Some(own_name) = listed["name"].as_str() else {
            file.skip("a tool", "It has no name.")?;
            continue;
        };
        let id = kept.unwrap_or_else(|| {
            let id = legal_id(own_name).unwrap_or("tool".into());
            ids.claim(&if id.starts_with(OWN_PREFIX) { format!("upstream_{id}") } else { id })
        });
        let mut remarks = Remarks::default();
        match tool::of(listed, &patterns, &mut remarks) {
            Ok(mut tool) => {
                (tool["id"], tool["upstream"]) = (id.into(), name.as_str().into());
                if url.query().is_some() {
                    tool["mcp"]["url"] = url.as_str().into();
                }
                file.add(own_name, &tool, remarks)?;
            }
            Err(reason) => file.skip(own_name, reason)?,
        }
    }
    file.finish()
}

fn choose<'t>(tools: &'t [Value], only: &[String]) -> Result<Vec<&'t Value>, Refusal> {
    let patterns = Vec::from_iter(only.iter().map(|pattern| WildMatch::new(pattern)));
    let matches = |pattern: &WildMatch, tool: &Value| tool["name"].as_str().is_some_and(|name| pattern.matches(name));
    if let Some(idle) = patterns.iter().find(|pattern| !tools.iter().any(|tool| matches(pattern, tool))) {
        let hint = "A pattern matches a tool's whole name, as in 'create*'.";
        return Err(Refusal::new(Code::InputInvalid, format!("No tool matches `{idle}`."), hint));
    }
    Ok(tools.iter().filter(|tool| patterns.is_empty() || patterns.iter().any(|it| matches(it, tool))).collect())
}

/// From the whole address, since a second server under the same name would take over the first one's tools.
fn name_of(url: &Url) -> String {
    let host = if let Some(Host::Domain(name)) = url.host() { name } else { "mcp" };
    let port = url.port().map(|port| port.to_string()).unwrap_or_default();
    let name = legal_id(&format!("{host} {port} {}", url.path().trim_end_matches('/').trim_end_matches("/mcp")));
    name.unwrap_or_default().chars().take(MAX_NAME_CHARACTERS).collect()
}

fn upstream(name: &str, url: &Url, has_token: bool) -> (Value, Remarks) {
    let (mut upstream, mut remarks) = (json!({"base_url": &url[..Position::AfterPath]}), Remarks::default());
    if has_token {
        let secret = format!("{}_TOKEN", String::from_iter(name.chars().take(MAX_NAME_CHARACTERS)))
            .to_uppercase()
            .replace('-', "_");
        remarks.decide(format!("Store the server's token before you apply this: `writgate secret set {secret}`."));
        upstream["auth"] = json!({"type": "bearer", "secret": secret});
    }
    if has_token && url.scheme() == "http" {
        remarks.decide("`allow_insecure_http` lets the token go over http:. Keep it only on a network that you trust.");
        upstream["allow_insecure_http"] = true.into();
    }
    if url.query().is_some() {
        remarks.decide("The address has a query, which reviewers will see. If it is a credential, use `auth` instead.");
    }
    (upstream, remarks)
}
