//! A message from its call to its review page, and from its approval to `Sent`, through each interface.

use std::time::Instant;

use crate::rig::mail::{self, MOST_ATTACHED, Mailroom};
use crate::rig::process::Process;
use crate::rig::*;

pub async fn run() {
    heading(&["Attachments", "Call and preview", "Send", "Extra memory", "After several in a row"]);
    let mut stack = storage().await;
    for (name, files, bytes, runs) in
        [("10 kB", 1, 10_000, 21), ("25 MB", 1, MOST_ATTACHED, 3), ("25 MB in ten files", 10, MOST_ATTACHED, 3)]
    {
        for (way, interface) in Interface::ALL {
            // A new process, so that no memory is left from an earlier message.
            stack.replicas.clear();
            stack = stack.with_replica(&["serve"]);
            row(&format!("{name}, {way}"), &measure(&stack, interface, files, scaled(bytes), runs).await);
        }
    }
}

async fn measure(stack: &Stack, interface: Interface, files: usize, bytes: usize, runs: usize) -> [String; 4] {
    let (mailroom, process) = (Mailroom::open(stack, Priority::Normal).await, Process::gateway(stack));
    let mut agent = Agent::new(&mailroom.org, interface, "mail", mail::message(files, bytes));
    process.forget_peak();
    let (before, began, mut previews, mut sends) = (process.resident_mb(), Instant::now(), Vec::new(), Vec::new());
    let mut peaks = Vec::new();
    for _ in 0..runs {
        let called = Instant::now();
        let envelope = agent.call(rand::random()).await;
        mail::preview(&mailroom.org, &envelope).await;
        let approved = Instant::now();
        mail::send(&mailroom.org, &envelope).await;
        previews.push(approved - called);
        sends.push(approved.elapsed());
        peaks.push(format!("{:.0} MB", (process.peak_mb() - before).max(0.0)));
    }
    let [preview, send] = [previews, sends].map(|each| ms(Times::new(each, began).median()));
    assert_eq!(mailroom.smtp.accepted().iter().filter(|it| it.message.len() > bytes / 3 * 4).count(), runs);
    [preview, send, peaks[0].clone(), peaks[runs - 1].clone()]
}
