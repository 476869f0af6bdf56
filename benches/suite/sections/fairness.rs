//! What a quiet tenant's writes take while another misbehaves. `fairness=TEXT` runs the cases with TEXT in their names.
//!
//! The quiet tenant's client and upstream have a thread each. The noisy one's run at low priority.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::rig::load::{AT_ONCE, PATIENT, SAVED, leave_in_doubt, small_order, writes};
use crate::rig::mail::{self, Mailroom};
use crate::rig::process::Process;
use crate::rig::threads::apart;
use crate::rig::*;

const SAMPLES: usize = 2000;
const PACE: Duration = Duration::from_micros(2500);
/// So many that a slow answer does not hold back the calls that are due after it.
const QUIET_CONNECTIONS: usize = 100;
const HEAD_START: Duration = Duration::from_millis(500);
/// The noise ends then even if the quiet tenant is still behind, so a figure of many seconds is only a lower bound.
const LONGEST_NOISE: Duration = Duration::from_secs(15);
const BACKLOG: usize = 30_000;
const BAR: f64 = 3.0;

#[derive(Clone, Copy)]
enum Noise {
    None,
    Flood { limit: Option<u32> },
    Stall,
    Backlog,
    Expressions,
    LargeBodies,
    Mail { at_once: usize },
}

const CASES: [(&str, Noise); 9] = [
    ("is idle", Noise::None),
    ("floods past its limit of 100 a second", Noise::Flood { limit: Some(100) }),
    ("floods with no limit", Noise::Flood { limit: None }),
    ("has 1,000 callers on a stalled upstream", Noise::Stall),
    ("has a backlog of 30,000 look-ups", Noise::Backlog),
    ("runs expressions of 90,000 iterations, 8 at once", Noise::Expressions),
    ("sends bodies of 1 MiB, 8 at once", Noise::LargeBodies),
    ("mails 25 MB, singly", Noise::Mail { at_once: 1 }),
    ("mails 25 MB, 4 at once", Noise::Mail { at_once: 4 }),
];

pub async fn run(only: &str) {
    heading(&[
        "The other tenant",
        "Median",
        "99th percentile",
        "Times idle",
        "Not saved",
        "Peak memory",
        "The other got",
    ]);
    let mut idle = None;
    for (name, noise) in CASES.into_iter().filter(|(name, noise)| matches!(noise, Noise::None) || name.contains(only)) {
        let (times, unsaved, peak_mb, other) = measure(noise).await;
        let tail = times.percentile(99);
        let ratio = tail.div_duration_f64(*idle.get_or_insert(tail));
        let ratio = match noise {
            Noise::None => String::new(),
            _ => verdict(&format!("{ratio:.1}, of at most {BAR}"), ratio <= BAR),
        };
        row(name, &[ms(times.median()), ms(tail), ratio, unsaved.to_string(), format!("{peak_mb:.0} MB"), other]);
    }
}

/// On a gateway of its own, so that no case leaves work or memory to the next.
async fn measure(noise: Noise) -> (Times, usize, f64, String) {
    let (upstream, other_upstream) = (Upstream::start().await, [Upstream::with(Priority::Low, None).await]);
    let mut stack = storage().await;
    make_log_segments(&stack).await;
    if matches!(noise, Noise::Backlog) {
        stack = stack.with_replica(&["serve", "--no-worker"]);
        leave_in_doubt(&stack, &other_upstream, scaled(BACKLOG)).await;
        stack.replicas.clear();
    }
    let (stack, [other_upstream]) = (stack.with_replica(&["serve"]), other_upstream);
    let quiet = [small_order(&ordering(&stack, &upstream, &[]).await)];
    writes(&quiet, &upstream, 4, counting(scaled(200))).await;
    let (caller, stop) = (noise.caller(&stack, &other_upstream).await, CancellationToken::new());

    Process::gateway(&stack).forget_peak();
    let stopped = stop.clone();
    let calling = caller.map(|caller| apart(Priority::Low, async move || caller.call_until(stopped).await));
    sleep(HEAD_START).await;
    let (began, look_ups) = (Instant::now(), other_upstream.look_ups());
    let (times, unsaved) = apart(Priority::Normal, async move || paced(&quiet[0]).await).await;
    stop.cancel();
    let look_ups = (other_upstream.look_ups() - look_ups) as f64 / began.elapsed().as_secs_f64();
    let other = match calling {
        Some(calling) => calling.await,
        None if look_ups > 0.0 => format!("{} look-ups a second", count(look_ups)),
        None => String::new(),
    };
    (times, unsaved, Process::gateway(&stack).peak_mb(), other)
}

