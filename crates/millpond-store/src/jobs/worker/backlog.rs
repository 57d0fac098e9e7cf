//! Tells a worker's pool, or a limiter, how many jobs wait for it in the store, so that they count
//! as its backlog.
//!
//! Counting reads every waiting job, so it is done only while the worker is behind, on a thread that
//! renews no lease, and seldom enough to cost the store little.

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use millpond::Feeder;

use super::Common;
use crate::jobs::store::Counting;
use crate::lock::Lock;

/// The least time from one count to the next, and how long a worker is behind before the first.
const INTERVAL: Duration = Duration::from_millis(500);
/// A count is followed by a rest this many times as long.
const REST: u32 = 49;
/// A count that waited out an outage says nothing of what the next will cost.
const LONGEST_REST: Duration = Duration::from_secs(30);

pub(super) struct Backlog {
    common: Arc<Common>,
    /// `None` once the worker has closed, so that a count which is still running reports nothing.
    report: Arc<Lock<Option<Report>>>,
    /// It gives the time that it took.
    counter: Option<JoinHandle<Duration>>,
    /// When to count next. `None` while the worker keeps up.
    next_count: Option<Instant>,
}

struct Report {
    feeder: Feeder,
    /// How often the worker has caught up. A count that began before the last time is out of date.
    catch_ups: u64,
}

impl Backlog {
    pub(super) fn new(common: &Arc<Common>, feeder: Feeder) -> Self {
        let report = Report { feeder, catch_ups: 0 };
        let report = Arc::new(Lock(Mutex::new(Some(report))));
        Self { common: Arc::clone(common), report, counter: None, next_count: None }
    }

    /// Notes that the store had fewer jobs than the worker asked for.
    pub(super) fn caught_up(&mut self) {
        if self.next_count.take().is_some()
            && let Some(report) = &mut *self.report.lock()
        {
            report.catch_ups += 1;
            report.feeder.report(0, Duration::ZERO);
        }
    }

    /// Notes that the worker has taken all that it has room for, so more may be waiting.
    pub(super) fn fell_behind(&mut self, now: Instant) {
        self.next_count.get_or_insert(now + INTERVAL);
    }

    /// Starts a count if one is due, and says when to call this again. `kinds` are indexes into the
    /// handlers.
    pub(super) fn count(&mut self, kinds: &[usize], now: Instant) -> Option<Instant> {
        if let Some(finished) = self.counter.take_if(|counter| counter.is_finished()) {
            let rest = (finished.join().unwrap_or_default() * REST).min(LONGEST_REST);
            self.next_count = self.next_count.map(|next| next + rest.saturating_sub(INTERVAL));
        }
        if self.next_count? <= now {
            self.next_count = Some(now + INTERVAL);
            self.counter = self.counter.take().or_else(|| self.start_counter(kinds));
        }
        self.next_count
    }

    /// With no thread to be had, the last count stands until the next is due.
    fn start_counter(&self, kinds: &[usize]) -> Option<JoinHandle<Duration>> {
        let began_after = self.report.lock().as_ref()?.catch_ups;
        let common = Arc::clone(&self.common);
        let names: Vec<&str> = kinds.iter().map(|&kind| common.handlers[kind].kind.name).collect();
        let report = Arc::clone(&self.report);
        let counter = thread::Builder::new().name("millpond-backlog".into()).spawn(move || {
            let start = Instant::now();
            // The coordinator logs an outage of the store.
            if let Ok(kinds) = common.jobs.0.store.stats(Counting::Backlog)
                && let Some(report) =
                    report.lock().as_ref().filter(|it| it.catch_ups == began_after)
            {
                let own = kinds.iter().filter(|it| names.contains(&it.kind.as_str()) && !it.paused);
                let waiting: u64 = own.clone().map(|stats| stats.waiting).sum();
                let oldest = own.map(|stats| stats.oldest_wait).max().unwrap_or_default();
                report.feeder.report(waiting as usize, oldest);
            }
            start.elapsed()
        });
        counter.ok()
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        *self.report.lock() = None;
    }
}
