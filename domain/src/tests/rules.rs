//! The machine's rules that depend on time, configuration or more than one event.

use super::*;
use crate::operation::machine::Resolution;
use crate::refusal::Code;

fn with_secret() -> Value {
    json!({"request": {"auth": {"type": "bearer", "secret": "SHOP"}}})
}

fn change_secret(mut bench: Bench) -> Bench {
    bench.config.secret_versions.insert("SHOP".into(), 9);
    bench
}

fn confirm_code(bench: &Bench) -> Code {
    bench.decide(&Event::Confirm { id: bench.confirmation_id(), by: approver() }).unwrap_err().code
}

#[test]
fn a_confirmation_lapses_and_a_refresh_replaces_it_without_changing_the_request() {
    let lapsed = Bench::new(&[reviewed()]).after(300);
    assert_eq!(confirm_code(&lapsed), Code::ConfirmationStale);
    let fresh = lapsed.clone().on(Event::Refresh { by: reviewer() });
    assert_ne!(fresh.confirmation_id(), lapsed.confirmation_id());
    assert_eq!(fresh.operation.plan, lapsed.operation.plan);
    assert_eq!(fresh.confirmed().attempts.len(), 1);
}

#[test]
fn a_changed_tool_or_secret_needs_a_new_review_even_if_a_rule_would_now_approve() {
    let mut edited = Bench::new(&[reviewed(), with_secret()]);
    let rotated = change_secret(edited.clone());
    edited.change_tool(&[]);
    for stale in [edited, rotated] {
        assert_eq!(confirm_code(&stale), Code::ConfirmationStale);
        let again = stale.clone().woken();
        assert_eq!((again.state(), again.attempts.len()), ("needs_confirmation pending".into(), 0));
        assert_ne!(again.operation.plan.upstream_key, stale.operation.plan.upstream_key);
    }
}

#[test]
fn an_approval_does_not_outlast_a_change_made_while_it_waited() {
    let mut bench = Bench::new(&[reviewed()]);
    bench.hold = Some(Duration::from_secs(1));
    let mut queued = bench.confirmed();
    queued.hold = None;
    let (mut edited, mut revoked, mut removed) = (queued.clone(), queued.clone(), queued);
    edited.change_tool(&[reviewed(), json!({"request": {"url": "https://shop.test/elsewhere"}})]);
    revoked.config.live_keys.clear();
    removed.config.tools.clear();
    let ends = [edited, revoked, removed].map(|bench| bench.due()).map(|bench| (bench.state(), bench.attempts.len()));
    assert_eq!(
        ends,
        ["needs_confirmation pending", "cancelled failed", "cancelled failed"].map(|state| (state.into(), 0))
    );
}

#[test]
fn a_request_that_was_altered_in_the_ledger_is_not_sent() {
    let mut queued = Bench::new(&[reviewed()]).confirmed().answered(Verdict::not_sent("refused"));
    let prepared = Arc::make_mut(&mut queued.operation.plan).prepared.as_mut().unwrap();
    prepared.request.as_mut().unwrap().body = r#"{"quantity":200}"#.into();
    let ended = queued.due();
    assert_eq!((ended.state(), ended.attempts.len()), ("cancelled failed".into(), 1));
}

#[test]
fn retries_end_in_failure_only_if_no_attempt_was_in_doubt() {
    let twice = [keyed(), json!({"request": {"retry": {"attempts": 2}}})];
    let refused = || Verdict::not_sent("refused");
    assert_eq!(Bench::new(&twice).answered(refused()).due().answered(refused()).state(), "completed failed");
    assert_eq!(Bench::new(&twice).answered(unknown()).due().answered(refused()).state(), "escalated unknown");
    assert_eq!(Bench::new(&twice).answered(unknown()).due().answered(failed()).state(), "escalated unknown");
    let conclusive = Verdict::Failed { reason: "replayed".into(), is_conclusive: true };
    assert_eq!(Bench::new(&twice).answered(unknown()).due().answered(conclusive).state(), "completed failed");
}

#[test]
fn retry_after_outweighs_the_backoff() {
    let bench = Bench::new(&[]).answered(Verdict::Retry {
        reason: "busy".into(),
        is_conclusive: false,
        after: Some(Duration::from_secs(90)),
    });
    assert_eq!(bench.operation.due_at(), Some(bench.now + Duration::from_secs(90)));
}

#[test]
fn a_resend_needs_its_whole_timeout_in_the_window_and_the_same_secret() {
    let in_doubt = Bench::new(&[keyed(), with_secret()]).answered(unknown());
    assert_eq!(in_doubt.clone().after(269).woken().attempts.len(), 2);
    for unsafe_to_resend in [in_doubt.clone().after(270).woken(), change_secret(in_doubt).due()] {
        assert_eq!((unsafe_to_resend.state(), unsafe_to_resend.attempts.len()), ("escalated unknown".into(), 1));
    }
}

