//! The seeded schedule of faults. Each round has every fault, in a new order, and they overlap.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::support::*;

/// Past a lease, and then past the time after which absence is taken for proof.
const LONG_FREEZE: Duration = Duration::from_secs(18);
const KILLS_IN_A_LONG_ROUND: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Terminate,
    Freeze,
    FreezePastLease,
    PostgresFast,
    PostgresImmediate,
    ConnectionsCut,
    ConnectionsSilenced,
    RedisKilled,
    RedisFrozen,
    RedisFull,
    RedisFlushed,
}

pub struct Saboteur<'s> {
    stack: &'s mut Stack,
    tap: Tap,
    dice: StdRng,
    round: Vec<Fault>,
    /// Between faults, in milliseconds.
    longest_pause: u64,
    frozen_until: BTreeMap<usize, Instant>,
    redis_ails_until: Option<Instant>,
    struck: BTreeMap<Fault, usize>,
}

impl<'s> Saboteur<'s> {
    /// A short run leaves out the faults that take more than a lease to pass.
    pub fn new(stack: &'s mut Stack, tap: Tap, seed: u64, is_long: bool) -> Self {
        use Fault::*;
        let mut round = vec![Terminate, Freeze, PostgresFast, PostgresImmediate, ConnectionsCut];
        round.extend([RedisKilled, RedisFrozen, RedisFull, RedisFlushed]);
        round.extend(vec![Kill; if is_long { KILLS_IN_A_LONG_ROUND } else { 3 }]);
        if is_long {
            round.extend([FreezePastLease, ConnectionsSilenced, ConnectionsCut, ConnectionsCut, Freeze, Freeze]);
        }
        Self {
            stack,
            tap,
            dice: StdRng::seed_from_u64(seed),
            round,
            longest_pause: if is_long { 1600 } else { 600 },
            frozen_until: BTreeMap::new(),
            redis_ails_until: None,
            struck: BTreeMap::new(),
        }
    }

    pub fn kills(&self) -> usize {
        self.struck.get(&Fault::Kill).copied().unwrap_or_default()
    }

    pub fn play_round(&mut self) {
        self.round.shuffle(&mut self.dice);
        for fault in self.round.clone() {
            let until = Instant::now() + Duration::from_millis(self.dice.random_range(100..self.longest_pause));
            while Instant::now() < until {
                sleep(Duration::from_millis(50));
                self.mend(Instant::now());
            }
            self.strike(fault);
            *self.struck.entry(fault).or_default() += 1;
        }
    }

    /// Returns how often each fault struck. A process that is running is left to recover by itself.
    pub fn heal(mut self) -> BTreeMap<Fault, usize> {
        // The last fault may end a process that was starting, or one may still be draining.
        for _ in 0..20 {
            self.mend(Instant::now() + LONG_FREEZE);
            sleep(Duration::from_millis(50));
        }
        self.struck
    }

    fn strike(&mut self, fault: Fault) {
        let (first, count) = (self.dice.random_range(0..self.stack.replicas.len()), self.stack.replicas.len());
        // A frozen process is spared, since what it does on waking is the test.
        let victim = (first..first + count).map(|at| at % count).find(|at| !self.frozen_until.contains_key(at));
        let victim = victim.unwrap_or(first);
        let (process, now) = (&mut self.stack.replicas[victim].process, Instant::now());
        let soon = now + Duration::from_millis(self.dice.random_range(200..3 * self.longest_pause));
        match fault {
            Fault::Kill => process.end(Signal::SIGKILL),
            Fault::Terminate => process.signal(Signal::SIGTERM),
            Fault::Freeze | Fault::FreezePastLease => {
                process.signal(Signal::SIGSTOP);
                self.frozen_until.insert(victim, if fault == Fault::Freeze { soon } else { now + LONG_FREEZE });
            }
            Fault::PostgresFast => self.stack.postgres.restart().unwrap(),
            Fault::PostgresImmediate => {
                self.stack.postgres.process.end(Signal::SIGQUIT);
                self.stack.postgres.restart().unwrap();
            }
            Fault::ConnectionsCut => self.tap.strike(Fate::Cut, 0.5),
            Fault::ConnectionsSilenced => self.tap.strike(Fate::Silenced, 0.2),
            Fault::RedisKilled | Fault::RedisFrozen | Fault::RedisFull | Fault::RedisFlushed => {
                self.mend_redis();
                self.redis_ails_until = Some(soon);
                match fault {
                    Fault::RedisKilled => self.stack.redis.process.end(Signal::SIGKILL),
                    Fault::RedisFrozen => self.stack.redis.process.signal(Signal::SIGSTOP),
                    Fault::RedisFull => {
                        self.tell_redis("CONFIG SET maxmemory-policy noeviction\r\nCONFIG SET maxmemory 1")
                    }
                    _ => self.tell_redis("FLUSHALL"),
                }
            }
        }
    }

    /// Ends the faults whose time is up, and starts each process that has ended, as a supervisor would.
    fn mend(&mut self, now: Instant) {
        for (process, _) in self.frozen_until.extract_if(.., |_, until| *until <= now) {
            self.stack.replicas[process].process.signal(Signal::SIGCONT);
        }
        if self.redis_ails_until.take_if(|until| *until <= now).is_some() {
            self.mend_redis();
        }
        self.stack.restart_ended();
    }

    fn mend_redis(&mut self) {
        if self.stack.redis.process.has_ended() {
            self.stack.redis.restart().unwrap();
        }
        self.stack.redis.process.signal(Signal::SIGCONT);
        self.tell_redis("CONFIG SET maxmemory 64mb");
    }

    fn tell_redis(&self, commands: &str) {
        let mut redis = UnixStream::connect(self.stack.redis.url().replace("redis+unix://", "")).unwrap();
        let mut answers = String::new();
        write!(redis, "{commands}\r\nQUIT\r\n").unwrap();
        redis.read_to_string(&mut answers).unwrap();
        assert!(answers.lines().all(|answer| answer == "+OK"), "{answers}");
    }
}
