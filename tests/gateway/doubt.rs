//! Lost answers: resending, looking up, escalating and resolving.

use crate::support::*;

fn say(status: u16) -> Way {
    Way::Say(Reply::new(status, json!({"error": "no"})))
}

#[tokio::test]
async fn a_resend_is_the_same_bytes_under_our_own_key() {
    let generated = json!({"request": {"map": {"body": {"nonce": {"source": "generated", "generator": "uuid"}}}}});
    let (org, shop) = start(&[with_key(), generated]).await;
    shop.script([Way::Lose, say(409)]);
    org.call("k", order()).await.is(200, json!({"outcome": "saved", "record_id": "1"}));
    let writes = shop.writes();
    assert!(
        writes.len() == 3
            && writes.iter().all(|write| *write == writes[0])
            && writes[0].headers["idempotency-key"] != "k",
        "{writes:?}"
    );
    assert_eq!(shop.orders().len(), 1);
}

#[tokio::test]
async fn no_later_refusal_turns_doubt_into_failure() {
    let (org, shop) = start(&[with_key()]).await;
    shop.script([Way::Lose, say(401), say(400), say(429)]);
    let doubt = org
        .call("k", order())
        .await
        .is(202, json!({"status": "escalated", "error": {"code": "TOOL_EXECUTION_UNCERTAIN"}}));
    org.act(&doubt, "cancel", json!({})).await.refused(409, "STATE_CONFLICT");
    assert_eq!(shop.writes().len(), 4);
}

#[tokio::test]
async fn without_a_key_a_write_in_doubt_is_looked_up_and_never_sent_again() {
    let (org, shop) = start(&[look_up(), json!({"request": {"max_response_bytes": 1000}})]).await;
    let too_long = Way::Say(Reply::new(201, json!({"id": "x".repeat(1000)})));
    let redirect = |status, to| Way::Say(Reply::new(status, json!({})).with("location", to));
    shop.script([Way::Lose, redirect(307, "/orders"), redirect(303, "/orders/1"), too_long]);
    let found =
        org.call("lost", order()).await.is(200, json!({"outcome": "saved", "evidence": "look-up", "record_id": "1"}));
    assert_eq!(org.trail(&found).await, "received approved sent in_doubt settled");
    for (quantity, key) in ["redirected", "sent-to-another-record", "too-long"].iter().enumerate() {
        let doubt = org.begin(key, json!({"quantity": quantity})).await;
        let is_over = |trail: String| trail.contains("read read") || trail.contains("settled");
        eventually("two look-ups", async || is_over(org.trail(&doubt).await)).await;
        org.read(&doubt).await.is(200, json!({"status": "reconciling", "outcome": "unknown"}));
    }
    assert_eq!(shop.writes().len(), 4);
    assert!(shop.requests().iter().all(|request| request.target != "/orders/1"));
}

#[tokio::test]
async fn declared_absence_proves_failure_and_frees_the_guard() {
    let absence =
        json!({"behavior": {"reconcile": {"absence": {"after": "100ms", "complete_when": "!body.has_more"}}}});
    let (org, shop) = start(&[look_up(), absence]).await;
    shop.script([Way::Drop]);
    org.call("1", order()).await.is(424, json!({"outcome": "failed", "evidence": "look-up"}));
    org.call("2", order()).await.is(200, json!({"record_id": "1"}));
}

#[tokio::test]
async fn what_was_never_applied_is_retried_and_then_fails() {
    let (org, shop) = start(&[json!({"request": {"retry": {"attempts": 2, "backoff_ms": 10}}})]).await;
    shop.script([say(429)]);
    assert_eq!(org.trail(&org.call("k", order()).await).await, "received approved sent not_applied sent settled");
    org.register(&shop, &[json!({"request": {"url": format!("http://127.0.0.1:{}/", free_port()), "retry": {"attempts": 2, "backoff_ms": 10}}})]).await;
    assert!(
        org.call("refused", json!({}))
            .await
            .is(424, json!({}))
            .string("/error/message")
            .contains("Gave up after 2 attempts")
    );
}

