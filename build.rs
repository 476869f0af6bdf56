//! Links the code that a server runs into one part of a release binary.
//!
//! Linux maps a program in pieces of 64 KiB, so a few megabytes of scattered functions keep most of it in memory.

use std::env::var;
use std::error::Error;
use std::fs;
use std::process::Command;

const LAYOUT: &str = "src/layout.ld";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={LAYOUT}");
    if var("PROFILE")? == "release" && var("CARGO_CFG_TARGET_OS")? == "linux" {
        // A copy, since the checkout may move while this output is kept.
        let folder = var("OUT_DIR")?;
        fs::copy(LAYOUT, format!("{folder}/layout.ld"))?;
        let argument = format!("-T{folder}/layout.ld");
        if linker_takes(&argument, &folder)? {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
    Ok(())
}

/// LLD and GNU ld read the script. mold and gold refuse it.
fn linker_takes(argument: &str, folder: &str) -> Result<bool, Box<dyn Error>> {
    let program = format!("{folder}/empty.rs");
    fs::write(&program, "fn main() {}")?;
    let trial = Command::new(var("RUSTC")?)
        .args([&program, "--target", &var("TARGET")?, "--out-dir", folder, &format!("-Clink-arg={argument}")])
        .args(var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'))
        .args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .output()?;
    Ok(trial.status.success())
}
