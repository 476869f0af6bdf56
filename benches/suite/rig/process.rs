//! More of a process than the tests look at, and the limit on this one's sockets.

use std::fs::read_dir;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::Stack;
pub use crate::support::Process;

impl Process {
    /// What is resident, less the pages of its program, which processes share and the system can drop.
    pub fn private_mb(self) -> f64 {
        self.megabytes("status", "RssAnon:")
    }

    /// Shared pages are divided among those who share them, so a family's can be added up.
    pub fn proportional_mb(self) -> f64 {
        self.megabytes("smaps_rollup", "Pss:")
    }

    /// Itself and its children.
    pub fn family(self) -> Vec<Self> {
        let all = read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        all.map(Self).filter(|other| other.0 == self.0 || other.stat().get(1) == Some(&self.0.to_string())).collect()
    }
}

/// The gateway's CPU time, and that of its Postgres and Redis.
pub fn cpu(stack: &Stack) -> [Duration; 2] {
    let storage = Process(stack.postgres.process.id()).family().into_iter().chain([Process(stack.redis.process.id())]);
    [Process::gateway(stack).cpu(), storage.map(Process::cpu).sum()]
}

/// The hard limit on open files.
pub fn most_sockets() -> usize {
    getrlimit(Resource::RLIMIT_NOFILE).unwrap().1 as usize
}

/// Raises the soft limit to the hard one, for this process and those that it starts.
pub fn allow_many_sockets() {
    setrlimit(Resource::RLIMIT_NOFILE, most_sockets() as u64, most_sockets() as u64).unwrap();
}