#[tokio::test]
async fn a_reviewer_resolves_doubt_and_a_resubmission_needs_its_own_approval() {
    let (org, shop) = start(&[json!({"behavior": {"reconcile": {"runbook": "Ask the shop."}}})]).await;
    shop.script([Way::Lose, Way::Drop]);
    let lost = org
        .call("1", order())
        .await
        .is(202, json!({"escalation": {"runbook": "Ask the shop.", "reference": shop.orders()[0]["reference"]}}));
    org.act(&lost, "resolve", json!({"outcome": "saved", "note": " "})).await.refused(400, "INPUT_INVALID");
    org.act(&lost, "resolve", json!({"outcome": "saved", "record_id": "1", "note": "It is there."}))
        .await
        .is(200, json!({}));
    org.elsewhere()
        .call("1", order())
        .await
        .is(200, json!({"outcome": "saved", "evidence": "reviewer", "record_id": "1"}));

    let dropped = org.call("2", json!({"customer": "B"})).await;
    let failed = org
        .act(&dropped, "resolve", json!({"outcome": "failed", "note": "It is not.", "resubmit": true}))
        .await
        .is(200, json!({"outcome": "failed"}));
    let again = org
        .get(&format!("/v1/operations/{}", failed.string("/resubmitted_as")))
        .await
        .is(200, json!({"resubmission_of": dropped["id"]}));
    org.call("3", json!({"customer": "B"})).await.is(409, json!({"operation_id": again["id"]}));
    assert_eq!(shop.writes().len(), 2);
    org.confirm(&again).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.orders().len(), 2);
}

#[tokio::test]
async fn a_recheck_can_use_a_look_up_that_was_added_later() {
    let (org, shop) = start(&[]).await;
    shop.script([Way::Lose]);
    let doubt = org.call("k", order()).await;
    org.register(&shop, &[look_up()]).await;
    org.act(&doubt, "recheck", json!({})).await.is(200, json!({"status": "escalated"}));
    org.act(&doubt, "recheck", json!({"use_current_tool": true}))
        .await
        .is(200, json!({"outcome": "saved", "evidence": "look-up"}));
    assert_eq!(shop.writes().len(), 1);
}

#[tokio::test]
async fn an_agent_can_escalate_doubt_and_nothing_else() {
    let (org, shop) = start(&[look_up()]).await;
    let escalate = async |it: &Answer| {
        org.send(
            "POST",
            &format!("/v1/operations/{}/escalate", it.string("/id")),
            &org.agent,
            json!({"note": "Please look."}),
        )
        .await
    };
    escalate(&org.call("saved", json!({})).await).await.refused(409, "STATE_CONFLICT");
    shop.script([Way::Drop]);
    let doubt = org.until(&org.begin("k", order()).await, json!({"status": "reconciling"})).await;
    assert!(
        escalate(&doubt)
            .await
            .is(200, json!({"status": "escalated"}))
            .string("/escalation/reason")
            .contains("Please look.")
    );
}

#[tokio::test]
async fn an_open_circuit_holds_sends_until_its_reset() {
    let breaker = |reset_ms: u32| json!({"request": {"circuit_breaker": {"threshold": 2, "reset_ms": reset_ms}}});
    for (reset_ms, is_reset) in [(3_600_000, false), (100, true)] {
        let (org, shop) = start(&[breaker(reset_ms)]).await;
        shop.script([Way::Drop, say(503)]);
        for quantity in 0..2 {
            org.call(&quantity.to_string(), json!({"quantity": quantity}))
                .await
                .is(202, json!({"status": "escalated"}));
        }
        let next = org.begin("next", order()).await;
        if is_reset {
            org.until(&next, json!({"outcome": "saved"})).await;
        } else {
            assert_eq!(org.trail(&next).await, "received approved queued");
            org.act(&next, "cancel", json!({})).await.is(200, json!({"status": "cancelled"}));
        }
        assert_eq!(shop.orders().len(), usize::from(is_reset));
    }
}
