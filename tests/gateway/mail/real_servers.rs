//! Sending through Dovecot's submission server, and settling doubt from its mailbox, over TLS.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::{StreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::dovecot::{Dovecot, MAIL_PASSWORD};
use super::{parse, sent};
use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Cut {
    Never,
    /// As this turn begins. Each change of speaker is a turn, in the TLS handshake too.
    AtTurn(usize),
    OnceDelivered,
}

/// A relay to `port` that drops the first connection as the turn begins that `is_cut` picks. Later ones pass.
/// Returns its own port, and how many turns the first connection has had.
async fn cutting(port: u16, is_cut: impl Fn(usize) -> bool + Send + Sync + 'static) -> (u16, Arc<AtomicUsize>) {
    let (listener, seen) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let answer = (listener.local_addr().unwrap().port(), Arc::clone(&seen));
    let pass = async move |mut client: TcpStream, is_first: bool| -> std::io::Result<()> {
        let (mut server, mut up, mut down) = (TcpStream::connect(("127.0.0.1", port)).await?, [0; 16384], [0; 16384]);
        let mut last_speaker = "";
        loop {
            let (speaker, bytes, to) = tokio::select! {
                count = client.read(&mut up) => ("client", &up[..count?], &mut server),
                count = server.read(&mut down) => ("server", &down[..count?], &mut client),
            };
            let is_new_turn = std::mem::replace(&mut last_speaker, speaker) != speaker;
            if bytes.is_empty() || (is_first && is_new_turn && is_cut(seen.fetch_add(1, Relaxed))) {
                return Ok(());
            }
            to.write_all(bytes).await?;
        }
    };
    tokio::spawn(async move {
        let mut is_first = true;
        while let Ok((client, _)) = listener.accept().await {
            let _ = pass(client, std::mem::take(&mut is_first)).await;
        }
    });
    answer
}

async fn has_looked(org: &Org, operation: &Answer, words: &str) -> bool {
    org.get(&format!("/v1/operations/{}/events", operation.string("/id"))).await.text.contains(words)
}

#[tokio::test]
async fn wherever_the_connection_is_cut_nothing_is_delivered_twice_and_the_report_is_true() {
    let dovecot = Dovecot::start(true).await;
    let org = dovecot.org().await;
    for tls in ["implicit", "starttls"] {
        let play = async |cut: Cut| {
            let (mut tool, id) = (dovecot.tool(tls), format!("{tls}-{cut:?}").replace(['(', ')'], ""));
            let (relay, subject) = (dovecot.relay.clone(), id.clone());
            let count =
                move || relay.accepted().iter().filter(|it| parse(&it.message).subject() == Some(&subject)).count();
            let delivered = count.clone();
            let is_cut = move |turn| match cut {
                Cut::Never => false,
                Cut::AtTurn(at) => turn == at,
                Cut::OnceDelivered => delivered() > 0,
            };
            let (port, seen) = cutting(tool["email"]["smtp"]["port"].as_u64().unwrap() as u16, is_cut).await;
            merge(
                &mut tool,
                &json!({"id": id, "email": {"smtp": {"port": port, "retry": {"backoff_ms": 1}}},
                                     "behavior": {"reconcile": {"escalate_after": "0s"}}}),
            );
            org.put_tools([tool]).await;
            let waiting = org.call_with(&id, "k", json!({"arguments": letter(json!({"subject": id}))})).await;
            org.confirm(&waiting).await.is(200, json!({}));
            let is_unproven = async || count() == 0 && has_looked(&org, &waiting, "Sent folder has no copy").await;
            eventually(&id, async || org.read(&waiting).await.has(&sent()) || is_unproven().await).await;

            let (ended, trail) = (org.read(&waiting).await, org.trail(&waiting).await);
            assert!(count() <= 1 && (count() == 1 || ended["report"] == "Outcome unknown"), "{id}: {}", ended.text);
            let ending = match ended["evidence"].as_str() {
                Some("look-up") => "found in Sent",
                Some(_) if trail.contains("not_applied") => "sent again",
                Some(_) => "sent at once",
                None => "left to a person",
            };
            (ending, seen.load(Relaxed))
        };
        let (ending, turns) = play(Cut::Never).await;
        assert_eq!([ending, play(Cut::OnceDelivered).await.0], ["sent at once", "found in Sent"]);
        let played = stream::iter(0..turns).map(Cut::AtTurn).map(play).buffer_unordered(4);
        let endings: BTreeSet<_> = played.map(|(ending, _)| ending).collect().await;
        assert!(turns > 12 && endings.contains("sent again"), "{turns} {endings:?}");
    }
}

#[tokio::test]
async fn only_a_delivery_receipt_with_our_marker_is_proof_and_only_a_trusted_server_gets_mail() {
    let dovecot = Dovecot::start(false).await;
    let (org, mut tool) = (dovecot.org().await, dovecot.tool("implicit"));
    org.put_tools([tool.clone()]).await;
    dovecot.relay.script(".", "");
    let waiting = org.mail("k", json!({})).await;
    let play = async {
        eventually("a delivery", async || dovecot.relay.accepted().len() == 1).await;
        let id = parse(&dovecot.relay.accepted()[0].message).message_id().unwrap().to_owned();
        let report = |action: &str, returned: &str| {
            format!(
                "Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n--b\n\nAbout <{id}>.\n--b\n\
                 Content-Type: message/delivery-status\n\nReporting-MTA: dns; x.test\n\nAction: {action}\n\n--b\n\
                 Content-Type: text/rfc822-headers\n\n{returned}\n\n--b--\n"
            )
        };
        dovecot.file("", &format!("Message-ID: <{id}>\n\nA copy outside Sent."));
        dovecot.file("Outgoing", &format!("Message-ID: <re-{id}>\nIn-Reply-To: <{id}>\n\nA later message."));
        dovecot.file("", &report("delivered", &format!("Message-ID: <other@x.test>\nReferences: <{id}>")));
        dovecot.file("", &report("failed", &format!("Message-ID: <{id}>")));
        eventually("a look at them", async || has_looked(&org, &waiting, "delivery failed").await).await;
        org.read(&waiting).await.is(200, json!({"report": "Outcome unknown"}));
        dovecot.file("", &report("delivered", &format!("X-Writgate-Reference: {}", id.split('@').next().unwrap())));
    };
    let proven = json!({"report": "Sent", "evidence": "look-up", "data": {"proof": "a delivery receipt"}});
    tokio::join!(org.confirm(&waiting), play).0.is(200, proven);
    assert!(!Stack::shared().log().contains(MAIL_PASSWORD));

    org.put_secret("OTHER_CA", &Authority::new().pem()).await;
    for tls in ["implicit", "starttls"] {
        tool = dovecot.tool(tls);
        merge(&mut tool, &json!({"email": {"smtp": {"ca_secret": "OTHER_CA", "retry": {"attempts": 1}}}}));
        org.put_tools([tool.clone()]).await;
        let ended =
            org.confirm(&org.mail(tls, json!({"subject": tls})).await).await.is(200, json!({"outcome": "failed"}));
        assert!(ended.string("/error/message").contains("certificate"), "{}", ended.text);
    }
    assert_eq!(dovecot.relay.accepted().len(), 1);
}
