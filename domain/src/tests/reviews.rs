//! Dependencies, edits, policies and several approvers, and that only approved bytes are ever sent.

use proptest::prelude::*;

use super::*;
use crate::compile::{check_policies, load_policies};
use crate::evidence::Offer;
use crate::refusal::Code;

fn booking_tool(changes: &[Value]) -> Vec<Value> {
    let select = json!({"items_path": "$.slots", "id_path": "$.id", "facts": {"time": "$.id"}});
    let dependency = json!({"depends_on": [{"tool": "slots", "select": select, "map": {"$.id": "$.token"}}], "behavior": {"recovery": {"refresh_dependency": "slots"}}});
    [&[reviewed(), dependency], changes].concat()
}

pub fn booking(changes: &[Value]) -> Bench {
    Bench::new(&booking_tool(changes))
}

pub fn slots(ids: &str) -> Finding {
    let offer = |id| Offer {
        choice: Some(String::from(id)),
        label: None,
        item: Json::of(&json!({"id": id, "token": format!("token-{id}")})),
        is_other: false,
    };
    Finding::Offers(ids.chars().map(offer).collect())
}

fn body(bench: &Bench) -> Value {
    serde_json::from_slice(&bench.operation.plan.request().unwrap().body).unwrap()
}

fn set_policies(bench: &mut Bench, policies: Value) {
    let stored = check_policies(json!({"policies": policies}).to_string().as_bytes()).unwrap();
    bench.config.policies = load_policies(&stored, bench.config.policies.version + 1).unwrap();
}

fn member(name: &str, group: &str) -> Approver {
    Approver { actor: Actor::Member(name.into()), groups: vec![group.into()], session: None }
}

fn confirm(bench: &Bench, by: Approver) -> Event {
    Event::Confirm { id: bench.confirmation_id(), by }
}

fn select(bench: &Bench, choice: &str) -> Event {
    Event::Select {
        id: bench.operation.selection().map(|it| it.id.clone()).unwrap_or_default(),
        choice: choice.into(),
        by: reviewer(),
    }
}

fn edit(bench: &Bench, by: Approver, quantity: u8) -> Event {
    Event::Edit {
        id: bench.confirmation_id(),
        by,
        arguments: json!({"quantity": quantity}),
        files: Vec::new(),
        rivals: Box::default(),
    }
}

#[test]
fn a_refresh_keeps_the_choice_while_it_is_offered() {
    let offered = booking(&[]).found(slots("ab"));
    assert_eq!(offered.decide(&select(&offered, "z")).unwrap_err().code, Code::InputSelectionInvalid);
    assert_eq!(offered.clone().after(60).decide(&select(&offered, "b")).unwrap_err().code, Code::InputSelectionStale);
    let lapsed = offered.clone().on(select(&offered, "b")).after(60);
    assert_eq!(lapsed.decide(&confirm(&lapsed, approver())).unwrap_err().code, Code::ConfirmationStale);
    let reading = lapsed.on(Event::Refresh { by: reviewer() });
    assert_eq!(body(&reading.clone().found(slots("abc")))["id"], "token-b");
    assert_eq!(reading.found(slots("ac")).state(), "needs_selection pending");
}

#[test]
fn recovery_asks_a_person_three_times_at_most_and_never_after_doubt() {
    let stale = || Verdict::Stale { reason: "taken".into() };
    let mut bench =
        booking(&[keyed(), json!({"behavior": {"confirmation": {"auto_approve": true}}})]).found(slots("a"));
    assert_eq!(bench.clone().answered(unknown()).due().answered(stale()).state(), "reconciling unknown");
    for attempts in 1..=3 {
        bench = bench.answered(stale()).found(slots("b"));
        assert_eq!((bench.state(), bench.attempts.len()), ("needs_confirmation pending".into(), attempts));
        bench = bench.confirmed();
    }
    assert_eq!(bench.answered(stale()).state(), "completed failed");
}

#[test]
fn a_dependency_that_expires_after_the_approval_needs_another() {
    let mut held = booking(&[]).found(slots("a"));
    held.hold = Some(Duration::from_secs(90));
    let mut queued = held.confirmed();
    queued.hold = None;
    let again = queued.due().found(slots("a"));
    assert_eq!((again.state(), again.attempts.len()), ("needs_confirmation pending".into(), 0));
}

#[test]
fn two_approvals_come_from_two_members_of_the_group_who_did_not_edit() {
    let mut bench = Bench::new(&[reviewed()]);
    set_policies(&mut bench, json!([{"name": "two", "review": {"approvals": 2, "group": "Finance"}}]));
    assert_eq!(bench.decide(&confirm(&bench, approver())).unwrap_err().code, Code::ConfirmationStale);
    let bench = bench.woken();
    let bench = bench.clone().on(edit(&bench, member("editor", "finance"), 9));
    let bench = bench.clone().on(confirm(&bench, member("first", "finance"))).on(Event::Refresh { by: reviewer() });
    for other in [member("editor", "finance"), member("outsider", "sales")] {
        assert_eq!(bench.decide(&confirm(&bench, other)).unwrap_err().code, Code::Forbidden);
    }
    assert!(bench.clone().on(confirm(&bench, member("first", "finance"))).attempts.is_empty());
    assert_eq!(bench.clone().on(confirm(&bench, member("second", "finance"))).attempts.len(), 1);
}

