//! Pools that run a task after a delay.

use std::time::Duration;

use scheduled_thread_pool::{JobHandle, ScheduledThreadPool};

use super::{Millpond, WORKERS, bounded, watch};
use crate::probes::{tally, timing};

/// Timers that wait in the background of every timer workload.
pub const PENDING: u64 = 100_000;

pub trait Scheduler {
    type Handle;

    /// A pool of [`WORKERS`] started threads.
    fn new() -> Self;

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle;

    fn cancel(handle: Self::Handle);
}

/// A delay of one to two hours, scattered so that timers are not added in order.
pub fn far_delay(number: u64) -> Duration {
    const HOUR_MS: u64 = 3_600_000;
    Duration::from_millis(HOUR_MS + timing::scatter(number, HOUR_MS))
}

/// Schedules [`PENDING`] timers that no round lives to see fire.
pub fn fill<S: Scheduler>(pool: &S) -> Vec<S::Handle> {
    (0..PENDING).map(|n| pool.schedule(far_delay(n), tally::task(n))).collect()
}

impl Scheduler for Millpond {
    type Handle = millpond::Handle<()>;

    fn new() -> Self {
        let capacity = 2 * PENDING as usize;
        let pool = bounded().threads(WORKERS).scheduled_capacity(capacity).build().unwrap();
        pool.prestart().unwrap();
        watch::pool(pool)
    }

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle {
        self.task("timer").after(delay).submit(task).unwrap()
    }

    fn cancel(handle: Self::Handle) {
        assert!(handle.cancel(), "a timer settled before it was cancelled");
    }
}

impl Scheduler for ScheduledThreadPool {
    type Handle = JobHandle;

    fn new() -> Self {
        Self::new(WORKERS)
    }

    fn schedule(&self, delay: Duration, task: impl FnOnce() + Send + 'static) -> Self::Handle {
        self.execute_after(delay, task)
    }

    fn cancel(handle: Self::Handle) {
        handle.cancel();
    }
}
