//! `writgate dev`

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use serde_json::json;
use writgate::local::{Postgres, Redis};
use writgate_engine::operator::NewOrganisation;
use writgate_engine::{MasterKey, RedisAddress, random_token};

use crate::output::Output;
use crate::server::{Gateway, bind, stop_signal};
use crate::settings::{self, Backing, DEFAULT_LISTEN};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the database and the keys are kept [default: ~/.local/share/writgate; for root, /var/lib/writgate]
    #[arg(long, value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
}

pub async fn run(arguments: Arguments, output: &Output) -> Result<()> {
    let folder = match arguments.data_dir {
        Some(folder) => folder,
        // Postgres does not run as root, and its own user cannot reach root's home.
        None if nix::unistd::geteuid().is_root() => "/var/lib/writgate".into(),
        None => std::env::home_dir().context("there is no home folder; give --data-dir")?.join(".local/share/writgate"),
    };
    let stop = stop_signal()?;
    let local = Local::start(&folder, bind(settings::listen()?.unwrap_or(DEFAULT_LISTEN.parse()?))?, "dev").await?;
    let (url, owner) = (local.gateway.engine.public_url(), &local.owner);
    let words = format!(
        "Writgate is running, with its data in {}. Ctrl-C stops it.\n\n  Dashboard     {url}\n{}\n  Admin key     {}",
        folder.display(),
        owner.in_words(),
        owner.admin_key,
    );
    output.success(json!({"url": url, "data_dir": folder, "org": owner.org, "email": owner.email, "password": owner.password, "admin_key": owner.admin_key}), words);
    stop.cancelled().await;
    local.stop().await;
    Ok(())
}

/// A gateway with servers of its own, and one organisation. The fields stop in this order.
pub struct Local {
    pub gateway: Gateway,
    pub owner: Owner,
    _redis: Option<Redis>,
    _postgres: Postgres,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
pub struct Owner {
    pub org: String,
    pub email: String,
    pub password: String,
    pub admin_key: String,
}

impl Owner {
    pub fn in_words(&self) -> String {
        format!("  Organisation  {}\n  Email         {}\n  Password      {}", self.org, self.email, self.password)
    }
}

impl Local {
    pub async fn start(folder: &Path, listener: TcpListener, org: &str) -> Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o755)
            .create(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        let folder = &folder.canonicalize()?;
        let lock =
            File::create(folder.join("lock")).with_context(|| format!("cannot write in {}", folder.display()))?;
        lock.try_lock().map_err(|_| anyhow!("another writgate is using {}", folder.display()))?;

        let master_key = kept(&folder.join("master.key"), async || Ok(MasterKey::generate())).await?.parse()?;
        let (postgres, redis) = (Postgres::start(&folder.join("postgres"))?, Redis::start_if_installed()?);
        let backing = Backing {
            database_url: postgres.url(),
            redis: redis.as_ref().map(|redis| RedisAddress::new(&redis.url(), &[])).transpose()?,
            master_key,
            also_allowed: vec!["127.0.0.0/8".parse()?, "::1/128".parse()?],
        };
        let gateway = Gateway::start(backing, Some(listener), true).await?;
        let owner = kept(&folder.join("owner.json"), async || {
            let (email, password) = (format!("owner@{org}.test"), random_token()[..16].to_owned());
            let new = NewOrganisation { slug: org.to_owned(), owner: email.clone(), limits: Default::default() };
            let admin_key = gateway.engine.create_organisation(new, password.clone()).await?;
            Ok(serde_json::to_string_pretty(&Owner { org: org.to_owned(), email, password, admin_key })?)
        })
        .await?;
        let owner = serde_json::from_str(&owner).context("owner.json cannot be read")?;
        Ok(Self { gateway, owner, _redis: redis, _postgres: postgres, _lock: lock })
    }

    pub async fn stop(self) {
        self.gateway.stop().await;
    }
}

/// The file's contents, which are made on the first run and readable by its user alone.
async fn kept(path: &Path, make: impl AsyncFnOnce() -> Result<String>) -> Result<String> {
    if !path.exists() {
        let contents = make().await?;
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(contents.as_bytes())?;
        file.sync_all()?;
    }
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}
