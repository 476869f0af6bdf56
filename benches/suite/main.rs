//! Measures the real binary on a private Postgres and Redis, and prints Markdown tables. It needs Linux.
//!
//! `cargo bench` runs every section, and `cargo bench -- SECTION...` some. See docs/performance.md.

#![expect(
    clippy::unwrap_used,
    clippy::disallowed_methods,
    reason = "it plays the agent, and stops at the first surprise"
)]

mod rig;
mod sections;
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/gateway/support/mod.rs"]
mod support;

use std::process::ExitCode;

use self::sections::{ON_REQUEST, SECTIONS};

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let mut words = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    if words.is_empty() {
        words.extend(SECTIONS.iter().map(|(name, _)| name.to_string()).filter(|name| name != ON_REQUEST));
    }
    let mut chosen = Vec::new();
    for word in &words {
        let (name, detail) = word.split_once('=').unwrap_or((word, ""));
        let Some((_, run)) = SECTIONS.iter().find(|(known, _)| *known == name) else {
            let names = Vec::from_iter(SECTIONS.iter().map(|(name, _)| *name));
            eprintln!("There is no section `{name}`. There are: {}.", names.join(", "));
            return ExitCode::from(2);
        };
        chosen.push((name, run, detail));
    }
    rig::process::allow_many_sockets();
    for (name, run, detail) in chosen {
        println!("\n## {name}");
        rig::threads::runtime().block_on(run(detail));
    }
    ExitCode::SUCCESS
}
