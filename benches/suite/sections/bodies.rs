//! How the cost of a write grows with its body.

use crate::rig::load::{PATIENT, with_cpu, writes};
use crate::rig::process::Process;
use crate::rig::*;

pub async fn run() {
    let (stack, upstream) = (gateway().await, Upstream::start().await);
    let org = ordering(&stack, &upstream, &[]).await;
    let text =
        json!({"customer": KEY, "quantity": 2, "note": "Leave it at the door. ".repeat(tools::LARGEST / 22 - 5)});
    let bodies = [
        ("300 bytes", tools::arguments(300)),
        ("4 KiB", tools::arguments(4 << 10)),
        ("32 KiB", tools::arguments(32 << 10)),
        ("256 KiB", tools::arguments(256 << 10)),
        ("1 MiB in one string", text),
        ("1 MiB", tools::arguments(tools::LARGEST)),
    ];
    heading(&["Body", "Median", "A second, 16 at once", "The gateway's CPU", "Postgres's CPU", "Peak memory"]);
    for (name, arguments) in bodies {
        let call = [Template::call(&org, "order", arguments, PATIENT)];
        Process::gateway(&stack).forget_peak();
        let alone = writes(&call, &upstream, 1, lasting(seconds(1.0))).await;
        let (many, cpu) = with_cpu(&stack, writes(&call, &upstream, 16, lasting(seconds(2.0)))).await;
        let [own, storage] = cpu.map(|spent| format!("{} µs", count(spent)));
        let peak = format!("{:.0} MB", Process::gateway(&stack).peak_mb());
        row(name, &[ms(alone.median()), count(many.rate()), own, storage, peak]);
    }
}