#[test]
fn a_pause_holds_resends_and_not_look_ups() {
    let mut bench = Bench::new(&[keyed(), looked_up()]).answered(unknown());
    bench.config.pause.everything = true;
    let bench = bench.after(3).woken();
    assert_eq!((bench.attempts.len(), bench.last_read.is_some()), (1, true));
}

#[test]
fn absence_is_proof_only_late_enough_and_under_the_same_secret_and_tool() {
    let early = Bench::new(&[looked_up(), with_secret()]).answered(unknown());
    // It began too soon, however late its answer comes.
    let waiting = early.after(100).found(Finding::Absent);
    assert_eq!(waiting.state(), "reconciling unknown");
    assert_eq!(waiting.clone().due().found(Finding::Absent).state(), "completed failed");
    assert_eq!(change_secret(waiting.clone()).due().found(Finding::Absent).state(), "reconciling unknown");
    let mut edited = waiting;
    edited.change_tool(&[looked_up(), with_secret()]);
    let rechecked = edited.on(Event::Recheck { by: reviewer(), use_current_tool: true });
    assert_eq!(rechecked.found(Finding::Absent).state(), "reconciling unknown");
}

#[test]
fn doubt_escalates_in_time_and_a_later_look_up_still_settles_it() {
    let escalated = Bench::new(&[looked_up()]).answered(unknown()).found(nothing()).after(900).woken();
    assert_eq!(escalated.state(), "escalated unknown");
    assert_eq!(escalated.found(nothing()).due().found(Finding::Saved(record("1"))).state(), "completed saved");
}

#[test]
fn a_late_answer_with_another_record_reopens_the_operation() {
    let seen = Resolution::Saved { record_id: Some("2".into()), note: "seen".into() };
    let resolved = Bench::new(&[keyed(), json!({"request": {"retry": {"attempts": 1}}})])
        .due()
        .on(Event::Resolve { by: reviewer(), resolution: seen });
    assert!(!resolved.operation.is_final());
    assert_eq!(resolved.answered(saved()).state(), "escalated unknown");
}

#[test]
fn polling_that_outlasts_its_limit_is_unknown_and_goes_on() {
    let late = Bench::new(&[polled()]).answered(accepted()).after(3600).woken();
    assert_eq!(late.state(), "escalated unknown");
    assert_eq!(late.found(Finding::Saved(record("1"))).state(), "completed saved");
}

#[test]
fn a_failed_job_says_nothing_of_an_earlier_attempt_in_doubt() {
    let polling = Bench::new(&[polled(), keyed()]).answered(unknown()).due().answered(accepted()).due();
    let ended = polling.found(Finding::Failed { reason: "refused".into(), is_conclusive: false });
    assert_eq!((ended.state(), ended.attempts.len()), ("escalated unknown".into(), 2));
}

#[test]
fn three_mismatches_escalate_a_write_that_stays_unverified_and_is_not_repeated() {
    let differs = || Finding::Differs("other".into());
    let twice =
        Bench::new(&[verified()]).answered(saved()).found(differs()).due().found(nothing()).due().found(differs());
    assert!(twice.operation.progress.escalation.is_none());
    let thrice = twice.due().found(differs());
    assert!(thrice.operation.progress.escalation.is_some());
    assert_eq!((thrice.state(), thrice.attempts.len()), ("completed saved-unverified".into(), 1));
}

#[test]
fn a_target_is_read_again_before_sending_and_a_change_needs_a_new_review() {
    let approved = Bench::new(&[targeted(), reviewed()]).found(target(json!({"total": 1}))).confirmed();
    assert!(approved.attempts.is_empty());
    assert_eq!(approved.clone().found(target(json!({"total": 1}))).attempts.len(), 1);
    let changed = approved.found(target(json!({"total": 2})));
    assert_eq!((changed.state(), changed.attempts.len()), ("needs_confirmation pending".into(), 0));
}

#[test]
fn held_items_end_with_their_parent_and_are_sent_only_after_its_approval() {
    let held = Bench::new(&[reviewed(), bulk("each")]);
    assert!(held.item(0).woken().attempts.is_empty());
    let rejected = held.clone().on(Event::Reject { id: held.confirmation_id(), by: approver(), reason: "no".into() });
    assert_eq!([rejected.item(0).state(), rejected.item(1).state()], ["rejected failed"; 2]);
    let approved = held.confirmed();
    assert_eq!((approved.attempts.len(), approved.item(1).due().attempts.len()), (0, 1));
}

