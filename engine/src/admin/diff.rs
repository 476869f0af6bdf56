//! Stored definitions as files, and the difference between two files.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

/// After this long, the difference is still true but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(200);

pub fn as_file(value: &Value) -> String {
    writgate_domain::document::to_yaml(value, 0)
}

/// In the unified form. Empty if they are the same.
pub fn between(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
    diff.unified_diff().missing_newline_hint(false).to_string()
}

pub fn of_values(old: Option<&Value>, new: Option<&Value>) -> String {
    let [old, new] = [old, new].map(|value| value.map(as_file).unwrap_or_default());
    between(&old, &new)
}
