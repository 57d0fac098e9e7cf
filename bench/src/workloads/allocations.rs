//! Calls to the allocator for each task, on all threads.

use super::batch::{BATCH, fan_out};
use crate::pools::{Execute, Submit, WORKERS, executors, submitters, watch};
use crate::probes::{heap, tally};
use crate::workload::{Measure, Scale, Workload};

const TASKS: u64 = 50_000;
/// What counts as amortised away: a queue may allocate a segment now and then.
const AMORTISED: f64 = 0.05;

pub fn of_execute() -> Workload {
    Workload {
        name: "allocations-execute",
        title: "Allocations for each `execute`",
        contenders: executors!(|P| vec![execute::<P, 3>(), execute::<P, 4>()]),
        measures: ["24 bytes captured", "32 bytes captured"]
            .map(|label| Measure::new(label, Scale::Count).below(AMORTISED))
            .into(),
    }
}

pub fn of_submit() -> Workload {
    Workload {
        name: "allocations-submit",
        title: "Allocations for each `submit` and `join`",
        contenders: submitters!(|P| vec![submit::<P>()]),
        measures: vec![Measure::new("24 bytes captured", Scale::Count).below(1.0 + AMORTISED)],
    }
}

fn execute<P: Execute, const WORDS: usize>() -> f64 {
    watch::disable();
    let pool = P::started(WORKERS);
    allocations_each(|tasks| {
        tally::complete(tasks, || {
            for echo in (0..tasks).map(tally::echo::<WORDS>) {
                pool.execute(move || tally::record(echo()));
            }
        });
    })
}

fn submit<P: Submit>() -> f64 {
    watch::disable();
    let pool = P::started(WORKERS);
    allocations_each(|tasks| fan_out(&pool, tasks / BATCH))
}

fn allocations_each(pass: impl Fn(u64)) -> f64 {
    heap::start_counting();
    pass(TASKS / 10);
    let before = heap::allocations();
    pass(TASKS);
    (heap::allocations() - before) as f64 / TASKS as f64
}
