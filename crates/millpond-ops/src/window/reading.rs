//! A pool, a limiter or a foreign executor at one moment, in one shape.

use std::time::Duration;

use millpond::{Histogram, Limiter, Pool, UNBOUNDED};
use serde::{Deserialize, Serialize};

use super::Counts;

/// What is so at one moment. A limiter's permits count as threads, and its waiters as queued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Gauges {
    /// Threads alive.
    pub threads: usize,
    /// Threads that are in a task.
    pub busy_threads: usize,
    /// The most threads allowed; `None` is no limit.
    pub max_threads: Option<usize>,
    /// Tasks that were cancelled or timed out, and still hold a thread.
    pub lingering: usize,
    /// Tasks waiting for a thread or a key.
    pub queued: usize,
    /// The most that may wait; `None` is no limit.
    pub queue_capacity: Option<usize>,
    /// Callers waiting for room in the queue.
    pub waiters: usize,
    /// Timers and steps not yet due.
    pub scheduled: usize,
    /// How long the oldest queued task has waited.
    pub oldest_wait_seconds: f64,
    /// How long one may wait.
    pub queue_timeout_seconds: Option<f64>,
    /// Whether it is paused.
    pub paused: bool,
}

impl Gauges {
    /// Everything that waits, in the queue or for room in it.
    pub(crate) fn backlog(&self) -> usize {
        self.queued + self.waiters
    }
}

/// Everything but the gauges is cumulative.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    pub(crate) gauges: Gauges,
    pub(crate) counts: Counts,
    pub(crate) queue_wait: Histogram,
    pub(crate) run_time: Histogram,
    pub(crate) busy_time: Duration,
    pub(crate) cpu_time: Option<Duration>,
    pub(crate) kinds: Vec<KindReading>,
    pub(crate) limiter_waits: Vec<(String, Duration)>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct KindReading {
    pub(super) kind: &'static str,
    pub(super) counts: Counts,
    pub(super) queue_wait: Duration,
    pub(super) run_time: Duration,
}

fn limit(n: usize) -> Option<usize> {
    (n != UNBOUNDED).then_some(n)
}

impl Reading {
    pub(crate) fn of_pool(pool: &Pool) -> Self {
        let (settings, now) = (pool.settings(), pool.snapshot());
        let kinds = now.kinds.iter().map(|(kind, tasks)| KindReading {
            kind,
            counts: Counts::of(tasks),
            queue_wait: tasks.queue_wait.sum(),
            run_time: tasks.run_time.sum(),
        });
        Self {
            gauges: Gauges {
                threads: now.threads,
                busy_threads: now.busy_threads,
                max_threads: limit(settings.max_threads),
                lingering: now.lingering,
                queued: now.queued,
                queue_capacity: limit(settings.queue_capacity),
                waiters: now.waiters,
                scheduled: now.scheduled,
                oldest_wait_seconds: now.oldest_wait.as_secs_f64(),
                queue_timeout_seconds: settings.queue_timeout.map(|time| time.as_secs_f64()),
                paused: now.paused,
            },
            counts: Counts::of(&now.tasks),
            kinds: kinds.collect(),
            queue_wait: now.tasks.queue_wait,
            run_time: now.tasks.run_time,
            busy_time: now.busy_time,
            cpu_time: now.cpu_time,
            limiter_waits: now.limiter_waits,
        }
    }

    pub(crate) fn of_limiter(limiter: &Limiter) -> Self {
        let (settings, now) = (limiter.settings(), limiter.snapshot());
        let permits = limit(settings.concurrency.min(now.share.unwrap_or(UNBOUNDED)));
        Self {
            gauges: Gauges {
                threads: permits.unwrap_or(0).max(now.in_use),
                busy_threads: now.in_use,
                max_threads: permits,
                queued: now.waiters,
                queue_capacity: limit(settings.max_waiters),
                oldest_wait_seconds: now.oldest_wait.as_secs_f64(),
                ..Gauges::default()
            },
            counts: Counts {
                submitted: now.acquired + now.rejected + now.cancelled + now.waiters as u64,
                started: now.acquired,
                succeeded: now.hold_time.count(),
                rejected: now.rejected,
                cancelled: now.cancelled,
                ..Counts::default()
            },
            busy_time: now.hold_time.sum(),
            queue_wait: now.wait_time,
            run_time: now.hold_time,
            ..Self::default()
        }
    }
}
