//! A pool's tasks: their kinds, and those that are running.

use millpond_ops::{RunningTask, Summary};

use super::Table;
use super::figures::{count, number, optional, rate, seconds};

/// The `most` heaviest, under a line of headings.
pub(crate) fn kinds(recent: &Summary, most: usize) -> Vec<String> {
    let mut table = Table::new(&[
        "KIND",
        ">THREADS",
        ">IN",
        ">GOODPUT",
        ">REFUSED",
        ">CANCELLED",
        ">FAILED",
        ">MEAN WAIT",
        ">MEAN RUN",
    ]);
    for kind in recent.kinds.iter().take(most) {
        table.row([
            kind.kind.clone(),
            number(kind.mean_busy_threads),
            rate(kind.arrival_rate),
            rate(kind.goodput_rate),
            rate(kind.rejection_rate),
            rate(kind.cancellation_rate),
            rate(kind.failure_rate),
            optional(kind.mean_queue_wait_seconds, seconds),
            optional(kind.mean_run_time_seconds, seconds),
        ]);
    }
    with_rest(&table, recent.kinds.len().saturating_sub(most), "lighter kind")
}

/// The `most` oldest, under a line of headings.
pub(crate) fn oldest(running: &[RunningTask], most: usize) -> Vec<String> {
    let table = table("RUNNING", running.iter().take(most));
    with_rest(&table, running.len().saturating_sub(most), "younger task")
}

pub(crate) fn table<'a>(
    heading: &'static str,
    tasks: impl IntoIterator<Item = &'a RunningTask>,
) -> Table {
    let mut table = Table::new(&[heading, "ID", ">FOR", "SUBMITTED FROM"]);
    for RunningTask { kind, id, run_time_seconds, location, .. } in tasks {
        table.row([kind, id.as_deref().unwrap_or_default(), &seconds(*run_time_seconds), location]);
    }
    table
}

fn with_rest(table: &Table, rest: usize, noun: &str) -> Vec<String> {
    let mut lines = table.lines();
    lines.extend((rest > 0).then(|| format!("and {}", count(rest, noun))));
    lines
}
