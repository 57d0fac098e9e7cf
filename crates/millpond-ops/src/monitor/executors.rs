//! Executors that are not Millpond's, which are watched and never retuned.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::ExecutorStatus;
use crate::catalog::RECENT;
use crate::lock::Lock;
use crate::window::{Gauges, Reading, Series, Tick};

/// An executor that is not Millpond's, for [`watch_executor`](crate::Registry::watch_executor). Tokio's runtime handle is one.
pub trait Executor: Send + Sync + 'static {
    /// Its figures now. It is called once a second, on a thread of its own.
    fn read(&self) -> ExecutorReading;
}

/// What an [`Executor`] knows of itself. Start from the default, and fill in what there is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ExecutorReading {
    /// Its threads.
    pub threads: usize,
    /// Tasks waiting for one.
    pub queued: usize,
    /// Tasks that exist, whatever they are doing.
    pub tasks: usize,
    /// The time that its threads have worked, since the start.
    pub busy_time: Duration,
}

/// `queued` is the global queue: Tokio's stable metrics leave out each worker's own.
impl Executor for tokio::runtime::Handle {
    fn read(&self) -> ExecutorReading {
        let metrics = self.metrics();
        let threads = metrics.num_workers();
        ExecutorReading {
            threads,
            queued: metrics.global_queue_depth(),
            tasks: metrics.num_alive_tasks(),
            #[cfg(target_has_atomic = "64")]
            busy_time: (0..threads).map(|n| metrics.worker_total_busy_duration(n)).sum(),
            #[cfg(not(target_has_atomic = "64"))]
            busy_time: Duration::ZERO,
        }
    }
}

pub(crate) struct WatchedExecutor {
    pub(crate) name: String,
    executor: Box<dyn Executor>,
    latest: Lock<ExecutorReading>,
    pub(crate) series: Lock<Series>,
}

impl WatchedExecutor {
    pub(super) fn new(name: String, executor: impl Executor) -> Self {
        let first = executor.read();
        let series = Lock::new(Series::new(reading(first)));
        Self { name, executor: Box::new(executor), latest: Lock::new(first), series }
    }

    pub(super) fn sample(&self, tick: &Tick) {
        if let Ok(now) = catch_unwind(AssertUnwindSafe(|| self.executor.read())) {
            *self.latest.lock() = now;
            self.series.lock().add(reading(now), tick, Vec::new());
        }
    }

    pub(crate) fn latest(&self) -> ExecutorReading {
        *self.latest.lock()
    }

    pub(crate) fn status(&self) -> ExecutorStatus {
        let ExecutorReading { threads, queued, tasks, .. } = self.latest();
        let mean_busy_threads = self.series.lock().last(RECENT).summary().mean_busy_threads;
        ExecutorStatus { name: self.name.clone(), threads, queued, tasks, mean_busy_threads }
    }
}

fn reading(ExecutorReading { threads, queued, busy_time, .. }: ExecutorReading) -> Reading {
    Reading {
        gauges: Gauges { threads, queued, ..Gauges::default() },
        busy_time,
        ..Reading::default()
    }
}
