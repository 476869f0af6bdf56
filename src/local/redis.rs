//! A private Redis. It saves nothing, since nothing in it must last.

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{Tethered, scratch_folder};

pub struct Redis {
    pub process: Tethered,
    program: PathBuf,
    folder: TempDir,
}

impl Redis {
    pub fn start_if_installed() -> Result<Option<Self>> {
        let Ok(program) = which::which("redis-server").or_else(|_| which::which("valkey-server")) else {
            return Ok(None);
        };
        let folder = scratch_folder(0o700)?;
        Ok(Some(Self { process: run(&program, &folder)?, program, folder }))
    }

    /// Starts it again, empty and at the same address.
    pub fn restart(&mut self) -> Result<()> {
        self.process.end(Signal::SIGTERM);
        self.process = run(&self.program, &self.folder)?;
        Ok(())
    }

    pub fn url(&self) -> String {
        format!("redis+unix://{}", socket(&self.folder).display())
    }
}

fn run(program: &Path, folder: &TempDir) -> Result<Tethered> {
    let mut process = Tethered::spawn(program, Signal::SIGTERM, &folder.path().join("log"), |command| {
        command.args(["--port", "0", "--save", "", "--maxmemory", "64mb", "--maxmemory-policy", "allkeys-lru"]);
        command.arg("--unixsocket").arg(socket(folder)).current_dir(folder);
    })?;
    process.wait_until("Redis", || UnixStream::connect(socket(folder)).is_ok())?;
    Ok(process)
}

fn socket(folder: &TempDir) -> PathBuf {
    folder.path().join("redis.sock")
}
