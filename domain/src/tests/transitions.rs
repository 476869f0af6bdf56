//! Every state against every event.

use super::*;
use crate::operation::Outcome;
use crate::operation::machine::Resolution;

/// For each state, the events that move it and where to. `+send` and `+read` are effects. Every
/// other event is refused if a person sent it, and changes nothing if the engine did.
const MOVES: &[(&str, &str)] = &[
    (
        "preparing",
        "due>preparing+read target>sending+send found>preparing absent>preparing nothing>preparing \
        differs>preparing alarming>preparing found_failed>failed cancel>cancelled",
    ),
    ("review", "due>expired confirm>sending+send reject>rejected refresh>review edit>review cancel>cancelled"),
    ("selecting", "due>expired select>review refresh>preparing+read cancel>cancelled"),
    ("queued", "due>sending+send cancel>cancelled"),
    ("paused", "due>paused cancel>cancelled"),
    ("sending", "due>escalated saved>saved accepted>escalated failed>failed retry>queued unknown>escalated"),
    (
        "resending",
        "due>in_doubt saved>saved accepted>in_doubt failed>in_doubt retry>in_doubt unknown>in_doubt \
        found>saved found_failed>resending absent>resending nothing>resending differs>resending target>resending \
        alarming>escalated escalate>escalated own>resending",
    ),
    (
        "in_doubt",
        "due>resending+send saved>saved accepted>in_doubt failed>failed retry>queued unknown>in_doubt \
        found>saved found_failed>failed absent>in_doubt nothing>in_doubt differs>in_doubt target>in_doubt alarming>escalated \
        escalate>escalated own>in_doubt recheck>in_doubt+read resolve_saved>saved resolve_failed>failed",
    ),
    (
        "escalated",
        "due>escalated saved>saved accepted>escalated failed>failed retry>queued unknown>escalated \
        found>saved found_failed>failed absent>escalated nothing>escalated differs>escalated target>escalated alarming>escalated \
        escalate>escalated own>escalated recheck>escalated resolve_saved>saved resolve_failed>failed",
    ),
    (
        "accepted",
        "due>accepted+read found>saved found_failed>failed differs>escalated \
        absent>accepted nothing>accepted target>accepted alarming>accepted",
    ),
    (
        "verifying",
        "due>verifying+read found>saved found_failed>unverified absent>unverified nothing>unverified \
        differs>unverified target>unverified alarming>unverified",
    ),
    (
        "unverified",
        "due>unverified+read found>saved found_failed>unverified absent>unverified nothing>unverified \
        differs>unverified target>unverified alarming>unverified escalate>unverified recheck>unverified+read",
    ),
    ("saved", "due>saved found>saved alarming>saved"),
    ("failed", "due>failed found>escalated alarming>failed"),
    (
        "resolved_saved",
        "due>saved saved>saved accepted>saved unknown>saved failed>escalated retry>escalated found>saved alarming>saved",
    ),
    (
        "resolved_failed",
        "due>failed saved>escalated accepted>escalated unknown>failed failed>failed retry>failed found>escalated alarming>failed",
    ),
    ("rejected", "due>rejected found>escalated alarming>rejected"),
    ("held", "due>held"),
    ("following_items", "due>following_items  cancel>cancelled"),
];

fn resolve(resolution: Resolution) -> Event {
    Event::Resolve { by: reviewer(), resolution }
}

fn resolve_saved() -> Event {
    resolve(Resolution::Saved { record_id: Some("1".into()), note: "seen".into() })
}

fn resolve_failed() -> Event {
    resolve(Resolution::Failed { note: "not there".into(), resubmitted_as: None })
}

