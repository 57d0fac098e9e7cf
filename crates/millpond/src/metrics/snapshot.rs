//! A pool at one moment.

use std::time::Duration;

use super::ledger::TaskStats;
use crate::overload::tuner::Tuning;

/// A pool's stage. It only advances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// Accepting tasks, paused or not.
    #[default]
    Running,
    /// Finishing accepted tasks.
    ShuttingDown,
    /// Waiting for signalled tasks.
    Stopping,
    /// No threads are left.
    Terminated,
}

/// A pool at one moment. Counts are cumulative, so take two snapshots to see a period.
///
/// It is read under the pool's locks, so the figures agree with each other. A task that is on its
/// way to an idle or starting thread is still `queued`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// Where the pool is in its life.
    pub state: State,
    /// Whether it is paused.
    pub paused: bool,
    /// Threads alive.
    #[doc(alias = "getPoolSize")]
    pub threads: usize,
    /// Most threads ever alive at once.
    #[doc(alias = "getLargestPoolSize")]
    pub largest_threads: usize,
    /// Workers that are in a task, or in an observer or destructor after one. Unlike `running`, it
    /// leaves out tasks run in callers or for a joiner, and counts lingering ones.
    #[doc(alias = "getActiveCount")]
    pub busy_threads: usize,
    /// The limit of an [adaptive](crate::Growth::Adaptive) pool, and how it came about.
    pub tuning: Option<Tuning>,
    /// Tasks on a thread and not yet settled.
    pub running: usize,
    /// Tasks settled early (cancelled, timed out) and still holding a thread.
    pub lingering: usize,
    /// Tasks waiting for a thread, for their key or for their tenant's limit.
    pub queued: usize,
    /// Those of them that wait for their key.
    pub waiting_for_key: usize,
    /// Those of them that wait because their tenant has its `tenant_threads`.
    pub held_back: usize,
    /// The three keys that the most tasks wait for, at most, longest line first.
    pub hot_keys: Vec<KeyLoad>,
    /// Tenants that have a task queued or running.
    pub active_tenants: usize,
    /// The five of them with the most tasks, at most, heaviest first.
    pub tenants: Vec<TenantLoad>,
    /// Their declared size, with that of the tasks of `run` that wait for room.
    pub queued_bytes: usize,
    /// Timers and `then` steps not yet due.
    pub scheduled: usize,
    /// [`Slot`](crate::Slot)s not yet used.
    pub reserved: usize,
    /// Callers waiting for room.
    pub waiters: usize,
    /// How long the oldest queued task has waited.
    pub oldest_wait: Duration,
    /// Workers that run durable jobs on this pool.
    pub job_workers: usize,
    /// The jobs that were due and waiting for them, when they last counted.
    pub jobs_waiting: usize,
    /// How long the oldest of those had waited.
    pub oldest_job_wait: Duration,
    /// Counts and timings of every task.
    pub tasks: TaskStats,
    /// The same by kind, sorted. Past 63 kinds, the default `task` included, the rest are `other`.
    pub kinds: Vec<(&'static str, TaskStats)>,
    /// The time that the pool's threads spent in tasks, running ones included.
    pub busy_time: Duration,
    /// CPU time of the pool's threads, where the platform reports it.
    pub cpu_time: Option<Duration>,
    /// The time that tasks waited on each [`Limiter`](crate::Limiter), by its name, sorted, with
    /// waits in progress. Past 63 limiters the rest are `other`.
    pub limiter_waits: Vec<(String, Duration)>,
}

/// A key that tasks are waiting for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyLoad {
    /// Its text, cut to 128 bytes.
    pub key: String,
    /// The tasks behind the one that holds it.
    pub waiting: usize,
}

/// What one tenant has in a pool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TenantLoad {
    /// Its text, cut to 128 bytes.
    pub tenant: String,
    /// Its tasks in the queue.
    pub queued: usize,
    /// Its tasks on a thread, lingering ones included.
    pub running: usize,
}
