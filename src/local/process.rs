//! A child process that does not outlive this one, even if this one is killed.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

/// Becomes the program, and leaves a watcher that signals it when our end of its input closes.
const TETHER: &str = r#"signal=$1; shift; exec 3<&0; (read -r _ <&3; kill -"$signal" $$; kill -CONT $$) 2>/dev/null & exec "$@" </dev/null 3<&-"#;
const START_PATIENCE: Duration = Duration::from_mins(1);
const START_CHECK: Duration = Duration::from_millis(20);

pub struct Tethered {
    child: Child,
    log: PathBuf,
    stop_with: Signal,
}

impl Tethered {
    /// It has a process group of its own, so that Ctrl-C reaches only us and we choose the order of stopping.
    pub fn spawn(
        program: impl AsRef<OsStr>,
        stop_with: Signal,
        log: &Path,
        configure: impl FnOnce(&mut Command),
    ) -> Result<Self> {
        let output = File::options()
            .create(true)
            .append(true)
            .open(log)
            .with_context(|| format!("cannot write {}", log.display()))?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", TETHER, "tether", &stop_with.as_str()["SIG".len()..]]).arg(&program);
        configure(command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output).process_group(0));
        let child = command.spawn().with_context(|| format!("cannot run {}", program.as_ref().display()))?;
        Ok(Self { child, log: log.to_owned(), stop_with })
    }

    pub fn wait_until(&mut self, name: &str, mut is_ready: impl FnMut() -> bool) -> Result<()> {
        let deadline = Instant::now() + START_PATIENCE;
        while !is_ready() {
            if self.has_ended() || Instant::now() > deadline {
                let log = fs::read_to_string(&self.log).unwrap_or_default();
                let lines = Vec::from_iter(log.lines());
                bail!("{name} did not start:\n{}", lines[lines.len().saturating_sub(8)..].join("\n"));
            }
            sleep(START_CHECK);
        }
        Ok(())
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.has_ended() {
            let _ = kill(self.pid(), signal);
        }
    }

    /// Signals it, and waits until it has ended.
    pub fn end(&mut self, signal: Signal) {
        // Waiting would close its input, and the watcher would signal a process id that is no longer ours.
        let Some(_tether) = self.child.stdin.take() else { return };
        self.signal(signal);
        self.signal(Signal::SIGCONT);
        let _ = self.child.wait();
        let _ = killpg(self.pid(), Signal::SIGKILL);
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.id().cast_signed())
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        self.end(self.stop_with);
    }
}
