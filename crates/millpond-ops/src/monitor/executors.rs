//! Executors that are not Millpond's, which are watched and never retuned.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use super::delay::{ExecutorProbe, Fate, Sent};
use crate::ExecutorStatus;
use crate::catalog::RECENT;
use crate::clock::Clock;
use crate::lock::Lock;
use crate::window::{Gauges, Reading, Series, Tick};

/// An executor that is not Millpond's, for [`watch_executor`](crate::Registry::watch_executor). Tokio's runtime handle is one.
pub trait Executor: Send + Sync + 'static {
    /// Its figures now. It is called once a second, on a thread of its own.
    fn read(&self) -> ExecutorReading;

    /// Queues a task that calls [`probe.run()`](ExecutorProbe::run), without waiting for it. That
    /// measures its scheduling delay. There is one probe a second, and none while the last one waits.
    ///
    /// By default the probe is dropped, and the delay is unknown.
    fn probe(&self, probe: ExecutorProbe) {
        drop(probe);
    }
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

    fn probe(&self, probe: ExecutorProbe) {
        self.spawn(async move { probe.run() });
    }
}

pub(crate) struct WatchedExecutor {
    pub(crate) name: String,
    executor: Box<dyn Executor>,
    clock: Arc<Clock>,
    /// With its scheduling delay.
    latest: Lock<(ExecutorReading, Option<Duration>)>,
    probe: Lock<Option<Sent>>,
    pub(crate) series: Lock<Series>,
}

impl WatchedExecutor {
    pub(super) fn new(name: String, executor: impl Executor, clock: &Arc<Clock>) -> Self {
        let first = executor.read();
        Self {
            name,
            executor: Box::new(executor),
            clock: Arc::clone(clock),
            latest: Lock::new((first, None)),
            probe: Lock::default(),
            series: Lock::new(Series::new(reading(first, None))),
        }
    }

    pub(super) fn sample(&self, tick: &Tick) {
        let fate = self.probe.lock().as_ref().map(|sent| sent.fate(self.clock.instant()));
        let Ok(mut now) = catch_unwind(AssertUnwindSafe(|| self.executor.read())) else { return };
        let delay = match fate {
            Some(Fate::Ran(delay) | Fate::Waiting(delay)) => Some(delay),
            Some(Fate::Dropped) | None => None,
        };
        if let Some(Fate::Waiting(_)) = fate {
            // The probe is not one of the program's tasks.
            now.queued = now.queued.saturating_sub(1);
            now.tasks = now.tasks.saturating_sub(1);
        } else {
            let (sent, probe) = Sent::new(&self.clock);
            *self.probe.lock() = Some(sent);
            let _ = catch_unwind(AssertUnwindSafe(|| self.executor.probe(probe)));
        }
        *self.latest.lock() = (now, delay);
        self.series.lock().add(reading(now, delay), tick, Vec::new());
    }

    pub(crate) fn latest(&self) -> (ExecutorReading, Option<Duration>) {
        *self.latest.lock()
    }

    pub(crate) fn status(&self) -> ExecutorStatus {
        let (ExecutorReading { threads, queued, tasks, .. }, delay) = self.latest();
        let recent = self.series.lock().last(RECENT);
        let delays = recent.samples().map(|sample| sample.gauges.oldest_wait_seconds);
        // A thread that is blocked reports its time only afterwards, and would look idle until then.
        let blocked = recent.samples().rev().take_while(|it| it.gauges.oldest_wait_seconds > 0.9);
        let unreported = threads as f64 * recent.rate(blocked.map(|sample| sample.seconds).sum());
        let busy = recent.summary().mean_busy_threads;
        ExecutorStatus {
            name: self.name.clone(),
            threads,
            queued,
            tasks,
            mean_busy_threads: busy.max((busy + unreported).min(threads as f64)),
            scheduling_delay_seconds: delay.map(|delay| delay.as_secs_f64()),
            worst_delay_seconds: delay.and(delays.reduce(f64::max)),
        }
    }
}

fn reading(now: ExecutorReading, delay: Option<Duration>) -> Reading {
    let ExecutorReading { threads, queued, busy_time, .. } = now;
    let oldest_wait_seconds = delay.unwrap_or_default().as_secs_f64();
    Reading {
        gauges: Gauges { threads, queued, oldest_wait_seconds, ..Gauges::default() },
        busy_time,
        ..Reading::default()
    }
}
