//! Reads a pool without changing it.

use std::cmp::Reverse;

use super::state::{Head, Shared};
use crate::TaskInfo;
use crate::metrics::{Kind, Snapshot};
use crate::time::{between, total};

impl Shared {
    pub(super) fn snapshot(&self) -> Snapshot {
        let (mut snapshot, mut ledger, submitted) = self.inspect(|head, tail| {
            let now = self.stamp();
            let lingering = head.runs.iter().filter(|(.., run)| run.lingering).count();
            let threads = self.threads_alive(head);
            let snapshot = Snapshot {
                state: head.state,
                paused: head.paused,
                threads,
                largest_threads: self.threads_at_most(head),
                busy_threads: head.runs.busy_workers(),
                running: head.runs.active() - lingering,
                lingering,
                queued: head.queue.len() + head.recalled,
                queued_bytes: head.queue.bytes(),
                scheduled: head.timetable.delays.len(),
                reserved: head.reserved,
                waiters: head.waiters.len(),
                oldest_wait: between(head.queue.oldest().map_or(now, |e| e.tag.since), now),
                busy_time: total(head.runs.busy_nanos(now)),
                limiter_waits: head.stalls.read(now),
                ..Snapshot::default()
            };
            (snapshot, head.ledger.clone(), tail.submitted)
        });
        for (kind, submitted) in (0..).map(Kind).zip(submitted) {
            let mut stats = ledger.take(kind);
            stats.submitted += submitted;
            if stats.submitted == 0 {
                continue;
            }
            snapshot.tasks.add(&stats);
            snapshot.kinds.push((self.reporter.kinds.label(kind), stats));
        }
        snapshot.kinds.sort_by_key(|(label, _)| *label);
        snapshot.cpu_time = self.cpu.read();
        snapshot
    }

    /// A work-stealing pool has all its threads from its first worker to its end.
    pub(super) fn threads_alive(&self, head: &Head) -> usize {
        match self.config.shape.stealing {
            Some(_) if head.state != crate::State::Terminated => self.threads_at_most(head),
            _ => head.crew.alive(),
        }
    }

    fn threads_at_most(&self, head: &Head) -> usize {
        let largest = head.crew.largest();
        self.config.shape.stealing.filter(|_| largest > 0).unwrap_or(largest)
    }

    pub(super) fn running(&self) -> Vec<TaskInfo> {
        let head = self.head.lock();
        let now = self.stamp();
        let runs = head.runs.iter().map(|(.., run)| {
            self.reporter.describe(&run.tag, run.task.as_ref(), Some(run.started), now)
        });
        let mut running: Vec<_> = runs.collect();
        drop(head);
        running.sort_by_key(|task| Reverse(task.run_time()));
        running
    }
}
