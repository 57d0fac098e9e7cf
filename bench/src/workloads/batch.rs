//! Fan-out: submit a thousand tasks, then join them in order.

use crate::pools::{Submit, WORKERS, jdk, submitters};
use crate::probes::{tally, timing};
use crate::workload::{Measure, Rivals, Scale, Workload};

pub const BATCH: u64 = 1_000;
const BATCHES_A_PASS: u64 = 20;

pub fn workload() -> Workload {
    let mut contenders = submitters!(|P| standard_round::<P>());
    contenders.extend(jdk("batch", &[WORKERS as u64, BATCH, BATCHES_A_PASS, timing::SPAN_MS]));
    Workload {
        name: "submit-batch",
        title: "`submit` 1,000, then join them",
        contenders,
        measures: vec![
            Measure::new("ns a task", Scale::Cost).at_least(1.1, Rivals::BEST_CRATE).beside_all(),
        ],
    }
}

/// Submits and joins `batches` batches of the standard task, and checks every result.
pub fn fan_out<P: Submit>(pool: &P, batches: u64) {
    fan_out_with::<P>(batches, |n| pool.submit(tally::value(n)));
}

fn fan_out_with<P: Submit>(batches: u64, submit: impl Fn(u64) -> P::Handle) {
    let mut handles = Vec::with_capacity(BATCH as usize);
    for _ in 0..batches {
        handles.extend((0..BATCH).map(&submit));
        assert!(handles.drain(..).map(P::join).eq(0..BATCH), "a task returned the wrong value");
    }
}

fn standard_round<P: Submit>() -> Vec<f64> {
    let pool = P::started(WORKERS);
    round::<P>(|n| pool.submit(tally::value(n)))
}

/// Times batches of `submit`, whose task must return the number that it is given.
pub fn round<P: Submit>(submit: impl Fn(u64) -> P::Handle) -> Vec<f64> {
    let pass = |batches: u64| fan_out_with::<P>(batches, &submit);
    vec![timing::nanos_each(BATCHES_A_PASS, pass) / BATCH as f64]
}
