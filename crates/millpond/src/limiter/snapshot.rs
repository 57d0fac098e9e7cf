//! A limiter at one moment.

use std::time::Duration;

use crate::metrics::Histogram;
use crate::overload::tuner::Tuning;

/// A limiter at one moment. Counts are cumulative, so take two snapshots to see a period.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LimiterSnapshot {
    /// Permits that are out.
    pub in_use: usize,
    /// Its share of a fleet's budget, if it is under one: the most permits that it may give now.
    pub share: Option<usize>,
    /// The limit of an [adaptive](crate::LimiterSettings::adaptive) limiter, and how it came about.
    pub tuning: Option<Tuning>,
    /// Callers waiting for a permit.
    pub waiters: usize,
    /// How long the first of them has waited.
    pub oldest_wait: Duration,
    /// Workers that run durable jobs under it.
    pub job_workers: usize,
    /// Jobs that wait in their store for a permit, as those workers last counted them.
    pub jobs_waiting: usize,
    /// How long the oldest of them had waited.
    pub oldest_job_wait: Duration,
    /// Permits given.
    pub acquired: u64,
    /// Callers refused as `Full` or `ShutDown`.
    pub rejected: u64,
    /// Callers that gave up their place: dropped, cancelled or timed out.
    pub cancelled: u64,
    /// Callers that waited until the `deadline`, or were shed before it.
    pub expired: u64,
    /// Those of them that were shed.
    pub shed: u64,
    /// Permits that came back after their caller's time was up, from a task that had been signalled,
    /// or from a tower request that was dropped.
    ///
    /// Any other permit that is dropped in the middle of its work looks like one whose work is
    /// done, and counts as goodput.
    pub late: u64,
    /// Permits that came back after [`report_overload`](crate::Permit::report_overload). None of
    /// them counts as `late` too.
    pub overloaded: u64,
    /// The time that permits have been held, those still out included.
    pub busy_time: Duration,
    /// The part of that which went into the `late` ones.
    pub wasted_time: Duration,
    /// How long each `cancelled` caller had waited.
    pub patience: Histogram,
    /// From asking to getting, for every permit given.
    pub wait_time: Histogram,
    /// From getting to dropping, for every permit returned.
    pub hold_time: Histogram,
}

impl LimiterSnapshot {
    /// The permits that came back in time, and reported no overload. Its rate is the limiter's goodput.
    pub fn goodput(&self) -> u64 {
        self.hold_time.count() - self.late - self.overloaded
    }
}