#[test]
fn a_condition_or_sum_that_cannot_be_evaluated_falls_on_the_safe_side() {
    for (policy, end) in [
        (json!({"when": "vars.cents > 5", "deny": "No."}), "rejected failed"),
        (json!({"when": "args.quantity", "review": {}}), "needs_confirmation pending"),
        (json!({"budget": {"sum": "-args.quantity", "limit": 10, "per": "1h"}}), "rejected failed"),
        (
            json!({"budget": {"sum": "args.missing", "limit": 10, "per": "1h", "over": "review"}}),
            "needs_confirmation pending",
        ),
        (json!({"when": "tool.id != 'order' || agent.name != 'agent'", "deny": "No."}), "executing pending"),
        (json!({"effects": ["destructive"], "deny": "No."}), "executing pending"),
    ] {
        let (mut queued, mut policy) = (Bench::new(&[]).answered(Verdict::not_sent("refused")), policy);
        policy["name"] = "late".into();
        set_policies(&mut queued, json!([policy]));
        let judged = queued.due();
        assert_eq!(
            (judged.state().as_str(), judged.attempts.len()),
            (end, 1 + usize::from(end == "executing pending")),
            "{policy}"
        );
    }
}

#[test]
fn a_bad_policy_file_is_refused_whole_with_each_place() {
    let refusal =
        check_policies(b"policies:\n  - {name: a, when: tool == 'x', deny: No.}\n  - {name: b, reveiw: {}}\n")
            .unwrap_err();
    assert_eq!(
        Vec::from_iter(refusal.errors.iter().map(|it| it.position.map(|at| (at.line, at.column)).unwrap())),
        [(2, 21), (3, 5), (3, 15)]
    );
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn whatever_is_sent_is_what_its_approvers_saw(has_dependency: bool, history in proptest::collection::vec((0..16u8, 0..3u8), 0..40)) {
        let file = |version: usize| {
            let changed = [json!({"request": {"url": format!("https://shop.test/v{version}")}})];
            if has_dependency { booking_tool(&changed) } else { [&[reviewed()], &changed[..]].concat() }
        };
        let mut bench = Bench::new(&file(1));
        // Each confirmation that has been shown with its request, and each approval that was taken.
        let (mut shown, mut approved, mut needed) = (Vec::new(), Vec::new(), 1);
        for (happening, pick) in history {
            shown.extend(bench.operation.confirmation().map(|it| (it.id, it.expires_at, bench.operation.plan.request().cloned())));
            // A reviewer may be looking at an earlier page.
            let page = shown.iter().rev().nth(usize::from(pick == 2) * 3).cloned();
            let who = member(&format!("member {}", happening % 2), "any");
            let event = match (happening, &page) {
                (0..4, Some((id, ..))) => Event::Confirm { id: *id, by: who.clone() },
                (4, _) => edit(&bench, member("editor", "any"), pick),
                (5, _) => Event::Refresh { by: reviewer() },
                (6, _) if pick == 0 => Event::Cancel { by: reviewer() },
                (7, _) => select(&bench, "a"),
                (8 | 9, _) => bench.finding(slots(["a", "b", "ab"][usize::from(pick)])),
                (10, _) => bench.answer(if pick == 0 { Verdict::Stale { reason: "taken".into() } } else { Verdict::not_sent("refused") }),
                (11, _) => Event::Due { revision: bench.operation.revision },
                (other, _) => {
                    match other {
                        12 => bench = bench.after(u64::from(pick) * 160),
                        13 => bench.change_tool(&file(bench.versions.len() + 1)),
                        14 => bench.hold = (pick == 0).then_some(Duration::from_secs(1)),
                        15 => {
                            needed = usize::from(pick).max(1);
                            set_policies(&mut bench, json!([{"name": "quorum", "review": {"approvals": needed}}]));
                        }
                        _ => {}
                    }
                    continue;
                }
            };
            let Ok(Some(step)) = bench.decide(&event) else { continue };
            if let (Event::Confirm { .. }, Some((_, expires_at, request))) = (&event, page) {
                prop_assert!(bench.now < expires_at, "an expired confirmation was taken");
                approved.push((who.actor, request));
            }
            if matches!(step.effect, Some(Effect::Send { .. })) {
                let sent = step.operation.plan.request();
                let mut approvers = Vec::from_iter(approved.iter().filter(|(_, request)| request.as_ref() == sent).map(|(who, _)| who.to_string()));
                approvers.sort();
                approvers.dedup();
                prop_assert!(approvers.len() >= needed, "{sent:?} was approved by {approvers:?}");
                let current = format!("/v{}", bench.versions.len());
                prop_assert!(sent.is_some_and(|request| request.url.ends_with(&current)), "sent under an old tool");
            }
            bench.commit(step);
        }
    }
}

#[test]
fn an_edit_cannot_move_a_hidden_value_to_another_row() {
    let original = json!({"note": "a", "users": [{"name": "a", "password": "A"}, {"name": "b", "password": "B"}]});
    let edit = |first: &str, second: &str| {
        let row = |name| json!({"name": name, "password": crate::privacy::MASK});
        let mut edited = json!({"note": "b", "users": [row(first), row(second)]});
        crate::privacy::unmask(&mut edited, &original).ok().map(|()| edited["users"].clone())
    };
    assert_eq!(edit("a", "b").as_ref(), Some(&original["users"]));
    assert_eq!(edit("b", "a"), None);
}
