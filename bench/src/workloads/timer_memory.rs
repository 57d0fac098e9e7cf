//! Heap that timers hold while pending, and once cancelled.

use super::idle_heap::{LIMIT_KIB, settled_kib};
use crate::pools::{Scheduler, fill, schedulers, watch};
use crate::probes::heap;
use crate::workload::{Measure, Scale, Workload};

pub fn workload() -> Workload {
    Workload {
        name: "timer-memory",
        title: "Heap of a pool with 100,000 timers",
        contenders: schedulers!(|P| round::<P>()),
        measures: vec![
            Measure::new("pending, with handles, KiB", Scale::Count),
            Measure::new("cancelled, KiB", Scale::Count).below(LIMIT_KIB),
        ],
    }
}

fn round<S: Scheduler>() -> Vec<f64> {
    watch::disable();
    heap::start_counting();
    let pool = S::new();
    let handles = fill(&pool);
    let pending = settled_kib();
    handles.into_iter().for_each(S::cancel);
    let cancelled = settled_kib();
    vec![pending, cancelled]
}
