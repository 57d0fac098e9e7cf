//! One step: a fresh pool, its traffic, and a reading when the time is up.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{iter, thread};

use millpond::{BoxError, Histogram, Pool, current};

use super::{LoadStep, LoadTest};
use crate::probe::Probe;
use crate::window::SparseHistogram;
use crate::{Error, ErrorKind, Percentiles};

/// An arrival that is sent this long after its time is late.
pub(super) const LATE: Duration = Duration::from_millis(10);
/// How far past the end of a step a generator that is behind may go on.
const OVERTIME: Duration = Duration::from_millis(100);
/// How long signalled tasks have to return.
const GRACE: Duration = Duration::from_secs(1);

/// One arrival's work.
pub(super) trait Task: FnOnce() -> Result<(), BoxError> + Send + 'static {}

impl<F: FnOnce() -> Result<(), BoxError> + Send + 'static> Task for F {}

/// What the tasks returned. Errors are kept from the pool, which would log each one, flooding the
/// log and slowing the tasks.
#[derive(Default)]
struct Returns {
    errors: AtomicU64,
    first_error: OnceLock<String>,
    /// Tasks that a limiter shed.
    shed: AtomicU64,
    /// Tasks that returned `Ok` after they had timed out.
    too_late: AtomicU64,
}

impl Returns {
    fn note(&self, outcome: Result<(), BoxError>) {
        let was_shed = |error: &BoxError| {
            error.downcast_ref().map(millpond::Error::kind) == Some(millpond::ErrorKind::Expired)
        };
        let count = match (outcome, current::is_cancelled()) {
            (Ok(()), true) => &self.too_late,
            (Err(error), false) if was_shed(&error) => &self.shed,
            (Err(error), false) => {
                self.first_error.get_or_init(|| error.to_string());
                &self.errors
            }
            (Ok(()), false) | (Err(_), true) => return,
        };
        count.fetch_add(1, Ordering::Release);
    }
}

impl LoadTest {
    pub(super) fn step(
        &self,
        threads: usize,
        queue_capacity: usize,
        work: impl Iterator<Item: Task>,
    ) -> Result<LoadStep, Error> {
        let returns = Arc::new(Returns::default());
        let pool = Pool::builder("load").threads(threads).queue_capacity(queue_capacity);
        let pool = self.deadline.into_iter().fold(pool, millpond::Builder::deadline).build();
        let pool = pool.and_then(|pool| pool.prestart().map(|_| pool)).map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot start {threads} threads: {error}"))
        })?;
        let mut step = LoadStep { threads, queue_capacity, ..LoadStep::default() };

        let mut schedule = self.arrivals.schedule(self.duration, self.seed);
        let (mut probe, start) = (Probe::new(), Instant::now());
        for (due, task) in schedule.by_ref().zip(work) {
            // Times count from the start, so one delay does not push back the arrivals after it.
            thread::sleep(due.saturating_sub(start.elapsed()));
            let now = start.elapsed();
            if now > self.duration + OVERTIME {
                step.unsent = 1;
                break;
            }
            let lag = now.saturating_sub(due);
            step.late += u64::from(lag > LATE);
            step.max_lag_seconds = step.max_lag_seconds.max(lag.as_secs_f64());
            let returns = Arc::clone(&returns);
            // The pool counts its refusals.
            let _ = pool.execute(move || returns.note(task()));
        }
        thread::sleep(self.duration.saturating_sub(start.elapsed()));

        let tasks = pool.snapshot().tasks;
        // An error is noted just before the pool counts its task.
        let erred = returns.errors.load(Ordering::Acquire).min(tasks.succeeded);
        let shed = returns.shed.load(Ordering::Acquire).min(tasks.succeeded - erred);
        let too_late = returns.too_late.load(Ordering::Acquire);
        let seconds = start.elapsed().as_secs_f64();
        let process = probe.read(seconds);
        drop(pool.shutdown_now());
        let ended = pool.terminated().wait_timeout(GRACE);

        let (succeeded, failed) = (tasks.succeeded - erred - shed, erred + tasks.panicked);
        let out_of_time = tasks.expired + tasks.timed_out + shed;
        let busy = tasks.busy_time.max(Duration::from_nanos(1));
        Ok(LoadStep {
            seconds,
            offered: tasks.submitted,
            succeeded,
            failed,
            first_error: returns.first_error.get().filter(|_| erred > 0).cloned(),
            rejected: tasks.rejected,
            out_of_time,
            unfinished: tasks
                .submitted
                .saturating_sub(succeeded + failed + tasks.rejected + out_of_time),
            throughput: (succeeded + too_late) as f64 / seconds,
            goodput: succeeded as f64 / seconds,
            wasted_share: tasks.wasted_time.div_duration_f64(busy),
            queue_wait_seconds: percentiles(&tasks.queue_wait),
            run_time_seconds: percentiles(&tasks.run_time),
            cpu_cores: process.cpu_cores,
            context_switch_rate: process.context_switch_rate,
            unsent: if step.unsent > 0 { 1 + schedule.count() as u64 } else { 0 },
            left_running: if ended { 0 } else { pool.running().len() },
            ..step
        })
    }
}

fn percentiles(times: &Histogram) -> Option<Percentiles> {
    SparseHistogram::merge(iter::once(&SparseHistogram::between(&Histogram::default(), times)))
}
