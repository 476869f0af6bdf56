//! Links the code that a server runs into one part of a release binary.
//!
//! Linux maps a program in pieces of 64 KiB, so a few megabytes of scattered functions keep most of it in memory.

use std::env::var;

const LAYOUT: &str = "src/layout.ld";

fn main() {
    println!("cargo::rerun-if-changed={LAYOUT}");
    let setting = |name| var(name).unwrap_or_default();
    // LLD and GNU ld read the script. A linker of the user's choice, such as mold, may refuse it.
    let has_usual_linker = setting("RUSTC_LINKER").is_empty() && !setting("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if setting("PROFILE") == "release" && setting("CARGO_CFG_TARGET_OS") == "linux" && has_usual_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/{LAYOUT}", setting("CARGO_MANIFEST_DIR"));
    }
}
