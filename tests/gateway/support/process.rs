//! The CPU time and memory of a process, as Linux gives them.

use std::fs::read_to_string;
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

    /// Since [`Self::forget_peak`].
    pub fn peak_mb(self) -> f64 {
        self.megabytes("status", "VmHWM:")
    }

    pub fn forget_peak(self) {
        std::fs::write(format!("/proc/{}/clear_refs", self.0), "5").unwrap();
    }

    /// The fields after its name. None if it has ended.
    pub fn stat(self) -> Vec<String> {
        self.read("stat").rsplit(')').next().unwrap().split_whitespace().map(str::to_owned).collect()
    }

    pub fn megabytes(self, file: &str, field: &str) -> f64 {
        let text = self.read(file);
        let kib = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
        kib.unwrap_or(0.0) * 1024.0 / 1e6
    }

    fn read(self, file: &str) -> String {
        read_to_string(format!("/proc/{}/{file}", self.0)).unwrap_or_default()
    }
}
