//! A pool, a limiter or a foreign executor at one moment, in one shape.

use std::sync::Arc;
use std::time::Duration;

use millpond::{Growth, Histogram, Limiter, Pool, Settings, UNBOUNDED};
use serde::{Deserialize, Serialize};

use super::Counts;

/// What is so at one moment. A limiter's permits count as threads, and its waiters as queued.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(default)]
#[non_exhaustive]
pub struct Gauges {
    /// Threads alive.
    pub threads: usize,
    /// Threads that are in a task.
    pub busy_threads: usize,
    /// The most threads allowed; `None` is no limit.
    pub max_threads: Option<usize>,
    /// How many of those its tuner lets work now. `None` unless it is adaptive.
    pub adaptive_limit: Option<usize>,
    /// Tasks that were cancelled or timed out, and still hold a thread.
    pub lingering: usize,
    /// Tasks waiting for a thread, a key or their tenant's limit.
    pub queued: usize,
    /// Those of them that wait for their key.
    pub waiting_for_key: usize,
    /// Those of them that `tenant_threads` holds back.
    pub held_back: usize,
    /// Tenants that have a task queued or running.
    pub tenants: usize,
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
    /// Its `deadline`.
    pub deadline_seconds: Option<f64>,
    /// Workers that run durable jobs on it.
    pub job_workers: usize,
    /// Jobs that wait in the store because those workers have no thread or permit for them.
    pub jobs_waiting: usize,
    /// How long the oldest of them has waited.
    pub oldest_job_wait_seconds: f64,
    /// Whether it is paused.
    pub paused: bool,
}

impl Gauges {
    /// The most threads that may work now; `None` is no limit.
    #[doc(hidden)]
    pub fn limit(&self) -> Option<usize> {
        self.adaptive_limit.or(self.max_threads)
    }

    /// The threads alive, less those that sleep above an adaptive limit.
    #[doc(hidden)]
    pub fn usable_threads(&self) -> usize {
        self.adaptive_limit
            .map_or(self.threads, |limit| self.threads.min(limit.max(self.busy_threads)))
    }

    /// Everything that waits: in the queue, for room in it, or in a job store.
    pub fn backlog(&self) -> usize {
        self.queued.saturating_add(self.waiters).saturating_add(self.jobs_waiting)
    }

    /// How long the oldest task or job has waited.
    #[doc(hidden)]
    pub fn longest_wait_seconds(&self) -> f64 {
        self.oldest_wait_seconds.max(self.oldest_job_wait_seconds)
    }
}

/// What one key or one tenant has in a pool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[non_exhaustive]
pub struct Occupant {
    /// The text of the key or the tenant, cut to 128 bytes.
    pub name: Arc<str>,
    /// Its tasks in the queue.
    pub queued: usize,
    /// Its tasks on a thread. For a key it is the one that holds the key.
    pub running: usize,
}

/// The counts, histograms and times are cumulative. [`Sample`](super::Sample) explains the fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    pub(crate) gauges: Gauges,
    pub(crate) queues_from: Option<usize>,
    pub(crate) hot_key: Option<Occupant>,
    pub(crate) heaviest_tenant: Option<Occupant>,
    pub(crate) counts: Counts,
    pub(crate) queue_wait: Histogram,
    pub(crate) run_time: Histogram,
    pub(crate) patience: Histogram,
    pub(crate) busy_time: Duration,
    pub(crate) wasted_time: Duration,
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
    pub(super) busy_time: Duration,
}

fn limit(n: usize) -> Option<usize> {
    (n != UNBOUNDED).then_some(n)
}

fn queues_from(settings: &Settings) -> Option<usize> {
    let grows_first = settings.growth == Growth::ThreadsFirst
        || settings.core_threads == 0
        || settings.queue_capacity == 0;
    limit(if grows_first { settings.max_threads } else { settings.core_threads })
}

