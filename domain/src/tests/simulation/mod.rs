//! Seeded histories of the real compiler, machine, guards, policies and reading of evidence.
//!
//! Around them stand models: of the [`upstream`], of the [`ledger`] with its three fences, of the engine's
//! [`gateway`] processes, and of [`people`] and agents. A history has a storm, in which any step may be lost or
//! late, and then a calm, in which everything must come to rest. The [`promises`] are judged at every step.

mod gateway;
mod history;
mod ledger;
mod people;
mod promises;
mod tools;
mod trace;
mod upstream;
mod wire;

use std::collections::BTreeMap;

use self::history::History;
use self::tools::Toolbox;
use super::dice::{run_each, seeds};

const USUAL_HISTORIES: u64 = 1500;

/// How often each thing happened, by its group and its name.
#[derive(Default)]
struct Tally(BTreeMap<(&'static str, &'static str), u64>);

impl Tally {
    fn add(&mut self, group: &'static str, name: &'static str) {
        *self.0.entry((group, name)).or_default() += 1;
    }

    fn of(&self, group: &'static str, name: &'static str) -> u64 {
        self.0.get(&(group, name)).copied().unwrap_or(0)
    }
}

#[test]
fn no_history_breaks_a_promise() {
    let (mut toolbox, mut tally, seeds) = (Toolbox::default(), Tally::default(), seeds("HISTORIES", USUAL_HISTORIES));
    run_each(seeds.clone(), |seed, is_traced| History::new(seed, is_traced, &mut toolbox, &mut tally).run());
    for ((group, name), count) in &tally.0 {
        println!("{count:>10}  {group}: {name}");
    }
    if seeds.end - seeds.start >= USUAL_HISTORIES {
        let [alone, helped] = [promises::BY_ITSELF, promises::BY_A_PERSON].map(|it| tally.of(promises::LANDED, it));
        assert!(alone > 0 && alone >= 99 * helped, "{helped} writes needed a person, and {alone} did not");
    }
}

/// The resubmission of a repeat is cancelled, and the first write's guard must still hold.
#[test]
fn a_rare_history_breaks_no_promise() {
    History::new(985_366, false, &mut Toolbox::default(), &mut Tally::default()).run();
}
