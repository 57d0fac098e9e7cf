//! Reads a pool without changing it.

use std::cmp::Reverse;

use super::state::{Head, Shared};
use crate::metrics::{KeyLoad, Snapshot, State, TenantLoad};
use crate::queue::{Account, Queue};
use crate::task::TaskInfo;
use crate::time::{between, total};

const HOT_KEYS: usize = 3;
const HEAVIEST_TENANTS: usize = 5;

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
            tuning: head.tasks.gate().read(now),
            running: runners.active() - lingering,
            lingering,
            queued: queue.len() + head.tasks.recalled(),
            waiting_for_key: queue.waiting_for_key(),
            held_back: queue.tenants().held_back(),
            hot_keys: hot_keys(queue),
            active_tenants: queue.tenants().len(),
            tenants: heaviest_tenants(queue),
            job_workers: head.feeders.total().feeders,
            jobs_waiting: head.feeders.total().waiting,
            oldest_job_wait: head.feeders.total().oldest_wait,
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
    for (kind, stats) in ledger {
        snapshot.tasks.add(&stats);
        snapshot.kinds.push((shared.reporter.kinds.label(kind), stats));
    }
    snapshot.kinds.sort_by_key(|(label, _)| *label);
    snapshot.cpu_time = shared.config.factory.cpu_time();
    snapshot
}

fn hot_keys(queue: &Queue) -> Vec<KeyLoad> {
    let longest =
        greatest(queue.key_lines(), HOT_KEYS, |(waiting, first)| (*waiting, Reverse(*first)));
    let loads = longest.into_iter().filter_map(|(waiting, first)| {
        Some(KeyLoad { key: queue.get(first)?.1.options.key_text()?.to_owned(), waiting })
    });
    loads.collect()
}

fn heaviest_tenants(queue: &Queue) -> Vec<TenantLoad> {
    let tasks = |account: &&Account| account.queued() + account.running();
    let heaviest = greatest(queue.tenants().iter(), HEAVIEST_TENANTS, tasks);
    let loads = heaviest.into_iter().map(|account| TenantLoad {
        tenant: account.name().text.as_str().to_owned(),
        queued: account.queued(),
        running: account.running(),
    });
    loads.collect()
}

/// The `n` items of the greatest size, greatest first, in one pass.
fn greatest<T, S: Ord>(items: impl Iterator<Item = T>, n: usize, size: impl Fn(&T) -> S) -> Vec<T> {
    let mut kept: Vec<T> = Vec::new();
    for item in items {
        let place = kept.partition_point(|other| size(other) >= size(&item));
        if place < n {
            kept.truncate(n - 1);
            kept.insert(place, item);
        }
    }
    kept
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
    let described = runs.map(|(_, runner, run)| shared.describe(run, now).on(runner.identity()));
    let mut running: Vec<TaskInfo> = described.collect();
    running.sort_by_key(|task| Reverse(task.run_time()));
    running
}
