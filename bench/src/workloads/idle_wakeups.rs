//! Context switches of an idle pool's threads.

use std::time::Duration;
use std::{fs, process, thread};

use crate::pools::{Execute, WORKERS, executors, watch};
use crate::probes::tally;
use crate::workload::{Measure, Scale, Workload};

const TASKS: u64 = 10_000;
const SETTLE: Duration = Duration::from_millis(100);

pub fn workload() -> Workload {
    Workload {
        name: "idle-wakeups",
        title: "Wake-ups of an idle pool",
        contenders: executors!(|P| round::<P>()),
        measures: vec![Measure::new("context switches in 1 s", Scale::Count).below(1.0)],
    }
}

fn round<P: Execute>() -> Vec<f64> {
    watch::disable();
    let pool = P::started(WORKERS);
    tally::complete(TASKS, || (0..TASKS).for_each(|n| pool.execute(tally::task(n))));
    thread::sleep(SETTLE);
    let before = context_switches();
    thread::sleep(Duration::from_secs(1));
    // A thread that exits takes its count with it, and it had to wake up to do so.
    vec![context_switches().abs_diff(before) as f64]
}

/// The total over every thread but the main one, so a pool's helper threads count too.
fn context_switches() -> u64 {
    let main = process::id().to_string();
    let threads = fs::read_dir("/proc/self/task").unwrap().map(Result::unwrap);
    let statuses: String = threads
        .filter(|thread| thread.file_name() != *main)
        .map(|thread| fs::read_to_string(thread.path().join("status")).unwrap())
        .collect();
    let counts = statuses.lines().filter_map(|line| line.split_once("voluntary_ctxt_switches:"));
    counts
        .map(|(_, count)| count.trim().parse::<u64>().unwrap())
        .reduce(|total, count| total + count)
        .expect("the kernel reports no context switches")
}
