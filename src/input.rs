//! Files and the standard input.

use std::fs::File;
use std::io::{IsTerminal, Read, stdin};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use url::Url;
use writgate_domain::json::{self, without_bom};
use writgate_domain::mail::MAX_CALL_BYTES;
use writgate_domain::refusal::{Code, Refusal};

const MAX_SECRET_BYTES: usize = 1 << 20;

/// `-` is the standard input. No more is read than it takes to see that `limit` is passed.
pub fn read(file: &Path, limit: usize) -> Result<Vec<u8>> {
    let cannot_read = || format!("cannot read {}", file.display());
    let source: Box<dyn Read> =
        if file == "-" { Box::new(stdin()) } else { Box::new(File::open(file).with_context(cannot_read)?) };
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).with_context(cannot_read)?;
    if bytes.len() > limit {
        let name = if file == "-" { "The input".into() } else { file.display().to_string() };
        let detail = format!("{name} is larger than {} MiB.", limit >> 20);
        return Err(Refusal::new(Code::TooLarge, detail, "Make it smaller. Nothing was done.").into());
    }
    Ok(bytes)
}

/// Not an argument, which other users and the shell's history would see, and not typed, which the screen would show.
pub fn secret(what: &str) -> Result<String> {
    ensure!(!stdin().is_terminal(), "{what} is read from standard input: pipe it in, or add `< FILE`");
    let bytes = read(Path::new("-"), MAX_SECRET_BYTES)?;
    let text = str::from_utf8(without_bom(&bytes)).with_context(|| format!("{what} is not UTF-8"))?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

/// For clap: an id that can stand in an address.
pub fn name(text: &str) -> Result<String, &'static str> {
    writgate_domain::config::is_name(text).then(|| text.to_owned()).ok_or("use 1 to 64 letters, digits, _ and -")
}

/// For clap: where a server is.
pub fn address(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| !url.authority().contains('@') && url.query().or(url.fragment()).is_none();
    (Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url)))
        .ok_or("give an address that starts with http:// or https://, and has no password or query")
}

/// JSON, `@FILE` or `-`, read as the gateway reads it: every digit is kept and a repeated member is refused.
pub fn json(flag: &str, given: &str) -> Result<Value> {
    let bytes = match given.strip_prefix('@').or((given == "-").then_some(given)) {
        Some(file) => read(Path::new(file), MAX_CALL_BYTES)?,
        None => given.into(),
    };
    Ok(json::parse(&bytes)
        .map_err(|refusal| Refusal { detail: refusal.detail.replacen("The body", flag, 1), ..refusal })?)
}
