//! Rules about callers who get no result while they still want one.

use std::time::Duration;

use super::backlog::CLEAR;
use super::{Account, Case, Condition, Level};
use crate::Summary;
use crate::config::Threshold;
use crate::text::{percent, rate, seconds};
use crate::window::Sample;

/// These rules look at less than the others do, so that they fire within seconds.
const SHORT_SPAN: Duration = Duration::from_secs(4);
/// Fewer wasted tasks are chance.
const LEAST_WASTED: u64 = 3;
/// Callers of slow tasks expect to wait, so a long wait is at least this many mean run times.
const LONG_WAIT_RUNS: f64 = 5.0;

fn lately(case: &Case<'_>) -> Summary {
    case.recent.last(SHORT_SPAN).summary()
}

fn flow(now: &Summary) -> Vec<(&'static str, f64)> {
    vec![("arrival_rate", now.arrival_rate), ("goodput_rate", now.goodput_rate)]
}

pub(super) struct WastedWork;

impl Condition for WastedWork {
    fn level(&self, case: &Case<'_>) -> Level {
        // Work that is cancelled on purpose, as the loser of a race is, harms nobody who waits.
        let crowded = |sample: &Sample| sample.has_standing_backlog() || sample.unplaced() > 0;
        // A deadline that most tasks miss leaves callers with nothing, even if threads are free.
        let misses_deadline = |Sample { gauges, counts, .. }: &Sample| {
            gauges.deadline_seconds.is_some() && 4 * counts.timed_out > 3 * counts.completions()
        };
        if !case.span().take(2).any(|sample| crowded(sample) || misses_deadline(sample)) {
            return Level::Clear;
        }
        let now = lately(case);
        let (share, tasks) = (now.wasted_share(), now.counts.given_up() + now.counts.timed_out);
        // The span would otherwise stretch a few seconds of waste past the hold time.
        let goes_on = case.span().take(2).any(|sample| sample.wasted_seconds > 0.0);
        let over = goes_on && share >= case.share() && tasks >= LEAST_WASTED;
        Level::of(over, share <= case.share() / 2.0)
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let now = lately(case);
        let summary = format!(
            "Goodput is {} with arrivals at {}, and {} of the work is for callers who have left \
             (threshold {}).",
            rate(now.goodput_rate),
            rate(now.arrival_rate),
            percent(now.wasted_share()),
            percent(case.share()),
        );
        let mut figures = flow(&now);
        figures.extend([("ratio", now.wasted_share()), ("threshold", case.share())]);
        (summary, figures)
    }
}

/// It is for callers who leave without saying so, whose results look like goodput.
pub(super) struct CallersWaiting;

impl CallersWaiting {
    fn threshold(case: &Case<'_>) -> f64 {
        match case.policy.threshold {
            Some(Threshold::Time(time)) => time.as_secs_f64(),
            _ => 0.0,
        }
    }
}

impl Condition for CallersWaiting {
    fn level(&self, case: &Case<'_>) -> Level {
        let (gauges, threshold) = (&case.last.gauges, Self::threshold(case));
        // A deadline says how long callers wait, and the pool holds to it.
        if gauges.oldest_wait_seconds < CLEAR * threshold || gauges.deadline_seconds.is_some() {
            return Level::Clear;
        }
        let now = lately(case);
        let run = now.run_time_seconds.map_or(0.0, |run| run.mean);
        // The median is spared by a long line behind one key, or at a low priority.
        let wait = now.queue_wait_seconds.map_or(0.0, |wait| wait.p50);
        let long = threshold.max(LONG_WAIT_RUNS * run);
        let over = wait >= long && now.serves_callers() && now.is_overloaded();
        Level::of(over, wait < CLEAR * long && now.counts.started > 0)
    }

    fn account(&self, case: &Case<'_>) -> Account {
        let (now, threshold) = (lately(case), Self::threshold(case));
        let wait = now.queue_wait_seconds.map_or(0.0, |wait| wait.p50);
        let summary = format!(
            "Callers wait {} for a thread (threshold {}), with arrivals at {} and completions at {}.",
            seconds(wait),
            seconds(threshold),
            rate(now.arrival_rate),
            rate(now.completion_rate),
        );
        let mut figures = flow(&now);
        figures.extend([("wait_p50_seconds", wait), ("threshold", threshold)]);
        (summary, figures)
    }
}
