//! Seeded chance, and runs of cases that each replay from their seed.

use std::cell::Cell;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

/// SplitMix64. It is written out so that no update of a library changes what a seed means.
pub struct Dice(Cell<u64>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Cell::new(Self(Cell::new(seed)).next()))
    }

    fn next(&self) -> u64 {
        self.0.set(self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mix = |bits: u64, shift: u32, factor| (bits ^ (bits >> shift)).wrapping_mul(factor);
        mix(mix(mix(self.0.get(), 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1)
    }

    pub fn bits(&self) -> u128 {
        u128::from(self.next()) << 64 | u128::from(self.next())
    }

    pub fn below(&self, end: usize) -> usize {
        (self.next() % end.max(1) as u64) as usize
    }

    pub fn percent(&self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn up_to(&self, longest: Duration) -> Duration {
        Duration::from_millis(self.below(longest.as_millis() as usize + 1) as u64)
    }
}

/// As many seeds as the variable `count` says, from `SEED` on. `SEED` alone names one, and neither gives `usual`.
pub fn seeds(count: &str, usual: u64) -> Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
    let (first, usual) = number("SEED").map_or((0, usual), |seed| (seed, 1));
    first..first + number(count).unwrap_or(usual)
}

/// A case that panics is run again and told to print itself, as is one that is run alone.
pub fn run_each(seeds: Range<u64>, mut case: impl FnMut(u64, bool)) {
    let is_alone = seeds.end - seeds.start == 1;
    for seed in seeds {
        if is_alone || catch_unwind(AssertUnwindSafe(|| case(seed, false))).is_err() {
            println!("To replay this, set SEED={seed}.");
            case(seed, true);
            assert!(is_alone, "seed {seed} failed once, and not when it was replayed");
        }
    }
}
