//! Rows of Markdown tables, as docs/performance.md has them.

use std::time::Duration;

pub fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(name: &str, cells: &[String]) {
    println!("| {name} | {} |", cells.join(" | "));
}

pub fn ms(time: Duration) -> String {
    match time.as_secs_f64() * 1000.0 {
        ms @ ..10.0 => format!("{ms:.2} ms"),
        ms @ ..100.0 => format!("{ms:.1} ms"),
        ms => format!("{} ms", count(ms)),
    }
}

/// Rounded, with commas.
pub fn count(number: f64) -> String {
    let mut digits = format!("{number:.0}");
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

pub fn verdict(bar: &str, is_met: bool) -> String {
    format!("{bar}: {}", if is_met { "met" } else { "**missed**" })
}

/// A rate as a percentage of another, beside the least that it should be. Nothing beside itself.
pub fn share(rate: f64, whole: f64, bar: f64) -> String {
    if rate == whole {
        return String::new();
    }
    verdict(&format!("{:.0}%, of at least {:.0}", rate / whole * 100.0, bar * 100.0), rate / whole >= bar)
}