#[test]
fn a_native_bulk_write_hands_each_item_its_doubt_and_then_its_late_answer() {
    let in_doubt = Bench::new(&[bulk("native")]).due();
    assert_eq!([in_doubt.state(), in_doubt.item(0).state(), in_doubt.item(1).state()], ["escalated unknown"; 3]);
    let answered = in_doubt.answered(Verdict::Items(vec![saved(), failed()]));
    assert_eq!(
        [answered.state(), answered.item(0).state(), answered.item(1).state()],
        ["completed partial", "completed saved", "completed failed"]
    );
}

#[test]
fn a_settled_parent_follows_an_item_that_is_reopened() {
    let mut parent = Bench::new(&[bulk("native")]).answered(Verdict::Items(vec![saved(), failed()]));
    parent.items[1] = Arc::new(parent.item(1).found(Finding::Saved(record("2"))).operation);
    assert_eq!(parent.on(Event::ItemMoved).state(), "escalated unknown");
}

#[test]
fn absence_proves_nothing_of_a_write_that_the_upstream_acknowledged() {
    let unfinished = |needs_a_person| Verdict::Unfinished { reason: "202".into(), needs_a_person };
    let waiting = Bench::new(&[looked_up()]).answered(unfinished(false)).found(nothing()).after(100).woken();
    assert_eq!(waiting.found(Finding::Absent).state(), "reconciling unknown");
    let lost_track = Bench::new(&[keyed(), looked_up()]).answered(unfinished(true));
    assert_eq!((lost_track.state(), lost_track.after(100).woken().attempts.len()), ("escalated unknown".into(), 1));
}

#[test]
fn an_items_refusal_after_doubt_is_not_failure() {
    let resent = Bench::new(&[bulk("native"), keyed()]).answered(unknown());
    let answered = resent
        .on(Event::Escalate { by: reviewer(), note: "look".into() })
        .due()
        .answered(Verdict::Items(vec![saved(), failed()]));
    assert_eq!([answered.item(0).state(), answered.item(1).state()], ["completed saved", "escalated unknown"]);
}

#[test]
fn several_matches_stay_before_a_person_whatever_is_answered_later() {
    let alarmed = Bench::new(&[keyed(), looked_up()]).answered(unknown()).due().found(Finding::Alarming("two".into()));
    let ended = alarmed.answered(saved());
    assert!(ended.operation.progress.escalation.is_some() && !ended.operation.is_closed());
    let seen = Resolution::Saved { record_id: None, note: "removed one".into() };
    assert!(ended.on(Event::Resolve { by: reviewer(), resolution: seen }).operation.is_closed());
}

#[test]
fn a_read_back_that_contradicts_a_reviewer_reopens_the_operation() {
    let reading = Bench::new(&[verified()])
        .answered(saved())
        .found(nothing())
        .on(Event::Escalate { by: reviewer(), note: "look".into() })
        .due();
    let resolved = reading.on(Event::Resolve {
        by: reviewer(),
        resolution: Resolution::Failed { note: "gone".into(), resubmitted_as: None },
    });
    assert_eq!(resolved.found(Finding::Saved(record("1"))).state(), "escalated unknown");
}

#[test]
fn a_job_or_record_of_the_same_number_proves_nothing_under_another_secret() {
    let done = || Finding::Saved(Record { data: Some(Json::of(&json!({"owner": "another"}))), ..record("1") });
    let polling = Bench::new(&[polled(), with_secret()]).answered(accepted()).due();
    assert_eq!(polling.clone().found(done()).state(), "completed saved");
    assert_eq!(change_secret(polling).found(done()).state(), "escalated unknown");

    let verifying = Bench::new(&[verified(), with_secret()]).answered(saved());
    for reading in [verifying.clone(), verifying.found(nothing()).due()] {
        let read = change_secret(reading).found(done());
        assert_eq!((read.state(), read.operation.is_closed()), ("completed saved-unverified".into(), true));
        assert_eq!(read.operation.settlement().unwrap().record, record("1"));
    }
}

#[test]
fn absence_is_counted_from_the_end_of_an_attempt_that_outlived_its_lease() {
    let expired = Bench::new(&[looked_up()]).due().after(120);
    assert_eq!(expired.clone().due().found(Finding::Absent).state(), "completed failed");
    let ended = expired.answered(unknown()).due().found(Finding::Absent);
    assert_eq!(ended.state(), "reconciling unknown");
    assert_eq!(ended.after(60).due().found(Finding::Absent).state(), "completed failed");
}

#[test]
fn late_evidence_of_a_write_reopens_what_was_settled_as_failed() {
    let failed = Bench::new(&[looked_up()]).due().after(120).due().found(Finding::Absent);
    assert_eq!(failed.state(), "completed failed");
    assert_eq!(failed.answered(saved()).state(), "escalated unknown");
}
