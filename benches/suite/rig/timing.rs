//! Repeating a piece of work, and what it took.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::task::unconstrained;

pub struct Times {
    sorted: Vec<Duration>,
    elapsed: Duration,
}

impl Times {
    pub fn new(mut each: Vec<Duration>, began: Instant) -> Self {
        let elapsed = began.elapsed();
        each.sort();
        Self { sorted: each, elapsed }
    }

    pub fn count(&self) -> usize {
        self.sorted.len()
    }

    pub fn rate(&self) -> f64 {
        self.count() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        self.sorted[(self.count() * percent).div_ceil(100) - 1]
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }
}

/// Of each figure, over the rounds.
pub fn medians<const N: usize>(rounds: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|which| {
        let mut figures = Vec::from_iter(rounds.iter().map(|round| round[which]));
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    })
}

/// However short the time, the work is done a few times.
pub fn lasting(time: Duration) -> impl Fn(usize) -> bool {
    let end = Instant::now() + time;
    move |begun| begun < 3 || Instant::now() < end
}

pub fn counting(total: usize) -> impl Fn(usize) -> bool {
    move |begun| begun < total
}

/// Each lane does `work` again and again. Both `goes_on` and `work` are told how many have been begun.
pub async fn repeat<Lane>(
    lanes: impl IntoIterator<Item = Lane>,
    goes_on: impl Fn(usize) -> bool,
    work: impl AsyncFn(&mut Lane, usize),
) -> Times {
    let (began, begun, each) = (Instant::now(), Cell::new(0), RefCell::new(Vec::new()));
    let run = async |mut lane| {
        while goes_on(begun.get()) {
            let began = Instant::now();
            work(&mut lane, begun.replace(begun.get() + 1)).await;
            each.borrow_mut().push(began.elapsed());
        }
    };
    // The lanes are one task, and would otherwise share one task's turn.
    unconstrained(join_all(lanes.into_iter().map(run))).await;
    Times::new(each.take(), began)
}

/// One at a time.
pub async fn time(goes_on: impl Fn(usize) -> bool, work: impl AsyncFn()) -> Times {
    repeat([()], goes_on, async |(), _| work().await).await
}
