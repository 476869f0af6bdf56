//! Effects, on a network that loses and delays requests and answers.

use std::sync::Arc;
use std::time::Duration;

use super::gateway::{Cause, Work};
use super::history::{Happening, History};
use super::tools::TIMEOUT;
use super::upstream::Reply;
use crate::evidence::{Answer, Exchange, judge_read, judge_write};
use crate::operation::Operation;
use crate::operation::machine::{Effect, Event};
use crate::prepare::Request;
use crate::privacy::Redactor;
use crate::time::Timestamp;

pub struct Job {
    pub operation: Arc<Operation>,
    pub effect: Effect,
    /// Whose secret the process holds.
    pub account: i64,
    pub decided_at: Timestamp,
}

impl History<'_> {
    pub fn perform(&mut self, Job { operation, effect, account, decided_at }: Job) {
        let (event, is_lost) = match effect {
            Effect::Send { attempt, tool, start_within } => {
                let is_too_late = self.weather.now > decided_at + start_within;
                let exchange = match is_too_late || self.weather.strikes("connection refused", 1) {
                    true => Exchange::NotSent { reason: "not sent".into(), is_final: false },
                    false => self.send(account, operation.plan.request().unwrap()),
                };
                let is_lost = matches!(exchange, Exchange::InDoubt { .. });
                (Event::Answered { attempt, verdict: judge_write(&operation, &tool, exchange) }, is_lost)
            }
            Effect::Read { ticket, tool, request, .. } => {
                self.witness.note_read(operation.id, self.weather.now);
                let is_lost = self.weather.strikes("read lost", 2);
                let reply = (!is_lost).then(|| self.upstream.read(account, &request, &mut self.weather));
                self.weather.trace(|| format!("GET {} in account {account}: {}", request.url, in_words(&reply)));
                let finding = judge_read(ticket.purpose, &operation, &tool, self.exchange(reply));
                (Event::Read { ticket, finding }, is_lost)
            }
        };
        let wait = self.weather.dice.up_to(if is_lost { TIMEOUT } else { Duration::from_millis(300) });
        self.next_after(wait, Work::Decide { cause: Cause::Event(operation, event), is_fresh: false });
    }

    fn send(&mut self, account: i64, request: &Request) -> Exchange {
        self.weather.tally.add("total", "requests to write");
        let reply = if self.weather.strikes("request lost", 2) {
            None
        } else if self.weather.strikes("request late", 2) {
            self.within(TIMEOUT + self.upstream.lateness, Happening::Landing { account, request: request.clone() });
            None
        } else {
            let reply = self.land(account, request);
            (!self.weather.strikes("answer lost", 3)).then_some(reply)
        };
        self.exchange(reply)
    }

    pub fn land(&mut self, account: i64, request: &Request) -> Reply {
        let reply = self.upstream.write(account, request, &mut self.weather);
        self.weather.trace(|| {
            let body = String::from_utf8_lossy(&request.body);
            format!("POST {body} in account {account}: {}", in_words(&Some(reply.clone())))
        });
        self.check_the_upstream();
        reply
    }

    fn exchange(&self, reply: Option<Reply>) -> Exchange {
        let Some(Reply { status, location, body }) = reply else { return Exchange::InDoubt { reason: "lost".into() } };
        let (headers, body) = (location.map(|it| ("location".into(), it)), body.to_string());
        Exchange::Answered(Answer::new(status, headers, body.as_bytes(), self.weather.now, Redactor::default()))
    }
}

fn in_words(reply: &Option<Reply>) -> String {
    reply
        .as_ref()
        .map_or("lost".into(), |it| format!("{} {} {}", it.status, it.body, it.location.as_deref().unwrap_or("")))
}
