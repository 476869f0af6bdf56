//! A private Postgres cluster. It trusts whoever reaches its socket, which is in a folder of ours alone.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, chown};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::Signal;
use nix::unistd::{User, geteuid};
use tempfile::TempDir;

use super::{Tethered, scratch_folder};

/// Where Debian, Red Hat and Homebrew put one folder for each major version.
const INSTALL_FOLDERS: [&str; 4] = ["/usr/lib/postgresql", "/usr", "/opt/homebrew/opt", "/usr/local/opt"];
const OLDEST_VERSION: u32 = 14;
const PORT: &str = "5432";

pub struct Postgres {
    pub process: Tethered,
    cluster: Cluster,
}

struct Cluster {
    binaries: PathBuf,
    data: PathBuf,
    sockets: TempDir,
    /// Postgres refuses to run as root.
    user: Option<User>,
}

impl Postgres {
    /// Creates the cluster in `data` if there is none.
    pub fn start(data: &Path) -> Result<Self> {
        let stored_version = fs::read_to_string(data.join("PG_VERSION")).ok().and_then(|text| text.trim().parse().ok());
        let unprivileged = || {
            ["postgres", "nobody"]
                .iter()
                .find_map(|name| User::from_name(name).ok()?)
                .context("there is no user but root to run Postgres as")
        };
        let cluster = Cluster {
            binaries: find_binaries(stored_version)?,
            data: data.to_owned(),
            sockets: scratch_folder(0o700)?,
            user: geteuid().is_root().then(unprivileged).transpose()?,
        };
        cluster.hand_over(cluster.sockets.path())?;
        if stored_version.is_none() {
            cluster.create()?
        } else {
            cluster.stop_leftover()
        }
        Ok(Self { process: cluster.run(&[])?, cluster })
    }

    /// Starts it again, at the same address.
    pub fn restart(&mut self) -> Result<()> {
        self.restart_with(&[])
    }

    pub fn restart_with(&mut self, arguments: &[String]) -> Result<()> {
        self.process.end(Signal::SIGINT);
        self.process = self.cluster.run(arguments)?;
        Ok(())
    }

    pub fn socket_folder(&self) -> &Path {
        self.cluster.sockets.path()
    }

    pub fn url(&self) -> String {
        format!("postgres://writgate@localhost:{PORT}/postgres?host={}", self.socket_folder().display())
    }
}

impl Cluster {
    fn hand_over(&self, path: &Path) -> Result<()> {
        let Some(user) = &self.user else { return Ok(()) };
        chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
            .with_context(|| format!("cannot give {} to {}", path.display(), user.name))
    }

    fn as_owner<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command.current_dir("/").env("LC_ALL", "C")
    }

    fn tool(&self, name: &str, arguments: &[&str], data: &Path) -> Result<()> {
        let mut command = Command::new(self.binaries.join(name));
        let output = self
            .as_owner(command.args(arguments).arg("-D").arg(data))
            .output()
            .with_context(|| format!("cannot run {name}"))?;
        let advice = self
            .user
            .as_ref()
            .map(|user| format!("\nIt runs as {}, who must be able to reach that folder.", user.name));
        ensure!(
            output.status.success(),
            "{name} failed: {}{}",
            String::from_utf8_lossy(&output.stderr).trim(),
            advice.unwrap_or_default()
        );
        Ok(())
    }

    /// Made beside its place and then moved, so that an interrupted run leaves no half of a cluster.
    fn create(&self) -> Result<()> {
        let unfinished = self.data.with_extension("new");
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished)?;
        }
        DirBuilder::new()
            .mode(0o700)
            .create(&unfinished)
            .with_context(|| format!("cannot create {}", unfinished.display()))?;
        self.hand_over(&unfinished)?;
        self.tool("initdb", &["-U", "writgate", "-A", "trust", "-E", "UTF8", "--locale", "C"], &unfinished)?;
        fs::rename(&unfinished, &self.data)
            .with_context(|| format!("{} is in the way, and is not a Postgres cluster", self.data.display()))
    }

    /// Its socket must answer: after a reboot, the process id in the file may be anybody's.
    fn stop_leftover(&self) {
        let sockets = self.pid_file_line(4).unwrap_or_default();
        if UnixStream::connect(Path::new(&sockets).join(format!(".s.PGSQL.{PORT}"))).is_ok() {
            // It may be stopping already. If it stays, starting says so.
            let _ = self.tool("pg_ctl", &["stop", "-m", "fast"], &self.data);
        }
    }

    fn run(&self, arguments: &[String]) -> Result<Tethered> {
        let mut process = Tethered::spawn(
            self.binaries.join("postgres"),
            Signal::SIGINT,
            &self.data.with_extension("log"),
            |command| {
                self.as_owner(command)
                    .args(["-h", "", "-p", PORT, "-N", "200", "-D"])
                    .arg(&self.data)
                    .arg("-k")
                    .arg(self.sockets.path())
                    .args(arguments);
            },
        )?;
        let pid = process.id().to_string();
        process.wait_until("Postgres", || {
            self.pid_file_line(0).as_ref() == Some(&pid) && self.pid_file_line(7).as_deref() == Some("ready")
        })?;
        Ok(process)
    }

    /// Line 0 is the process id, 4 the socket's folder and 7 the server's state.
    fn pid_file_line(&self, number: usize) -> Option<String> {
        Some(fs::read_to_string(self.data.join("postmaster.pid")).ok()?.lines().nth(number)?.trim().to_owned())
    }
}

/// The folder of the first Postgres that can open a cluster of `stored_version`, or make a new one.
fn find_binaries(stored_version: Option<u32>) -> Result<PathBuf> {
    let chosen = std::env::var_os("WRITGATE_POSTGRES_BIN").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let on_path = which::which("initdb").ok().and_then(|initdb| Some(initdb.canonicalize().ok()?.parent()?.to_owned()));
    let mut installed: Vec<PathBuf> = (INSTALL_FOLDERS.iter().flat_map(fs::read_dir).flatten().flatten())
        .map(|entry| entry.path().join("bin"))
        .filter(|folder| folder.join("initdb").exists())
        .collect();
    installed.sort_by(|a, b| b.cmp(a));
    let candidates =
        if chosen.is_some() { Vec::from_iter(chosen) } else { on_path.into_iter().chain(installed).collect() };
    let fits = |version: u32| stored_version.map_or(version >= OLDEST_VERSION, |stored| stored == version);
    match (candidates.into_iter().find(|folder| major_version(folder).is_some_and(fits)), stored_version) {
        (Some(folder), _) => Ok(folder),
        (None, Some(stored)) => bail!(
            "the data was made by Postgres {stored}, which was not found; install it, or name its folder in WRITGATE_POSTGRES_BIN"
        ),
        (None, None) => bail!(
            "Postgres {OLDEST_VERSION} or later was not found; install it (apt install postgresql, or brew install postgresql@17), or name its folder in WRITGATE_POSTGRES_BIN"
        ),
    }
}

/// From words such as `postgres (PostgreSQL) 15.4 (Debian 15.4-1)`.
fn major_version(binaries: &Path) -> Option<u32> {
    let output = Command::new(binaries.join("postgres")).arg("--version").output().ok()?;
    String::from_utf8_lossy(&output.stdout)
        .split(|character: char| !character.is_ascii_digit())
        .find_map(|digits| digits.parse().ok())
}