impl Reading {
    pub(crate) fn of_pool(pool: &Pool) -> Self {
        let (settings, now) = (pool.settings(), pool.snapshot());
        let adaptive_limit = now.tuning.as_ref().map(|tuning| tuning.limit);
        let kinds = now.kinds.iter().map(|(kind, tasks)| KindReading {
            kind,
            counts: Counts::of(tasks),
            queue_wait: tasks.queue_wait.sum(),
            run_time: tasks.run_time.sum(),
            busy_time: tasks.busy_time,
        });
        let hot_key = now.hot_keys.first().map(|load| Occupant {
            name: load.key.as_str().into(),
            queued: load.waiting,
            running: 1,
        });
        let heaviest_tenant = now.tenants.first().map(|load| Occupant {
            name: load.tenant.as_str().into(),
            queued: load.queued,
            running: load.running,
        });
        Self {
            gauges: Gauges {
                threads: now.threads,
                busy_threads: now.busy_threads,
                max_threads: limit(settings.max_threads),
                adaptive_limit,
                lingering: now.lingering,
                queued: now.queued,
                waiting_for_key: now.waiting_for_key,
                held_back: now.held_back,
                tenants: now.active_tenants,
                queue_capacity: limit(settings.queue_capacity),
                waiters: now.waiters,
                scheduled: now.scheduled,
                oldest_wait_seconds: now.oldest_wait.as_secs_f64(),
                queue_timeout_seconds: settings.queue_timeout.map(|time| time.as_secs_f64()),
                deadline_seconds: settings.deadline.map(|time| time.as_secs_f64()),
                job_workers: now.job_workers,
                jobs_waiting: now.jobs_waiting,
                oldest_job_wait_seconds: now.oldest_job_wait.as_secs_f64(),
                paused: now.paused,
            },
            queues_from: adaptive_limit.or(queues_from(&settings)),
            hot_key,
            heaviest_tenant,
            counts: Counts::of(&now.tasks),
            kinds: kinds.collect(),
            queue_wait: now.tasks.queue_wait,
            run_time: now.tasks.run_time,
            patience: now.tasks.patience,
            busy_time: now.busy_time,
            wasted_time: now.tasks.wasted_time,
            cpu_time: now.cpu_time,
            limiter_waits: now.limiter_waits,
        }
    }

    pub(crate) fn of_limiter(limiter: &Limiter) -> Self {
        let (settings, now) = (limiter.settings(), limiter.snapshot());
        let permits = limit(settings.concurrency.min(now.share.unwrap_or(UNBOUNDED)));
        // The tuner keeps its figure while a ceiling of 0 allows nothing.
        let adaptive_limit =
            now.tuning.as_ref().map(|it| it.limit.min(permits.unwrap_or(UNBOUNDED)));
        Self {
            gauges: Gauges {
                threads: adaptive_limit.or(permits).unwrap_or(0).max(now.in_use),
                busy_threads: now.in_use,
                max_threads: permits,
                adaptive_limit,
                queued: now.waiters,
                queue_capacity: limit(settings.max_waiters),
                oldest_wait_seconds: now.oldest_wait.as_secs_f64(),
                deadline_seconds: settings.deadline.map(|time| time.as_secs_f64()),
                job_workers: now.job_workers,
                jobs_waiting: now.jobs_waiting,
                oldest_job_wait_seconds: now.oldest_job_wait.as_secs_f64(),
                ..Gauges::default()
            },
            counts: Counts {
                submitted: now.acquired
                    + now.rejected
                    + now.cancelled
                    + now.expired
                    + now.waiters as u64,
                started: now.acquired,
                succeeded: now.hold_time.count() - now.overloaded,
                failed: now.overloaded,
                rejected: now.rejected,
                cancelled: now.cancelled,
                returned: now.hold_time.count(),
                unwanted: now.late,
                expired: now.expired,
                shed: now.shed,
                ..Counts::default()
            },
            busy_time: now.busy_time,
            wasted_time: now.wasted_time,
            patience: now.patience,
            queue_wait: now.wait_time,
            run_time: now.hold_time,
            ..Self::default()
        }
    }
}
