//! Tasks that really compute, on an adaptive pool and on fixed ones.

use std::hint::black_box;
use std::thread::{available_parallelism, sleep};
use std::time::{Duration, Instant};

use millpond::BoxError;

use crate::callers::{self, label, sized};
use crate::score::mean;

const COMPUTE: Duration = Duration::from_millis(2);
const DEADLINE: Duration = Duration::from_millis(200);
const OVERLOAD: f64 = 1.5;

pub fn run() -> Result<(), BoxError> {
    let steps: u64 = steps_in(COMPUTE);
    let rate = OVERLOAD * available_parallelism()?.get() as f64 / COMPUTE.as_secs_f64();
    println!("| Pool | Goodput: 2 ms of work | With 18 ms of waiting too |\n|---|---|---|");
    for size in [None, Some(2), Some(4), Some(16), Some(24), Some(48), Some(200)] {
        print!("| {} |", label(size));
        for wait in [Duration::ZERO, 9 * COMPUTE] {
            let work = move |_: usize| {
                compute(steps);
                sleep(wait);
                true
            };
            // The adaptive pool is judged from its cold start, and so needs the longer run.
            let (skipped, seconds) = if size.is_some() { (1, 8) } else { (0, 30) };
            let pool = sized(size, DEADLINE)?;
            let good = callers::call(std::slice::from_ref(&pool), seconds, |_| rate, work);
            let limit =
                pool.snapshot().tuning.map(|it| format!(", ending at {} threads", it.limit));
            print!(
                " {:.0}/s{} |",
                mean(good[skipped..].iter().copied()),
                limit.unwrap_or_default()
            );
        }
        println!();
    }
    Ok(())
}

fn compute(steps: u64) {
    black_box((0..steps).fold(1_u64, |state, step| black_box(state.rotate_left(7) ^ step)));
}

/// Whatever else runs can only slow a trial, so the fastest is the truest.
fn steps_in(time: Duration) -> u64 {
    const STEPS: u64 = 1_000_000;
    let trial = |_| {
        let start = Instant::now();
        compute(STEPS);
        start.elapsed()
    };
    let fastest: Duration = (0..50).map(trial).min().expect("there are trials");
    (STEPS as f64 * time.div_duration_f64(fastest)) as u64
}
