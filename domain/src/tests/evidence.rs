//! What each kind of answer proves.

use super::*;
use crate::evidence::{Answer, Exchange, judge_read, judge_write};
use crate::privacy::Redactor;

fn answer(status: u16, headers: &[(&str, &str)], body: &str) -> Exchange {
    let mut redactor = Redactor::default();
    redactor.add("s3cret");
    let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    Exchange::Answered(Answer::new(status, headers, body.as_bytes(), Timestamp::from_millis(784_111_777_000), redactor))
}

fn verdict(changes: &[Value], exchange: Exchange) -> Verdict {
    let bench = Bench::new(changes);
    judge_write(&bench.operation, bench.tool(), exchange)
}

fn kind(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Saved { is_complete: true, .. } => "saved".into(),
        Verdict::Saved { .. } => "unverified".into(),
        Verdict::Accepted { .. } => "accepted".into(),
        Verdict::Failed { .. } | Verdict::Stale { .. } => "failed".into(),
        Verdict::Retry { .. } => "retry".into(),
        Verdict::Unknown { .. } | Verdict::Unfinished { .. } => "unknown".into(),
        Verdict::Items(items) => Vec::from_iter(items.iter().map(kind)).join(" "),
    }
}

#[test]
fn every_status_has_its_default_reading() {
    let bench = Bench::new(&[]);
    for status in 100..600 {
        let wanted = match status {
            200 | 201 | 204 => "saved",
            429 => "retry",
            408 | 425 | 499 => "unknown",
            400..500 => "failed",
            _ => "unknown",
        };
        assert_eq!(
            kind(&judge_write(&bench.operation, bench.tool(), answer(status, &[], r#"{"id": 7}"#))),
            wanted,
            "{status}"
        );
    }
}

#[test]
fn a_200_is_saved_only_with_its_id_and_no_sign_of_an_error() {
    for (status, body, wanted) in [
        (200, r#"{"id": 7, "ok": false}"#, "unknown"),
        (200, "\u{feff}{\"id\": 7, \"success\": false}", "unknown"),
        (200, r#"{"id": 7, "errors": [{}]}"#, "unknown"),
        (200, r#"{"id": 7, "error": "no"}"#, "unknown"),
        (200, r#"{"id": 7, "errors": [], "error": null}"#, "saved"),
        (200, r#"{"id": null}"#, "unknown"),
        (200, "<html>", "unknown"),
        (201, r#"{"id": 7, "id": 7, "note": "\u0000"}"#, "saved"),
        (201, r#"{"id": 7, "$serde_json::private::Number": "z"}"#, "unverified"),
        (201, "<html>", "unverified"),
        (204, "", "unverified"),
    ] {
        assert_eq!(kind(&verdict(&[], answer(status, &[], body))), wanted, "{status} {body}");
    }
}

#[test]
fn rules_come_first_and_one_that_cannot_be_evaluated_means_unknown() {
    let rules = [json!({"response": {"rules": [
        {"when": "status == 403 && 'retry-after' in headers", "outcome": "retry"},
        {"when": "status == 420", "outcome": "retry", "retry_after": {"source": "body", "path": "$.wait"}},
        {"when": "body.ok == false", "outcome": "failed", "message_path": "$.error"},
    ]}})];
    let limited = verdict(&rules, answer(403, &[("retry-after", "Sun, 06 Nov 1994 08:50:37 GMT")], ""));
    std::assert_matches!(limited, Verdict::Retry { after: Some(after), .. } if after.as_secs() == 60);
    assert!(
        matches!(verdict(&rules, answer(420, &[], r#"{"wait": 7}"#)), Verdict::Retry { after: Some(after), .. } if after.as_secs() == 7)
    );
    let refused = verdict(&rules, answer(200, &[], r#"{"ok": false, "error": "closed"}"#));
    assert_eq!(refused, Verdict::Failed { reason: "The upstream answered 200: closed".into(), is_conclusive: false });
    assert_eq!(kind(&verdict(&rules, answer(400, &[], "<html>"))), "unknown");
}

#[test]
fn data_is_trimmed_and_cleared_of_secrets_and_private_fields() {
    let body = r#"{"id": 9007199254740993, "card": {"pin": 4711, "note": "key s3\u0063ret"}, "more": 1}"#;
    let response = [
        json!({"response": {"data": {"id": "$.id", "card": "$.card", "renamed": "$.card.pin"}, "private_fields": ["pin"]}}),
    ];
    let Verdict::Saved { record, .. } = verdict(&response, answer(201, &[], body)) else { panic!() };
    assert_eq!(record.id.unwrap(), "9007199254740993");
    assert_eq!(record.data.unwrap().text(), r#"{"card":{"note":"key [hidden]"},"id":9007199254740993}"#);
    for body in [body, "pin=4711 s3cret"] {
        let failure = format!("{:?}", verdict(&response, answer(400, &[], body)));
        assert!(!failure.contains("4711") && !failure.contains("s3cret"), "{failure}");
    }
}

#[test]
fn a_polling_address_is_followed_only_on_the_same_origin() {
    let polling_address = |location| match verdict(&[polled()], answer(202, &[("location", location)], "")) {
        Verdict::Accepted { leads, .. } => leads.poll_url,
        _ => None,
    };
    assert_eq!(polling_address("jobs/1").as_deref(), Some("https://shop.test/jobs/1"));
    for elsewhere in
        ["//other.test/jobs/1", "http://shop.test/jobs/1", "https://shop.test:8443/", "https://me@shop.test/", ""]
    {
        assert_eq!(polling_address(elsewhere), None, "{elsewhere}");
    }
}

#[test]
fn a_native_bulk_answer_is_read_by_position_and_only_if_it_is_whole() {
    let read = |status, body| kind(&verdict(&[bulk("native")], answer(status, &[], body)));
    assert_eq!(read(207, r#"{"results": [{"id": 1}, {"id": 2, "error": "no"}]}"#), "saved unknown");
    assert_eq!(read(200, r#"{"results": [{"id": 1}]}"#), "unknown");
    assert_eq!(read(422, r#"{"results": [{"id": 1}, {"id": 2}]}"#), "failed");
}

#[test]
fn a_look_up_proves_absence_only_from_a_whole_list_that_could_be_judged() {
    let bench = Bench::new(&[looked_up()]);
    for (status, body, wanted) in [
        (200, r#"{"orders": [{"id": 1, "quantity": 2}, {"id": 2, "quantity": 3}], "more": true}"#, "Saved"),
        (200, r#"{"orders": [{"id": 1, "quantity": 2}, {"id": 2, "quantity": 2}], "more": false}"#, "Alarming"),
        (200, r#"{"orders": [{"id": 2, "quantity": 3}], "more": false}"#, "Absent"),
        (200, r#"{"orders": [], "more": true}"#, "Nothing"),
        (200, r#"{"orders": []}"#, "Nothing"),
        (200, r#"{"orders": [{"id": 2}], "more": false}"#, "Nothing"),
        (200, r#"{"orders": [], "more": false, "error": "index offline"}"#, "Nothing"),
        (200, r#"{"more": false}"#, "Nothing"),
        (503, r#"{"orders": [], "more": false}"#, "Nothing"),
    ] {
        let finding =
            format!("{:?}", judge_read(Purpose::LookUp, &bench.operation, bench.tool(), answer(status, &[], body)));
        assert!(finding.starts_with(wanted), "{body}: {finding}");
    }
}

#[test]
fn a_read_back_tells_a_mismatch_from_a_failed_read() {
    let bench =
        Bench::new(&[verified(), json!({"behavior": {"verify": {"expect": "body.quantity == args.quantity"}}})]);
    for (status, body, wanted) in [
        (200, r#"{"quantity": 2.0}"#, "Saved"),
        (200, r#"{"quantity": 3}"#, "Differs"),
        (404, "", "Differs"),
        (429, "", "Nothing"),
    ] {
        let finding =
            format!("{:?}", judge_read(Purpose::Verify, &bench.operation, bench.tool(), answer(status, &[], body)));
        assert!(finding.starts_with(wanted), "{status} {body}: {finding}");
    }
}

#[test]
fn a_private_input_that_is_echoed_under_another_name_is_hidden() {
    let bench =
        Bench::admit(tool(&[json!({"response": {"private_fields": ["extra"]}})]), json!({"extra": "lock-4711"}))
            .unwrap();
    for status in [201, 409] {
        let verdict =
            judge_write(&bench.operation, bench.tool(), answer(status, &[], r#"{"id": 1, "note": "token lock-4711"}"#));
        assert!(format!("{verdict:?}").contains("token [hidden]"), "{verdict:?}");
    }
}

#[test]
fn an_echoed_credential_is_hidden_however_its_name_is_spelled() {
    for name in ["password", ":password", "API-Key", "pass\"word", "pass\nword"] {
        let bench = Bench::admit(tool(&[]), json!({"extra": {name: "lock-4711"}})).unwrap();
        let verdict = judge_write(&bench.operation, bench.tool(), answer(409, &[], "bad value lock-4711"));
        assert!(format!("{verdict:?}").contains("bad value [hidden]"), "{name}: {verdict:?}");
    }
}
