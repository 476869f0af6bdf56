//! What one check showed.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
    /// Nothing went wrong, and nothing was shown.
    Unproven,
}

#[derive(Debug, Serialize, thiserror::Error)]
#[error("{detail}")]
pub struct Check {
    pub check: &'static str,
    pub verdict: Verdict,
    pub detail: String,
    pub fix: Option<String>,
}

/// For a check of the gateway's own promises, which no tool file can break.
const NOT_THE_FILE: &str = "This is a fault of Writgate, not of the file. Do not expose the tool, and report it.";

impl Check {
    pub fn pass(check: &'static str, detail: impl Into<String>) -> Self {
        Self { check, verdict: Verdict::Pass, detail: detail.into(), fix: None }
    }

    pub fn fail(check: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { verdict: Verdict::Fail, ..Self::pass(check, detail).with_fix(fix) }
    }

    pub fn unproven(check: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { verdict: Verdict::Unproven, ..Self::pass(check, detail).with_fix(fix) }
    }

    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// Passes if the gateway `answered_well` and the upstream got the `expected` number of writes.
    pub fn of_gateway(check: &'static str, answered_well: bool, [writes, expected]: [usize; 2], detail: &str) -> Self {
        match (writes == expected, answered_well) {
            (true, true) => Self::pass(check, detail),
            (true, false) => Self::fail(check, "The gateway did not answer as it should.", NOT_THE_FILE),
            (false, _) => Self::fail(check, format!("The upstream got {writes} writes, not {expected}."), NOT_THE_FILE),
        }
    }
}
