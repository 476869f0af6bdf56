//! Results in words, for a terminal.

use comfy_table::Table;
use comfy_table::presets::NOTHING;
use serde_json::Value;
use writgate_domain::text::printable;

use crate::failure::Failure;

/// Text as it is, nothing for null, and anything else as JSON.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// Columns without lines. A cell's further lines stay in its column, so they cannot pass for another row.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut table = Table::new();
    table.load_style(NOTHING).add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell).replace('\t', " "))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// A table with a row for each item. Each column is a heading and a JSON pointer.
pub fn listing<const N: usize>(list: &Value, columns: [(&str, &str); N]) -> String {
    let row = |item: &Value| columns.map(|(_, pointer)| item.pointer(pointer).map(text).unwrap_or_default());
    table([columns.map(|(heading, _)| heading.to_owned())].into_iter().chain(items(list).iter().map(row)))
}

/// A row for each of these members that `value` has.
pub fn facts(value: &Value, wanted: &[(&str, &str)]) -> String {
    table(wanted.iter().filter_map(|(label, pointer)| match value.pointer(pointer)? {
        Value::Null | Value::Bool(false) => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Bool(true) => Some([label.to_string(), "yes".into()]),
        Value::String(text) => Some([label.to_string(), text.clone()]),
        other => Some([label.to_string(), format!("{other:#}")]),
    }))
}

pub fn envelope(envelope: &Value) -> String {
    let mut parts = vec![facts(
        envelope,
        &[
            ("Operation", "/id"),
            ("Tool", "/tool"),
            ("Status", "/status"),
            ("Outcome", "/outcome"),
            ("Report", "/report"),
            ("Evidence", "/evidence"),
            ("Replayed", "/replayed"),
            ("Edited", "/edited"),
            ("Record", "/record_id"),
            ("Error", "/error/message"),
            ("Summary", "/confirmation/summary"),
            ("Review at", "/confirmation/url"),
            ("Selection", "/selection/id"),
            ("Escalated", "/escalation/reason"),
            ("Runbook", "/escalation/runbook"),
            ("Resubmitted as", "/resubmitted_as"),
            ("Deleted", "/receipt/record"),
            ("Data", "/data"),
        ],
    )];
    if let Some(options) = envelope.pointer("/selection/options") {
        parts.push(listing(options, [("CHOICE", "/id"), ("LABEL", "/label")]));
    }
    if envelope["items"].is_array() {
        let columns = [
            ("ITEM", "/key"),
            ("OPERATION", "/id"),
            ("OUTCOME", "/outcome"),
            ("RECORD", "/record_id"),
            ("ERROR", "/error/message"),
        ];
        parts.push(listing(&envelope["items"], columns));
    }
    parts.push(text(&envelope["next"]["message"]));
    parts.join("\n\n")
}

pub fn failure(failure: &Failure, file: &str) -> String {
    let problems = failure.more.get("errors").map(items).unwrap_or_default();
    if problems.iter().any(|problem| problem.get("line").is_some()) {
        return Vec::from_iter(problems.iter().map(|problem| located(file, "error", problem))).join("\n");
    }
    let mut lines = vec![format!("error {}: {}", failure.code, failure.message)];
    // The message has the first.
    lines.extend(problems.iter().skip(1).map(|problem| match text(&problem["pointer"]).as_str() {
        "" => format!("    {}", text(&problem["message"])),
        pointer => format!("    at {pointer}, {}", text(&problem["message"])),
    }));
    lines.extend(failure.more.get("operation_id").map(|id| format!("The operation is {}.", text(id))));
    lines.push(failure.hint.clone());
    lines.join("\n")
}

/// A fault or a warning of a file, in the form that editors and terminals make a link of.
pub fn located(file: &str, severity: &str, problem: &Value) -> String {
    let place = problem.get("line").map(|line| format!(":{line}:{}", problem["column"])).unwrap_or_default();
    let code = if severity == "error" { format!(" {}", text(&problem["code"])) } else { String::new() };
    format!("{file}{place}: {severity}{code}: {}\n    {}", text(&problem["message"]), text(&problem["hint"]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_upstreams_text_cannot_move_the_cursor_or_forge_a_row() {
        let failed = json!({"outcome": "failed", "error": {"message": "no\u{1b}[2K\r\nOutcome  saved"}, "next": {"message": "Fix it."}});
        assert_eq!(
            envelope(&failed),
            "Outcome  failed\nError    no\\u{1b}[2K\\u{d}\n         Outcome  saved\n\nFix it."
        );
    }
}
