//! The CPU time and memory of a process, as Linux gives them.

use std::fs::{read_dir, read_to_string};
use std::process::Command;
use std::time::Duration;

use super::Stack;

#[derive(Clone, Copy)]
pub struct Process(pub u32);

impl Process {
    /// The newest.
    pub fn gateway(stack: &Stack) -> Self {
        Self(stack.replicas.last().unwrap().process.id())
    }

    /// Its own, and that of the children that have ended.
    pub fn cpu(self) -> Duration {
        const TICK: Duration = Duration::from_millis(10);
        TICK * self.stat().iter().skip(11).take(4).map(|ticks| ticks.parse::<u32>().unwrap()).sum()
    }

    pub fn resident_mb(self) -> f64 {
        self.megabytes("status", "VmRSS:")
    }

    /// What is resident, less the pages of its program, which processes share and the system can drop.
    pub fn private_mb(self) -> f64 {
        self.megabytes("status", "RssAnon:")
    }

    /// Since [`Self::forget_peak`].
    pub fn peak_mb(self) -> f64 {
        self.megabytes("status", "VmHWM:")
    }

    pub fn forget_peak(self) {
        std::fs::write(format!("/proc/{}/clear_refs", self.0), "5").unwrap();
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

    /// The fields after its name. None if it has ended.
    fn stat(self) -> Vec<String> {
        self.read("stat").rsplit(')').next().unwrap().split_whitespace().map(str::to_owned).collect()
    }

    fn megabytes(self, file: &str, field: &str) -> f64 {
        let text = self.read(file);
        let kib = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
        kib.unwrap_or(0.0) * 1024.0 / 1e6
    }

    fn read(self, file: &str) -> String {
        read_to_string(format!("/proc/{}/{file}", self.0)).unwrap_or_default()
    }
}

/// The gateway's CPU time, and that of its Postgres and Redis.
pub fn cpu(stack: &Stack) -> [Duration; 2] {
    let storage = Process(stack.postgres.process.id()).family().into_iter().chain([Process(stack.redis.process.id())]);
    [Process::gateway(stack).cpu(), storage.map(Process::cpu).sum()]
}

/// The hard limit on open files.
pub fn most_sockets() -> usize {
    let limits = Process(std::process::id()).read("limits");
    limits
        .lines()
        .find_map(|line| line.strip_prefix("Max open files")?.split_whitespace().nth(1)?.parse().ok())
        .unwrap()
}

/// Raises the soft limit to the hard one, for this process and those that it starts.
pub fn allow_many_sockets() {
    let arguments = [format!("--pid={}", std::process::id()), format!("--nofile={}:", most_sockets())];
    assert!(Command::new("prlimit").args(arguments).status().expect("prlimit, of util-linux, is needed").success());
}
