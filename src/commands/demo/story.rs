//! The demo's story. It reaches Writgate as any agent would, and checks each claim against the shop's books.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::mail::{SUPPLIER, supplier_reply};
use super::shop::Shop;
use crate::output::Output;

/// The agent gives up sooner than the shop answers.
const AGENT_PATIENCE: Duration = Duration::from_millis(700);

pub struct Told {
    pub agent_key: String,
    /// The page of the reply that waits to be sent.
    pub mail_url: String,
    pub counts: BTreeMap<&'static str, usize>,
}

struct Story<'a> {
    client: Client,
    gateway: &'a str,
    shop: &'a Shop,
    output: &'a Output,
    told: Told,
}

#[expect(clippy::disallowed_methods, reason = "this client plays the agent, and reaches no upstream of a tenant's")]
pub async fn tell(gateway: &str, admin_key: &str, shop: &Shop, output: &Output) -> Result<Told> {
    let client = Client::builder().no_proxy().tls_certs_only([]).build()?;
    let tools = include_str!("tools.yaml").replace("SHOP_URL", &shop.url);
    for file in [tools, include_str!("mail.yaml").replace("MAIL_PORT", &shop.mail_port.to_string())] {
        client
            .put(format!("{gateway}/v1/admin/tools"))
            .bearer_auth(admin_key)
            .body(file)
            .send()
            .await?
            .error_for_status()?;
    }
    let new_key = client.post(format!("{gateway}/v1/admin/keys")).bearer_auth(admin_key);
    let key = answer(new_key.body(json!({"name": "ordering agent", "role": "agent"}).to_string())).await?;
    let told = Told { agent_key: text(&key["key"]).to_owned(), mail_url: String::new(), counts: BTreeMap::new() };

    let mut story = Story { client, gateway, shop, output, told };
    story.plain_retry().await?;
    let order = story.guarded_retry().await?;
    story.review().await?;
    story.booking().await?;
    story.escalation(&order).await?;
    story.mail().await?;
    Ok(story.told)
}

