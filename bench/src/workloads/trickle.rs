//! CPU burnt under light load, which is where spinning workers show.

use std::thread;
use std::time::{Duration, Instant};

use crate::pools::{Execute, WORKERS, executors, jdk};
use crate::probes::{os, tally, timing};
use crate::workload::{Measure, Rivals, Scale, Workload};

/// A whole second, which holds one sample and one scrape of a watched pool.
const TASKS: u64 = 1_000;
const PERIOD_US: u64 = 1_000;

pub fn workload() -> Workload {
    let mut contenders = executors!(|P| round::<P>());
    contenders.extend(jdk("trickle", &[WORKERS as u64, TASKS, PERIOD_US]));
    Workload {
        name: "trickle",
        title: "CPU at 1,000 tasks a second",
        contenders,
        measures: vec![
            Measure::new("CPU, ms/s", Scale::Cost).at_least(0.9, Rivals::BEST_CRATE).beside_all(),
        ],
    }
}

fn round<P: Execute>() -> Vec<f64> {
    let pool = P::started(WORKERS);
    trickle(&pool, TASKS / 50);
    let before = os::cpu_time();
    let wall = timing::nanos(|| trickle(&pool, TASKS));
    vec![(os::cpu_time() - before).as_nanos() as f64 / wall * 1e3]
}

fn trickle(pool: &impl Execute, tasks: u64) {
    let mut next = Instant::now();
    tally::complete(tasks, || {
        for n in 0..tasks {
            pool.execute(tally::task(n));
            next += Duration::from_micros(PERIOD_US);
            thread::sleep(next.saturating_duration_since(Instant::now()));
        }
    });
}
