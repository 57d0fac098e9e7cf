//! Rules about the queue: its length, its growth and its wait.

use super::{Account, Case, Condition, Level, SPAN};
use crate::config::Threshold;
use crate::text::{percent, rate, seconds};
use crate::window::SparseHistogram;

/// A level is clear below this share of its threshold.
pub(super) const CLEAR: f64 = 0.75;
/// A shortfall of fewer tasks is noise, whatever its share.
const LEAST_BEHIND: f64 = 5.0;

pub(super) struct QueueHigh;

impl QueueHigh {
    /// `None` for a share of a queue that has no capacity, or no limit.
    fn limit(case: &Case<'_>) -> Option<f64> {
        match case.policy.threshold? {
            Threshold::Tasks(tasks) => Some(tasks as f64),
            Threshold::Time(_) => None,
            Threshold::Share(share) => {
                let capacity = case.last.gauges.queue_capacity.filter(|tasks| *tasks > 0)?;
                Some((share * capacity as f64).round().max(1.0))
            }
        }
    }
}

impl Condition for QueueHigh {
    fn level(&self, case: &Case<'_>) -> Level {
        let Some(limit) = Self::limit(case) else { return Level::Clear };
        let (queued, standing) = (case.last.gauges.queued as f64, case.last.has_standing_backlog());
        let over = standing && queued >= limit && !(case.is_draining)();
        Level::of(over, !standing || queued < CLEAR * limit)
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let gauges = &case.last.gauges;
        let (queued, oldest) = (gauges.queued, gauges.oldest_wait_seconds);
        let mut figures = vec![("queued", queued as f64), ("oldest_wait_seconds", oldest)];
        figures.extend(gauges.queue_capacity.map(|tasks| ("queue_capacity", tasks as f64)));
        figures.extend(Self::limit(case).map(|limit| ("threshold", limit)));
        let mut summary = format!("The queue holds {queued}");
        summary.extend(gauges.queue_capacity.map(|tasks| format!(" of {tasks}")));
        summary.extend(Self::limit(case).map(|limit| format!(" (threshold {limit})")));
        summary.extend((queued > 0).then(|| format!(", the oldest for {}", seconds(oldest))));
        (summary + ".", figures)
    }
}

pub(super) struct FallingBehind;

impl FallingBehind {
    /// The arrivals that asked for a thread here, and how many fewer were completed.
    fn shortfall(case: &Case<'_>) -> (f64, f64) {
        let span = case.recent.last(SPAN);
        let counts = span.counts();
        let job_growth: f64 = span.samples().map(|sample| sample.job_growth).sum();
        let elsewhere = counts.cancelled + counts.forwarded + counts.ran_async;
        let arrivals = (counts.submitted.saturating_sub(elsewhere) as f64 + job_growth).max(0.0);
        let completions = counts.completions().saturating_sub(counts.ran_async);
        (arrivals, (arrivals - completions as f64).max(0.0))
    }
}

impl Condition for FallingBehind {
    fn level(&self, case: &Case<'_>) -> Level {
        if !case.last.has_standing_backlog() {
            return Level::Clear;
        }
        let (arrivals, behind) = Self::shortfall(case);
        let limit = (case.share() * arrivals).max(LEAST_BEHIND);
        Level::of(behind >= limit && !(case.is_draining)(), behind < limit / 2.0)
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let (now, (arrivals, behind)) = (case.recent.last(SPAN).summary(), Self::shortfall(case));
        let (ratio, backlog) = (behind / arrivals.max(1.0), case.last.gauges.backlog());
        let summary = format!(
            "Completions at {} are {} behind arrivals at {} (threshold {}), with {backlog} waiting.",
            rate(now.completion_rate),
            percent(ratio),
            rate(now.arrival_rate),
            percent(case.share()),
        );
        let figures = vec![
            ("arrival_rate", now.arrival_rate),
            ("completion_rate", now.completion_rate),
            ("backlog", backlog as f64),
            ("ratio", ratio),
            ("threshold", case.share()),
        ];
        (summary, figures)
    }
}

pub(super) struct WaitNearTimeout;

impl WaitNearTimeout {
    fn p99(case: &Case<'_>) -> f64 {
        SparseHistogram::merge(case.span().map(|sample| &sample.queue_wait))
            .map_or(0.0, |wait| wait.p99)
    }
}

impl Condition for WaitNearTimeout {
    fn level(&self, case: &Case<'_>) -> Level {
        let Some(timeout) = case.last.gauges.queue_timeout_seconds else { return Level::Clear };
        let limit = case.share() * timeout;
        // Merging histograms is the dear part, and a healthy pool has no wait that long.
        if case.span().all(|sample| sample.queue_wait.most() < Some(CLEAR * limit)) {
            return Level::Clear;
        }
        let p99 = Self::p99(case);
        Level::of(p99 >= limit, p99 < CLEAR * limit)
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let (p99, share) = (Self::p99(case), case.share());
        let mut figures = vec![("wait_p99_seconds", p99), ("threshold", share)];
        let mut summary = format!("The p99 of the queue wait is {}", seconds(p99));
        if let Some(timeout) = case.last.gauges.queue_timeout_seconds {
            figures.push(("queue_timeout_seconds", timeout));
            summary += &format!(" of {} allowed (threshold {})", seconds(timeout), percent(share));
        }
        (summary + ".", figures)
    }
}