/// A database that has been in use reuses them. A new one stops every commit while it makes each.
async fn make_log_segments(stack: &Stack) {
    let mut database = stack.database().await;
    let fill = "DO $$ BEGIN FOR i IN 1..64 LOOP
                    PERFORM pg_logical_emit_message(false, 'fill', 'x'), pg_switch_wal();
                END LOOP; END $$";
    for statement in ["ALTER SYSTEM SET min_wal_size = '2GB'", "SELECT pg_reload_conf()", fill, "CHECKPOINT"] {
        sqlx::raw_sql(statement).execute(&mut database).await.unwrap();
    }
}

/// Calls by the clock. One that its connection held up is timed from when it was due. Also counts the unsaved.
async fn paced(template: &Template) -> (Times, usize) {
    let (began, unsaved) = (Instant::now() + PACE, Cell::new(0));
    let lane = async |first: usize| {
        let (mut connection, mut each) = (Connection::default(), Vec::new());
        // The first on each connection only opens it.
        for number in (first..QUIET_CONNECTIONS + scaled(SAMPLES)).step_by(QUIET_CONNECTIONS) {
            let mut start = began + PACE * number as u32;
            if Instant::now() < start {
                sleep_until(start.into()).await;
                start = Instant::now();
            }
            let is_saved = connection.send(template).await.body.contains(SAVED);
            unsaved.update(|unsaved| unsaved + usize::from(!is_saved));
            each.push(start.elapsed());
        }
        each.split_off(1)
    };
    (Times::new(join_all((0..QUIET_CONNECTIONS).map(lane)).await.concat(), began), unsaved.get())
}

struct Caller {
    template: Template,
    at_once: usize,
    /// Where its messages are previewed and approved.
    mailroom: Option<Mailroom>,
}

impl Noise {
    async fn caller(self, stack: &Stack, upstream: &Upstream) -> Option<Caller> {
        let ordering = async |limit: Option<u32>, change, arguments, wait, at_once| {
            let org = tenant(stack, json!({"calls_per_second": limit})).await;
            upstream.register(&org, [tools::order(&[change])]).await;
            Some(Caller { template: Template::call(&org, "order", arguments, wait), at_once, mailroom: None })
        };
        match self {
            Self::None | Self::Backlog => None,
            Self::Flood { limit } => ordering(limit, json!({}), tools::arguments(300), PATIENT, AT_ONCE).await,
            Self::Stall => ordering(None, tools::sent_to("/stalled"), tools::arguments(300), 2, 1000).await,
            Self::Expressions => {
                let rule = "args.lines.all(a, args.lines.all(b, a.quantity + b.quantity > 0))";
                let change = json!({"behavior": {"confirmation": {"auto_approve": rule}}});
                ordering(None, change, tools::with_lines(300), PATIENT, 8).await
            }
            Self::LargeBodies => ordering(None, json!({}), tools::arguments(tools::LARGEST), PATIENT, 8).await,
            Self::Mail { at_once } => {
                let mut mailroom = Mailroom::open(stack, Priority::Low).await;
                // The connections of the present one belong to this thread.
                mailroom.org.client = crate::support::client();
                let message = mail::message(1, scaled(mail::MOST_ATTACHED));
                let template = Template::call(&mailroom.org, "mail", message, PATIENT);
                Some(Caller { template, at_once, mailroom: Some(mailroom) })
            }
        }
    }
}

impl Caller {
    /// It never heeds `Retry-After`. Says how many answers a second it got, of each status.
    async fn call_until(self, stop: CancellationToken) -> String {
        let statuses = RefCell::new(BTreeMap::<Option<u16>, usize>::new());
        let call = async |connection: &mut Connection, _| {
            let reply = connection.try_send(&self.template, rand::random()).await.ok();
            *statuses.borrow_mut().entry(reply.as_ref().map(|reply| reply.status)).or_default() += 1;
            if let Some((Mailroom { org, .. }, reply)) = self.mailroom.as_ref().zip(reply.filter(|it| it.status == 202))
            {
                let envelope = reply.envelope();
                mail::preview(org, &envelope).await;
                mail::send(org, &envelope).await;
            }
        };
        let in_time = lasting(LONGEST_NOISE);
        let times = repeat(Connection::many(self.at_once), |begun| in_time(begun) && !stop.is_cancelled(), call).await;
        let rates = statuses.take().into_iter().map(|(status, answers)| {
            let rate = times.rate() * answers as f64 / times.count() as f64;
            let rate = if rate < 10.0 { format!("{rate:.1}") } else { count(rate) };
            format!("{rate} × {}", status.map_or("no answer".into(), |status| status.to_string()))
        });
        Vec::from_iter(rates).join(" and ") + " a second"
    }
}
