//! Reads a pool without changing it.

use std::cmp::Reverse;

use super::state::{Head, Shared};
use crate::metrics::{Snapshot, State};
use crate::task::TaskInfo;
use crate::time::{between, total};

pub(super) fn snapshot(shared: &Shared) -> Snapshot {
    let (mut snapshot, ledger) = shared.inspect(|head, _| {
        let now = shared.clock().stamp();
        let (ledger, busy_nanos) = head.tasks.read_ledger(now);
        let (queue, runners) = (head.tasks.queue(), head.tasks.runners());
        let lingering = runners.runs().filter(|(_, runner, _)| runner.is_lingering()).count();
        let snapshot = Snapshot {
            state: head.state,
            paused: head.paused,
            threads: threads_alive(shared, head),
            largest_threads: largest_threads(shared, head),
            busy_threads: runners.busy_workers(),
            running: runners.active() - lingering,
            lingering,
            queued: queue.len() + head.tasks.recalled(),
            queued_bytes: queue.bytes().saturating_add(head.waiters.bytes()),
            scheduled: head.tasks.delays().len(),
            reserved: head.reserved.slots(),
            waiters: head.waiters.len(),
            oldest_wait: between(queue.oldest().map_or(now, |tag| tag.since), now),
            busy_time: total(busy_nanos),
            limiter_waits: head.stalls.read(now),
            ..Snapshot::default()
        };
        (snapshot, ledger)
    });
    for (kind, stats) in ledger.into_kinds() {
        snapshot.tasks.add(&stats);
        snapshot.kinds.push((shared.reporter.kinds.label(kind), stats));
    }
    snapshot.kinds.sort_by_key(|(label, _)| *label);
    snapshot.cpu_time = shared.config.factory.cpu_time();
    snapshot
}

/// A pool with a fixed set of threads has them all from its first worker to its end.
pub(super) fn threads_alive(shared: &Shared, head: &Head) -> usize {
    match shared.config.backend.fixed_threads() {
        Some(_) if head.state != State::Terminated => largest_threads(shared, head),
        _ => head.threads.alive(),
    }
}

fn largest_threads(shared: &Shared, head: &Head) -> usize {
    let largest = head.threads.largest();
    shared.config.backend.fixed_threads().filter(|_| largest > 0).unwrap_or(largest)
}

/// The tasks on a thread, longest first.
pub(super) fn running(shared: &Shared, head: &Head) -> Vec<TaskInfo> {
    let now = shared.clock().stamp();
    let runs = head.tasks.runners().runs();
    let mut running: Vec<TaskInfo> = runs.map(|(.., run)| shared.describe(run, now)).collect();
    running.sort_by_key(|task| Reverse(task.run_time()));
    running
}
