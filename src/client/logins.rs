//! Members' tokens, kept by gateway, so that none is ever sent to another.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use url::Url;

use crate::settings;

const FILE_NAME: &str = "logins.json";

fn folder() -> Option<PathBuf> {
    let chosen = settings::get("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("writgate"))
}

fn load() -> Result<BTreeMap<String, String>> {
    let Some(file) = folder().map(|folder| folder.join(FILE_NAME)) else { return Ok(BTreeMap::new()) };
    match fs::read(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(BTreeMap::new()),
        read => (read.map_err(anyhow::Error::new).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)))
            .with_context(|| format!("cannot read {}; remove it, and sign in again", file.display())),
    }
}

pub fn token(gateway: &Url) -> Result<Option<String>> {
    Ok(load()?.remove(gateway.as_str()))
}

/// Saves a token, or forgets the one that there is. Returns the file, which only its user can read.
pub fn save(gateway: &Url, token: Option<&str>) -> Result<PathBuf> {
    let folder = folder().context("there is no home folder; set XDG_CONFIG_HOME, or use --no-save")?;
    let (file, mut logins) = (folder.join(FILE_NAME), load()?);
    match token {
        Some(token) => logins.insert(gateway.to_string(), token.to_owned()),
        None => logins.remove(gateway.as_str()),
    };
    let write = || -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let draft = NamedTempFile::new_in(&folder)?;
        serde_json::to_writer_pretty(&draft, &logins)?;
        draft.persist(&file)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", file.display()))?;
    Ok(file)
}
