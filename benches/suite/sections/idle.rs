//! The CPU and memory of processes that have nothing to do.

use tokio::time::sleep;

use crate::rig::load::{AT_ONCE, small_order, writes};
use crate::rig::process::Process;
use crate::rig::*;

const BAR_PERCENT: f64 = 1.0;
const BAR_MB: f64 = 40.0;

pub async fn run() {
    let (stack, upstream) = (gateway().await, Upstream::start().await);
    let stack = stack.with_replica(&["serve"]).with_replica(&["serve"]).with_replica(&["worker"]);
    let org = ordering(&stack, &upstream, &[]).await;
    writes(&[small_order(&org)], &upstream, AT_ONCE, counting(scaled(20_000))).await;
    writes(&[small_order(&org.via(&stack.replicas[1]))], &upstream, 1, counting(10)).await;
    sleep(seconds(10.0)).await;

    let names =
        ["`serve`, after a sign-in and 20,000 writes", "`serve`, after 10 writes", "`serve`, just started", "`worker`"];
    let processes = Vec::from_iter(stack.replicas.iter().map(|replica| Process(replica.process.id())));
    let (before, spell) = (Vec::from_iter(processes.iter().map(|process| process.cpu())), seconds(20.0));
    sleep(spell).await;
    heading(&["Idle", "Of a core", "Memory", "Without the program's pages"]);
    for ((name, process), before) in names.into_iter().zip(processes).zip(before) {
        let (percent, memory) = ((process.cpu() - before).div_duration_f64(spell) * 100.0, process.resident_mb());
        let cells = [
            verdict(&format!("{percent:.2}%, of at most {BAR_PERCENT}"), percent < BAR_PERCENT),
            verdict(&format!("{memory:.0} MB, of at most {BAR_MB}"), memory < BAR_MB),
            format!("{:.0} MB", process.private_mb()),
        ];
        row(name, &cells);
    }
}
