//! Efficiency on blocking tasks, with many more threads than cores.

use std::thread;
use std::time::Duration;

use crate::pools::{Execute, executors, jdk};
use crate::probes::{tally, timing};
use crate::workload::{Measure, Rivals, Scale, Workload};

const THREADS: u64 = 64;
const TASKS_A_THREAD: u64 = 80;
const SLEEP_MS: u64 = 1;

pub fn workload() -> Workload {
    let mut contenders = executors!(|P| round::<P>());
    contenders.extend(jdk("sleepers", &[THREADS, TASKS_A_THREAD, SLEEP_MS]));
    Workload {
        name: "sleepers",
        title: "64 workers sleeping 1 ms",
        contenders,
        measures: vec![
            Measure::new("% of ideal", Scale::Efficiency)
                .at_least(0.9, Rivals::BEST_CRATE)
                .beside_all(),
        ],
    }
}

fn round<P: Execute>() -> Vec<f64> {
    let pool = P::started(THREADS as usize);
    let pass = |tasks| {
        tally::complete(tasks, || {
            for task in (0..tasks).map(tally::task) {
                pool.execute(move || {
                    thread::sleep(Duration::from_millis(SLEEP_MS));
                    task();
                });
            }
        });
    };
    pass(THREADS * TASKS_A_THREAD / 10);
    let ideal = (TASKS_A_THREAD * SLEEP_MS) as f64 * 1e6;
    vec![100.0 * ideal / timing::nanos(|| pass(THREADS * TASKS_A_THREAD))]
}
