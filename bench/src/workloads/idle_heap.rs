//! Heap that an idle pool holds, when new and after a burst.

use std::thread;
use std::time::Duration;

use crate::pools::{CAPACITY, Execute, WORKERS, executors, watch};
use crate::probes::{heap, tally};
use crate::workload::{Measure, Scale, Workload};

pub const LIMIT_KIB: f64 = 64.0;
const BURST: u64 = 1_000_000;

pub fn workload() -> Workload {
    Workload {
        name: "idle-heap",
        title: "Heap of an idle pool",
        contenders: executors!(|P| round::<P>()),
        measures: ["fresh, KiB", "after a million tasks, KiB"]
            .map(|label| Measure::new(label, Scale::Count).below(LIMIT_KIB))
            .into(),
    }
}

/// The heap in use once the workers have had time to go to sleep.
pub fn settled_kib() -> f64 {
    thread::sleep(Duration::from_millis(100));
    heap::held_kib()
}

fn round<P: Execute>() -> Vec<f64> {
    watch::disable();
    heap::start_counting();
    let pool = P::started(WORKERS);
    let fresh = settled_kib();
    let execute = |n| pool.execute(tally::task(n));
    tally::complete(BURST, || {
        // Workers that keep up would leave the queue short, and nothing to give back.
        pool.with_workers_held(WORKERS, || (0..CAPACITY as u64).for_each(execute));
        (CAPACITY as u64..BURST).for_each(execute);
    });
    let after = settled_kib();
    vec![fresh, after]
}