fn state(name: &str) -> Bench {
    let plain = || Bench::new(&[]);
    match name {
        "preparing" => Bench::new(&[targeted()]),
        "selecting" => super::reviews::booking(&[]).found(super::reviews::slots("ab")),
        "review" => Bench::new(&[reviewed()]),
        "queued" => plain().answered(Verdict::not_sent("refused")),
        "paused" => {
            let mut bench = state("review");
            bench.config.pause.everything = true;
            bench.confirmed()
        }
        "sending" => plain(),
        "resending" => state("in_doubt").due(),
        "in_doubt" => Bench::new(&[keyed(), looked_up()]).answered(unknown()),
        "escalated" => plain().answered(unknown()),
        "accepted" => Bench::new(&[polled()]).answered(accepted()),
        "verifying" => Bench::new(&[verified()]).answered(saved()),
        "unverified" => state("verifying").found(nothing()),
        "saved" => plain().answered(saved()),
        "failed" => plain().answered(failed()),
        "resolved_saved" => state("escalated").on(resolve_saved()),
        "resolved_failed" => state("escalated").on(resolve_failed()),
        "rejected" => {
            let id = state("review").confirmation_id();
            state("review").on(Event::Reject { id, by: approver(), reason: "no".into() })
        }
        "held" => Bench::new(&[reviewed(), bulk("each")]).item(0),
        "following_items" => Bench::new(&[bulk("each")]),
        other => panic!("no state {other}"),
    }
}

fn events(bench: &Bench) -> Vec<(&'static str, Event)> {
    let (id, by) = (bench.confirmation_id(), reviewer);
    vec![
        ("due", Event::Due { revision: bench.operation.revision }),
        ("overtaken_due", Event::Due { revision: bench.operation.revision - 1 }),
        ("saved", bench.answer(saved())),
        ("accepted", bench.answer(accepted())),
        ("failed", bench.answer(failed())),
        ("retry", bench.answer(Verdict::not_sent("refused"))),
        ("unknown", bench.answer(unknown())),
        ("stranger", Event::Answered { attempt: AttemptId(1), verdict: Verdict::not_sent("never committed") }),
        ("target", bench.finding(target(json!({})))),
        ("found", bench.finding(Finding::Saved(record("1")))),
        ("found_failed", bench.finding(Finding::Failed { reason: "declined".into(), is_conclusive: true })),
        ("absent", bench.finding(Finding::Absent)),
        ("differs", bench.finding(Finding::Differs("other".into()))),
        ("alarming", bench.finding(Finding::Alarming("two".into()))),
        ("nothing", bench.finding(nothing())),
        ("item_moved", Event::ItemMoved),
        ("confirm", Event::Confirm { id, by: approver() }),
        ("wrong_confirm", Event::Confirm { id: ConfirmationId { nonce: id.nonce + 1, ..id }, by: approver() }),
        ("reject", Event::Reject { id, by: approver(), reason: "no".into() }),
        (
            "select",
            Event::Select {
                id: bench.operation.selection().map(|it| it.id.clone()).unwrap_or_default(),
                choice: "a".into(),
                by: by(),
            },
        ),
        (
            "edit",
            Event::Edit {
                id,
                by: approver(),
                arguments: json!({"quantity": 1}),
                files: Vec::new(),
                rivals: Box::default(),
            },
        ),
        ("refresh", Event::Refresh { by: by() }),
        ("cancel", Event::Cancel { by: by() }),
        ("escalate", Event::Escalate { by: by(), note: "look".into() }),
        ("own", Event::Own { by: by() }),
        ("recheck", Event::Recheck { by: by(), use_current_tool: false }),
        ("resolve_saved", resolve_saved()),
        ("resolve_failed", resolve_failed()),
    ]
}

/// Without a wildcard, so that a new event cannot be added without a thought for this table.
fn is_from_a_person(event: &Event) -> bool {
    match event {
        Event::Due { .. } | Event::Answered { .. } | Event::Read { .. } | Event::ItemMoved | Event::Restored => false,
        Event::Confirm { .. } | Event::Reject { .. } | Event::Refresh { .. } | Event::Cancel { .. } => true,
        Event::Select { .. }
        | Event::Edit { .. }
        | Event::KeepDraft { .. }
        | Event::Revive { .. }
        | Event::Escalate { .. }
        | Event::Own { .. }
        | Event::Recheck { .. }
        | Event::Resolve { .. } => true,
    }
}

