//! The job queues that a service watches.

use millpond_ops::JobQueueStatus;

use super::Table;
use super::figures::{MISSING, seconds};

/// A line for each, in the same order.
pub(crate) fn queues(all: &[JobQueueStatus]) -> Table {
    let mut table = Table::new(&[
        "JOB QUEUE",
        ">WAITING",
        ">SCHEDULED",
        ">RUNNING",
        ">DEAD",
        ">OLDEST WAIT",
        "NOTES",
    ]);
    for JobQueueStatus { name, error, counts, paused_kinds, .. } in all {
        let jobs = [counts.waiting, counts.scheduled, counts.running, counts.dead];
        let oldest = seconds(counts.oldest_wait.as_secs_f64());
        let figures = jobs.iter().map(u64::to_string).chain([oldest]);
        let known = |figure| if error.is_none() { figure } else { MISSING.to_owned() };
        table.row(
            [name.clone()].into_iter().chain(figures.map(known)).chain([paused(paused_kinds)]),
        );
    }
    table
}

/// As in `PAUSED: mail, sms and 2 more`, or nothing.
fn paused(kinds: &[String]) -> String {
    const NAMED: usize = 2;

    match kinds.len() {
        0 => String::new(),
        1..=NAMED => format!("PAUSED: {}", kinds.join(", ")),
        all => format!("PAUSED: {} and {} more", kinds[..NAMED].join(", "), all - NAMED),
    }
}

pub(crate) fn unreadable(JobQueueStatus { name, error, .. }: &JobQueueStatus) -> Option<String> {
    error.as_ref().map(|error| format!("Job queue {name:?} is UNREADABLE: {error}"))
}