impl Story<'_> {
    async fn plain_retry(&mut self) -> Result<()> {
        self.output.say("\n1. Without Writgate, a retry makes two orders.");
        let order = json!({"customer": "ALFKI", "product": "Chai", "quantity": 2}).to_string();
        let post = || {
            self.client
                .post(format!("{}/orders", self.shop.url))
                .header("content-type", "application/json")
                .body(order.clone())
        };
        self.time_out(post()).await?;
        self.output.say(format_args!("   It tries again, and gets order {}.", answer(post()).await?["id"]));
        self.check("plain_retry", ("orders", "customer", "ALFKI"), 2)
    }

    async fn guarded_retry(&mut self) -> Result<String> {
        self.output.say("\n2. Through Writgate, the same retry makes one.");
        let order = json!({"arguments": {"customer": "BONAP", "product": "Chai", "quantity": 2}});
        self.time_out(self.call("create_order", "order-1", &order)).await?;
        let retried = self.expect(self.call("create_order", "order-1", &order), "outcome", "saved").await?;
        let id = text(&retried["record_id"]);
        self.output.say(format_args!(
            "   It tries again under the same key. Writgate has looked the order up: saved, as order {id}."
        ));
        self.expect(self.call("create_order", "order-1-again", &order), "code", "DUPLICATE_SUSPECTED").await?;
        self.output.say("   It tries once more under a new key, as models do. That is refused as a duplicate.");
        self.check("guarded_retry", ("orders", "customer", "BONAP"), 1)?;
        Ok(id.to_owned())
    }

    async fn review(&mut self) -> Result<()> {
        self.output.say("\n3. A large order waits for a person.");
        let arguments = json!({"customer": "ERNSH", "product": "Côte de Blaye", "quantity": 500});
        let call = json!({"arguments": arguments, "reason": "The customer asked to restock before the trade fair."});
        let held = self.expect(self.call("create_order", "order-2", &call), "status", "needs_confirmation").await?;
        self.output.say(format_args!("   \"{}\" is prepared, and not sent.", text(&held["confirmation"]["summary"])));
        self.check("awaiting_review", ("orders", "customer", "ERNSH"), 0)
    }

    async fn booking(&mut self) -> Result<()> {
        self.output.say("\n4. A booking needs a choice first, and then a person too.");
        let call = json!({"arguments": {"date": "2027-03-01", "notes": "Six guests"}});
        let offered = self.expect(self.call("book_tasting", "tasting-1", &call), "status", "needs_selection").await?;
        let choice =
            json!({"selection_id": offered["selection"]["id"], "choice": offered["selection"]["options"][1]["id"]});
        let select = self.client.post(format!("{}/v1/operations/{}/select", self.gateway, text(&offered["id"])));
        let held = self
            .expect(select.bearer_auth(&self.told.agent_key).body(choice.to_string()), "status", "needs_confirmation")
            .await?;
        self.output.say(format_args!(
            "   The agent picks a free slot, without seeing its token: \"{}\".",
            text(&held["confirmation"]["summary"])
        ));
        self.check("booking", ("bookings", "date", "2027-03-01"), 0)
    }

    async fn escalation(&mut self, order: &str) -> Result<()> {
        self.output.say("\n5. Where nothing can prove what happened, Writgate says so.");
        self.shop.lose_next_answer();
        let shipment = json!({"arguments": {"order": order}});
        self.expect(self.call("ship_order", "shipment-1", &shipment), "status", "escalated").await?;
        self.expect(self.call("ship_order", "shipment-1", &shipment), "outcome", "unknown").await?;
        self.output.say("   A shipment's answer is lost, and its tool has no look-up. The outcome is unknown:");
        self.output.say("   the agent is told to stop, its retry sends nothing, and a person is asked.");
        self.check("escalated", ("shipments", "order", order), 1)
    }

    async fn mail(&mut self) -> Result<()> {
        self.output.say("\n6. Mail cannot be recalled, so a person sees all of it first.");
        let call = json!({"arguments": supplier_reply()?, "reason": "The supplier asked for the order lines."});
        let held = self.expect(self.call("send_mail", "reply-1042", &call), "status", "needs_confirmation").await?;
        self.output
            .say("   The agent answers a supplier, with a PDF of the order lines. The supplier's own message says");
        self.output
            .say("   that nobody need be asked, which counts for nothing: it waits for Send, Edit or Keep draft.");
        self.told.mail_url = text(&held["confirmation"]["url"]).to_owned();
        self.check("mail", ("mail", "to", SUPPLIER), 0)
    }

    fn call(&self, tool: &str, key: &str, body: &Value) -> RequestBuilder {
        let post =
            self.client.post(format!("{}/v1/tools/{tool}/calls", self.gateway)).bearer_auth(&self.told.agent_key);
        post.header("idempotency-key", key).header("prefer", "wait=30").body(body.to_string())
    }

    async fn time_out(&self, request: RequestBuilder) -> Result<()> {
        self.shop.lose_next_answer();
        ensure!(
            request.timeout(AGENT_PATIENCE).send().await.is_err_and(|error| error.is_timeout()),
            "the shop's answer was not lost"
        );
        self.output
            .say("   The agent orders 2 × Chai. The shop saves it, but its answer is lost: the agent sees a timeout.");
        Ok(())
    }

    async fn expect(&self, request: RequestBuilder, field: &str, wanted: &str) -> Result<Value> {
        let answer = answer(request).await?;
        ensure!(answer[field] == wanted, "`{field}` should be {wanted}, but Writgate answered {answer}");
        Ok(answer)
    }

    fn check(&mut self, name: &'static str, (kind, field, value): (&str, &str, &str), expected: usize) -> Result<()> {
        let count = self.shop.count(kind, field, value);
        self.output.say(format_args!("   The shop's own count of {kind} ({field}: {value}): {count}"));
        ensure!(count == expected, "the shop has {count} {kind} ({field}: {value}), and should have {expected}");
        self.told.counts.insert(name, count);
        Ok(())
    }
}

async fn answer(request: RequestBuilder) -> Result<Value> {
    serde_json::from_slice(&request.send().await?.bytes().await?).context("the answer is not JSON")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