fn describe(step: &Step) -> String {
    let (operation, progress) = (&step.operation, &step.operation.progress);
    let phase = match &progress.phase {
        Phase::Settled(settlement) => match (settlement.status.into(), settlement.outcome.into()) {
            ("completed", "saved-unverified") => "unverified",
            ("completed", outcome) => outcome,
            (status, _) => status,
        },
        _ if progress.escalation.is_some() => "escalated",
        Phase::Preparing => "preparing",
        Phase::Selecting(_) => "selecting",
        Phase::Review(_) => "review",
        Phase::Draft => "draft",
        Phase::Queued { .. } => "queued",
        Phase::Paused { .. } => "paused",
        Phase::Sending { .. } if progress.doubt.is_some() => "resending",
        Phase::Sending { .. } => "sending",
        Phase::InDoubt { .. } => "in_doubt",
        Phase::Accepted { .. } => "accepted",
        Phase::Verifying { .. } => "verifying",
        Phase::Held => "held",
        Phase::FollowingItems { .. } => "following_items",
    };
    assert!(
        operation.is_closed() || operation.due_at().is_some() || progress.escalation.is_some() || phase == "held",
        "forgotten: {progress:?}"
    );
    match step.effect {
        Some(Effect::Send { .. }) => format!("{phase}+send"),
        Some(Effect::Read { .. }) => format!("{phase}+read"),
        None => phase.to_owned(),
    }
}

#[test]
fn every_event_in_every_state_does_what_the_table_says() {
    let mut wrong = Vec::new();
    for (state_name, moves) in MOVES {
        let moves = Vec::from_iter(moves.split_whitespace().map(|entry| entry.split_once('>').unwrap()));
        let bench = state(state_name);
        assert!(moves.iter().all(|(listed, _)| events(&bench).iter().any(|(name, _)| name == listed)), "{state_name}");
        for (event_name, event) in events(&bench) {
            let mut bench = bench.clone();
            if event_name == "due" {
                bench.now = bench.now.max(bench.operation.due_at().unwrap_or(bench.now));
            }
            let got = match bench.decide(&event) {
                Ok(Some(step)) => describe(&step),
                Ok(None) => "ignored".into(),
                Err(_) => "refused".into(),
            };
            let otherwise = if is_from_a_person(&event) { "refused" } else { "ignored" };
            let wanted = moves.iter().find(|(name, _)| *name == event_name).map_or(otherwise, |(_, to)| to);
            wrong.extend((got != wanted).then(|| format!("{state_name} on {event_name}: {got}, not {wanted}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn after_a_restore_nothing_unsettled_is_sent_and_only_a_person_can_fail_it() {
    let states =
        ["preparing", "review", "selecting", "queued", "paused", "sending", "resending", "in_doubt", "escalated"];
    for name in states {
        let bench = state(name).on(Event::Restored);
        assert_eq!(bench.operation.outcome(), Outcome::Unknown, "{name}");
        assert!(matches!(bench.decide(&Event::Restored), Ok(None)), "{name}");
        for (event_name, event) in events(&bench).into_iter().filter(|(name, _)| *name != "resolve_failed") {
            let Ok(Some(step)) = bench.decide(&event) else { continue };
            let stays_unsent = matches!(step.operation.progress.phase, Phase::InDoubt { resend_at: None });
            assert!(stays_unsent || step.operation.outcome() == Outcome::Saved, "{name} on {event_name}");
        }
    }
    for name in ["accepted", "verifying"] {
        let bench = state(name).on(Event::Restored);
        assert_eq!(bench.operation.outcome(), Outcome::Unknown, "{name}");
        assert!(bench.due().found(Finding::Saved(record("1"))).operation.is_closed(), "{name}");
    }
    for name in ["unverified", "saved", "failed", "rejected"] {
        assert!(matches!(state(name).decide(&Event::Restored), Ok(None)), "{name}");
    }
}
