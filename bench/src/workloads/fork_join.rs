//! Divide and conquer on a work-stealing pool, against the same code on bare rayon.

use std::hint::black_box;
use std::ops::Range;

use rayon::prelude::*;

use crate::pools::{Call, Execute, Rayon, WORKERS, bounded, watch};
use crate::probes::timing;
use crate::workload::{Contender, Measure, Rivals, Scale, Workload};

const TREE_LEAVES: u64 = 1 << 15;
const ITEMS: u64 = 1 << 20;
const JOBS_A_PASS: u64 = 40;

pub fn workload() -> Workload {
    let rayon = Rivals { label: "bare rayon", names: &["rayon"] };
    Workload {
        name: "fork-join",
        title: "Fork/join",
        contenders: vec![
            Contender::rust("millpond", || {
                round(&watch::pool(bounded().work_stealing(WORKERS).build().unwrap()))
            }),
            Contender::rust("rayon", || round(&Rayon::started(WORKERS))),
        ],
        measures: ["`join` tree, µs a job", "`par_iter`, µs a job"]
            .map(|label| Measure::new(label, Scale::Cost).at_least(0.95, rayon))
            .into(),
    }
}

fn tree_sum(Range { start, end }: Range<u64>) -> u64 {
    if end - start == 1 {
        return black_box(start);
    }
    let middle = start.midpoint(end);
    let (left, right) = rayon::join(|| tree_sum(start..middle), || tree_sum(middle..end));
    left + right
}

fn iterator_sum(numbers: Range<u64>) -> u64 {
    numbers.into_par_iter().map(black_box).sum()
}

fn round(pool: &impl Call) -> Vec<f64> {
    let threads = pool
        .call(|| rayon::current_thread_index().map_or(0, |_| rayon::current_num_threads() as u64));
    assert_eq!(threads, WORKERS as u64, "the job is not on the pool's own rayon threads");
    let micros = |sum: fn(Range<u64>) -> u64, size: u64| {
        let nanos = timing::nanos_each(JOBS_A_PASS, |jobs| {
            for _ in 0..jobs {
                assert_eq!(pool.call(move || sum(0..size)), (0..size).sum::<u64>());
            }
        });
        nanos / 1e3
    };
    vec![micros(tree_sum, TREE_LEAVES), micros(iterator_sum, ITEMS)]
}
