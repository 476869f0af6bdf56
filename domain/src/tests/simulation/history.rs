//! One history: its clock, its luck, and the things that are yet to happen in it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::Tally;
use super::gateway::{Asked, Work};
use super::ledger::{Ledger, Snapshot};
use super::promises::Witness;
use super::tools::{Shape, Toolbox};
use super::upstream::{SKEW, Upstream};
use crate::id::OperationId;
use crate::operation::{Operation, Outcome, Phase, Status};
use crate::prepare::Request;
use crate::tests::dice::Dice;
use crate::time::Timestamp;

const START: Timestamp = Timestamp::from_millis(1_800_000_000_000);
/// Neighbouring seeds share a tool, since compiling one takes longer than a history.
const SEEDS_OF_A_SHAPE: u64 = 10;
/// By then, whatever was late has landed and can be read.
const AFTERMATH: Duration = Duration::from_mins(6);
const LONGEST_CALM: Duration = Duration::from_hours(2);
const MAX_STEPS: u32 = 100_000;

pub struct Weather<'a> {
    pub now: Timestamp,
    pub dice: Dice,
    pub calm_at: Timestamp,
    /// The chance, in per cent, of a fault of weight one.
    severity: usize,
    pub tally: &'a mut Tally,
    is_traced: bool,
}

impl Weather<'_> {
    pub fn is_stormy(&self) -> bool {
        self.now < self.calm_at
    }

    pub fn strikes(&mut self, fault: &'static str, weight: usize) -> bool {
        let strikes = self.is_stormy() && self.dice.percent(self.severity * weight);
        if strikes {
            self.count("fault", fault);
        }
        strikes
    }

    pub fn count(&mut self, group: &'static str, name: &'static str) {
        self.tally.add(group, name);
        self.trace(|| format!("{group}: {name}"));
    }

    /// The time as some replica sees it.
    pub fn local_time(&self) -> Timestamp {
        self.now + self.dice.up_to(SKEW) - SKEW / 2
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.is_traced {
            println!("{:>9.3}  {}", self.now.since(START).as_secs_f64(), line());
        }
    }
}

pub enum Happening {
    AgentCalls,
    PersonLooks(Option<OperationId>),
    AdminChanges,
    PauseEnds,
    Timer {
        id: OperationId,
        revision: i32,
    },
    /// A step of some gateway process.
    Work(Box<Work>),
    /// A request that its sender has given up on.
    Landing {
        account: i64,
        request: Request,
    },
}

pub struct History<'a> {
    pub weather: Weather<'a>,
    pub shape: Shape,
    pub toolbox: &'a mut Toolbox,
    pub ledger: Ledger,
    /// What a replica that has not heard of the last change still believes.
    pub former: Rc<Snapshot>,
    pub upstream: Upstream,
    pub witness: Witness,
    pub calls: Vec<Asked>,
    agenda: BTreeMap<(Timestamp, u32), Happening>,
    steps: u32,
}

impl<'a> History<'a> {
    pub fn new(seed: u64, is_traced: bool, toolbox: &'a mut Toolbox, tally: &'a mut Tally) -> Self {
        let (shape, dice) = (Shape::roll(&Dice::new(!(seed / SEEDS_OF_A_SHAPE))), Dice::new(seed));
        let (calm_at, severity) = (START + Duration::from_secs(dice.pick(&[20, 60, 240])), dice.pick(&[2, 4, 8]));
        let weather = Weather { now: START, dice, calm_at, severity, tally, is_traced };
        weather.trace(|| format!("{shape:?}"));
        Self {
            upstream: Upstream::new(shape, &weather),
            weather,
            shape,
            toolbox,
            ledger: Ledger::default(),
            former: Rc::default(),
            witness: Witness::default(),
            calls: Vec::new(),
            agenda: BTreeMap::new(),
            steps: 0,
        }
    }

    pub fn run(mut self) {
        self.set_up();
        while let Some(((at, _), happening)) = self.agenda.pop_first() {
            self.weather.now = at;
            assert!(at < self.weather.calm_at + LONGEST_CALM && self.steps < MAX_STEPS, "it never comes to rest");
            match happening {
                Happening::AgentCalls => self.agent_calls(),
                Happening::PersonLooks(at) => self.person_looks(at),
                Happening::AdminChanges => self.admin_changes(),
                Happening::PauseEnds => self.end_pause(),
                Happening::Timer { id, revision } => self.on_timer(id, revision),
                Happening::Work(work) => self.work(*work),
                Happening::Landing { account, request } => drop(self.land(account, &request)),
            }
        }
        self.check_the_end();
    }

    pub fn after(&mut self, delay: Duration, happening: Happening) {
        self.steps += 1;
        self.agenda.insert((self.weather.now + delay, self.steps), happening);
    }

    pub fn within(&mut self, longest: Duration, happening: Happening) {
        self.after(self.weather.dice.up_to(longest), happening);
    }

    /// What waits for a person may be read for ever. The history follows it until it has had a fair look.
    pub fn is_left_to_a_person(&self, operation: &Operation) -> bool {
        let is_waiting = operation.status() == Status::Escalated || operation.outcome() == Outcome::SavedUnverified;
        match operation.progress.phase {
            _ if !is_waiting || operation.is_busy() => false,
            Phase::FollowingItems { .. } => self.weather.now > self.weather.calm_at + AFTERMATH,
            _ => self.witness.last_read_at(operation.id) > self.weather.calm_at + AFTERMATH,
        }
    }
}
